"""One text's agreement, in plain Python, which beats numpy on twenty words. Tests hold it to `agreement.measure`."""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.agreement import by_chance
from whyword.evaluation.rbo import rbo_ext
from whyword.methods.normalise import TIE
from whyword.schema import ResolvedRationale

Hit = tuple[int, int, int]
"""For a group of tied words that holds marked ones: the words above it, its size, and how many are marked."""


class Scored(NamedTuple):
    """NaN where undefined. Token F1 comes from `hits`, once the corpus has said how many words to take."""

    roc_auc: float
    rbo_ext: float
    auprc: float
    hits: list[Hit]


def score(importance: Sequence[float], rationale: ResolvedRationale, *, rbo_p: float, top_k: int) -> Scored:
    """Of the words that the model read."""
    span, words = set(rationale.span or ()), len(importance)
    order = sorted(range(words), key=importance.__getitem__, reverse=True)
    values = [importance[index] for index in order]
    tie = TIE * max(abs(values[0]), abs(values[-1]))
    edges = [0, *[place for place in range(1, words) if values[place - 1] - values[place] > tie], words]
    marked = [0, *itertools.accumulate([index in span for index in order])]
    hits = [(a, b - a, marked[b] - marked[a]) for a, b in itertools.pairwise(edges) if marked[b] > marked[a]]
    top = edges[: bisect.bisect_left(edges, min(top_k, words)) + 1]
    rbo = _rbo(rationale.rank, order, top, rbo_p) if rationale.rank else math.nan
    if not 0 < len(span) < words:
        return Scored(math.nan, rbo, math.nan, [])
    return Scored(_roc_auc(hits, words), rbo, _auprc(hits), hits)


def at_random(words: int, rationale: ResolvedRationale, *, rbo_p: float, top_k: int) -> Scored:
    """The exact mean over all orders of the words."""
    marked = len(set(rationale.span or ()))
    rbo = _chance_rbo(words, sum(map(len, rationale.rank)), rbo_p, top_k) if rationale.rank else math.nan
    if not 0 < marked < words:
        return Scored(math.nan, rbo, math.nan, [])
    return Scored(0.5, rbo, _chance_precision(words, marked), [(0, words, marked)])


def _roc_auc(hits: Sequence[Hit], words: int) -> float:
    """Mann and Whitney's U, from the marked words' mean ranks."""
    marked, ranks = 0, 0.0
    for above, size, count in hits:
        marked += count
        ranks += count * (above + (size + 1) / 2)
    return 1 - (ranks - marked * (marked + 1) / 2) / (marked * (words - marked))


def _auprc(hits: Sequence[Hit]) -> float:
    """By trapezoids from a precision of 1, as ERASER's scorer takes it from scikit-learn."""
    found, area = 0, 0.0
    for above, size, marked in hits:
        area += marked * ((found / above if above else 1) + (found + marked) / (above + size)) / 2
        found += marked
    return area / found


def _rbo(ranked: Sequence[Sequence[int]], order: Sequence[int], edges: Sequence[int], p: float) -> float:
    """Only the places of the person's words in the model's top matter, and a corpus has few such patterns."""
    places = {index: place for place, index in enumerate(order[: edges[-1]])}
    return _rbo_of(tuple([tuple([places.get(index, -1) for index in tie]) for tie in ranked]), tuple(edges), p)


@functools.lru_cache(maxsize=50_000)
def _rbo_of(pattern: tuple[tuple[int, ...], ...], edges: tuple[int, ...], p: float) -> float:
    outside = itertools.count(-1, -1)
    person = [tuple(place if place >= 0 else next(outside) for place in tie) for tie in pattern]
    return rbo_ext(person, [tuple(range(*tie)) for tie in itertools.pairwise(edges)], p)


@functools.lru_cache(maxsize=50_000)
def _chance_rbo(words: int, ranked: int, p: float, top_k: int) -> float:
    rationale = ResolvedRationale(rank=[[index] for index in range(ranked)])
    return min(1.0, by_chance(words, rationale, rbo_p=p, top_k=top_k).rbo_ext or 0.0)


@functools.lru_cache(maxsize=50_000)
def _chance_precision(words: int, marked: int) -> float:
    """The mean height of a marked word's trapezoid. At any rank, each word above it is marked with one chance."""
    chance = (marked - 1) / (words - 1) if words > 1 else 0
    heights = ((chance if rank > 1 else 1) + (1 + (rank - 1) * chance) / rank for rank in range(1, words + 1))
    return sum(heights) / 2 / words
