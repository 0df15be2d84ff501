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
        numbers = np.array(list(map(_as_number, self._code_by_value)))
        is_number = np.isfinite(numbers)
        if is_number.sum() <= max(_MOST_NUMBERS_KEPT_APART, (~is_number).sum()):
            return self._slices_by_value(codes, np.ones(len(codes), bool))
        of_numbers = quartile_slices(self._name, np.where(is_number, numbers, np.nan)[codes])
        return of_numbers + self._slices_by_value(codes, ~is_number[codes])

    def _slices_by_value(self, codes: Ints, rows: Masks) -> list[SliceRows]:
        values = list(self._code_by_value)
        present_codes, counts = np.unique(codes[rows], return_counts=True)
        common_codes = present_codes[np.argsort(-counts, kind="stable")[:_MOST_SLICES_A_COLUMN]]
        slices = [SliceRows(self._name, values[code], codes == code) for code in common_codes]
        if len(present_codes) > len(common_codes):
            slices.append(SliceRows(self._name, _RARE_VALUES, rows & ~np.isin(codes, common_codes)))
        return slices


def quartile_slices(by: str, numbers: Floats, unit: str = "") -> list[SliceRows]:
    """About four slices, named as in "3 to 12". A number that fills a quarter has its own, and NaN is in none."""
    is_known = ~np.isnan(numbers)
    edges = np.quantile(numbers[is_known], _QUARTILES, method="lower")
    filling = [edge for edge in edges if np.mean(numbers[is_known] == edge) > _QUARTILES[0]]
    quarters = np.searchsorted(np.union1d(edges, np.nextafter(filling, -np.inf)), numbers)
    slices = []
    for quarter in np.unique(quarters[is_known]):
        rows = is_known & (quarters == quarter)
        ends = dict.fromkeys(f"{end:.12g}" for end in (numbers[rows].min(), numbers[rows].max()))
        slices.append(SliceRows(by, f"{' to '.join(ends)} {unit}".rstrip(), rows))
    return slices


def once_each(rows: Masks, identities: Ints) -> Masks:
    """The first of those rows for each identity. A text that is there again is no more evidence for a test."""
    _, firsts = np.unique(identities[rows], return_index=True)
    distinct = np.zeros_like(rows)
    distinct[np.flatnonzero(rows)[firsts]] = True
    return distinct


def _as_number(value: str | None) -> float:
    """NaN for an empty cell, or for any other that is no number."""
    try:
        return float(value or "nan")
    except ValueError:
        return math.nan
