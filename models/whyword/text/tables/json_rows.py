"""JSON Lines, and JSON that holds a list."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from whyword.text.tables.columns import Columns, Row, unreadable
from whyword.text.tables.decoding import undecoded

_CHUNK = 1 << 16
_LONGEST_ITEM = 1 << 24
_BLANKS = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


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
    filled = (line.strip() for line in iter(lambda: file.readline(_CHUNK * 16), "") if line.strip())
    first, second = next(filled, ""), next(filled, "")
    file.seek(0)
    if second and is_value(first):
        return _lines(file, columns)
    if first.startswith("["):
        return _list(file, columns)
    return _lines(file, columns) if lines_expected or not first else _document(file, columns, unwrap)


def _lines(file: TextIO, columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(file, 1):
        place = f"line {number}"
        if line := line.lstrip("\ufeff").strip():
            try:
                row = columns.record(place, json.loads(line))
            except (ValueError, RecursionError) as error:
                row = Row(place, {}, _not_json(error))
            yield row._replace(fault=undecoded(line) or row.fault)


def _list(file: TextIO, columns: Columns) -> Iterator[Row]:
    cursor = _Cursor(file)
    cursor.skip("[")
    while not cursor.skip("]"):
        place = f"line {cursor.line}"
        value, source = cursor.value()
        row = columns.record(place, value)
        yield row._replace(fault=undecoded(source) or row.fault)
        if not cursor.skip(",") and cursor.peek() != "]":
            raise unreadable(f"line {cursor.line}: a comma or the list's closing bracket is missing")
    if cursor.peek():
        raise unreadable(f"line {cursor.line}: something follows the list's closing bracket")


def _document(file: TextIO, columns: Columns, unwrap: bool) -> Iterator[Row]:
    """One row, or an object around the list of rows, such as {"items": […]}."""
    try:
        content = json.load(file)
    except (ValueError, RecursionError) as error:
        raise unreadable(f"line {getattr(error, 'lineno', 1)}: {_not_json(error)}") from None
    items = [content]
    if unwrap and isinstance(content, dict) and not columns.fit(list(content)):
        lists = [value for value in content.values() if isinstance(value, list)]
        items = lists[0] if len(lists) == 1 else items
    for number, item in enumerate(items, 1):
        yield columns.record(f"item {number}", item)


def _not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON: {error.msg.removesuffix(' at')}"
    return "its JSON is nested too deeply, or holds a number that is too long"


class _Cursor:
    """Reads values one by one with the standard decoder, and knows their lines."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self.line = file, "", 0, 1

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while True:
            blanks = _BLANKS.match(self._text, self._at)
            self._advance(blanks.end() if blanks else self._at)
            if self._at < len(self._text) or not self._read():
                return self._text[self._at : self._at + 1]

    def skip(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> tuple[Any, str]:
        """The next value, and its source."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                line = self.line + self._text.count("\n", self._at, getattr(error, "pos", 0))
                if len(self._text) < _LONGEST_ITEM and self._read():
                    continue
                raise unreadable(f"line {line}: {_not_json(error)}") from None
            # A number near the end of what has been read may go on beyond it.
            if end + 2 < len(self._text) or not self._read():
                return value, self._advance(end)

    def _advance(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self.line += passed.count("\n")
        return passed

    def _read(self) -> bool:
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
