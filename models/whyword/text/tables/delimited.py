"""CSV and TSV."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from whyword.text.tables.columns import HEADER_WITHIN, Columns, Line
from whyword.text.tables.decoding import undecoded

SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_LONGEST_CELL = 10_000_000


def find_header(lines: Iterable[str], columns: Columns) -> tuple[str, Line]:
    """The separator under which a line looks most like the header, and that line."""
    top = list(islice(lines, HEADER_WITHIN))
    readings = {separator: list(split(top, separator)) for separator in SEPARATORS}

    def merit(separator: str) -> tuple[int, int]:
        found = [(columns.fit(line.cells), len(line.cells)) for line in readings[separator]]
        return max(found, default=(0, 0))

    separator = max(SEPARATORS, key=merit)
    header = columns.header(readings[separator])
    # In a file of one column, a comma belongs to the text.
    return separator if len(header.cells) > 1 else _NO_SEPARATOR, header


def split(lines: Iterable[str], separator: str) -> Iterator[Line]:
    """Split lines into cells. A quotation mark out of place spoils its own line and swallows no other."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    source, number = iter(lines), 1
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> str:
        taken.append(again.popleft() if again else next(source, ""))
        return taken[-1]

    while True:
        taken.clear()
        fault = None
        try:
            cells = next(csv.reader(iter(take, ""), delimiter=separator, skipinitialspace=True, strict=True), None)
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\r\n").split(separator)
            # Many tab-separated files use no quoting, and their quotation marks are plain text.
            if separator not in ("\t", _NO_SEPARATOR):
                fault = 'a quoted cell does not end at its closing quotation mark; close it, and write " in it as ""'
        if cells is None:
            return
        yield Line(number, cells, undecoded("".join(taken)) or fault)
        number += len(taken)
