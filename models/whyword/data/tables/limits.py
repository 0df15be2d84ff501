"""How much a row may hold. docs/batch.md states these limits."""

from typing import Any

from whyword.data.tables.rows import TableRow
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import MOST_CHARACTERS

LONGEST_ROW = 16_000_000
"""In characters as they stand in a file, where JSON may spend twelve on one emoji."""
MOST_LONG_ROWS_REMEMBERED = 16
"""Of so many rows that are past a limit, a reader remembers the end, and jumps there on its next pass."""


class Oversize(str):
    """The fault of a row that is past a limit. Its type lets the row fail as `TooLarge`."""


ROW_TOO_LONG = Oversize(f"the row has more than {LONGEST_ROW:,} characters; split its text")


def fault_of(error: InvalidInput) -> str:
    """An error as a row's fault."""
    return Oversize(error.message) if isinstance(error, TooLarge) else error.message


def too_long(name: str) -> TooLarge:
    """The error for a value or a document of that `name` which has too many characters."""
    return TooLarge(f"{name:.60}: it has more than the limit of {MOST_CHARACTERS:,} characters; split it")


def within_limits(row: TableRow) -> TableRow:
    """The row as it is or, if it has values that are too long, without those and with an `Oversize` fault."""
    long_fields = [field for field, value in row.fields.items() if _is_too_long(value)]
    if not long_fields:
        return row
    other_values = {field: value for field, value in row.fields.items() if field not in long_fields}
    return TableRow(row.place, other_values, fault_of(too_long(long_fields[0])))


def _is_too_long(value: Any) -> bool:
    """The texts in a list or an object count together. A list may have as many entries as a text has characters."""
    character_count = 0
    unvisited = [value]
    while unvisited:
        part = unvisited.pop()
        if isinstance(part, str | bytes):
            character_count += len(part)
        elif isinstance(part, list | tuple):
            unvisited.extend(part)
        elif isinstance(part, dict):
            unvisited.extend(part.values())
        if character_count > MOST_CHARACTERS or len(unvisited) > MOST_CHARACTERS:
            return True
    return False
