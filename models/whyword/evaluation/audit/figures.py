"""Means over texts, each with an interval that its texts can bear."""

from collections.abc import Sequence

from whyword.arrays import Floats
from whyword.evaluation.audit.report import FEWEST_TEXTS, Figure, IntervalMethod
from whyword.evaluation.audit.tally import ERASURE_COLUMNS
from whyword.evaluation.statistics import Estimate, bootstrap, proportion

_NO_WIDTH = 1e-9


def figures(table: Floats, columns: Sequence[str], *, seed: int) -> dict[str, Figure | None]:
    """For each column of `table`, [texts, columns]. None where no text has a value."""
    estimates = zip(columns, bootstrap(table, seed=seed), strict=True)
    return {column: _figure(column, estimate) if estimate else None for column, estimate in estimates}


def _figure(column: str, resampled: Estimate) -> Figure:
    mean, count = resampled.mean, resampled.count
    lowest = -1.0 if column in ERASURE_COLUMNS else 0.0

    def figure(low: float, high: float, method: IntervalMethod) -> Figure:
        return Figure(mean=mean, low=min(low, mean), high=max(high, mean), count=count, interval=method)

    if column == "random.roc_auc":  # One half, whatever the texts.
        return figure(mean, mean, "exact")
    if count < FEWEST_TEXTS:
        return figure(lowest, 1.0, "too_few_texts")
    if resampled.high - resampled.low > _NO_WIDTH:
        return figure(resampled.low, resampled.high, "bootstrap")
    # Every resample of equal values is the same. Wilson's interval allows for the most spread that the scale can hold.
    width = 1 - lowest
    share_of_scale = min(1.0, max(0.0, (mean - lowest) / width))
    wilson = proportion([share_of_scale] * count)
    assert wilson
    return figure(lowest + width * wilson.low, lowest + width * wilson.high, "wilson")
