"""CSV and TSV.

The csv module splits the cells. Around it, a quotation mark or a separator out of place is made to spoil only its own
line, and a row that is too long is passed over without being held. `csv.Sniffer` is not used, because it fails on a
file of one column and on a title above the header.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import multimode
from typing import NamedTuple, TextIO

from whyword.data.tables.columns import HEADER_WITHIN, Columns
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import LONGEST_ROW, MOST_LONG_ROWS_REMEMBERED, ROW_TOO_LONG
from whyword.data.tables.lines import LINE_ENDS, cut_lines, line_pieces, skip_line
from whyword.data.tables.rows import RawRow, any_filled, too_many_cells
from whyword.data.tables.stray_quotes import MergedRowDetector, split_unquoted
from whyword.errors import TooLarge
from whyword.schema import MOST_CHARACTERS

SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
"""For a file of one column. The csv module needs some character, and texts do not hold this one."""

# Whether a quotation mark opens or closes a cell shows in the character after it, and in a separator before it.
_FAR_FROM_QUOTES = re.compile(r'(?<=[^"])[^"]+(?=[^"]{3})')
_TOO_LONG_A_CELL = "x" * (MOST_CHARACTERS + 1)
"""Remembered in place of each cell that is past the limit, so that all of them share one string."""
_STRAY_QUOTE = 'a quoted cell does not end at its closing quotation mark; close it, and write " in it as ""'


class _LongRow(NamedTuple):
    """A row that is past a limit, and where the file goes on after it."""

    row: RawRow
    line_count: int
    file_position_after: int


@dataclass(frozen=True)
class Dialect:
    """How one file's lines make a table."""

    separator: str
    header: RawRow
    cells_a_line: int
    """The header's number of cells, or more where most lines end in a separator."""
    text_is_first: bool
    long_rows: dict[int, _LongRow] = field(default_factory=dict)
    """By their first lines. A file is read several times, and finding the end of one can take seconds."""


def find_dialect(file: TextIO, columns: Columns) -> Dialect:
    """Find a file's separator and header. The separator is the one under which a line looks most like the header."""
    top = "".join(islice(cut_lines(file, MOST_CHARACTERS), HEADER_WITHIN))
    rows_by_separator = {
        separator: list(_RowReader(io.StringIO(top, newline=""), separator)) for separator in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda candidate: _best_header(rows_by_separator[candidate], columns))
    top_rows = rows_by_separator[separator]
    header = columns.find_header(top_rows)
    text_is_first = columns.field_of(header.cells[0]) == "text"
    if len(header.cells) == 1:  # Then a comma belongs to the text.
        return Dialect(_NO_SEPARATOR, header, 1, text_is_first)
    widths = [len(row.cells) for row in top_rows if row.number >= header.number and row.cells]
    usual_width = min(multimode(widths))
    return Dialect(separator, header, max(len(header.cells), usual_width), text_is_first)


def split(file: TextIO, dialect: Dialect) -> Iterator[RawRow]:
    """All rows from the top of the file. One that cannot be split has a fault, and swallows or shifts no other."""
    return iter(_RowReader(file, dialect.separator, dialect))


def _best_header(rows: Iterable[RawRow], columns: Columns) -> tuple[int, int]:
    """The score of the row that looks most like the header, and then its number of cells, which breaks a tie."""
    return max(((columns.header_score(row.cells), len(row.cells)) for row in rows), default=(0, 0))


class _RowTooLong(Exception):
    """Stops the csv module in the middle of a row."""


