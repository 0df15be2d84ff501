"""Reading a large JSON document one value at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from whyword.data.tables.columns import unreadable
from whyword.data.tables.limits import LONGEST_ROW, MOST_LONG_ROWS_REMEMBERED

_CHUNK = 1 << 16
_BLANKS = re.compile(r"\s*")
_WITHIN_STRING = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_BETWEEN_BRACKETS = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)
_DECODER = json.JSONDecoder()


def not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON: {error.msg.removesuffix(' at')}"
    return "its JSON is nested too deeply, or holds a number that is too long"


class Bookmark(NamedTuple):
    """A cursor's whole state."""

    file_position: int
    unread: str
    offset: int
    line: int


class Cursor:
    """Reads values one by one with the standard decoder, and knows their lines."""

    def __init__(self, file: TextIO, past_long_values: dict[int, Bookmark]) -> None:
        """Cursors on one file share `past_long_values`, so that only the first has to find the end of each."""
        self._file, self._past_long_values = file, past_long_values
        self._text, self._at, self.line = "", 0, 1
        self._offset = 0
        """Of `_text` in the file, in characters."""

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

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of a list or an object, for the caller to read it."""
        self.skip(opening)
        while not self.skip(closing):
            yield
            if not self.skip(",") and self.peek() != closing:
                missing = "the list's closing bracket" if closing == "]" else "the object's closing brace"
                raise unreadable(f"line {self.line}: a comma or {missing} is missing")

    def key(self) -> str:
        key, _ = self.value()
        if not isinstance(key, str) or not self.skip(":"):
            raise unreadable(f"line {self.line}: it is not JSON: a key in quotes and a colon are expected")
        return key

    def value(self) -> tuple[Any, str | None]:
        """The next value, and its source. One that is longer than a row may be is passed over, and has neither."""
        self.peek()
        start = self._offset + self._at
        if bookmark := self._past_long_values.get(start):
            self._go_to(bookmark)
            return None, None
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                line = self.line + self._text.count("\n", self._at, getattr(error, "pos", 0))
                is_too_long = len(self._text) - self._at > LONGEST_ROW
                if not is_too_long and self._read():
                    continue
                if is_too_long and self._pass_over_value() > LONGEST_ROW:
                    if len(self._past_long_values) < MOST_LONG_ROWS_REMEMBERED:
                        self._past_long_values[start] = self._bookmark()
                    return None, None
                raise unreadable(f"line {line}: {not_json(error)}") from None
            # A number near the end of what has been read may go on beyond it.
            if end + 2 < len(self._text) or not self._read():
                return value, self._advance(end)

    def _pass_over_value(self) -> int:
        """Follow its brackets and quotation marks to its end. Return its length, or 0 if it has no end."""
        length, depth, in_string = 0, 0, False
        while True:
            if length:
                filling = (_WITHIN_STRING if in_string else _BETWEEN_BRACKETS).match(self._text, self._at)
                length += len(self._advance(filling.end() if filling else self._at))
            if self._text[self._at : self._at + 2] in ("", "\\"):  # An escape may be cut by the end of a chunk.
                if self._read():
                    continue
                return 0
            mark = self._advance(self._at + 1)
            length += 1
            in_string ^= mark == '"'
            depth += (mark in "[{") - (mark in "]}")
            if not depth and not in_string:
                return length

    def _bookmark(self) -> Bookmark:
        return Bookmark(self._file.tell(), self._text[self._at :], self._offset + self._at, self.line)

    def _go_to(self, bookmark: Bookmark) -> None:
        self._file.seek(bookmark.file_position)
        self._text, self._at, self._offset, self.line = bookmark.unread, 0, bookmark.offset, bookmark.line

    def _advance(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self.line += passed.count("\n")
        return passed

    def _read(self) -> bool:
        unread = len(self._text) - self._at
        more = self._file.read(max(_CHUNK, min(unread, LONGEST_ROW - unread)))
        if more:
            self._offset += self._at
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
