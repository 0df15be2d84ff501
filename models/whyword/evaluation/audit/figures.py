"""Means over texts, each with the kind of interval that suits its texts."""

from collections.abc import Sequence

from whyword.arrays import Floats
from whyword.evaluation.audit.report import FEWEST_TEXTS, Figure, IntervalMethod
from whyword.evaluation.audit.tally import ERASURE_COLUMNS
from whyword.evaluation.statistics import Estimate, bootstrap, proportion

_NO_WIDTH = 1e-9


def figures(
    table: Floats, columns: Sequence[str], *, seed: int, erases_values: bool = False
) -> dict[str, Figure | None]:
    """A figure for each column of `table`, [texts, columns]. None where no text has a value.

    With `erases_values`, faithfulness is in the unit of a model's value, and is no fraction.
    """
    by_column: dict[str, Figure | None] = dict.fromkeys(columns)
    for column, estimate in zip(columns, bootstrap(table, seed=seed), strict=True):
        is_unbounded = erases_values and column in ERASURE_COLUMNS
        if estimate:
            by_column[column] = _unbounded_figure(estimate) if is_unbounded else _figure(column, estimate)
    return by_column


def _unbounded_figure(resampled: Estimate) -> Figure:
    """Its scale has no ends to stand in for an interval, so with too few texts it has the mean alone."""
    if resampled.count < FEWEST_TEXTS:
        mean = resampled.mean
        return Figure(mean=mean, low=mean, high=mean, count=resampled.count, interval="too_few_texts")
    return Figure(**dict(resampled), interval="bootstrap")


def _figure(column: str, resampled: Estimate) -> Figure:
    mean = resampled.mean
    scale_start = -1.0 if column in ERASURE_COLUMNS else 0.0

    def figure(low: float, high: float, method: IntervalMethod) -> Figure:
        return Figure(mean=mean, low=min(low, mean), high=max(high, mean), count=resampled.count, interval=method)

    if column == "random.roc_auc":  # One half, whatever the texts.
        return figure(mean, mean, "exact")
    if resampled.count < FEWEST_TEXTS:
        return figure(scale_start, 1.0, "too_few_texts")
    if resampled.high - resampled.low > _NO_WIDTH:
        return figure(resampled.low, resampled.high, "bootstrap")
    # Every resample of equal values is the same. Wilson's interval allows for the most spread that the scale can hold.
    scale_width = 1 - scale_start
    share_of_scale = min(1.0, max(0.0, (mean - scale_start) / scale_width))
    wilson = proportion([share_of_scale] * resampled.count)
    assert wilson
    return figure(scale_start + scale_width * wilson.low, scale_start + scale_width * wilson.high, "wilson")
