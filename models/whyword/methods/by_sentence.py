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

_MOST_WORDS_AT_ONCE = 24
_DEEPER_ROW_SHARE = 0.25  # Below the first split, rows have about this share of the usual length.


class _Part(NamedTuple):
    """The words from `start` up to `end`, and what they are worth together."""

    start: int
    end: int
    score: float


def by_sentence(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's. A part's words share its score."""
    empty, whole = text(np.repeat([[False], [True]], len(text), axis=1))
    scores = np.zeros(len(text))
    tied_words = 0
    waiting = [(0.0, _Part(0, len(text), whole - empty))]
    while waiting:
        _, part = heapq.heappop(waiting)
        size = part.end - part.start
        # The empty mask has run already, and so has the whole text.
        rows_left = samples - text.masks_run + 1
        edges = _edges(text, part, rows_left // ROWS_A_PART)
        if len(edges) > 2:
            for child in _split(text, part, edges, seed):
                heapq.heappush(waiting, (-abs(child.score), child))
        else:
            scores[part.start : part.end] = part.score / size
            tied_words += size if size > 1 else 0

    message = f"{samples} samples left {tied_words} words sharing a score with their neighbours; raise samples"
    warnings = (Notice(code="tied_words", message=message),) if tied_words else ()
    return Attribution(scores, float(empty), stopped="samples", warnings=warnings)


def _edges(text: MaskedText, part: _Part, affordable: int) -> list[int]:
    """Where the part's children begin, and its end. There are at most `affordable` children, and one at least."""
    words = range(part.start, part.end)
    starts = [word for word in words if word == part.start or text.sentences[word] != text.sentences[word - 1]]
    most = MOST_PARTS
    if len(starts) == 1:
        starts = list(words)
        if len(words) <= _MOST_WORDS_AT_ONCE:
            most = len(words)
    count = max(1, min(len(starts), most, affordable))
    return [*(starts[child * len(starts) // count] for child in range(count)), part.end]


def _split(text: MaskedText, part: _Part, edges: list[int], seed: int) -> list[_Part]:
    """The children's scores add up to the part's."""
    sizes = np.diff(edges)

    def values(child_masks: Masks) -> Floats:
        masks = np.zeros((len(child_masks), len(text)), bool)
        masks[:, part.start : part.end] = child_masks.repeat(sizes, axis=1)
        return text(masks)

    names = [" ".join(text.words[start:end]) for start, end in pairwise(edges)]
    children = MaskedText(names, values, scale=text.scale, noise=text.noise)
    alone = shapley.shapley(children, samples=ROWS_A_PART * len(sizes), seed=seed).scores
    # A part is worth more or less within the text than alone. The children that matter carry that difference.
    strengths = np.abs(alone) if alone.any() else sizes
    scores = alone + (part.score - alone.sum()) * strengths / strengths.sum()
    return [_Part(start, end, score) for (start, end), score in zip(pairwise(edges), scores.tolist(), strict=True)]


def _cost(work: Workload) -> MethodCost:
    rows = min(work.samples, 2 * ROWS_A_PART * work.words)
    rows_a_split = ROWS_A_PART * MOST_PARTS
    first_rows = min(rows, rows_a_split)
    masks = first_rows + (rows - first_rows) * _DEEPER_ROW_SHARE
    return MethodCost(masks=masks, seconds=7e-3 * work.samples / rows_a_split)


BY_SENTENCE = replace(shapley.METHOD, function=by_sentence, cost=_cost, options=())
"""What `auto` runs as `shapley` on a long text, if the model has no gradients. No request can name it."""
