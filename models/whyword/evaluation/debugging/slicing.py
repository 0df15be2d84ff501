"""Dividing rows into slices by the values of a column."""

import math
from array import array
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Ints, Masks

_MOST_SLICES_A_COLUMN = 50
_MOST_NUMBERS_KEPT_APART = 12
_QUARTILES = (0.25, 0.5, 0.75)
_RARE_VALUES = "(all others)"


class SliceRows(NamedTuple):
    by: str
    value: str | None
    rows: Masks
    """Which of all rows belong to it."""


class SliceColumn:
    """A column's value for each row. An empty cell is None."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._code_by_value: dict[str | None, int] = {}
        self._codes = array("q")

    def add(self, value: str | None) -> None:
        code = self._code_by_value.setdefault(value, len(self._code_by_value))
        self._codes.append(code)

    def slices(self) -> list[SliceRows]:
        """A slice for each value, the largest first. A column of many numbers is cut at its quartiles."""
        codes = np.array(self._codes)
        numbers = _as_numbers(list(self._code_by_value))
        if numbers is None or len(numbers) <= _MOST_NUMBERS_KEPT_APART:
            return self._slices_by_value(codes)
        is_empty = np.isnan(numbers[codes])
        of_empty_cells = [SliceRows(self._name, None, is_empty)] if is_empty.any() else []
        return quartile_slices(self._name, numbers[codes]) + of_empty_cells

    def _slices_by_value(self, codes: Ints) -> list[SliceRows]:
        values = list(self._code_by_value)
        commonest_first = np.argsort(-np.bincount(codes), kind="stable")
        common_codes = commonest_first[:_MOST_SLICES_A_COLUMN]
        slices = [SliceRows(self._name, values[code], codes == code) for code in common_codes]
        if len(values) > len(common_codes):
            slices.append(SliceRows(self._name, _RARE_VALUES, ~np.isin(codes, common_codes)))
        return slices


def quartile_slices(by: str, numbers: Floats, unit: str = "") -> list[SliceRows]:
    """Up to four slices of about one size, named as in "3 to 12". A row with NaN is in none."""
    is_known = ~np.isnan(numbers)
    edges = np.quantile(numbers[is_known], _QUARTILES, method="lower")
    quarters = np.searchsorted(edges, numbers)
    slices = []
    for quarter in np.unique(quarters[is_known]):
        rows = is_known & (quarters == quarter)
        ends = dict.fromkeys(f"{end:.12g}" for end in (numbers[rows].min(), numbers[rows].max()))
        slices.append(SliceRows(by, f"{' to '.join(ends)} {unit}".rstrip(), rows))
    return slices


def _as_numbers(values: list[str | None]) -> Floats | None:
    """NaN for an empty cell. None if any other value is no number."""
    try:
        return np.array([math.nan if value is None else float(value) for value in values])
    except ValueError:
        return None
