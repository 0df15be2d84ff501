"""JSON Lines, and JSON that holds a list."""

import json
from collections.abc import Iterator
from typing import TextIO

from whyword.text.tables.columns import Columns, Row, unreadable
from whyword.text.tables.decoding import undecoded
from whyword.text.tables.json_cursor import Cursor, not_json
from whyword.text.tables.limits import LONGEST_ROW, ROW_TOO_LONG
from whyword.text.tables.lines import PIECE, cut_lines


def is_value(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def read_json(file: TextIO, columns: Columns, *, lines_expected: bool, unwrap: bool = True) -> Iterator[Row]:
    """Either form turns up under the other's file extension, so the content decides.

    With `unwrap`, a lone object that holds one list and no text stands for that list.
    """
    filled = (line.strip() for line in iter(lambda: file.readline(PIECE), "") if line.strip())
    first, second = next(filled, ""), next(filled, "")
    file.seek(0)
    if second and is_value(first):
        return _lines(file, columns)
    if first.startswith("["):
        return _list(file, columns)
    return _lines(file, columns) if lines_expected or not first else _document(file, columns, unwrap)


def _lines(file: TextIO, columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(cut_lines(file), 1):
        place = f"line {number}"
        if len(line) > LONGEST_ROW:
            yield Row(place, {}, ROW_TOO_LONG)
        elif line := line.lstrip("\ufeff").strip():
            try:
                row = columns.record(place, json.loads(line))
            except (ValueError, RecursionError) as error:
                row = Row(place, {}, not_json(error))
            yield row._replace(fault=undecoded(line) or row.fault)


def _list(file: TextIO, columns: Columns) -> Iterator[Row]:
    cursor = Cursor(file)
    for _ in cursor.members("[", "]"):
        yield _next_row(cursor, f"line {cursor.line}", columns)
    if cursor.peek():
        raise unreadable(f"line {cursor.line}: something follows the list's closing bracket")


def _document(file: TextIO, columns: Columns, unwrap: bool) -> Iterator[Row]:
    """One row, or an object around the list of rows, such as {"items": […]}."""
    cursor = Cursor(file)
    cursor.peek()
    first_line = cursor.line
    holds_list = _outline(cursor)
    is_one_line = cursor.line == first_line
    has_more = bool(cursor.peek())
    file.seek(0)
    if has_more and is_one_line:
        yield from _lines(file, columns)
    elif has_more:
        raise unreadable(f"line {cursor.line}: something follows the object's closing brace")
    elif unwrap and sum(holds_list.values()) == 1 and not columns.fit(holds_list):
        yield from _wrapped_list(Cursor(file), columns)
    else:
        yield _next_row(Cursor(file), "item 1", columns)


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


def _wrapped_list(cursor: Cursor, columns: Columns) -> Iterator[Row]:
    for _ in cursor.members("{", "}"):
        cursor.key()
        if cursor.peek() != "[":
            cursor.value()
            continue
        for number, _ in enumerate(cursor.members("[", "]"), 1):
            yield _next_row(cursor, f"item {number}", columns)


def _next_row(cursor: Cursor, place: str, columns: Columns) -> Row:
    value, source = cursor.value()
    if source is None:
        return Row(place, {}, ROW_TOO_LONG)
    row = columns.record(place, value)
    return row._replace(fault=undecoded(source) or row.fault)
