"""A text file's lines, of which none is held whole if it is past the limit."""

from collections.abc import Iterator
from typing import NamedTuple, TextIO

from whyword.data.tables.decoding import undecoded
from whyword.data.tables.fences import Fences, is_fence
from whyword.data.tables.limits import LONGEST_ROW, ROW_TOO_LONG
from whyword.data.tables.rows import TableRow

LINE_ENDS = ("\n", "\r")
_PIECE_LENGTH = 1 << 20


class FilledLine(NamedTuple):
    number: int
    text: str
    """Without the blanks around it. It is empty if the line is past the limit."""
    fault: str | None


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


def filled_lines(file: TextIO) -> Iterator[FilledLine]:
    """The lines that are neither blank nor the fences around a pasted file."""
    fences = Fences()
    is_first = True
    for number, line in enumerate(cut_lines(file), 1):
        text = line.strip()
        if len(line) > LONGEST_ROW:
            yield FilledLine(number, "", ROW_TOO_LONG)
        elif not text:
            continue
        elif (is_first or fences.are_in_use) and is_fence(text):
            fences.cross()
        else:
            yield FilledLine(number, text, fences.fault)
        is_first = False


def plain_rows(file: TextIO) -> Iterator[TableRow]:
    """The rows of a file with one text a line. Blank lines are left out."""
    for number, line, fault in filled_lines(file):
        fields = {"text": line} if line else {}
        yield TableRow(f"line {number}", fields, fault or undecoded(line))
