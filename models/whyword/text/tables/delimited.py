"""CSV and TSV."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from whyword.text.tables.columns import HEADER_WITHIN, Columns, Line, too_many_cells
from whyword.text.tables.decoding import undecoded

SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_LONGEST_CELL = 10_000_000
_MOST_REMEMBERED = 1000
_STRAY_QUOTE = 'a quoted cell does not end at its closing quotation mark; close it, and write " in it as ""'


@dataclass(frozen=True)
class Grid:
    """How a file's lines make a table."""

    separator: str
    header: Line
    cells_a_line: int
    """The header's, or more where most lines end in a separator."""
    text_place: int | None


def find_grid(lines: Iterable[str], columns: Columns) -> Grid:
    """The separator is the one under which a line looks most like the header."""
    top = list(islice(lines, HEADER_WITHIN))
    readings = {separator: list(_Splitter(top, separator)) for separator in SEPARATORS}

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


def split(lines: Iterable[str], grid: Grid) -> Iterator[Line]:
    """A quotation mark or a separator out of place spoils its own line, and swallows or shifts nothing."""
    return iter(_Splitter(lines, grid.separator, grid))


class _Splitter:
    def __init__(self, lines: Iterable[str], separator: str, grid: Grid | None = None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self._source, self._separator, self._grid = iter(lines), separator, grid
        self._put_back: deque[str] = deque()
        self._taken: list[str] = []
        self._edge_cells = Counter[str]()

    def __iter__(self) -> Iterator[Line]:
        number = 1
        while True:
            self._taken.clear()
            reader = csv.reader(iter(self._take, ""), delimiter=self._separator, skipinitialspace=True, strict=True)
            try:
                cells, fault = next(reader, None), None
                if cells and self._swallows_rows(cells):
                    cells, fault = self._first_line_alone()
            except csv.Error:
                cells, fault = self._first_line_alone()
            if cells is None:
                return
            yield Line(number, cells, undecoded("".join(self._taken)) or fault or self._shifted(cells))
            number += len(self._taken)

    def _take(self) -> str:
        self._taken.append(self._put_back.popleft() if self._put_back else next(self._source, ""))
        return self._taken[-1]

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
        if len(filled) < 2:
            return False
        lines = [self._plain_cells(line) for line in filled]
        if any(len(line) < width for line in lines):
            return False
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
        if any(map(str.strip, past_the_names)) or any(cell.startswith(" ") and cell.strip() for cell in as_typed):
            return too_many_cells(cells, self._grid.header)
        return None


def _count_up(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    return len(numbers) == len(cells) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
