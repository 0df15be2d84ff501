"""The rows of JSON Lines, and of JSON that holds a list."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO

from whyword.data.tables.columns import Columns, unreadable
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.json_cursor import Bookmark, Cursor, not_json
from whyword.data.tables.limits import MOST_LONG_ROWS_REMEMBERED, ROW_TOO_LONG, within_limits
from whyword.data.tables.lines import filled_lines, line_pieces
from whyword.data.tables.rows import TableRow
from whyword.schema import MOST_CHARACTERS


def is_json_value(line: str) -> bool:
    """Whether a line is one whole JSON value."""
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


@dataclass(frozen=True)
class JsonReader:
    """Reads one file, any number of times. Either form turns up under the other's extension, so the content decides."""

    columns: Columns
    lines_expected: bool
    """Whether a file that could be either is JSON Lines."""
    unwrap: bool = True
    """Whether a lone object that holds one list and no text, such as {"items": […]}, stands for that list."""

    # A row that is past a limit can take seconds to read, so later passes use what the first has learnt.
    _long_rows_by_line: dict[int, TableRow] = field(default_factory=dict, init=False)
    _past_long_values: dict[int, Bookmark] = field(default_factory=dict, init=False)

    def rows(self, file: TextIO) -> Iterator[TableRow]:
        """The rows of `file`, which stands at its start."""
        top_lines = (line.strip() for line in line_pieces(file) if line.strip())
        first_line = next(top_lines, "")
        second_line = next(top_lines, "")
        file.seek(0)
        if second_line and is_json_value(first_line):
            return self._rows_of_lines(file)
        if first_line.startswith("["):
            return self._rows_of_list(file)
        if self.lines_expected or not first_line:
            return self._rows_of_lines(file)
        return self._rows_of_document(file)

    def _rows_of_lines(self, file: TextIO) -> Iterator[TableRow]:
        for number, line, fault in filled_lines(file):
            if fault:
                yield TableRow(f"line {number}", {}, fault)
            elif number in self._long_rows_by_line:
                yield self._long_rows_by_line[number]
            elif source := line.lstrip("\ufeff").strip():  # Files that were joined have a byte-order mark each.
                yield self._row_of_line(number, source)

    def _row_of_line(self, number: int, source: str) -> TableRow:
        place = f"line {number}"
        try:
            row = self.columns.record(place, json.loads(source))
        except (ValueError, RecursionError) as error:
            row = TableRow(place, {}, not_json(error))
        row = row._replace(fault=undecoded(source) or row.fault)
        if len(source) > MOST_CHARACTERS and len(self._long_rows_by_line) < MOST_LONG_ROWS_REMEMBERED:
            row = within_limits(row)
            self._long_rows_by_line[number] = row
        return row

    def _rows_of_list(self, file: TextIO) -> Iterator[TableRow]:
        cursor = self._cursor_at_start(file)
        for _ in cursor.members("[", "]"):
            yield self._next_row(cursor, f"line {cursor.line}")
        if cursor.peek():
            raise unreadable(f"line {cursor.line}: something follows the list's closing bracket")

    def _rows_of_document(self, file: TextIO) -> Iterator[TableRow]:
        """The file is one row, an object around the list of rows, or JSON Lines after all."""
        cursor = self._cursor_at_start(file)
        cursor.peek()
        first_line = cursor.line
        holds_list = _skim(cursor)
        is_on_one_line = cursor.line == first_line
        has_more = bool(cursor.peek())
        wraps_one_list = sum(holds_list.values()) == 1 and not self.columns.header_score(holds_list.keys())

        if has_more and is_on_one_line:
            file.seek(0)
            yield from self._rows_of_lines(file)
        elif has_more:
            raise unreadable(f"line {cursor.line}: something follows the object's closing brace")
        elif self.unwrap and wraps_one_list:
            yield from self._rows_of_wrapped_list(file)
        else:
            yield self._next_row(self._cursor_at_start(file), "item 1")

    def _rows_of_wrapped_list(self, file: TextIO) -> Iterator[TableRow]:
        cursor = self._cursor_at_start(file)
        for _ in cursor.members("{", "}"):
            cursor.key()
            if cursor.peek() != "[":
                cursor.value()
                continue
            for number, _ in enumerate(cursor.members("[", "]"), 1):
                yield self._next_row(cursor, f"item {number}")

    def _next_row(self, cursor: Cursor, place: str) -> TableRow:
        value = cursor.value()
        if value.source is None:
            return TableRow(place, {}, ROW_TOO_LONG)
        row = self.columns.record(place, value.content)
        return row._replace(fault=undecoded(value.source) or row.fault)

    def _cursor_at_start(self, file: TextIO) -> Cursor:
        file.seek(0)
        return Cursor(file, self._past_long_values)


def _skim(cursor: Cursor) -> dict[str, bool]:
    """Pass over a value, one entry of a list at a time. Of an object, say for each key whether it holds a list."""
    if cursor.peek() != "{":
        cursor.value()
        return {}
    holds_list = {}
    for _ in cursor.members("{", "}"):
        key = cursor.key()
        holds_list[key] = cursor.peek() == "["
        if holds_list[key]:
            for _ in cursor.members("[", "]"):
                cursor.value()
        else:
            cursor.value()
    return holds_list
