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
from whyword.data.tables.columns import unreadable
from whyword.data.tables.rows import ErrorCell
from whyword.errors import Error, TooLarge

_UNSAVED_FORMULA = ErrorCell("a formula with no saved value; open the workbook in a spreadsheet program, and save it")
_MOST_SHARED_BYTES = 512_000_000
_SMALLEST_BLOCK = 1 << 14
_LARGEST_BLOCK = 1 << 22

# The tags of ECMA-376. A shared string is stored once, and its cells hold its index.
_NAMESPACE = "{" + SHEET_MAIN_NS + "}"
_ROW = _NAMESPACE + "row"
_CELL = _NAMESPACE + "c"
_VALUE = _NAMESPACE + "v"
_FORMULA = _NAMESPACE + "f"
_INLINE_STRING = _NAMESPACE + "is"
_SHARED_STRING = _NAMESPACE + "si"
_TEXT_RUN = _NAMESPACE + "r"
_TEXT = _NAMESPACE + "t"
_MERGED_CELL = _NAMESPACE + "mergeCell"


class SparseRow(NamedTuple):
    """A sheet's row, with only the cells that the file lists."""

    number: int
    cells: dict[int, str]
    """By column from 0, as CSV would hold them."""

    @property
    def width(self) -> int:
        """The number of columns up to its last cell."""
        return max(self.cells, default=-1) + 1


class MergedCell(NamedTuple):
    """Cells that are shown as one. `column` is their first, from 0, and both rows are among them."""

    column: int
    first_row: int
    last_row: int


class XlsxFile:
    """Holds the workbook's shared strings, and opens the file again for each pass over a sheet."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # openpyxl's warnings concern styles and extensions.
        with self._opened() as archive, path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            reader = ExcelReader(file, keep_links=False)
            reader.archive = archive
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(archive, reader.wb)
            self._workbook = reader.wb
            self._part_by_title: dict[str, str] = {
                sheet.name: relation.target
                for sheet, relation in reader.parser.find_sheets()
                if "chartsheet" not in relation.Type and relation.target in archive.NameToInfo
            }
            # A library that writes formulas asks for them to be computed on opening, and may save 0 meanwhile.
            self._awaits_computing = b'fullCalcOnLoad="1"' in archive.read(reader.parser.workbook_part_name)
            self._shared_strings: list[str] = []
            shared_part = reader.package.find(SHARED_STRINGS)
            if shared_part is not None:
                self._shared_strings = _read_shared_strings(archive, shared_part.PartName[1:])

    def top_rows(self, last_row: int) -> dict[str, list[SparseRow]]:
        """Each sheet's rows up to `last_row`, by its title."""
        rows_by_title: dict[str, list[SparseRow]] = {title: [] for title in self._part_by_title}
        with self._opened() as archive:
            for title, rows in rows_by_title.items():
                for entry in self._entries(archive, title):
                    # The count matters too, because a damaged file may repeat a row's number.
                    if isinstance(entry, MergedCell) or entry.number > last_row or len(rows) == last_row:
                        break
                    rows.append(entry)
        return rows_by_title

    def entries(self, title: str) -> Iterator[SparseRow | MergedCell]:
        """A sheet's rows, and then its merged cells."""
        with self._opened() as archive:
            yield from self._entries(archive, title)

    def _entries(self, archive: Archive, title: str) -> Iterator[SparseRow | MergedCell]:
        value_parser = WorkSheetParser(
            None,
            self._shared_strings,
            data_only=True,
            epoch=self._workbook.epoch,
            date_formats=self._workbook._date_formats,
            timedelta_formats=self._workbook._timedelta_formats,
        )
        # A row or a cell may leave out its place, the attribute `r`, and then follows the one before it.
        row_number = 0
        column_number = 0
        cells: dict[int, str] = {}
        with archive.open(self._part_by_title[title]) as part:
            for element in _ended_elements(part):
                if element.tag == _CELL:
                    coordinate = element.get("r")
                    if coordinate:
                        _, column_number = coordinate_to_tuple(coordinate)
                    else:
                        column_number += 1
                    cells[column_number - 1] = self._cell_text(element, value_parser)
                    element.clear()
                elif element.tag == _ROW:
                    row_number = int(float(element.get("r", row_number + 1)))
                    yield SparseRow(row_number, cells)
                    column_number = 0
                    cells = {}
                    element.clear()
                elif element.tag == _MERGED_CELL:
                    merged = CellRange(element.get("ref"))
                    yield MergedCell(merged.min_col - 1, merged.min_row, merged.max_row)
                    element.clear()

    def _cell_text(self, cell: Element, value_parser: WorkSheetParser) -> str:
        """What CSV would hold for the cell, or an `ErrorCell`."""
        cell_type = cell.get("t", "n")  # n is a number, and s a shared string.
        if cell_type == "inlineStr":
            string = cell.find(_INLINE_STRING)
            return "" if string is None else _text_of(string)
        if cell_type == "s":
            index = cell.findtext(_VALUE)
            return self._shared_strings[int(index)] if index else ""

        parsed = value_parser.parse_cell(cell)
        value = parsed["value"]
        lacks_value = value is None or (value == 0 and self._awaits_computing)
        # A formula that came to an empty text has no value either, but is saved with the type of a text.
        if cell_type == "n" and lacks_value and cell.find(_FORMULA) is not None:
            return _UNSAVED_FORMULA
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


def _read_shared_strings(archive: Archive, name: str) -> list[str]:
    if archive.getinfo(name).file_size > _MOST_SHARED_BYTES:
        raise TooLarge(
            f"its texts expand to more than the limit of {_MOST_SHARED_BYTES:,} bytes; save the sheet as CSV"
        )
    strings = []
    with archive.open(name) as part:
        for element in _ended_elements(part):
            if element.tag == _SHARED_STRING:
                strings.append(_text_of(element))
                element.clear()
    return strings


def _text_of(string: Element) -> str:
    """A plain text, or one in runs of different formats. One of blanks alone is empty."""
    runs = [string, *string.findall(_TEXT_RUN)]
    text: str = unescape("".join(run.findtext(_TEXT, "") for run in runs))
    return "" if text.isspace() else text


def _ended_elements(part: IO[bytes]) -> Iterator[Element]:
    """Each element as it ends.

    Unlike in `iterparse`, blocks grow while none ends, since expat reads an unfinished tag anew for every block.
    """
    parser: XMLPullParser[Element] = XMLPullParser()
    block_size = _SMALLEST_BLOCK
    while block := part.read(block_size):
        parser.feed(block)
        elements = _take_ended(parser)
        yield from elements
        block_size = _SMALLEST_BLOCK if elements else min(2 * block_size, _LARGEST_BLOCK)
    parser.close()
    yield from _take_ended(parser)


def _take_ended(parser: Any) -> list[Element]:
    return [element for _, element in parser.read_events()]
