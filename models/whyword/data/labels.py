"""Labels as tables write them: renamed, as numbers, as flags, or several in one cell."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from whyword.data.tables import as_label, as_list, fold_label
from whyword.data.tables.cells import UNLABELLED
from whyword.errors import InvalidInput
from whyword.schema import quote_some

Label = str | list[str]
"""One label, or the list of a text that may have any number."""

_FLAGS = re.compile(r"\[?\s*[01](\.0?)?([\s,;]+[01](\.0?)?)+\s*\]?")
_NUMBER = re.compile(r"-?\d+")
_JOINERS = "#;,/+& "
_USUAL_JOINERS = "#;,"


def read_label(value: Any, field: str, *, flat: bool, renames: Mapping[str, str]) -> Label | None:
    """None is for a row that says that it has none. In a `flat` file a cell may spell a list."""
    if value is UNLABELLED:
        return None
    if flat and isinstance(value, str):
        value = _from_cell(value)
    if isinstance(value, list):
        return [name for each in value if (name := _renamed(as_label(each, field), renames))]
    return _renamed(as_label(value, field), renames) or None


def are_flags(labels: Collection[Label]) -> bool:
    """Whether each is a list with a 0 or a 1 for every class."""
    lengths = {len(label) if isinstance(label, list) else 0 for label in labels}
    return len(lengths) == 1 and min(lengths) > 1 and all(set(label) <= {"0", "1"} for label in labels)


def flagged(flags: Sequence[str], names: Sequence[str]) -> list[str]:
    return [name for name, flag in zip(names, flags, strict=True) if flag == "1"]


def is_number(label: str) -> bool:
    return _NUMBER.fullmatch(label) is not None


def joiner_of(cells: Collection[str]) -> str | None:
    """The mark with which the distinct `cells` join several labels, if they show that they do."""
    for joiner in _JOINERS:
        joined = [parts for cell in cells if len(parts := split_joined(cell, joiner)) > 1]
        in_two_orders = len({frozenset(parts) for parts in joined}) < len({tuple(parts) for parts in joined})
        if in_two_orders or any(set(parts) <= set(cells) for parts in joined):
            return joiner
        if joiner in _USUAL_JOINERS and (doubtful := next((p for p in joined if set(p) & set(cells)), None)):
            raise InvalidInput(
                f"{quote_some([joiner.join(doubtful)])} may be one label or several; "
                f"write | between several, or rename one with --gold-map",
                field="label",
            )
    return None


def split_joined(cell: str, joiner: str) -> list[str]:
    return [part.strip() for part in cell.split(joiner) if part.strip()]


def _from_cell(cell: str) -> Any:
    cell = cell.strip()
    if _FLAGS.fullmatch(cell) and not re.fullmatch(r"[01],[01]", cell):
        return re.findall(r"(?<!\.)[01]", cell)
    listed = as_list(cell)
    return cell if listed == [cell] else listed


def _renamed(label: str, renames: Mapping[str, str]) -> str:
    """pandas writes 1 as 1.0 in a column that has a gap."""
    label = re.sub(r"^(-?\d+)\.0$", r"\1", label)
    if label in renames:
        return renames[label]
    return next((new for old, new in renames.items() if fold_label(old) == fold_label(label)), label)
