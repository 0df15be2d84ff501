"""How well a text's word scores agree with a person's rationale.

`compare` is the one function that measures it. Explanations, calibration and the audit all call it.
"""

import functools
import itertools
import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from whyword.arrays import Floats, Ints
from whyword.evaluation.rbo import rbo_ext
from whyword.methods.normalise import TIE
from whyword.schema import Agreement, Interval, Notice, ResolvedRationale

_MOST_WORDS_IN_LISTS = 100
_OUTSIDE_THE_TOP = -1
_MOST_REMEMBERED_WORDS = 16
"""The RBO of longer rankings is not remembered, so that a caller cannot fill the memory with them."""


class TextAgreement(NamedTuple):
    """One text's agreement, from 0 to 1. A metric that is undefined is NaN.

    The lists have an entry for each marked word, and are empty where `roc_auc` is undefined. The word's tie holds the
    places from its start, counted from 0 at the strongest word, up to but not including its end.
    """

    roc_auc: float
    rbo_ext: float
    tie_starts: list[int]
    tie_ends: list[int]


_UNDEFINED = TextAgreement(math.nan, math.nan, [], [])


def compare(
    importance: Sequence[float] | Floats, rationale: ResolvedRationale, *, rbo_p: float, top_k: int
) -> TextAgreement:
    """Compare `importance`, [words], with the rationale. Every word must have been read.

    ROC AUC is the chance that a marked word outranks an unmarked one, a tie counting half. It is undefined if all
    words or none are marked. RBO_EXT compares the person's ranking with the `top_k` words, where a tie that crosses
    `top_k` is kept whole.
    """
    if not rationale.span and not rationale.rank:
        return _UNDEFINED
    ties: _Ties = _TiesInLists(importance) if len(importance) <= _MOST_WORDS_IN_LISTS else _TiesInArrays(importance)
    rbo = _rbo_with_the_top(rationale.rank, ties, rbo_p=rbo_p, top_k=top_k) if rationale.rank else math.nan
    marked = set(rationale.span or ())
    unmarked_count = len(importance) - len(marked)
    if not marked or not unmarked_count:
        return TextAgreement(math.nan, rbo, [], [])

    starts, ends = ties.starts_and_ends(marked)
    # Mann and Whitney's U, from the sum of the marked words' ranks. Tied words have the mean of their ranks.
    rank_sum = (sum(starts) + sum(ends) + len(marked)) / 2
    pairs_lost = rank_sum - len(marked) * (len(marked) + 1) / 2
    roc_auc = 1 - pairs_lost / (len(marked) * unmarked_count)
    return TextAgreement(roc_auc, rbo, starts, ends)


def measure(
    importance: Floats, rationale: ResolvedRationale, *, rbo_p: float, top_k: int, draws: Iterable[Floats] = ()
) -> tuple[Agreement, list[Notice]]:
    """`compare` as a reply gives it, with a warning for each metric that is undefined.

    A word that was not read is NaN in `importance`, [words], and is left out of both sides. `draws`, each [words],
    are other importances that are as plausible, and give 95% intervals.
    """
    read = np.flatnonzero(~np.isnan(importance))
    is_all_read = len(read) == len(importance)
    if not is_all_read:
        rationale = among(rationale, read.tolist())

    measured = compare(importance[read], rationale, rbo_p=rbo_p, top_k=top_k)
    drawn_rbos = []
    drawn_aucs = []
    for draw in draws:
        drawn = compare(draw[read], rationale, rbo_p=rbo_p, top_k=top_k)
        drawn_rbos.append(drawn.rbo_ext)
        drawn_aucs.append(drawn.roc_auc)
    agreement = Agreement(
        rbo_ext=if_defined(measured.rbo_ext),
        roc_auc=if_defined(measured.roc_auc),
        rbo_ext_interval=_interval(measured.rbo_ext, drawn_rbos),
        roc_auc_interval=_interval(measured.roc_auc, drawn_aucs),
    )

    noun = "word" if is_all_read else "word that the model read"
    reasons = []
    if agreement.rbo_ext is None:
        reasons.append(f"rbo_ext is undefined, since the rationale ranks no {noun}")
    if agreement.roc_auc is None:
        how_many = "every" if rationale.span else "no"
        reasons.append(f"roc_auc is undefined, since the rationale's span marks {how_many} {noun}")
    return agreement, [Notice(code="undefined_metric", message=reason) for reason in reasons]