class _RowOutline:
    """A row's lines, with little more left of them than their quotation marks. csv finds the row's end in these."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = pieces
        self.line_count = 0
        """How many whole lines have been read."""

    def __iter__(self) -> Iterator[str]:
        line = ""
        outline_length = 0
        for piece in self._pieces:
            piece_without_escapes = piece.replace('""', "")
            # A line after the first starts within a quoted cell, and only a quotation mark can end that.
            is_within_quotes = self.line_count > 0 and not line
            if not is_within_quotes or '"' in piece_without_escapes:
                outline = _FAR_FROM_QUOTES.sub("", piece_without_escapes)
                line += outline
                outline_length += len(outline)
            if outline_length > LONGEST_ROW:
                raise TooLarge(f"a row has far more than {LONGEST_ROW:,} characters, and its end cannot be found")
            if piece.endswith(LINE_ENDS):
                self.line_count += 1
                if line:
                    yield line
                line = ""
        yield line


class _RowReader:
    """Feeds the csv module one row at a time, and keeps that row's lines so that they can be read in another way.

    Without a `dialect`, which is not yet known while the header is sought, rows are not compared with the header.
    """

    def __init__(self, file: TextIO, separator: str, dialect: Dialect | None = None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
        self._file = file
        self._separator = separator
        self._dialect = dialect
        self._merged_rows: MergedRowDetector | None = None
        if dialect and len(dialect.header.cells) > 1:
            width = len(dialect.header.cells)
            self._merged_rows = MergedRowDetector(separator, width, text_is_first=dialect.text_is_first)

        self._line_number = 1
        """Of the first line of the row that is being read."""
        self._row_lines: list[str] = []
        self._row_length = 0
        self._lines_put_back: deque[str] = deque()

    def __iter__(self) -> Iterator[RawRow]:
        while row := self._jump_over_known_long_row() or self._read_row():
            yield row

    def _jump_over_known_long_row(self) -> RawRow | None:
        if self._dialect is None or self._line_number not in self._dialect.long_rows:
            return None
        long_row = self._dialect.long_rows[self._line_number]
        self._lines_put_back.clear()
        self._file.seek(long_row.file_position_after)
        self._line_number += long_row.line_count
        return long_row.row

    def _read_row(self) -> RawRow | None:
        """None at the end of the file."""
        self._row_lines.clear()
        self._row_length = 0
        try:
            cells = self._parse_one_row(iter(self._take_line, ""))
        except csv.Error:
            return self._first_line_alone()
        except _RowTooLong:
            return self._pass_over_long_row()
        if cells is None:
            return None
        if cells and self._are_several_rows(cells):
            return self._first_line_alone()
        return self._finish_row(cells)

    def _parse_one_row(self, lines: Iterable[str]) -> list[str] | None:
        return next(csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True), None)

    def _take_line(self) -> str:
        line = self._lines_put_back.popleft() if self._lines_put_back else self._file.readline(LONGEST_ROW + 1)
        self._row_lines.append(line)
        self._row_length += len(line)
        if self._row_length > LONGEST_ROW:
            raise _RowTooLong
        return line

    def _are_several_rows(self, cells: Sequence[str]) -> bool:
        return self._merged_rows is not None and self._merged_rows.are_several_rows(cells, self._row_lines)

    def _first_line_alone(self) -> RawRow:
        """After a stray quotation mark, the first line is a row by itself, and the others are read again."""
        self._lines_put_back.extendleft(reversed(self._row_lines[1:]))
        del self._row_lines[1:]
        cells = split_unquoted(self._row_lines[0], self._separator)
        # Many files with tabs or with one column use no quoting, and their quotation marks are plain text.
        may_be_unquoted = self._separator in ("\t", _NO_SEPARATOR)
        return self._finish_row(cells, None if may_be_unquoted else _STRAY_QUOTE)

    def _finish_row(self, cells: list[str], quoting_fault: str | None = None) -> RawRow:
        fault = undecoded("".join(self._row_lines)) or quoting_fault or self._fault_of_shifted_cells(cells)
        row = RawRow(self._line_number, cells, fault)
        if self._row_length > MOST_CHARACTERS and max(map(len, cells)) > MOST_CHARACTERS:
            self._remember(row, len(self._row_lines))
        self._line_number += len(self._row_lines)
        return row

    def _fault_of_shifted_cells(self, cells: Sequence[str]) -> str | None:
        """Empty cells past the last column are harmless, unless a separator in a text has pushed them there."""
        if self._dialect is None or len(cells) <= self._dialect.cells_a_line:
            return None
        header = self._dialect.header
        last_named = max(position for position, name in enumerate(header.cells) if name.strip())
        # A blank after a separator gives it away as punctuation, as in "warm, funny".
        cells_with_blanks = next(csv.reader(self._row_lines, delimiter=self._separator))
        has_cut_text = any(cell.startswith(" ") and cell.strip() for cell in cells_with_blanks)
        if has_cut_text or any_filled(cells[last_named + 1 :]):
            return too_many_cells(cells, header)
        return None

    def _pass_over_long_row(self) -> RawRow:
        position = self._file.tell()
        line_count = self._read_to_end_of_row()
        if line_count is None:
            self._file.seek(position)
            if len(self._row_lines) > 1:  # They are ordinary rows after a stray quotation mark.
                return self._first_line_alone()
            if not self._row_lines[0].endswith(LINE_ENDS):
                skip_line(self._file)
            line_count = 1
        row = RawRow(self._line_number, [], ROW_TOO_LONG)
        self._remember(row, line_count)
        self._line_number += line_count
        return row

    def _read_to_end_of_row(self) -> int | None:
        """Return the row's number of lines, or None if its quotation marks do not make one row."""
        outline = _RowOutline(chain(self._row_lines, line_pieces(self._file)))
        with suppress(csv.Error):
            cells = self._parse_one_row(outline)
            if cells and not self._are_several_rows(cells):
                return max(outline.line_count, 1)
        return None

    def _remember(self, row: RawRow, line_count: int) -> None:
        # With lines put back, the file's position is not that of the row's end.
        if self._dialect is None or self._lines_put_back:
            return
        if len(self._dialect.long_rows) < MOST_LONG_ROWS_REMEMBERED:
            cells = [_TOO_LONG_A_CELL if len(cell) > MOST_CHARACTERS else cell for cell in row.cells]
            self._dialect.long_rows[row.number] = _LongRow(row._replace(cells=cells), line_count, self._file.tell())
