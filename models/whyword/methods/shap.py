"""SHAP for text (Lundberg and Lee 2017): Owen values over a tree of the words.

The walk down the tree is `shap.PartitionExplainer`'s, written again because that one breaks ties with numpy's
global generator, and compiles for seconds before its first answer. The tests hold the two equal.

A node's context is the set of words that are present around it. A word's score is its mean effect in its contexts.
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

WordSet = int
"""Bit i stands for word i. For one mask at a time, numpy is far slower than an integer."""

_NO_WORDS: WordSet = 0
_FIRST_MASKS = 2  # The empty text and the whole.
_MASKS_A_SPLIT = 2  # Each child without the other.


class _Visit(NamedTuple):
    """A node in one context."""

    node: Node
    context: WordSet
    value_without: float
    value_with: float
    weight: float
    """This context's share among all of the node's."""


def shap(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's. Nothing is random."""
    root = word_tree(text.words, text.joined)
    if _is_covered(root, samples):
        return _of_the_whole_tree(text, root)
    return _largest_effects_first(text, root, samples)


def _is_covered(root: Node, samples: int) -> bool:
    """A node that has children costs two masks in each of its contexts, which double at every level."""
    masks = _FIRST_MASKS
    contexts = 1
    level = [root]
    while level and masks <= samples:
        level = [child for node in level for child in node.children]
        masks += contexts * len(level)
        contexts *= 2
    return masks <= samples


def _of_the_whole_tree(text: MaskedText, root: Node) -> Attribution:
    """Every mask is known in advance, so the model runs them all at once."""
    contexts_by_word = _contexts_by_word(root, [_NO_WORDS])
    sets_without: list[WordSet] = []
    sets_with: list[WordSet] = []
    for word, contexts in enumerate(contexts_by_word):
        sets_without += contexts
        sets_with += [context | (1 << word) for context in contexts]
    values_without, values_with = _values(text, sets_without + sets_with).reshape(2, -1)

    context_counts = np.array([len(contexts) for contexts in contexts_by_word])
    first_contexts = context_counts.cumsum() - context_counts
    scores = np.add.reduceat(values_with - values_without, first_contexts) / context_counts
    empty_value = float(values_without[0])
    return Attribution(scores, empty_value)


def _contexts_by_word(node: Node, contexts: list[WordSet]) -> list[list[WordSet]]:
    """A child has each of its parent's contexts twice: without its sibling, and with it."""
    if not node.children:
        return [contexts]
    by_word = []
    for child, sibling in itertools.permutations(node.children):
        siblings_words = _words_of(sibling)
        contexts_with_sibling = [context | siblings_words for context in contexts]
        by_word += _contexts_by_word(child, contexts + contexts_with_sibling)
    return by_word


def _largest_effects_first(text: MaskedText, root: Node, samples: int) -> Attribution:
    """The words of a node that the budget does not reach share its effect."""
    empty_value, whole_value = _values(text, [_NO_WORDS, _words_of(root)]).tolist()
    masks_spent = _FIRST_MASKS
    scores = np.zeros(len(text))
    split_ranges: set[tuple[int, int]] = set()
    arrivals = itertools.count()  # Of equal effects, the earlier goes first.
    queue = [(0.0, next(arrivals), _Visit(root, _NO_WORDS, empty_value, whole_value, weight=1.0))]
    while queue:
        batch: list[_Visit] = []
        while queue and len(batch) < BATCH // _MASKS_A_SPLIT:
            _, _, visit = heapq.heappop(queue)
            start, end, children = visit.node
            if children and masks_spent + _MASKS_A_SPLIT <= samples:
                batch.append(visit)
                split_ranges.add((start, end))
                masks_spent += _MASKS_A_SPLIT
            else:
                scores[start:end] += _weighted_effect(visit) / (end - start)
        for child_visit in _split(text, batch):
            heapq.heappush(queue, (-abs(_weighted_effect(child_visit)), next(arrivals), child_visit))
    tied_words = _count_tied_words(root, split_ranges)
    return Attribution(scores, empty_value, warnings=_tie_warnings(tied_words, samples))


def _weighted_effect(visit: _Visit) -> float:
    return (visit.value_with - visit.value_without) * visit.weight


def _split(text: MaskedText, visits: Sequence[_Visit]) -> list[_Visit]:
    """Four visits for each: both of its children, without the sibling and with it."""
    word_sets = [visit.context | _words_of(child) for visit in visits for child in visit.node.children]
    values_by_visit = _values(text, word_sets).reshape(-1, _MASKS_A_SPLIT).tolist()
    child_visits = []
    for visit, (left_alone, right_alone) in zip(visits, values_by_visit, strict=True):
        left, right = visit.node.children
        weight = visit.weight / 2
        child_visits += [
            _Visit(left, visit.context, visit.value_without, left_alone, weight),
            _Visit(right, visit.context, visit.value_without, right_alone, weight),
            _Visit(left, visit.context | _words_of(right), right_alone, visit.value_with, weight),
            _Visit(right, visit.context | _words_of(left), left_alone, visit.value_with, weight),
        ]
    return child_visits


def _words_of(node: Node) -> WordSet:
    return (1 << node.end) - (1 << node.start)


def _values(text: MaskedText, word_sets: Sequence[WordSet]) -> Floats:
    """The text's value with just those words present, [sets]."""
    distinct_sets = dict.fromkeys(word_sets)
    bytes_a_set = (len(text) + 7) // 8
    all_bytes = b"".join([word_set.to_bytes(bytes_a_set, "little") for word_set in distinct_sets])
    packed = np.frombuffer(all_bytes, np.uint8).reshape(-1, bytes_a_set)
    masks = np.unpackbits(packed, axis=1, count=len(text), bitorder="little").view(bool)
    value_by_set = dict(zip(distinct_sets, text(masks).tolist(), strict=True))
    return np.array([value_by_set[word_set] for word_set in word_sets])


def _count_tied_words(root: Node, split_ranges: set[tuple[int, int]]) -> int:
    """The words under the nodes that were not split in any context."""
    tied_words = 0
    waiting = [root]
    while waiting:
        start, end, children = waiting.pop()
        if (start, end) in split_ranges:
            waiting += children
        elif children:
            tied_words += end - start
    return tied_words


def _tie_warnings(tied_words: int, samples: int) -> tuple[Notice, ...]:
    if not tied_words:
        return ()
    cause = f"{samples} samples left {tied_words} words sharing a score with their neighbours"
    return (Notice(code="tied_words", message=f"{cause}; raise samples to part them"),)


def _cost(work: Workload) -> MethodCost:
    """Each merge of the tree looks for the closest pair of neighbours."""
    words = work.words
    masks = min(work.samples, words * words + 1)  # Near the masks of a balanced tree.
    seconds_for_the_tree = 2e-4 + 1e-5 * words + 3e-8 * words**2
    seconds_a_mask = 5e-6 + 2e-9 * words
    return MethodCost(masks=masks, seconds=seconds_for_the_tree + masks * seconds_a_mask, memory=masks * (500 + words))


METHOD = Method(shap, "Each word's share of the {scale}.", _cost)