def compare_at_random(word_count: int, rationale: ResolvedRationale, *, rbo_p: float, top_k: int) -> TextAgreement:
    """The exact mean of `compare` over all orders of the words. A marked word can be at any place."""
    rbo = math.nan
    if rationale.rank:
        ranked_count = sum(map(len, rationale.rank))
        rbo = _mean_rbo(word_count, ranked_count, rbo_p, top_k)
    marked_count = len(set(rationale.span or ()))
    if not 0 < marked_count < word_count:
        return TextAgreement(math.nan, rbo, [], [])
    return TextAgreement(0.5, rbo, [0] * marked_count, [word_count] * marked_count)


def by_chance(word_count: int, rationale: ResolvedRationale, *, rbo_p: float, top_k: int) -> Agreement:
    """`compare_at_random` as a reply gives it."""
    mean = compare_at_random(word_count, rationale, rbo_p=rbo_p, top_k=top_k)
    return Agreement(rbo_ext=if_defined(mean.rbo_ext), roc_auc=if_defined(mean.roc_auc))


def among(rationale: ResolvedRationale, words: list[int]) -> ResolvedRationale:
    """The rationale as indices into `words`, which are some of the text's indices. Marks on others are dropped."""
    new_index = {word: index for index, word in enumerate(words)}

    def reindexed(indices: list[int]) -> list[int]:
        return [new_index[index] for index in indices if index in new_index]

    span = rationale.span and reindexed(rationale.span)
    rank = rationale.rank and [tie for tie in map(reindexed, rationale.rank) if tie]
    return ResolvedRationale(span=span, rank=rank)


def if_defined(metric: float) -> float | None:
    """None for NaN, which JSON cannot hold."""
    return None if math.isnan(metric) else metric


class _Ties(Protocol):
    """A text's words in groups of equal importance, numbered from 0 at the strongest, as `normalise.ranks` ties them.

    A gap parts two ties, so a word's tie is the number of gaps above it. Only the values are sorted, and only the
    rationale's words are looked up.
    """

    edges: list[int]
    """Tie `t` holds the places from `edges[t]` up to `edges[t + 1]`."""

    def of(self, words: Iterable[int]) -> list[int]:
        """Each word's tie."""

    def starts_and_ends(self, words: Iterable[int]) -> tuple[list[int], list[int]]:
        """The two edges of each word's tie."""


class _TiesInLists:
    """For a short text, on which numpy's calls would take longer than the work."""

    def __init__(self, importance: Sequence[float] | Floats) -> None:
        self._importance = importance.tolist() if isinstance(importance, np.ndarray) else importance
        descending = sorted(self._importance, reverse=True)
        tolerance = TIE * max(descending[0], -descending[-1])
        self.edges = [0]
        self._values_below_gaps = []
        value_above = descending[0]
        for place, value in enumerate(descending):
            if value_above - value > tolerance:
                self.edges.append(place)
                self._values_below_gaps.append(value)
            value_above = value
        self.edges.append(len(descending))
        self._values_below_gaps.reverse()

    def of(self, words: Iterable[int]) -> list[int]:
        gaps = self._values_below_gaps
        return [len(gaps) - bisect_left(gaps, self._importance[word]) for word in words]

    def starts_and_ends(self, words: Iterable[int]) -> tuple[list[int], list[int]]:
        ties = self.of(words)
        return [self.edges[tie] for tie in ties], [self.edges[tie + 1] for tie in ties]


