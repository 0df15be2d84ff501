"""CSV and TSV."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple, TextIO

from whyword.data.tables.columns import HEADER_WITHIN, Columns, Line, any_filled, too_many_cells
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import LONGEST_ROW, MOST_LONG_ROWS_REMEMBERED, ROW_TOO_LONG
from whyword.data.tables.lines import LINE_ENDS, PIECE, cut_lines, skip_line
from whyword.errors import TooLarge
from whyword.schema import MOST_CHARACTERS

SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
# Whether a quotation mark opens or closes a cell shows in the character after it, and in a separator before it.
_FAR_FROM_QUOTES = re.compile(r'(?<=[^"])[^"]+(?=[^"]{3})')
_MOST_REMEMBERED = 1000
_TOO_LONG_A_CELL = "x" * (MOST_CHARACTERS + 1)
_STRAY_QUOTE = 'a quoted cell does not end at its closing quotation mark; close it, and write " in it as ""'


class _LongRow(NamedTuple):
    """A row that is past a limit, and where the file goes on after it."""

    line: Line
    line_count: int
    end: int


@dataclass(frozen=True)
class Grid:
    """How a file's lines make a table."""

    separator: str
    header: Line
    cells_a_line: int
    """The header's, or more where most lines end in a separator."""
    text_place: int | None
    long_rows: dict[int, _LongRow] = field(default_factory=dict)
    """By their first lines. A file is read several times, and finding the end of one can take seconds."""


def find_grid(file: TextIO, columns: Columns) -> Grid:
    """The separator is the one under which a line looks most like the header."""
    top = "".join(islice(cut_lines(file, MOST_CHARACTERS), HEADER_WITHIN))
    readings = {separator: list(_Splitter(io.StringIO(top, newline=""), separator)) for separator in SEPARATORS}

    def merit(separator: str) -> tuple[int, int]:
        fits = [(columns.fit(line.cells), len(line.cells)) for line in readings[separator]]
        return max(fits, default=(0, 0))

    separator = max(SEPARATORS, key=merit)
    header = columns.header(readings[separator])
    text_place = next((place for place, cell in enumerate(header.cells) if columns.field_of(cell) == "text"), None)
    if len(header.cells) == 1:  # Then a comma belongs to the text.
        return Grid(_NO_SEPARATOR, header, 1, text_place)
    widths = Counter(len(line.cells) for line in readings[separator] if line.number >= header.number and line.cells)
    usual_width = max(sorted(widths), key=widths.__getitem__)
    return Grid(separator, header, max(len(header.cells), usual_width), text_place)


def split(file: TextIO, grid: Grid) -> Iterator[Line]:
    """A quotation mark or a separator out of place spoils its own line, and swallows or shifts nothing."""
    return iter(_Splitter(file, grid.separator, grid))


class _RowTooLong(Exception):
    pass


