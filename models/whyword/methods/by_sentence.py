"""Shapley values of a long text within a bounded number of rows: of its sentences first, and then of their words.

The text is split into a few parts, which get their Shapley values. The part that matters most is split in turn, with
the rest of the text absent, and so on while the budget lasts. Rows get shorter on the way down, so they cost little.
"""

import heapq
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.methods import shapley
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.method import MethodCost, Workload
from whyword.schema import Notice

MOST_PARTS = 8
ROWS_A_PART = 4
FEWEST_SAMPLES = 2 * ROWS_A_PART
"""Enough to split a text in two."""

_MOST_WORDS_AT_ONCE = 24  # A sentence of no more is split straight into its words.
_DEEPER_ROW_SHARE = 0.25  # Below the first split, rows have about this share of the usual length.
_SECONDS_A_SPLIT = 7e-3


class _Part(NamedTuple):
    """The words from `start` up to `end`, and what they are worth together."""

    start: int
    end: int
    score: float


def by_sentence(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's. A part's words share its score."""
    empty_and_full_masks = np.repeat([[False], [True]], len(text), axis=1)
    empty_value, whole_value = text(empty_and_full_masks)
    scores = np.zeros(len(text))
    tied_words = 0
    strongest_first = [(0.0, _Part(0, len(text), whole_value - empty_value))]
    while strongest_first:
        _, part = heapq.heappop(strongest_first)
        rows_left = samples - text.masks_run + 1  # Every split needs the empty mask, which has run already.
        edges = _edges(text, part, affordable_children=rows_left // ROWS_A_PART)
        child_count = len(edges) - 1
        if child_count > 1:
            for child in _split(text, part, edges, seed):
                heapq.heappush(strongest_first, (-abs(child.score), child))
            continue
        word_count = part.end - part.start
        scores[part.start : part.end] = part.score / word_count
        if word_count > 1:
            tied_words += word_count
    return Attribution(scores, float(empty_value), stopped="samples", warnings=_tie_warnings(tied_words, samples))


def _edges(text: MaskedText, part: _Part, *, affordable_children: int) -> list[int]:
    """Where each of the part's children begins, and then its end. There is one child at least.

    Children begin at sentences, or at words if the part is a single sentence.
    """
    words = range(part.start, part.end)
    starts = [word for word in words if word == part.start or text.sentences[word] != text.sentences[word - 1]]
    most_children = MOST_PARTS
    is_one_sentence = len(starts) == 1
    if is_one_sentence:
        starts = list(words)
        if len(words) <= _MOST_WORDS_AT_ONCE:
            most_children = len(words)
    child_count = max(1, min(len(starts), most_children, affordable_children))
    evenly_spaced_starts = [starts[child * len(starts) // child_count] for child in range(child_count)]
    return [*evenly_spaced_starts, part.end]


def _split(text: MaskedText, part: _Part, edges: list[int], seed: int) -> list[_Part]:
    """The part's children, whose scores add up to its own."""
    sizes = np.diff(edges)

    def values_of(child_masks: Masks) -> Floats:
        masks = np.zeros((len(child_masks), len(text)), bool)
        masks[:, part.start : part.end] = child_masks.repeat(sizes, axis=1)
        return text(masks)

    child_texts = [" ".join(text.words[start:end]) for start, end in pairwise(edges)]
    part_alone = MaskedText(child_texts, values_of, scale=text.scale, noise=text.noise)
    scores_alone = shapley.shapley(part_alone, samples=ROWS_A_PART * len(sizes), seed=seed).scores

    # A part is worth more or less within the text than alone. The children that matter carry that difference.
    difference = part.score - scores_alone.sum()
    strengths = np.abs(scores_alone) if scores_alone.any() else sizes
    scores = scores_alone + difference * strengths / strengths.sum()
    return [_Part(start, end, score) for (start, end), score in zip(pairwise(edges), scores.tolist(), strict=True)]


def _tie_warnings(tied_words: int, samples: int) -> tuple[Notice, ...]:
    if not tied_words:
        return ()
    message = f"{samples} samples left {tied_words} words sharing a score with their neighbours; raise samples"
    return (Notice(code="tied_words", message=message),)


def _cost(work: Workload) -> MethodCost:
    rows = min(work.samples, 2 * ROWS_A_PART * work.words)
    rows_a_split = ROWS_A_PART * MOST_PARTS
    first_rows = min(rows, rows_a_split)
    masks = first_rows + (rows - first_rows) * _DEEPER_ROW_SHARE
    return MethodCost(masks=masks, seconds=_SECONDS_A_SPLIT * work.samples / rows_a_split)


BY_SENTENCE = replace(shapley.METHOD, function=by_sentence, cost=_cost, options=())
"""What `auto` runs as `shapley` on a long text, if the model has no gradients. No request can name it."""
