"""SHAP for text (Lundberg and Lee 2017): Owen values over a tree of the words.

The walk down the tree is `shap.PartitionExplainer`'s, written again because that one breaks ties with numpy's
global generator, and compiles for seconds before its first answer. The tests hold the two equal.

A set of words is an integer here, in which bit i stands for word i. For one mask at a time, numpy is far slower.
"""

import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.method import Method, MethodCost, Workload
from whyword.methods.word_tree import Node, word_tree
from whyword.schema import Notice

BATCH = 32
"""Masks a round when the budget does not cover the tree: the package's `batch_size`."""


class _Visit(NamedTuple):
    """A node in one context: the words present around it, and the value without it and with it."""

    node: Node
    context: int
    without: float
    within: float
    weight: float


def shap(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's. Nothing is random."""
    root = word_tree(text.words, text.joined)
    if _is_covered(root, samples):
        return _of_the_whole_tree(text, root)
    return _largest_effects_first(text, root, samples)


def _is_covered(root: Node, samples: int) -> bool:
    """A node that has children costs two masks in each of its contexts, which double at every level."""
    spent, contexts, level = 2, 1, [root]
    while level and spent <= samples:
        level = [child for node in level for child in node.children]
        spent += contexts * len(level)
        contexts *= 2
    return spent <= samples


def _of_the_whole_tree(text: MaskedText, root: Node) -> Attribution:
    """A word's score is its mean effect in all of its contexts, so every mask is known in advance."""
    contexts_by_word = _contexts_by_word(root, [0])
    without = list(itertools.chain.from_iterable(contexts_by_word))
    within = [context | 1 << word for word, contexts in enumerate(contexts_by_word) for context in contexts]
    values_without, values_within = _values(text, without + within).reshape(2, -1)
    counts = np.array([len(contexts) for contexts in contexts_by_word])
    scores = np.add.reduceat(values_within - values_without, counts.cumsum() - counts) / counts
    return Attribution(scores, float(values_without[0]))


def _contexts_by_word(node: Node, contexts: list[int]) -> list[list[int]]:
    """A child has each of its parent's contexts twice: without its sibling, and with it."""
    if not node.children:
        return [contexts]
    by_word = []
    for child, sibling in itertools.permutations(node.children):
        siblings_words = _words_of(sibling)
        by_word += _contexts_by_word(child, contexts + [context | siblings_words for context in contexts])
    return by_word


def _largest_effects_first(text: MaskedText, root: Node, samples: int) -> Attribution:
    """The words of a node that the budget does not reach share its effect."""
    empty, whole = _values(text, [0, _words_of(root)]).tolist()
    scores, spent, arrival = np.zeros(len(text)), 2, itertools.count()
    queue = [(0.0, next(arrival), _Visit(root, 0, empty, whole, 1.0))]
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
        word_sets = [visit.context | _words_of(child) for visit in batch for child in visit.node.children]
        for visit, (left, right) in zip(batch, _values(text, word_sets).reshape(-1, 2).tolist(), strict=True):
            for child in _split(visit, left, right):
                heapq.heappush(queue, (-abs(child.within - child.without) * child.weight, next(arrival), child))
    return Attribution(scores, empty, warnings=_ties(root, opened, samples))


def _split(visit: _Visit, left: float, right: float) -> list[_Visit]:
    """Each child without its sibling and with it. `left` and `right` are the values with one child alone."""
    (first, second), half = visit.node.children, visit.weight / 2
    return [
        _Visit(first, visit.context, visit.without, left, half),
        _Visit(second, visit.context, visit.without, right, half),
        _Visit(first, visit.context | _words_of(second), right, visit.within, half),
        _Visit(second, visit.context | _words_of(first), left, visit.within, half),
    ]


def _words_of(node: Node) -> int:
    return (1 << node.end) - (1 << node.start)


def _values(text: MaskedText, word_sets: Sequence[int]) -> Floats:
    distinct, width = dict.fromkeys(word_sets), (len(text) + 7) // 8
    packed = np.frombuffer(b"".join([words.to_bytes(width, "little") for words in distinct]), np.uint8)
    masks = np.unpackbits(packed.reshape(-1, width), axis=1, count=len(text), bitorder="little").view(bool)
    value_of = dict(zip(distinct, text(masks).tolist(), strict=True))
    return np.array([value_of[words] for words in word_sets])


def _ties(root: Node, opened: set[tuple[int, int]], samples: int) -> tuple[Notice, ...]:
    tied, waiting = 0, [root]
    while waiting:
        start, end, children = waiting.pop()
        if (start, end) in opened:
            waiting += children
        elif children:
            tied += end - start
    message = f"{samples} samples left {tied} words sharing a score with their neighbours; raise samples to part them"
    return (Notice(code="tied_words", message=message),) if tied else ()


def _cost(work: Workload) -> MethodCost:
    """Each merge of the tree looks for the closest pair of neighbours."""
    words = work.words
    masks = min(work.samples, words * words + 1)  # Near the masks of a balanced tree.
    seconds_for_the_tree = 2e-4 + 1e-5 * words + 3e-8 * words**2
    seconds_a_mask = 5e-6 + 2e-9 * words
    return MethodCost(masks=masks, seconds=seconds_for_the_tree + masks * seconds_a_mask, memory=masks * (500 + words))


METHOD = Method(shap, "Each word's share of the {scale}.", _cost)