class _TiesInArrays:
    """For a long text, on which Python's loops would be slow."""

    def __init__(self, importance: Sequence[float] | Floats) -> None:
        self._importance = np.asarray(importance, float)
        descending = np.sort(self._importance)[::-1]
        tolerance = TIE * max(descending[0], -descending[-1])
        places_below_gaps = 1 + np.flatnonzero(descending[:-1] - descending[1:] > tolerance)
        self._edges = np.concatenate([[0], places_below_gaps, [len(descending)]])
        self.edges: list[int] = self._edges.tolist()
        self._values_below_gaps = descending[places_below_gaps[::-1]]

    def of(self, words: Iterable[int]) -> list[int]:
        ties: list[int] = self._ties_of(words).tolist()
        return ties

    def starts_and_ends(self, words: Iterable[int]) -> tuple[list[int], list[int]]:
        ties = self._ties_of(words)
        return self._edges[ties].tolist(), self._edges[ties + 1].tolist()

    def _ties_of(self, words: Iterable[int]) -> Ints:
        gaps = self._values_below_gaps
        return len(gaps) - gaps.searchsorted(self._importance[list(words)])


def _rbo_with_the_top(ranking: list[list[int]], ties: _Ties, *, rbo_p: float, top_k: int) -> float:
    """RBO depends only on which of the top ties each ranked word is in. Draws and corpora repeat such patterns."""
    top_tie_count = min(bisect_left(ties.edges, top_k), len(ties.edges) - 1)
    top_edges = tuple(ties.edges[: top_tie_count + 1])
    ties_of_ranked = ties.of(itertools.chain.from_iterable(ranking))
    pattern = tuple([tie if tie < top_tie_count else _OUTSIDE_THE_TOP for tie in ties_of_ranked])
    is_short = max(len(pattern), top_tie_count) <= _MOST_REMEMBERED_WORDS
    rbo_of = _remembered_rbo_of_pattern if is_short else _rbo_of_pattern
    return rbo_of(pattern, tuple(map(len, ranking)), top_edges, rbo_p)


def _rbo_of_pattern(
    pattern: tuple[int, ...], person_tie_sizes: tuple[int, ...], top_edges: tuple[int, ...], rbo_p: float
) -> float:
    """`pattern` has the model's tie for each word that the person ranked. Here a word is named by its place."""
    model_ranking = [list(range(start, end)) for start, end in itertools.pairwise(top_edges)]
    free_places = {tie: itertools.count(start) for tie, start in enumerate(top_edges[:-1])}
    free_places[_OUTSIDE_THE_TOP] = itertools.count(top_edges[-1])
    places = (next(free_places[tie]) for tie in pattern)
    person_ranking = [list(itertools.islice(places, size)) for size in person_tie_sizes]
    return rbo_ext(person_ranking, model_ranking, rbo_p)


_remembered_rbo_of_pattern = functools.lru_cache(maxsize=30_000)(_rbo_of_pattern)


@functools.lru_cache(maxsize=30_000)
def _mean_rbo(word_count: int, ranked_count: int, rbo_p: float, top_k: int) -> float:
    """RBO is linear in the overlaps, and on average the first a and b items of two lists share a·b / `word_count`."""
    short, long = sorted((min(top_k, word_count), ranked_count))
    depths = np.arange(1, long + 1)
    past_the_short_list = short + short * (depths - short) / depths
    agreements = np.where(depths <= short, depths, past_the_short_list) / word_count
    weights = (1 - rbo_p) * rbo_p ** (depths - 1.0)
    return min(1.0, float(weights @ agreements + agreements[-1] * rbo_p**long))


def _interval(value: float, drawn: list[float]) -> Interval | None:
    """The middle 95% of `drawn`, widened to hold `value`."""
    if math.isnan(value) or not drawn:
        return None
    low, high = np.quantile(drawn, [0.025, 0.975], method="nearest")
    return Interval(low=min(low, value), high=max(high, value))
