"""Intervals and tests. A value that is undefined for a text is NaN, and is left out."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import special

from whyword.arrays import Floats

RESAMPLES = 1000
_WEIGHTS_AT_ONCE = 2_000_000
_Z = 1.959963984540054

TestName = Literal["mcnemar", "paired_t", "fisher", "welch"]


class Estimate(BaseModel, frozen=True):
    """A mean over `count` texts, with its 95% interval."""

    mean: float
    low: float
    high: float
    count: int


class Difference(NamedTuple):
    """A mean difference, its 95% interval, and the two-sided p-value of there being none."""

    mean: float
    low: float
    high: float
    p: float
    texts: int
    test: TestName
    least_p: float
    """What `p` would be if every text pointed the same way."""


def bootstrap(values: Floats, *, seed: int) -> list[Estimate | None]:
    """Percentile intervals of the columns' means, from resampling the rows of [texts, columns]."""
    known = ~np.isnan(values)
    both = np.hstack([np.where(known, values, 0), known])
    generator, texts = np.random.default_rng(seed), len(values)
    step = max(1, _WEIGHTS_AT_ONCE // texts)
    sums = []
    for first in range(0, RESAMPLES, step):
        draws = generator.integers(texts, size=(min(step, RESAMPLES - first), texts))
        sums.append(np.array([np.bincount(draw, minlength=texts) for draw in draws], float) @ both)
    totals, counts = np.hsplit(np.concatenate(sums), 2)

    def estimate(column: int) -> Estimate | None:
        if not known[:, column].any():
            return None
        mean, drawn = float(values[known[:, column], column].mean()), counts[:, column] > 0
        low, high = np.quantile(totals[drawn, column] / counts[drawn, column], [0.025, 0.975])
        return Estimate(mean=mean, low=min(low, mean), high=max(high, mean), count=int(known[:, column].sum()))

    return [estimate(column) for column in range(values.shape[1])]


def proportion(hits: Sequence[float]) -> Estimate | None:
    """Wilson's interval, which holds also where nearly all or none are hits. A hit may be a fraction."""
    if not (count := len(hits)):
        return None
    mean, widening = math.fsum(hits) / count, _Z**2 / count
    middle = (mean + widening / 2) / (1 + widening)
    half = math.sqrt(widening * mean * (1 - mean) + widening**2 / 4) / (1 + widening)
    return Estimate(mean=mean, low=min(mean, max(0, middle - half)), high=max(mean, min(1, middle + half)), count=count)


def paired(first: Floats, second: Floats) -> Difference | None:
    """`first` less `second`, text by text: McNemar's exact test for hits and misses, and else Student's paired t.

    The p-value is never below what the signs alone could give, so a handful of equal differences proves nothing.
    """
    differences = (first - second)[~np.isnan(first - second)]
    if (count := len(differences)) < 2:
        return None
    mean, error = float(differences.mean()), float(differences.std(ddof=1)) / math.sqrt(count)
    up, down = int((differences > 1e-12).sum()), int((differences < -1e-12).sum())
    least_p = 2.0 ** (1 - count)
    if np.isin(differences, (-1, 0, 1)).all():
        p = 2 * float(special.bdtr(min(up, down), up + down, 0.5)) if up + down else 1.0
        # With one more change each way (Bonett and Price 2012), seeing none does not make the interval a point.
        shift, changed = (up - down) / (count + 2), (up + down + 2) / (count + 2)
        low, high = _normal_interval(mean, shift, (changed - shift**2) / (count + 2))
        return Difference(mean, low, high, min(p, 1.0), count, "mcnemar", least_p)
    p = max(_two_sided(mean, error, count - 1), 2.0 ** (1 - up - down))
    low, high = _t_interval(mean, error, count - 1, count)
    return Difference(mean, low, high, min(p, 1.0), count, "paired_t", least_p)


def unpaired(first: Floats, second: Floats) -> Difference | None:
    """For different texts: Fisher's exact test for hits and misses, and else Welch's t."""
    samples = [values[~np.isnan(values)] for values in (first, second)]
    sizes = [len(values) for values in samples]
    if min(sizes) < 2:
        return None
    mean = float(samples[0].mean() - samples[1].mean())
    variances = [float(values.var(ddof=1)) / len(values) for values in samples]
    error = math.sqrt(sum(variances))
    spread = sum(variance**2 / (size - 1) for variance, size in zip(variances, sizes, strict=True))
    freedom = error**4 / spread if spread else sum(sizes) - 2
    least_p = 2 / float(special.comb(sum(sizes), min(*sizes, 50)))
    if np.isin(np.concatenate(samples), (0, 1)).all():
        from scipy.stats import fisher_exact

        p = float(fisher_exact([[int(values.sum()), int((1 - values).sum())] for values in samples]).pvalue)
        # With one more hit and one more miss on each side (Agresti and Caffo 2000).
        rates = [(float(values.sum()) + 1) / (len(values) + 2) for values in samples]
        variance = sum(rate * (1 - rate) / (size + 2) for rate, size in zip(rates, sizes, strict=True))
        low, high = _normal_interval(mean, rates[0] - rates[1], variance)
        return Difference(mean, low, high, min(p, 1.0), min(sizes), "fisher", least_p)
    p = max(_two_sided(mean, error, freedom), least_p)
    low, high = _t_interval(mean, error, freedom, min(sizes))
    return Difference(mean, low, high, min(p, 1.0), min(sizes), "welch", least_p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that, with no true difference, the chance of any falling below a level is at most that level."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - place) * p_values[index]))
    return adjusted


def _normal_interval(mean: float, middle: float, variance: float) -> tuple[float, float]:
    half = _Z * math.sqrt(variance)
    return max(-1, min(mean, middle - half)), min(1, max(mean, middle + half))


def _t_interval(mean: float, error: float, freedom: float, texts: int) -> tuple[float, float]:
    """Of a difference of fractions. Where the texts do not vary, it is as wide as for hits that never change."""
    if error < 1e-12:
        return _normal_interval(mean, mean, 2 / (texts + 2) ** 2)
    half = float(special.stdtrit(freedom, 0.975)) * error
    return max(-1, mean - half), min(1, mean + half)


def _two_sided(mean: float, error: float, freedom: float) -> float:
    if error < 1e-12:
        return float(abs(mean) < 1e-12)
    return 2 * float(special.stdtr(freedom, -abs(mean) / error))
