"""Intervals and tests. A value that is undefined for a text is NaN, and is left out.

The tests are scipy's. It is imported only when one runs, since that takes over half a second.
"""

import math
import warnings
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from whyword.arrays import Floats

RESAMPLES = 1000
_WEIGHTS_AT_ONCE = 2_000_000
_Z_OF_95_PERCENT = NormalDist().inv_cdf(0.975)
_ROUNDING = 1e-12
_MOST_TEXTS_ARRANGED = 50  # Past this the least p-value is far below any level, so it is not worth counting on.

TestName = Literal["mcnemar", "paired_t", "fisher", "welch"]


class Estimate(BaseModel, frozen=True):
    """A mean over `count` texts, with its 95% interval."""

    mean: float
    low: float
    high: float
    count: int


class Difference(NamedTuple):
    """A mean difference of fractions, its 95% interval, and the two-sided p-value of there being none."""

    mean: float
    low: float
    high: float
    p: float
    texts: int
    test: TestName
    least_p: float
    """What `p` would be if every text pointed the same way."""


class _Inference(NamedTuple):
    low: float
    high: float
    p: float


def bootstrap(values: Floats, *, seed: int) -> list[Estimate | None]:
    """Percentile intervals of the columns' means, from resampling the rows of [texts, columns].

    None for a column that has no value. One matrix product serves all columns, where scipy's `bootstrap` would copy
    the whole table for each resample.
    """
    is_known = ~np.isnan(values)
    sums_and_counts = _resampled_sums(np.hstack([np.where(is_known, values, 0), is_known]), seed)
    sums, counts = np.hsplit(sums_and_counts, 2)

    def estimate(column: int) -> Estimate | None:
        known = values[is_known[:, column], column]
        if not len(known):
            return None
        mean = float(known.mean())
        has_a_value = counts[:, column] > 0
        resampled_means = sums[has_a_value, column] / counts[has_a_value, column]
        low, high = np.quantile(resampled_means, [0.025, 0.975])
        return Estimate(mean=mean, low=min(low, mean), high=max(high, mean), count=len(known))

    return [estimate(column) for column in range(values.shape[1])]


def proportion(hits: Sequence[float]) -> Estimate | None:
    """The mean with Wilson's interval, which holds also where nearly all or none are hits. None if it is empty.

    A hit may be a fraction, which scipy's `binomtest` refuses.
    """
    return share(math.fsum(hits), len(hits))


def share(hit_count: float, count: int) -> Estimate | None:
    """As `proportion`, from the sum of the hits and their number."""
    if not count:
        return None
    mean = hit_count / count
    low, high = wilson_interval(mean, count)
    return Estimate(mean=mean, low=low, high=high, count=count)


