"""CODAH has no header. Between tabs, a row has a category, a prompt, four endings and the index of the right one."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from whyword.data.corpora import files
from whyword.data.tables import TableRow, as_id
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import LONGEST_ROW, ROW_TOO_LONG
from whyword.data.tables.lines import cut_lines
from whyword.data.tables.rows import any_filled
from whyword.data.tables.stray_quotes import split_unquoted

_CELLS_A_ROW = 7
_ANSWERS = ("0", "1", "2", "3")


def is_codah(path: Path, *, within: int = 1) -> bool:
    """Whether a row of CODAH stands `within` the first lines of a file that are not blank."""
    with files.opened(path) as file:
        filled_lines = (line for line in cut_lines(file) if line.strip())
        top_rows = [split_unquoted(line, "\t") for line in islice(filled_lines, within)]
    return any(len(cells) == _CELLS_A_ROW and as_id(cells[-1]) in _ANSWERS for cells in top_rows)


def rows(path: Path) -> Iterator[TableRow]:
    """Each has one field, `cells`."""
    with files.opened(path) as file:
        for number, line in enumerate(cut_lines(file), 1):
            cells = split_unquoted(line, "\t")
            if len(line) > LONGEST_ROW:
                yield TableRow(f"line {number}", {}, ROW_TOO_LONG)
            elif any_filled(cells):
                yield TableRow(f"line {number}", {"cells": cells}, undecoded(line) or _fault_of_width(cells))


def _fault_of_width(cells: list[str]) -> str | None:
    if len(cells) == _CELLS_A_ROW:
        return None
    return f"it has {len(cells)} cells, and CODAH has {_CELLS_A_ROW}"
