"""A table's rows, before and after the header has given their cells names."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class RawRow(NamedTuple):
    """A row of a CSV file or of a sheet, with its cells in the file's order."""

    number: int
    """From 1: the line on which it starts, or its row in the sheet."""
    cells: Sequence[str]
    fault: str | None = None


class TableRow(NamedTuple):
    """A row with its values by field."""

    place: str
    """Where a person finds it in the file, such as `line 7`."""
    fields: dict[str, Any]
    """Empty values are left out. A row with a fault has those that could still be read, if any."""
    fault: str | None = None
    """Why the row cannot be used, and how to mend it."""

    def in_file(self, name: str) -> "TableRow":
        """The row with a file's name in its place, for a corpus of several files."""
        return self._replace(place=f"{name}, {self.place}")


class ErrorCell(str):
    """A spreadsheet's cell that has no value. The text says what it holds instead, and how to mend that."""


def is_filled(cell: str) -> bool:
    """Whether a cell holds more than white space."""
    return bool(cell) and not cell.isspace()


def any_filled(cells: Iterable[str]) -> bool:
    """Whether any cell holds more than white space."""
    # A row can have millions of empty cells, and this form runs no Python for each.
    return not all(map(str.isspace, filter(None, cells)))


def too_many_cells(cells: Sequence[str], header: RawRow) -> str:
    """The fault of a row that is wider than its header."""
    return f"it has {len(cells)} cells and the header {len(header.cells)}; put quotes around a cell with a separator"