def wilson_interval(mean: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share among so many independent texts."""
    widening = _Z_OF_95_PERCENT**2 / count
    middle = (mean + widening / 2) / (1 + widening)
    half_width = math.sqrt(widening * mean * (1 - mean) + widening**2 / 4) / (1 + widening)
    low = max(0, middle - half_width)
    high = min(1, middle + half_width)
    return min(low, mean), max(high, mean)


def paired(first: Floats, second: Floats) -> Difference | None:
    """`first` less `second`, text by text: McNemar's exact test for hits and misses, and else Student's paired t.

    The p-value is never below what the signs alone could give, so a handful of equal differences proves nothing.
    None if fewer than two texts have both values.
    """
    differences = _known(first - second)
    count = len(differences)
    if count < 2:
        return None
    test: TestName = "mcnemar" if np.isin(differences, (-1, 0, 1)).all() else "paired_t"
    low, high, p = _mcnemar(differences) if test == "mcnemar" else _paired_t(differences)
    return Difference(float(differences.mean()), low, high, p, count, test, least_p=_p_of_equal_signs(count))


def unpaired(first: Floats, second: Floats) -> Difference | None:
    """`first` less `second`, of different texts: Fisher's exact test for hits and misses, and else Welch's t.

    None if either has fewer than two values.
    """
    first = _known(first)
    second = _known(second)
    count = min(len(first), len(second))
    if count < 2:
        return None
    least_p = 2 / math.comb(len(first) + len(second), min(count, _MOST_TEXTS_ARRANGED))
    test: TestName = "fisher" if np.isin(np.r_[first, second], (0, 1)).all() else "welch"
    low, high, p = _fisher(first, second) if test == "fisher" else _welch(first, second, least_p)
    return Difference(float(first.mean() - second.mean()), low, high, p, count, test, least_p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that, with no true difference, the chance of any falling below a level is at most that level."""
    adjusted = [1.0] * len(p_values)
    highest_so_far = 0.0
    smallest_first = sorted(range(len(p_values)), key=lambda index: p_values[index])
    for place, index in enumerate(smallest_first):
        tests_left = len(p_values) - place
        highest_so_far = max(highest_so_far, tests_left * p_values[index])
        adjusted[index] = min(1.0, highest_so_far)
    return adjusted


def benjamini_hochberg(p_values: Sequence[float], *, hypotheses: int) -> list[float]:
    """The least false discovery rate at which each would be accepted. The `hypotheses` that were not tested count as 1.

    So the rate holds however the tested ones were picked.
    """
    from scipy.stats import false_discovery_control

    if not p_values:
        return []
    untested = [1.0] * (hypotheses - len(p_values))
    adjusted: list[float] = false_discovery_control([*p_values, *untested]).tolist()
    return adjusted[: len(p_values)]


def p_of_a_fall(difference: Difference | None) -> float:
    """The one-sided p-value of a difference's not being below zero."""
    return difference.p / 2 if difference and difference.mean < 0 else 1.0


def _resampled_sums(table: Floats, seed: int) -> Floats:
    """From [texts, columns] to [RESAMPLES, columns], a few resamples at a time to bound the memory."""
    generator = np.random.default_rng(seed)
    text_count = len(table)
    resamples_at_once = max(1, _WEIGHTS_AT_ONCE // text_count)
    sums = []
    for done in range(0, RESAMPLES, resamples_at_once):
        times_drawn = np.empty((min(resamples_at_once, RESAMPLES - done), text_count))
        for resample in times_drawn:
            resample[:] = np.bincount(generator.integers(text_count, size=text_count), minlength=text_count)
        sums.append(times_drawn @ table)
    return np.concatenate(sums)


def _mcnemar(differences: Floats) -> _Inference:
    from scipy.stats import binomtest

    gains = int((differences > 0).sum())
    losses = int((differences < 0).sum())
    p = float(binomtest(gains, gains + losses).pvalue) if gains + losses else 1.0
    # With one more gain and one more loss (Bonett and Price 2012), seeing none does not make the interval a point.
    count = len(differences) + 2
    middle = (gains - losses) / count
    share_changed = (gains + losses + 2) / count
    low, high = _normal_interval(float(differences.mean()), middle, variance=(share_changed - middle**2) / count)
    return _Inference(low, high, p)


def _paired_t(differences: Floats) -> _Inference:
    from scipy.stats import ttest_1samp

    changed_count = int((np.abs(differences) > _ROUNDING).sum())
    least_p = _p_of_equal_signs(changed_count)
    if math.sqrt(_variance_of_mean(differences)) < _ROUNDING:
        return _without_spread(float(differences.mean()), len(differences), least_p)
    return _of_t_test(ttest_1samp(differences, 0), least_p)


def _fisher(first: Floats, second: Floats) -> _Inference:
    from scipy.stats import fisher_exact

    hits = np.array([first.sum(), second.sum()], int)
    counts = np.array([len(first), len(second)])
    p = float(fisher_exact(np.column_stack([hits, counts - hits])).pvalue)
    # With one more hit and one more miss on each side (Agresti and Caffo 2000).
    rates = (hits + 1) / (counts + 2)
    variance = float(np.sum(rates * (1 - rates) / (counts + 2)))
    low, high = _normal_interval(float(first.mean() - second.mean()), float(rates[0] - rates[1]), variance)
    return _Inference(low, high, p)


def _welch(first: Floats, second: Floats, least_p: float) -> _Inference:
    from scipy.stats import ttest_ind

    if math.sqrt(_variance_of_mean(first) + _variance_of_mean(second)) < _ROUNDING:
        return _without_spread(float(first.mean() - second.mean()), min(len(first), len(second)), least_p)
    with warnings.catch_warnings():
        # scipy warns if one side does not vary, though the other side's spread is enough for the test.
        warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
        return _of_t_test(ttest_ind(first, second, equal_var=False), least_p)


def _of_t_test(result: Any, least_p: float) -> _Inference:
    """From scipy's `TtestResult`, with the interval kept to what a difference of fractions can be."""
    low, high = result.confidence_interval(0.95)
    return _Inference(max(-1, float(low)), min(1, float(high)), max(float(result.pvalue), least_p))


def _without_spread(mean: float, text_count: int, least_p: float) -> _Inference:
    """For texts that do not vary, where scipy's t-tests give p = 0 for a difference and NaN for none.

    The interval is as wide as that of hits that never change.
    """
    low, high = _normal_interval(mean, mean, variance=2 / (text_count + 2) ** 2)
    return _Inference(low, high, p=1.0 if abs(mean) < _ROUNDING else least_p)


def _normal_interval(mean: float, middle: float, variance: float) -> tuple[float, float]:
    """The 95% interval around `middle`, widened to hold `mean`, and kept within [-1, 1]."""
    half_width = _Z_OF_95_PERCENT * math.sqrt(variance)
    low = min(mean, middle - half_width)
    high = max(mean, middle + half_width)
    return max(-1, low), min(1, high)


def _p_of_equal_signs(count: int) -> float:
    """The chance that `count` fair coins all fall alike."""
    return min(1.0, 2.0 ** (1 - count))


def _variance_of_mean(values: Floats) -> float:
    return float(values.var(ddof=1)) / len(values)


def _known(values: Floats) -> Floats:
    known: Floats = values[~np.isnan(values)]
    return known
