"""Reading a large JSON document one value at a time.

The json module decodes each value. ijson is not used, because a row needs its line, and one that is too long must be
passed over without being held.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from whyword.data.tables.columns import unreadable
from whyword.data.tables.limits import LONGEST_ROW, MOST_LONG_ROWS_REMEMBERED

_CHUNK = 1 << 16
_DECODER = json.JSONDecoder()
_LONGEST_UNFINISHED_TAIL = len("e+")
"""Of a number: "1e+" decodes as 1, although its exponent may follow in the next chunk."""

_BLANKS = re.compile(r"\s*")
_STRING_CONTENT = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_UP_TO_A_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)
"""It passes over whole strings, and stops at one that has not ended."""


def not_json(error: Exception) -> str:
    """The fault of a text on which the json module raised `error`."""
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON: {error.msg.removesuffix(' at')}"
    return "its JSON is nested too deeply, or holds a number that is too long"


class JsonValue(NamedTuple):
    """A decoded value, and the text that it came from. One that is longer than a row may be has None for both."""

    content: Any
    source: str | None


_TOO_LONG = JsonValue(None, None)


class Bookmark(NamedTuple):
    """A cursor's whole state."""

    file_position: int
    unread: str
    offset: int
    line: int


class Cursor:
    """A position in a JSON file, which knows its `line`.

    Cursors on one file share `past_long_values`, so that only the first has to find the end of a value that is too
    long. Its keys are the offsets at which those values start.
    """

    def __init__(self, file: TextIO, past_long_values: dict[int, Bookmark]) -> None:
        self.line = 1
        self._file = file
        self._past_long_values = past_long_values
        self._buffer = ""
        self._buffer_offset = 0
        """Where the buffer starts in the file, in characters."""
        self._position = 0
        """In the buffer."""

    def peek(self) -> str:
        """Move to the next character that is not blank, and return it. At the end, return an empty text."""
        while True:
            self._pass_over(_BLANKS)
            if self._position < len(self._buffer):
                return self._buffer[self._position]
            if not self._read_more():
                return ""

    def skip(self, character: str) -> bool:
        """Pass over `character` if it comes next, and say whether it did."""
        if self.peek() != character:
            return False
        self._position += 1
        return True

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of a list or an object, for the caller to read it."""
        self.skip(opening)
        while not self.skip(closing):
            yield
            if not self.skip(",") and self.peek() != closing:
                missing = "the list's closing bracket" if closing == "]" else "the object's closing brace"
                raise unreadable(f"line {self.line}: a comma or {missing} is missing")

    def key(self) -> str:
        """Read the key of an object's member, and its colon."""
        key = self.value().content
        if not isinstance(key, str) or not self.skip(":"):
            raise unreadable(f"line {self.line}: it is not JSON: a key in quotes and a colon are expected")
        return key

    def value(self) -> JsonValue:
        """Read the next value. One that is longer than a row may be is passed over."""
        self.peek()
        if bookmark := self._past_long_values.get(self._offset):
            self._go_to(bookmark)
            return _TOO_LONG
        while True:
            try:
                content, end = _DECODER.raw_decode(self._buffer, self._position)
            except (ValueError, RecursionError) as error:
                is_too_long = self._unread_length > LONGEST_ROW
                if not is_too_long and self._read_more():
                    continue
                error_line = self.line + self._buffer.count("\n", self._position, getattr(error, "pos", 0))
                if is_too_long and self._pass_over_long_value():
                    return _TOO_LONG
                raise unreadable(f"line {error_line}: {not_json(error)}") from None
            may_go_on = end + _LONGEST_UNFINISHED_TAIL >= len(self._buffer)
            if may_go_on and self._read_more():
                continue
            return JsonValue(content, self._advance_to(end))

    @property
    def _offset(self) -> int:
        return self._buffer_offset + self._position

    @property
    def _unread_length(self) -> int:
        return len(self._buffer) - self._position

    def _pass_over_long_value(self) -> bool:
        """False if the value is malformed rather than too long: it has no end, or an early one."""
        start = self._offset
        if not self._follow_brackets() or self._offset - start <= LONGEST_ROW:
            return False
        if len(self._past_long_values) < MOST_LONG_ROWS_REMEMBERED:
            unread = self._buffer[self._position :]
            self._past_long_values[start] = Bookmark(self._file.tell(), unread, self._offset, self.line)
        return True

    def _follow_brackets(self) -> bool:
        """Move to a value's end by its brackets and quotation marks alone. False if the file ends first."""
        depth = 0
        in_string = False
        while True:
            mark = self._advance_to(self._position + 1)
            if mark == '"':
                in_string = not in_string
            elif mark in "[{":
                depth += 1
            elif mark in "]}":
                depth -= 1
            if depth == 0 and not in_string:
                return True
            if not self._move_to_next_mark(_STRING_CONTENT if in_string else _UP_TO_A_BRACKET):
                return False

    def _move_to_next_mark(self, filling: re.Pattern[str]) -> bool:
        """Pass over `filling`, through as many chunks as it takes. False if the file ends first."""
        while True:
            self._pass_over(filling)
            # A lone backslash is an escape that the end of the buffer has cut.
            is_used_up = self._buffer[self._position : self._position + 2] in ("", "\\")
            if not is_used_up:
                return True
            if not self._read_more():
                return False

    def _go_to(self, bookmark: Bookmark) -> None:
        self._file.seek(bookmark.file_position)
        self._buffer = bookmark.unread
        self._buffer_offset = bookmark.offset
        self._position = 0
        self.line = bookmark.line

    def _pass_over(self, pattern: re.Pattern[str]) -> None:
        if match := pattern.match(self._buffer, self._position):
            self._advance_to(match.end())

    def _advance_to(self, end: int) -> str:
        """Return the text that was passed."""
        passed = self._buffer[self._position : end]
        self._position = end
        self.line += passed.count("\n")
        return passed

    def _read_more(self) -> bool:
        """False at the end of the file."""
        # A long value is decoded anew after each read, so the buffer doubles, up to the length of the longest row.
        growth = min(self._unread_length, LONGEST_ROW - self._unread_length)
        more = self._file.read(max(_CHUNK, growth))
        if not more:
            return False
        self._buffer_offset += self._position
        self._buffer = self._buffer[self._position :] + more
        self._position = 0
        return True
