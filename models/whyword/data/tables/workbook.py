"""The table in an Excel workbook."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from whyword.data.tables.columns import HEADER_WITHIN, Columns, Line, any_filled, unreadable
from whyword.data.tables.limits import Allowance
from whyword.data.tables.xlsx import Book, Merge, SheetRow
from whyword.schema import quote_some


class Sheet:
    """The sheet of that `title`, or else the one that holds the table. Sheets of notes may come before and after it."""

    def __init__(self, path: Path, columns: Columns, title: str | None) -> None:
        self._book, self._stored_bytes = Book(path), path.stat().st_size
        tops = self._book.tops(HEADER_WITHIN)
        self._title = _title_of_table(tops, columns) if title is None else title
        if self._title not in tops:
            raise unreadable(f"no sheet is called {self._title!r}, only {quote_some(list(tops), 15)}")
        self.header = columns.header([_line(row, width=max(row.cells, default=-1) + 1) for row in tops[self._title]])
        self._read_columns = [column for column, name in enumerate(self.header.cells) if columns.field_of(name)]

    def lines(self) -> Iterator[Line]:
        """The cells below the header's, since what stands beside the table is a note. A merged cell fills its rows."""
        width, allowance = len(self.header.cells), Allowance(self._stored_bytes)
        merges_by_first_row = self._merges_by_first_row
        carried: dict[int, tuple[str, int]] = {}
        for row in self._book.entries(self._title):
            if isinstance(row, Merge):
                return
            if not any_filled(cell for column, cell in row.cells.items() if column < width):
                continue
            for column, (value, last_row) in carried.items():
                if row.number <= last_row:
                    row.cells[column] = value
            for merge in merges_by_first_row.get(row.number, []):
                carried[merge.column] = row.cells.get(merge.column, ""), merge.last_row
            allowance.spend(size=self._characters(row))
            yield _line(row, width)

    @cached_property
    def _merges_by_first_row(self) -> dict[int, list[Merge]]:
        """They stand after the rows. On the way there, a text that many cells share counts for each."""
        allowance, merges = Allowance(self._stored_bytes), dict[int, list[Merge]]()
        for entry in self._book.entries(self._title):
            if isinstance(entry, SheetRow):
                allowance.spend(size=self._characters(entry))
            elif entry.first_row > self.header.number and entry.column in self._read_columns:
                merges.setdefault(entry.first_row, []).append(entry)
        return merges

    def _characters(self, row: SheetRow) -> int:
        return sum(len(row.cells.get(column, "")) for column in self._read_columns)


def _title_of_table(tops: dict[str, list[SheetRow]], columns: Columns) -> str:
    fitting = [title for title, top in tops.items() if any(columns.fit(row.cells.values()) for row in top)]
    if len(fitting) > 1:
        raise unreadable(f"the sheets {quote_some(fitting, 15)} all hold texts; choose one with --sheet")
    return fitting[0] if fitting else max(tops, key=lambda title: len(tops[title]), default="")


def _line(row: SheetRow, width: int) -> Line:
    cells = [""] * width
    for column, cell in row.cells.items():
        if column < width:
            cells[column] = cell
    return Line(row.number, cells)
