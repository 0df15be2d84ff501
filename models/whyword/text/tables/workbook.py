"""Excel's xlsx."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from whyword.errors import Error
from whyword.schema import quote_some
from whyword.text.tables.columns import HEADER_WITHIN, Columns, ErrorCell, Line, unreadable


def find_header(path: Path, columns: Columns, sheet: str | None) -> tuple[str, Line]:
    """The sheet that holds the table, and its header. Sheets of notes may come before and after it."""
    with _opened(path) as book:
        tops = {found.title: list(islice(_lines(found), HEADER_WITHIN)) for found in book.worksheets}
    if sheet is None:
        fitting = [title for title, top in tops.items() if any(columns.fit(line.cells) for line in top)]
        if len(fitting) > 1:
            raise unreadable(f"the sheets {quote_some(fitting, 15)} all hold texts; choose one with --sheet")
        sheet = fitting[0] if fitting else max(tops, key=lambda title: len(tops[title]), default="")
    if sheet not in tops:
        raise unreadable(f"no sheet is called {sheet!r}, only {quote_some(list(tops), 15)}")
    return sheet, columns.header(tops[sheet])


def read_sheet(path: Path, sheet: str, width: int) -> Iterator[Line]:
    """The first `width` cells of each row: what stands beside the table is a note."""
    with _opened(path) as book:
        for line in _lines(book[sheet]):
            yield line._replace(cells=line.cells[:width])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield book
        except Error:
            raise
        except Exception as error:  # The zip and XML readers' errors share no base class.
            raise unreadable(f"it is no xlsx workbook, or a damaged one ({error}); save it again as xlsx") from error


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield Line(number, [_shown(cell) for cell in cells])


def _shown(cell: Any) -> str:
    """A cell as CSV would hold it."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return ErrorCell(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(unescape(value) if isinstance(value, str) else value)
