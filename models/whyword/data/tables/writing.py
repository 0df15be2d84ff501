"""Tables that a spreadsheet opens with every text as text."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from whyword.errors import TooLarge
from whyword.schema import quote_some

LONGEST_CELL = 32_767
"""In Excel, which counts UTF-16 units."""
_MOST_ROWS = 1_048_576
_FIRST_ROW_BELOW_HEADER = 2

# A spreadsheet that expects another separator also starts a cell after a semicolon, a tab or a line break.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# A sign starts a formula, also after blanks and NULs, which a spreadsheet may drop. An apostrophe before it guards
# against that. A text's own apostrophes there get one more, so that they can be told from the guard.
_BEFORE_A_SIGN = r"""(?='*+(?:[^\S\t\r\n]|[\0\ufeff"])*+[=+\-@＝＋－＠])"""
_FORMULA_START = re.compile(_CELL_START + _BEFORE_A_SIGN)
_GUARD = re.compile(_CELL_START + "'" + _BEFORE_A_SIGN)
# What XML cannot hold or would change, and an underscore that would be taken for the start of such an escape.
_NEEDS_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=[xX][0-9A-Fa-f])")

# In characters.
_NARROWEST_COLUMN = 12
_WIDEST_COLUMN = 90
_COLUMN_MARGIN = 2


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[int]:
    """Write a CSV file in which no text can become a formula. A list is written as JSON.

    Return the numbers of the rows, with the header as 1, that have a cell too long for Excel to show whole.
    """
    long_rows = []
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8.
        writer = csv.writer(file)
        writer.writerow(columns)
        for number, row in enumerate(rows, _FIRST_ROW_BELOW_HEADER):
            cells = list(map(csv_cell, row))
            writer.writerow(cells)
            if any(isinstance(cell, str) and _is_too_long(cell) for cell in cells):
                long_rows.append(number)
    return long_rows


def unguarded(cell: str) -> str:
    """A cell of `write_csv` without the apostrophes that keep it from being a formula."""
    return _GUARD.sub("", cell)


def write_xlsx(path: Path, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Write a workbook in which every cell holds its text exactly. What Excel could not hold raises `TooLarge`."""
    import openpyxl  # It is slow to import.
    from openpyxl.cell.cell import TYPE_STRING
    from openpyxl.styles import Alignment, Font
    from openpyxl.styles.numbers import FORMAT_TEXT

    _require_fit(columns, rows)
    book = openpyxl.Workbook()
    sheet = book.active
    for number, row in enumerate([columns, *rows], 1):
        for column_number, text in enumerate(row, 1):
            cell = sheet.cell(number, column_number)
            # openpyxl's own setter would cut the escaped text at Excel's limit, which is for the text itself.
            cell._value = _NEEDS_ESCAPE.sub(_xml_escape, text)
            cell.data_type = TYPE_STRING
            cell.number_format = FORMAT_TEXT
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            cell.font = Font(bold=number < _FIRST_ROW_BELOW_HEADER)
    for column in sheet.columns:
        width = max(len(cell.value) for cell in column) + _COLUMN_MARGIN
        sheet.column_dimensions[column[0].column_letter].width = min(max(width, _NARROWEST_COLUMN), _WIDEST_COLUMN)
    sheet.freeze_panes = "A2"
    with path.open("wb") as file:
        book.save(file)


def _xml_escape(character: re.Match[str]) -> str:
    return f"_x{ord(character[0]):04X}_"


def _require_fit(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if len(rows) >= _MOST_ROWS:
        raise TooLarge(f"a sheet holds {_MOST_ROWS:,} rows, and this would have {len(rows) + 1:,}; split the input")
    for number, row in enumerate(rows, _FIRST_ROW_BELOW_HEADER):
        for column, text in zip(columns, row, strict=True):
            if _is_too_long(text):
                raise TooLarge(
                    f"row {number} cannot go on a sheet: its {column}, {quote_some([text])}, has more than the "
                    f"{LONGEST_CELL:,} characters that a cell holds; shorten it or leave it out"
                )


def _is_too_long(text: str) -> bool:
    utf16_units = len(text.encode("utf-16-le", "surrogatepass")) // 2
    return utf16_units > LONGEST_CELL


def csv_cell(value: Any) -> Any:
    """A value as a CSV cell."""
    if isinstance(value, list):
        # Escaped, a semicolon starts no cell, and the list still decodes to the exact words.
        return json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value
