"""The table in an Excel workbook: its sheet, its header and its rows. `xlsx.py` reads the cells."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from whyword.data.tables.columns import HEADER_WITHIN, MOST_NAMES_QUOTED, Columns, unreadable
from whyword.data.tables.expansion import ExpansionBudget
from whyword.data.tables.rows import RawRow, any_filled
from whyword.data.tables.xlsx import MergedCell, SparseRow, XlsxFile
from whyword.schema import quote_some


class _MergedValue(NamedTuple):
    """What a merged cell holds, which the file stores in its first row only."""

    text: str
    last_row: int


class Sheet:
    """The sheet of that `title`, or else the one that holds the table. Sheets of notes may come before and after it."""

    def __init__(self, path: Path, columns: Columns, title: str | None) -> None:
        self._file = XlsxFile(path)
        self._stored_bytes = path.stat().st_size
        top_rows_by_title = self._file.top_rows(HEADER_WITHIN)
        self._title = _title_of_table(top_rows_by_title, columns) if title is None else title
        if self._title not in top_rows_by_title:
            titles = quote_some(list(top_rows_by_title), MOST_NAMES_QUOTED)
            raise unreadable(f"no sheet is called {self._title!r}, only {titles}")
        top_rows = [_as_raw_row(row, row.width) for row in top_rows_by_title[self._title]]
        self.header = columns.find_header(top_rows)
        self._field_columns = [column for column, name in enumerate(self.header.cells) if columns.field_of(name)]

    def rows(self) -> Iterator[RawRow]:
        """The filled rows, cut to the header's width: what stands beside the table is a note.

        A merged cell counts for each of its rows.
        """
        width = len(self.header.cells)
        budget = ExpansionBudget(self._stored_bytes)
        merged_cells_by_first_row = self._merged_cells_by_first_row
        merged_by_column: dict[int, _MergedValue] = {}
        for row in self._file.entries(self._title):
            if isinstance(row, MergedCell):  # The rows are over.
                return
            if not any_filled(cell for column, cell in row.cells.items() if column < width):
                continue
            for column, merged in merged_by_column.items():
                if row.number <= merged.last_row:
                    row.cells[column] = merged.text
            for cell in merged_cells_by_first_row.get(row.number, []):
                merged_by_column[cell.column] = _MergedValue(row.cells.get(cell.column, ""), cell.last_row)
            budget.spend(size=self._length_of_fields(row))
            yield _as_raw_row(row, width)

    @cached_property
    def _merged_cells_by_first_row(self) -> dict[int, list[MergedCell]]:
        """The file lists them after all rows, so they take a pass of their own.

        That pass also measures the rows, so that a text which too many cells share is refused before any is used.
        """
        budget = ExpansionBudget(self._stored_bytes)
        merged_cells: dict[int, list[MergedCell]] = {}
        for entry in self._file.entries(self._title):
            if isinstance(entry, SparseRow):
                budget.spend(size=self._length_of_fields(entry))
            elif entry.first_row > self.header.number and entry.column in self._field_columns:
                merged_cells.setdefault(entry.first_row, []).append(entry)
        return merged_cells

    def _length_of_fields(self, row: SparseRow) -> int:
        return sum(len(row.cells.get(column, "")) for column in self._field_columns)


def _title_of_table(top_rows_by_title: dict[str, list[SparseRow]], columns: Columns) -> str:
    """That of the one sheet with a header. If none has one, that of the fullest, whose columns the error then lists."""
    with_header = [
        title
        for title, top_rows in top_rows_by_title.items()
        if any(columns.header_score(row.cells.values()) for row in top_rows)
    ]
    if len(with_header) > 1:
        titles = quote_some(with_header, MOST_NAMES_QUOTED)
        raise unreadable(f"the sheets {titles} all hold texts; choose one with --sheet")
    if with_header:
        return with_header[0]
    return max(top_rows_by_title, key=lambda title: len(top_rows_by_title[title]), default="")


def _as_raw_row(row: SparseRow, width: int) -> RawRow:
    cells = [""] * width
    for column, cell in row.cells.items():
        if column < width:
            cells[column] = cell
    return RawRow(row.number, cells)
