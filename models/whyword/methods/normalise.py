"""Scores into importance that can be compared between texts."""

import numpy as np

from whyword.arrays import Floats, Ints

TIE = 1e-6
"""Two of a text's scores are equal if they differ by no more than this share of its largest score."""


def normalise(scores: Floats) -> Floats:
    """Min-max one text's scores, [words], into [0, 1]. When all are tied, all become 1."""
    if ranks(scores).max() == 1:
        return np.ones_like(scores)
    return np.asarray((scores - scores.min()) / (scores.max() - scores.min()))


def ranks(scores: Floats, *, tie: float | None = None) -> Ints:
    """Rank 1 is the highest of the scores, [words]. Tied words share a rank, and the next skips: 1, 1, 3.

    Scores are tied within `tie`, which by default is relative to the largest.
    """
    if tie is None:
        tie = TIE * float(np.abs(scores).max(initial=0))
    order = np.argsort(-scores, kind="stable")
    gaps_to_the_previous = -np.diff(scores[order], prepend=np.inf)
    opens_group = gaps_to_the_previous > tie
    places = np.arange(1, len(scores) + 1)
    word_ranks = np.empty(len(scores), np.int64)
    word_ranks[order] = np.maximum.accumulate(np.where(opens_group, places, 0))  # The place of its group's first.
    return word_ranks