class _Outline:
    """A row's lines, with little more left of them than their quotation marks. csv finds the row's end in these."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = pieces
        self.line_count = 0

    def __iter__(self) -> Iterator[str]:
        line, length = "", 0
        for piece in self._pieces:
            unpaired = piece.replace('""', "")
            # A line after the first starts within a quoted cell, and only a quotation mark can end that.
            if not self.line_count or line or '"' in unpaired:
                kept = _FAR_FROM_QUOTES.sub("", unpaired)
                line += kept
                length += len(kept)
            if length > LONGEST_ROW:
                raise TooLarge(f"a row has far more than {LONGEST_ROW:,} characters, and its end cannot be found")
            if piece.endswith(LINE_ENDS):
                self.line_count += 1
                if line:
                    yield line
                line = ""
        yield line


class _Splitter:
    def __init__(self, file: TextIO, separator: str, grid: Grid | None = None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
        self._file, self._separator, self._grid = file, separator, grid
        self._put_back: deque[str] = deque()
        self._taken: list[str] = []
        self._taken_length = 0
        self._edge_cells = Counter[str]()

    def __iter__(self) -> Iterator[Line]:
        number = 1
        while True:
            if self._grid and (known := self._grid.long_rows.get(number)):
                self._put_back.clear()
                self._file.seek(known.end)
                yield known.line
                number += known.line_count
                continue
            self._taken.clear()
            self._taken_length = 0
            try:
                cells, fault = self._first_row(iter(self._take, "")), None
                if cells and self._swallows_rows(cells):
                    cells, fault = self._first_line_alone()
            except csv.Error:
                cells, fault = self._first_line_alone()
            except _RowTooLong:
                if line_count := self._skip_long_row():
                    yield self._remembered(Line(number, [], ROW_TOO_LONG), line_count)
                    number += line_count
                    continue
                cells, fault = self._first_line_alone()
            if cells is None:
                return
            line = Line(number, cells, undecoded("".join(self._taken)) or fault or self._shifted(cells))
            has_long_cell = self._taken_length > MOST_CHARACTERS and max(map(len, cells)) > MOST_CHARACTERS
            yield self._remembered(line, len(self._taken)) if has_long_cell else line
            number += len(self._taken)

    def _remembered(self, line: Line, line_count: int) -> Line:
        if self._grid and not self._put_back and len(self._grid.long_rows) < MOST_LONG_ROWS_REMEMBERED:
            cells = [_TOO_LONG_A_CELL if len(cell) > MOST_CHARACTERS else cell for cell in line.cells]
            self._grid.long_rows[line.number] = _LongRow(line._replace(cells=cells), line_count, self._file.tell())
        return line

    def _first_row(self, lines: Iterable[str]) -> list[str] | None:
        return next(csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True), None)

    def _take(self) -> str:
        line = self._put_back.popleft() if self._put_back else self._file.readline(LONGEST_ROW + 1)
        self._taken.append(line)
        self._taken_length += len(line)
        if self._taken_length > LONGEST_ROW:
            raise _RowTooLong
        return line

    def _skip_long_row(self) -> int:
        """Read on to its end, and return its number of lines. With 0, it is ordinary rows after a stray quote."""
        position = self._file.tell()
        outline = _Outline(chain(self._taken, iter(lambda: self._file.readline(PIECE), "")))
        with suppress(csv.Error):
            cells = self._first_row(outline)
            if cells and not self._swallows_rows(cells):
                return max(outline.line_count, 1)
        self._file.seek(position)
        if len(self._taken) > 1:
            return 0
        if not self._taken[0].endswith(LINE_ENDS):
            skip_line(self._file)
        return 1

    def _plain_cells(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self._separator)

    def _first_line_alone(self) -> tuple[list[str], str | None]:
        """Many tab-separated files use no quoting, and their quotation marks are plain text."""
        self._put_back.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        return self._plain_cells(self._taken[0]), None if self._separator in ("\t", _NO_SEPARATOR) else _STRAY_QUOTE

    def _swallows_rows(self, cells: Sequence[str]) -> bool:
        """Whether a quoted cell of several lines is really rows, between two stray quotation marks.

        Each of those lines has a row's cells. A text may have as many commas, so the lines must also begin or end as
        rows do: with a label that other rows have there, or with the next ids.
        """
        if self._grid is None or (width := len(self._grid.header.cells)) == 1:
            return False
        edge = -1 if self._grid.text_place == 0 else 0
        if cells[edge] in self._edge_cells or len(self._edge_cells) < _MOST_REMEMBERED:
            self._edge_cells[cells[edge]] += 1
        filled = [line for line in self._taken if line.strip()]
        if len(filled) < 2 or any(line.count(self._separator) + 1 < width for line in filled):
            return False
        lines = [self._plain_cells(line) for line in filled]
        are_sentences = all(len(line) == width and " " in "".join(line) for line in lines)
        inner_edges = [line[edge] for line in (lines[:-1] if edge == -1 else lines[1:])]
        are_labels = any(self._is_label(cell) for cell in inner_edges)
        return (self._separator == "\t" and are_sentences) or are_labels or _count_up([line[0] for line in lines])

    def _is_label(self, cell: str) -> bool:
        """A number that has stood there once is an id."""
        times_needed = 2 if cell.isdecimal() else 1
        return bool(cell.strip()) and self._edge_cells[cell] >= times_needed

    def _shifted(self, cells: Sequence[str]) -> str | None:
        """Empty cells past the last column are harmless, unless a separator in a text has pushed them there."""
        if self._grid is None or len(cells) <= self._grid.cells_a_line:
            return None
        as_typed = next(csv.reader(self._taken, delimiter=self._separator))
        past_the_names = cells[max(place for place, name in enumerate(self._grid.header.cells) if name.strip()) + 1 :]
        if any_filled(past_the_names) or any(cell.startswith(" ") and cell.strip() for cell in as_typed):
            return too_many_cells(cells, self._grid.header)
        return None


def _count_up(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    return len(numbers) == len(cells) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
