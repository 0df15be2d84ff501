"""Tables that a spreadsheet opens with every text as text."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

# A spreadsheet that expects another separator also starts a cell after a semicolon, a tab or a line break.
_CELL_START, _SIGN = r"(?:^|(?<=[;\t\r\n]))", r'(?=[^\S\t\r\n]*"*[=+\-@＝＋－＠])'
_FORMULA, _GUARD = re.compile(_CELL_START + _SIGN), re.compile(f"{_CELL_START}'{_SIGN}")
_WIDEST_COLUMN = 90


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8.
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(_cell, row) for row in rows)


def unguarded(cell: str) -> str:
    """A cell of `write_csv` without the apostrophes that keep it from being a formula."""
    return _GUARD.sub("", cell)


def write_xlsx(path: Path, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font

    book = openpyxl.Workbook()
    sheet = book.active
    for number, row in enumerate([columns, *rows], 1):
        for place, value in enumerate(row, 1):
            cell = sheet.cell(number, place, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
            cell.data_type, cell.number_format = "s", "@"
            cell.alignment, cell.font = Alignment(wrap_text=True, vertical="top"), Font(bold=number == 1)
    for column in sheet.columns:
        longest = max(len(cell.value) for cell in column)
        sheet.column_dimensions[column[0].column_letter].width = min(max(longest + 2, 12), _WIDEST_COLUMN)
    sheet.freeze_panes = "A2"
    with path.open("wb") as file:
        book.save(file)


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        # Escaped, a semicolon starts no cell, and the list still decodes to the exact words.
        return json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
