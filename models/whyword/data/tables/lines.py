"""A text file's lines, of which none is held whole if it is past the limit."""

from collections.abc import Iterator
from typing import TextIO

from whyword.data.tables.columns import TableRow
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import LONGEST_ROW, ROW_TOO_LONG

PIECE = 1 << 20
LINE_ENDS = ("\n", "\r")


def cut_lines(file: TextIO, longest: int = LONGEST_ROW) -> Iterator[str]:
    """A line of more than `longest` characters is cut after one more, and ends with a line break all the same."""
    while line := file.readline(longest + 1):
        if len(line) > longest and not line.endswith(LINE_ENDS):
            skip_line(file)
            line += "\n"
        yield line


def skip_line(file: TextIO) -> None:
    while (piece := file.readline(PIECE)) and not piece.endswith(LINE_ENDS):
        pass


def plain_rows(file: TextIO) -> Iterator[TableRow]:
    """One text a line."""
    for number, line in enumerate(cut_lines(file), 1):
        if len(line) > LONGEST_ROW:
            yield TableRow(f"line {number}", {}, ROW_TOO_LONG)
        elif text := line.strip():
            yield TableRow(f"line {number}", {"text": text}, undecoded(text))
