"""A text file's lines, of which none is held whole if it is past the limit."""

from collections.abc import Iterator
from typing import TextIO

from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import LONGEST_ROW, ROW_TOO_LONG
from whyword.data.tables.rows import TableRow

LINE_ENDS = ("\n", "\r")
_PIECE_LENGTH = 1 << 20


def cut_lines(file: TextIO, longest: int = LONGEST_ROW) -> Iterator[str]:
    """The lines with their ends. One of more than `longest` characters is cut short, but stays longer than that."""
    while line := file.readline(longest + 1):
        if len(line) > longest and not line.endswith(LINE_ENDS):
            skip_line(file)
            line += "\n"
        yield line


def line_pieces(file: TextIO) -> Iterator[str]:
    """The rest of a file, line by line. A long line comes in pieces, of which only the last has a line end."""
    while piece := file.readline(_PIECE_LENGTH):
        yield piece


def skip_line(file: TextIO) -> None:
    """Read on to the start of the next line."""
    for piece in line_pieces(file):
        if piece.endswith(LINE_ENDS):
            return


def plain_rows(file: TextIO) -> Iterator[TableRow]:
    """The rows of a file with one text a line. Blank lines are left out."""
    for number, line in enumerate(cut_lines(file), 1):
        if len(line) > LONGEST_ROW:
            yield TableRow(f"line {number}", {}, ROW_TOO_LONG)
        elif text := line.strip():
            yield TableRow(f"line {number}", {"text": text}, undecoded(text))
