"""Telling a quoted text of several lines from rows that two stray quotation marks have merged into one cell."""

from collections import Counter
from collections.abc import Sequence

_MOST_EDGE_CELLS_REMEMBERED = 1000
_FEWEST_IDS_IN_A_RUN = 3
_MOST_DIGITS_IN_AN_ID = 19


def split_unquoted(line: str, separator: str) -> list[str]:
    """A line's cells, with its quotation marks as plain text."""
    return line.rstrip("\r\n").split(separator)


class MergedRowDetector:
    """Is shown a file's rows in order, and learns from them what rows look like.

    Each of the merged lines has a row's number of cells. A text may have as many commas, so the lines must also begin
    or end as rows do: with a label that other rows have there, or with ids that count up.
    """

    def __init__(self, separator: str, width: int, *, text_is_first: bool) -> None:
        self._separator = separator
        self._width = width
        self._text_is_first = text_is_first
        self._edge = -1 if text_is_first else 0
        """The end of a row at which a label or an id stands."""
        self._edge_cells: Counter[str] = Counter()

    def are_several_rows(self, cells: Sequence[str], lines: Sequence[str]) -> bool:
        """Whether the `lines` that csv has read as one row of `cells` are really a row each."""
        edge_cell = cells[self._edge]
        if edge_cell in self._edge_cells or len(self._edge_cells) < _MOST_EDGE_CELLS_REMEMBERED:
            self._edge_cells[edge_cell] += 1

        filled_lines = [line for line in lines if line.strip()]
        if len(filled_lines) < 2:
            return False
        if any(line.count(self._separator) + 1 < self._width for line in filled_lines):
            return False
        rows = [split_unquoted(line, self._separator) for line in filled_lines]
        return self._are_sentences_between_tabs(rows) or self._have_known_labels(rows) or _have_rising_ids(rows)

    def _are_sentences_between_tabs(self, rows: list[list[str]]) -> bool:
        """Unlike commas, tabs hardly ever stand in the same number on each line of a text."""
        if self._separator != "\t":
            return False
        return all(len(cells) == self._width and " " in "".join(cells) for cells in rows)

    def _have_known_labels(self, rows: list[list[str]]) -> bool:
        # One line holds the edge cell of the row as csv read it, and so proves nothing.
        rows_within_quotes = rows[:-1] if self._text_is_first else rows[1:]
        return any(self._is_label(cells[self._edge]) for cells in rows_within_quotes)

    def _is_label(self, cell: str) -> bool:
        """A number that has stood at the edge only once is an id."""
        times_needed = 2 if cell.isdecimal() else 1
        return bool(cell.strip()) and self._edge_cells[cell] >= times_needed


def _have_rising_ids(rows: list[list[str]]) -> bool:
    """Whether the first cells count up by one."""
    first_cells = [cells[0] for cells in rows]
    are_numbers = all(cell.isdecimal() and len(cell) <= _MOST_DIGITS_IN_AN_ID for cell in first_cells)
    if len(rows) < _FEWEST_IDS_IN_A_RUN or not are_numbers:
        return False
    ids = list(map(int, first_cells))
    return ids == list(range(ids[0], ids[0] + len(ids)))
