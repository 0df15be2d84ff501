"""Labels as tables write them: renamed, as numbers, as flags, or several in one cell."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from whyword.data.tables import as_label, as_list, fold_label
from whyword.data.tables.cells import UNLABELLED, split_cell
from whyword.errors import InvalidInput
from whyword.schema import quote_some

Label = str | list[str]
"""One label, or the list of a text that may have any number."""

_LIST_OF_FLAGS = re.compile(r"\[?\s*[01](\.0?)?([\s,;]+[01](\.0?)?)+\s*\]?")
"""As in `0 1 1`, `[0, 1, 1]` or numpy's `[0. 1. 1.]`."""
_ONE_FLAG = re.compile(r"(?<!\.)[01]")
_NUMBER_WITH_DECIMAL_COMMA = re.compile(r"[01],[01]")
_WHOLE_NUMBER = re.compile(r"-?\d+")
_DECIMAL = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2},\d{3}")
_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0$")
_TRUTHS = {"true": True, "false": False}

_JOINERS = "#;,/+& "
_USUAL_JOINERS = "#;,"


def read_label(value: Any, field: str, *, flat: bool, renames: Mapping[str, str]) -> Label | None:
    """A row's label, or None if the row says that it has none or `renames` gives it an empty name.

    In a `flat` file a cell may spell a list. `field` is the column to blame.
    """
    if value is UNLABELLED:
        return None
    if flat and isinstance(value, str):
        value = _from_cell(value)
    if isinstance(value, list):
        names = [_renamed(as_label(entry, field), renames) for entry in value]
        return [name for name in names if name]
    return _renamed(as_label(value, field), renames) or None


def are_flags(labels: Collection[Label]) -> bool:
    """Whether each is a list with a 0 or a 1 for every class, of which there are two or more."""
    if not all(isinstance(label, list) and set(label) <= {"0", "1"} for label in labels):
        return False
    lengths = set(map(len, labels))
    return len(lengths) == 1 and min(lengths) > 1


def flagged(flags: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names whose flag is 1."""
    return [name for name, flag in zip(names, flags, strict=True) if flag == "1"]


def is_number(label: str) -> bool:
    """Whether a label is a whole number, and so may be the index of a class."""
    return _WHOLE_NUMBER.fullmatch(label) is not None


def as_values(label: Label) -> list[float] | None:
    """The numbers that a label or each of a list spells, perhaps with a decimal comma. None if any is no number."""
    entries = [entry.replace("\N{MINUS SIGN}", "-") for entry in ([label] if isinstance(label, str) else label)]
    if not entries or not all(_DECIMAL.fullmatch(entry) for entry in entries):
        return None
    if any(map(has_doubtful_comma, entries)):
        return None
    values = [float(entry.replace(",", ".")) for entry in entries]
    return values if all(map(math.isfinite, values)) else None


def has_doubtful_comma(label: str) -> bool:
    """Whether it is a number such as 1,125, whose comma may part thousands or decimals."""
    return _THOUSANDS_OR_DECIMALS.fullmatch(label) is not None


def as_flag(label: str) -> bool | None:
    """What 1 and 0 in any spelling say, or true and false. None for any other label."""
    truth = _TRUTHS.get(fold_label(label))
    values = as_values(label)
    return values == [1] if values in ([0], [1]) else truth


def joiner_of(cells: Collection[str]) -> str | None:
    """The mark with which the distinct `cells` join several labels, if they show that they do.

    They do if all parts of a cell also stand alone, or if two cells have the same parts in two orders. A cell with a
    usual joiner, of whose parts only some stand alone, can be read in two ways and raises `InvalidInput`.
    """
    whole_cells = set(cells)
    for joiner in _JOINERS:
        split_cells = [split_cell(cell, joiner) for cell in cells]
        joined_cells = [parts for parts in split_cells if len(parts) > 1]
        orders = {tuple(parts) for parts in joined_cells}
        combinations = {frozenset(parts) for parts in joined_cells}
        if len(combinations) < len(orders) or any(map(whole_cells.issuperset, joined_cells)):
            return joiner
        doubtful_cells = [parts for parts in joined_cells if not whole_cells.isdisjoint(parts)]
        if doubtful_cells and joiner in _USUAL_JOINERS:
            raise InvalidInput(
                f"{quote_some([joiner.join(doubtful_cells[0])])} may be one label or several; "
                "write | between several, or rename one with --gold-map",
                field="label",
            )
    return None


def _from_cell(cell: str) -> Any:
    """The list that a cell spells, or else its text."""
    cell = cell.strip()
    if _LIST_OF_FLAGS.fullmatch(cell) and not _NUMBER_WITH_DECIMAL_COMMA.fullmatch(cell):
        return _ONE_FLAG.findall(cell)
    entries = as_list(cell)
    return cell if entries == [cell] else entries


def _renamed(label: str, renames: Mapping[str, str]) -> str:
    """A rename for this very spelling wins over one for another spelling of the label."""
    label = _WHOLE_FLOAT.sub(r"\1", label)  # pandas writes 1 as 1.0 in a column that has a gap.
    if label in renames:
        return renames[label]
    for old, new in renames.items():
        if fold_label(old) == fold_label(label):
            return new
    return label
