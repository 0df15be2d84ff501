"""The cells of an xlsx file, streamed.

openpyxl reads the list of sheets, the styles, numbers and dates. Its own reader of rows is not used: that fills in
every row and cell before a far-away one, shows a formula or its value but not both, and deletes `x005F_` from texts.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, XMLPullParser

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from whyword.data.tables.archives import Archive
from whyword.data.tables.columns import ErrorCell, unreadable
from whyword.errors import Error, TooLarge

_UNSAVED = ErrorCell("a formula with no saved value; open the workbook in a spreadsheet program, and save it")
_MOST_SHARED_BYTES = 512_000_000
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 14, 1 << 22
_ROW, _CELL, _VALUE, _FORMULA, _INLINE, _SHARED, _RUN, _TEXT, _MERGE = (
    f"{{{SHEET_MAIN_NS}}}{name}" for name in ("row", "c", "v", "f", "is", "si", "r", "t", "mergeCell")
)


class SheetRow(NamedTuple):
    number: int
    cells: dict[int, str]
    """By column from 0, as CSV would hold them."""


class Merge(NamedTuple):
    column: int
    first_row: int
    last_row: int


class Book:
    """Holds the workbook's shared strings, and opens the file again for each pass over a sheet."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as archive, path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            reader = ExcelReader(file, keep_links=False)  # Its warnings concern styles and extensions.
            reader.archive = archive
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(archive, reader.wb)
            self._settings = reader.wb
            self._parts: dict[str, str] = {
                sheet.name: relation.target
                for sheet, relation in reader.parser.find_sheets()
                if "chartsheet" not in relation.Type and relation.target in archive.NameToInfo
            }
            # A library that writes formulas asks for them to be computed on opening, and may save 0 meanwhile.
            self._is_computed = b'fullCalcOnLoad="1"' not in archive.read(reader.parser.workbook_part_name)
            listed = reader.package.find(SHARED_STRINGS)
            self._strings = _shared_strings(archive, listed.PartName[1:]) if listed is not None else []

    def tops(self, last_row: int) -> dict[str, list[SheetRow]]:
        """Each sheet's first rows, by its title."""
        tops: dict[str, list[SheetRow]] = {title: [] for title in self._parts}
        with self._opened() as archive:
            for title, rows in tops.items():
                for entry in self._entries(archive, title):
                    if isinstance(entry, Merge) or entry.number > last_row or len(rows) == last_row:
                        break
                    rows.append(entry)
        return tops

    def entries(self, title: str) -> Iterator[SheetRow | Merge]:
        """A sheet's rows, and then its merged cells."""
        with self._opened() as archive:
            yield from self._entries(archive, title)

    def _entries(self, archive: Archive, title: str) -> Iterator[SheetRow | Merge]:
        typed_cells = WorkSheetParser(
            None,
            self._strings,
            data_only=True,
            epoch=self._settings.epoch,
            date_formats=self._settings._date_formats,
            timedelta_formats=self._settings._timedelta_formats,
        )
        number, column, cells = 0, 0, dict[int, str]()
        with archive.open(self._parts[title]) as part:
            for element in _elements(part):
                if element.tag == _CELL:
                    coordinate = element.get("r")
                    column = coordinate_to_tuple(coordinate)[1] if coordinate else column + 1
                    cells[column - 1] = self._shown(element, typed_cells)
                    element.clear()
                elif element.tag == _ROW:
                    number = int(float(element.get("r", number + 1)))
                    yield SheetRow(number, cells)
                    column, cells = 0, {}
                    element.clear()
                elif element.tag == _MERGE:
                    merged = CellRange(element.get("ref"))
                    yield Merge(merged.min_col - 1, merged.min_row, merged.max_row)
                    element.clear()

    def _shown(self, cell: Element, typed_cells: Any) -> str:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            inline = cell.find(_INLINE)
            return "" if inline is None else _text_of(inline)
        if kind == "s":
            index = cell.findtext(_VALUE)
            return self._strings[int(index)] if index else ""
        parsed = typed_cells.parse_cell(cell)
        value = parsed["value"]
        # A formula that came to an empty text is saved with the type of a text.
        lacks_value = value is None or (value == 0 and not self._is_computed)
        if kind == "n" and lacks_value and cell.find(_FORMULA) is not None:
            return _UNSAVED
        if value is None:
            return ""
        if parsed["data_type"] == "e":
            return ErrorCell(f"the error {value}; mend its formula")
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return str(unescape(value) if isinstance(value, str) else value)

    @contextmanager
    def _opened(self) -> Iterator[Archive]:
        try:
            with Archive(self._path) as archive:
                yield archive
        except (Error, MemoryError):
            raise
        except Exception as error:  # The zip and XML readers' errors share no base class.
            raise unreadable(f"it is no xlsx workbook, or a damaged one ({error}); save it again as xlsx") from error


def _shared_strings(archive: Archive, name: str) -> list[str]:
    if archive.getinfo(name).file_size > _MOST_SHARED_BYTES:
        raise TooLarge(
            f"its texts expand to more than the limit of {_MOST_SHARED_BYTES:,} bytes; save the sheet as CSV"
        )
    strings = []
    with archive.open(name) as part:
        for element in _elements(part):
            if element.tag == _SHARED:
                strings.append(_text_of(element))
                element.clear()
    return strings


def _text_of(string: Element) -> str:
    """A plain text, or one in runs of different formats. One of blanks alone is empty."""
    runs = [string, *string.findall(_RUN)]
    text: str = unescape("".join(run.findtext(_TEXT, "") for run in runs))
    return "" if text.isspace() else text


def _elements(part: IO[bytes]) -> Iterator[Element]:
    """Each as it ends. Blocks grow while none does, since expat reads an unfinished tag anew for every block."""
    parser: XMLPullParser[Element] = XMLPullParser()
    size = _SMALLEST_BLOCK
    while block := part.read(size):
        parser.feed(block)
        ended: list[Any] = list(parser.read_events())
        yield from (element for _, element in ended)
        size = _SMALLEST_BLOCK if ended else min(2 * size, _LARGEST_BLOCK)
    parser.close()
    last: list[Any] = list(parser.read_events())
    yield from (element for _, element in last)
