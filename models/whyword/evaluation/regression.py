"""How close a model's values are to the right ones, beside a baseline that needs no model."""

import math
from statistics import NormalDist
from typing import Literal

import numpy as np
from pydantic import BaseModel

from whyword.arrays import Floats
from whyword.evaluation.statistics import Estimate, bootstrap

_Z_OF_95_PERCENT = NormalDist().inv_cdf(0.975)
_TEXTS_SPENT_ON_A_CORRELATION = 3


class TargetScore(BaseModel):
    """Of one target, on the labelled texts of one language or of all."""

    language: str | None
    target: str
    count: int
    pearson: Estimate | None
    """From -1 to 1, and higher is better. Null if the values or the right ones are all equal, as is `spearman`."""
    spearman: Estimate | None
    mean_absolute_error: Estimate | None
    """In the value's unit, and lower is better. The errors are null for a reranker, whose score has no unit."""
    root_mean_square_error: float | None
    median_baseline: Estimate | None
    """The mean absolute error of always giving the median of these texts' right values."""


class ValueEvaluation(BaseModel):
    """What `whyword evaluate --json` writes for a table of numbers."""

    format: Literal[1] = 1
    model: str
    fingerprint: str
    verb: Literal["predict"] = "predict"
    failed_rows: int
    unlabelled_rows: int
    targets: list[TargetScore]
    """Over all languages. It is empty if no row has both a right value and a prediction."""
    languages: list[TargetScore]


def score_target(gold: Floats, predicted: Floats, *, target: str, language: str | None, has_unit: bool) -> TargetScore:
    """`gold` and `predicted` are [texts]. With `has_unit` they are on one scale, so that their differences count."""
    from scipy.stats import rankdata

    mean_absolute_error = median_baseline = root_mean_square_error = None
    if has_unit:
        errors = np.abs(np.column_stack([predicted - gold, np.median(gold) - gold]))
        mean_absolute_error, median_baseline = bootstrap(errors, seed=0)
        root_mean_square_error = math.sqrt(np.mean((predicted - gold) ** 2))
    return TargetScore(
        language=language,
        target=target,
        count=len(gold),
        pearson=_correlation(gold, predicted, of_ranks=False),
        spearman=_correlation(rankdata(gold), rankdata(predicted), of_ranks=True),
        mean_absolute_error=mean_absolute_error,
        root_mean_square_error=root_mean_square_error,
        median_baseline=median_baseline,
    )


def _correlation(one: Floats, other: Floats, *, of_ranks: bool) -> Estimate | None:
    """With Fisher's interval, which for ranks is widened as by Bonett and Wright 2000."""
    if np.ptp(one) == 0 or np.ptp(other) == 0:
        return None
    count = len(one)
    correlation = float(np.corrcoef(one, other)[0, 1])
    if count <= _TEXTS_SPENT_ON_A_CORRELATION:
        return Estimate(mean=correlation, low=-1, high=1, count=count)
    widening = 1 + correlation**2 / 2 if of_ranks else 1
    standard_error = math.sqrt(widening / (count - _TEXTS_SPENT_ON_A_CORRELATION))
    with np.errstate(divide="ignore"):  # A correlation of 1 lies at infinity.
        centre = np.arctanh(correlation)
    low = math.tanh(centre - _Z_OF_95_PERCENT * standard_error)
    high = math.tanh(centre + _Z_OF_95_PERCENT * standard_error)
    return Estimate(mean=correlation, low=low, high=high, count=count)
