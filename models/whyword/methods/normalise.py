"""Scores into importance that can be compared between texts."""

import numpy as np

from whyword.arrays import Floats, Ints

TIE = 1e-6
"""Scores this close are equal."""


def normalise(scores: Floats) -> Floats:
    """Min-max one text's scores, [words], into [0, 1]. When all are tied, all become 1."""
    if ranks(scores).max() == 1:
        return np.ones_like(scores)
    return np.asarray((scores - scores.min()) / (scores.max() - scores.min()))


def ranks(scores: Floats) -> Ints:
    """Rank 1 is the highest of the scores, [words]. Tied words share a rank, and the next skips: 1, 1, 3."""
    order = np.argsort(-scores, kind="stable")
    descending = scores[order]
    opens_group = np.r_[True, descending[:-1] > descending[1:] + TIE]
    result = np.empty(len(scores), np.int64)
    result[order] = np.maximum.accumulate(np.where(opens_group, np.arange(1, len(scores) + 1), 0))
    return result
