"""Excel's xlsx."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.functions import iterparse

from whyword.errors import Error
from whyword.schema import quote_some
from whyword.text.tables.columns import HEADER_WITHIN, Columns, ErrorCell, Line, unreadable

_UNSAVED = ErrorCell("a formula with no saved value; open the workbook in a spreadsheet program, and save it")


def find_header(path: Path, columns: Columns, sheet: str | None) -> tuple[str, Line]:
    """The sheet that holds the table, and its header. Sheets of notes may come before and after it."""
    with _opened(path, values=True) as book, _opened(path, values=False) as formulas:
        titles = [each.title for each in book.worksheets]
        tops = {title: list(islice(_lines(book[title], formulas[title]), HEADER_WITHIN)) for title in titles}
    if sheet is None:
        fitting = [title for title, top in tops.items() if any(columns.fit(line.cells) for line in top)]
        if len(fitting) > 1:
            raise unreadable(f"the sheets {quote_some(fitting, 15)} all hold texts; choose one with --sheet")
        sheet = fitting[0] if fitting else max(tops, key=lambda title: len(tops[title]), default="")
    if sheet not in tops:
        raise unreadable(f"no sheet is called {sheet!r}, only {quote_some(list(tops), 15)}")
    return sheet, columns.header(tops[sheet])


def read_sheet(path: Path, sheet: str, header: Line) -> Iterator[Line]:
    """The cells below the header's, since what stands beside the table is a note. A merged cell fills its rows."""
    width = len(header.cells)
    with _opened(path, values=True) as book, _opened(path, values=False) as formulas:
        merges_by_first_row = _merges(book[sheet])
        carried: dict[int, tuple[str, int]] = {}
        for line in _lines(book[sheet], formulas[sheet]):
            cells = [*line.cells, *[""] * width][:width]
            if any(map(str.strip, cells)):
                for place, (value, last_row) in carried.items():
                    cells[place] = value if line.number <= last_row else cells[place]
            for merge in merges_by_first_row.get(line.number, []):
                if line.number > header.number and merge.min_col <= width:
                    carried[merge.min_col - 1] = cells[merge.min_col - 1], merge.max_row
            yield line._replace(cells=cells)


@contextmanager
def _opened(path: Path, *, values: bool) -> Iterator[Any]:
    """A formula's cell holds either the formula, or with `values` what it came to when the workbook was saved."""
    with path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
                book = openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)
            yield book
        except Error:
            raise
        except Exception as error:  # The zip and XML readers' errors share no base class.
            raise unreadable(f"it is no xlsx workbook, or a damaged one ({error}); save it again as xlsx") from error


def _merges(sheet: Any) -> dict[int, list[Any]]:
    """openpyxl lists merged cells only when it holds a whole workbook in memory."""
    by_first_row = defaultdict(list)
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                merge = CellRange(element.get("ref"))
                by_first_row[merge.min_row].append(merge)
            element.clear()
    return by_first_row


def _lines(values: Any, formulas: Any) -> Iterator[Line]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    # A library that writes formulas asks for them to be computed on opening, and may save 0 for each meanwhile.
    archive = values.parent._archive
    settings = [archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml")]
    is_computed = not any(b'fullCalcOnLoad="1"' in part for part in settings)
    for number, rows in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        cells = zip(*rows, strict=True)
        yield Line(number, [_UNSAVED if _is_unsaved(*pair, is_computed) else _shown(pair[0]) for pair in cells])


def _is_unsaved(cell: Any, as_written: Any, is_computed: bool) -> bool:
    """A formula that came to an empty text is saved with the type of a text."""
    stand_ins = (None,) if is_computed else (None, 0)
    return as_written.data_type == "f" and cell.data_type == "n" and cell.value in stand_ins


def _shown(cell: Any) -> str:
    """A cell as CSV would hold it."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return ErrorCell(f"the error {value}; mend its formula")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(unescape(value) if isinstance(value, str) else value)
