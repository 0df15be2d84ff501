"""The statistics that the benchmarks share, and their form in a report."""

from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats

ERRORS_IN_95_PERCENT = 1.96
"""How many standard errors a 95% interval reaches to each side."""


def correlation(some: Floats, others: Floats) -> float:
    """Pearson's, from -1 to 1."""
    return float(np.corrcoef(some, others)[0, 1])


def mean_and_error(values: Sequence[float] | Floats, *, digits: int = 2) -> str:
    """The mean ± its standard error."""
    standard_error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{digits}f} ± {standard_error:.{digits}f}"


def table_head(*titles: str) -> str:
    """The first two lines of a table in Markdown, as the docs have it."""
    return f"{table_row(*titles)}\n{'|---' * len(titles)}|"


def table_row(*cells: object) -> str:
    """One line of such a table."""
    return f"| {' | '.join(map(str, cells))} |"


def verdict(is_met: bool) -> str:
    """Whether a bar is met, as the first column of a line."""
    return "met   " if is_met else "MISSED"
