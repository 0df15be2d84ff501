"""SHAP for text (Lundberg and Lee 2017): Owen values over the shap package's tree of the words.

The walk down the tree is `shap.PartitionExplainer`'s, written again because that one breaks ties with numpy's
global generator, and compiles for seconds before its first answer. The tests hold the two equal.
"""

import heapq
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from shap.maskers._text import partition_tree

from whyword.arrays import Masks
from whyword.methods.masked import Attribution, MaskedText
from whyword.schema import Notice

BATCH = 32
"""Masks a round when the budget does not cover the tree: the package's `batch_size`."""


class _Node(NamedTuple):
    """The words from `start` up to `end`."""

    start: int
    end: int
    children: tuple["_Node", ...] = ()


class _Visit(NamedTuple):
    """A node in one context: the words present around it, and the value without it and with it."""

    node: _Node
    context: Masks
    without: float
    within: float
    weight: float


def shap(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's. Nothing is random."""
    root, nothing = _tree(text), np.zeros(len(text), bool)
    known = [nothing, ~nothing]
    # When the budget covers the tree, the order of the walk cannot matter, and every mask is known in advance.
    if len(every := list(itertools.islice(_every_mask(root, nothing), samples))) + 2 <= samples:
        known += every
    empty, whole = text(np.array(known))[:2]

    scores, spent, arrival = np.zeros(len(text)), 2, itertools.count()
    queue = [(0.0, next(arrival), _Visit(root, nothing, empty, whole, 1.0))]
    opened: set[tuple[int, int]] = set()
    while queue:
        batch: list[_Visit] = []
        while queue and len(batch) < BATCH // 2:
            *_, visit = heapq.heappop(queue)
            start, end, children = visit.node
            if children and spent + 2 <= samples:
                batch.append(visit)
                opened.add((start, end))
                spent += 2
            else:
                scores[start:end] += (visit.within - visit.without) * visit.weight / (end - start)
        if batch:
            masks = np.array([[_with(visit.context, child) for child in visit.node.children] for visit in batch])
            values = text(masks.reshape(-1, len(text))).reshape(-1, 2)
            for visit, pair, (left, right) in zip(batch, masks, values, strict=True):
                for child in _split(visit, pair, left, right):
                    heapq.heappush(queue, (-abs(child.within - child.without) * child.weight, next(arrival), child))
    return Attribution(scores, float(empty), warnings=_ties(root, opened, samples))


def _split(visit: _Visit, masks: Masks, left: float, right: float) -> list[_Visit]:
    """Each child without its sibling and with it."""
    (first, second), half = visit.node.children, visit.weight / 2
    return [
        _Visit(first, visit.context, visit.without, left, half),
        _Visit(second, visit.context, visit.without, right, half),
        _Visit(first, masks[1], right, visit.within, half),
        _Visit(second, masks[0], left, visit.within, half),
    ]


def _tree(text: MaskedText) -> _Node:
    nodes = [_Node(index, index + 1) for index in range(len(text))]
    # The package keeps the pieces of a word together when they are marked as it marks them.
    names = [
        f"##{word}" if joined and re.fullmatch(r"\w\w", text.words[index - 1][-1] + word[0]) else word
        for index, (word, joined) in enumerate(zip(text.words, text.joined, strict=True))
    ]
    for left, right, *_ in partition_tree(names, []).astype(int):
        nodes.append(_Node(nodes[left].start, nodes[right].end, (nodes[left], nodes[right])))
    return nodes[-1]


def _with(context: Masks, node: _Node) -> Masks:
    mask = context.copy()
    mask[node.start : node.end] = True
    return mask


def _every_mask(root: _Node, nothing: Masks) -> Iterator[Masks]:
    waiting = [(root, nothing)]
    while waiting:
        node, context = waiting.pop()
        for child, sibling in itertools.permutations(node.children, 2):
            yield (beside := _with(context, sibling))
            waiting += [(child, context), (child, beside)]


def _ties(root: _Node, opened: set[tuple[int, int]], samples: int) -> tuple[Notice, ...]:
    tied, waiting = 0, [root]
    while waiting:
        start, end, children = waiting.pop()
        if (start, end) in opened:
            waiting += children
        elif children:
            tied += end - start
    message = f"{samples} samples left {tied} words sharing a score with their neighbours; raise samples to part them"
    return (Notice(code="tied_words", message=message),) if tied else ()
