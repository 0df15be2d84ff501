"""How much a row may hold, and how far a compressed file may expand. docs/batch.md states these limits."""

from typing import Any

from whyword.data.tables.columns import TableRow
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import MOST_CHARACTERS

LONGEST_ROW = 16_000_000
"""Characters as they stand in a file, where JSON may spend twelve on one emoji."""
MOST_LONG_ROWS_REMEMBERED = 16
"""A reader passes over so many rows at once when it meets them again."""

# Prose expands about 4 times, and more where annotators share texts. A small file may repeat itself at will.
_BYTES_OF_ANY_FILE, _BYTES_PER_STORED_BYTE = 64_000_000, 100
_VALUES_OF_ANY_FILE, _VALUES_PER_STORED_BYTE = 1_000_000, 10


class Oversize(str):
    """The fault of a row that is past a limit."""


ROW_TOO_LONG = Oversize(f"the row has more than {LONGEST_ROW:,} characters; split its text")


def fault_of(error: InvalidInput) -> str:
    return Oversize(error.message) if isinstance(error, TooLarge) else error.message


def too_long(field: str) -> TooLarge:
    return TooLarge(f"{field:.60}: it has more than the limit of {MOST_CHARACTERS:,} characters; split it")


def within_limits(row: TableRow) -> TableRow:
    """The row, or else one that has a fault and has let go of the values that are too long."""
    oversize = [name for name, value in row.fields.items() if _is_too_long(value)]
    if not oversize:
        return row
    kept = {name: value for name, value in row.fields.items() if name not in oversize}
    return TableRow(row.place, kept, fault_of(too_long(oversize[0])))


def _is_too_long(value: Any) -> bool:
    """The texts in a list or an object count together. A list may have as many entries as a text has characters."""
    characters, waiting = 0, [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str | bytes):
            characters += len(part)
        elif isinstance(part, list | tuple):
            waiting.extend(part)
        elif isinstance(part, dict):
            waiting.extend(part.values())
        if max(characters, len(waiting)) > MOST_CHARACTERS:
            return True
    return False


class Allowance:
    """Counts what the `stored_bytes` of a compressed file expand to, and refuses the file once that is too much.

    Values are counted beside bytes, because each costs time and memory however short it is.
    """

    def __init__(self, stored_bytes: int) -> None:
        self.stored_bytes = stored_bytes
        self._bytes, self._values = 0, 0

    def spend(self, *, size: int = 0, values: int = 0) -> None:
        self._bytes += size
        self._values += values
        most_bytes = _BYTES_OF_ANY_FILE + _BYTES_PER_STORED_BYTE * self.stored_bytes
        most_values = _VALUES_OF_ANY_FILE + _VALUES_PER_STORED_BYTE * self.stored_bytes
        if self._bytes > most_bytes:
            raise self._refusal(f"{most_bytes:,} bytes")
        if self._values > most_values:
            raise self._refusal(f"{most_values:,} values")

    def _refusal(self, limit: str) -> TooLarge:
        return TooLarge(
            f"it expands to more than {limit}, the limit for {self.stored_bytes:,} compressed bytes; "
            "save its rows as CSV or JSON Lines, uncompressed"
        )
