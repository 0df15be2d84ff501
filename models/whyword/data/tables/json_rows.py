"""JSON Lines, and JSON that holds a list."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO

from whyword.data.tables.columns import Columns, TableRow, unreadable
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.json_cursor import Bookmark, Cursor, not_json
from whyword.data.tables.limits import LONGEST_ROW, MOST_LONG_ROWS_REMEMBERED, ROW_TOO_LONG, within_limits
from whyword.data.tables.lines import PIECE, cut_lines
from whyword.schema import MOST_CHARACTERS


@dataclass(frozen=True)
class LongRows:
    """What one pass over a file has learnt of its rows that are past a limit, each of which can take seconds."""

    by_line: dict[int, TableRow] = field(default_factory=dict)
    past_long_values: dict[int, Bookmark] = field(default_factory=dict)


def is_value(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def read_json(
    file: TextIO, columns: Columns, *, lines_expected: bool, unwrap: bool = True, long_rows: LongRows | None = None
) -> Iterator[TableRow]:
    """Either form turns up under the other's file extension, so the content decides.

    With `unwrap`, a lone object that holds one list and no text stands for that list.
    """
    long_rows = long_rows or LongRows()
    filled = (line.strip() for line in iter(lambda: file.readline(PIECE), "") if line.strip())
    first, second = next(filled, ""), next(filled, "")
    file.seek(0)
    if second and is_value(first):
        return _lines(file, columns, long_rows)
    if first.startswith("["):
        return _list(file, columns, long_rows)
    return (
        _lines(file, columns, long_rows) if lines_expected or not first else _document(file, columns, unwrap, long_rows)
    )


def _lines(file: TextIO, columns: Columns, long_rows: LongRows) -> Iterator[TableRow]:
    for number, line in enumerate(cut_lines(file), 1):
        place = f"line {number}"
        if len(line) > LONGEST_ROW:
            yield TableRow(place, {}, ROW_TOO_LONG)
        elif number in long_rows.by_line:
            yield long_rows.by_line[number]
        elif line := line.lstrip("\ufeff").strip():
            try:
                row = columns.record(place, json.loads(line))
            except (ValueError, RecursionError) as error:
                row = TableRow(place, {}, not_json(error))
            row = row._replace(fault=undecoded(line) or row.fault)
            if len(line) > MOST_CHARACTERS and len(long_rows.by_line) < MOST_LONG_ROWS_REMEMBERED:
                row = long_rows.by_line[number] = within_limits(row)
            yield row


def _list(file: TextIO, columns: Columns, long_rows: LongRows) -> Iterator[TableRow]:
    cursor = Cursor(file, long_rows.past_long_values)
    for _ in cursor.members("[", "]"):
        yield _next_row(cursor, f"line {cursor.line}", columns)
    if cursor.peek():
        raise unreadable(f"line {cursor.line}: something follows the list's closing bracket")


def _document(file: TextIO, columns: Columns, unwrap: bool, long_rows: LongRows) -> Iterator[TableRow]:
    """One row, or an object around the list of rows, such as {"items": […]}."""
    cursor = Cursor(file, long_rows.past_long_values)
    cursor.peek()
    first_line = cursor.line
    holds_list = _outline(cursor)
    is_one_line = cursor.line == first_line
    has_more = bool(cursor.peek())
    file.seek(0)
    if has_more and is_one_line:
        yield from _lines(file, columns, long_rows)
    elif has_more:
        raise unreadable(f"line {cursor.line}: something follows the object's closing brace")
    elif unwrap and sum(holds_list.values()) == 1 and not columns.fit(holds_list):
        yield from _wrapped_list(Cursor(file, long_rows.past_long_values), columns)
    else:
        yield _next_row(Cursor(file, long_rows.past_long_values), "item 1", columns)


def _outline(cursor: Cursor) -> dict[str, bool]:
    """Pass over a value. Of an object, return each key and whether it holds a list."""
    if cursor.peek() != "{":
        cursor.value()
        return {}
    holds_list = {}
    for _ in cursor.members("{", "}"):
        key = cursor.key()
        holds_list[key] = cursor.peek() == "["
        for _ in cursor.members("[", "]") if holds_list[key] else [None]:
            cursor.value()
    return holds_list


def _wrapped_list(cursor: Cursor, columns: Columns) -> Iterator[TableRow]:
    for _ in cursor.members("{", "}"):
        cursor.key()
        if cursor.peek() != "[":
            cursor.value()
            continue
        for number, _ in enumerate(cursor.members("[", "]"), 1):
            yield _next_row(cursor, f"item {number}", columns)


def _next_row(cursor: Cursor, place: str, columns: Columns) -> TableRow:
    value, source = cursor.value()
    if source is None:
        return TableRow(place, {}, ROW_TOO_LONG)
    row = columns.record(place, value)
    return row._replace(fault=undecoded(source) or row.fault)
