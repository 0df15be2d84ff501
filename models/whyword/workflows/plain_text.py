"""What `print` shows of a workflow's results. A user's text is only ever printed as text."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyword.views.grids import Grid

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without control characters, which could move the cursor or recolour the terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def tables_as_text(tables: "Mapping[str, Grid]") -> str:
    """Each table under its title, with its columns lined up."""
    return printable("\n\n".join(f"{title}\n{_lined_up([grid.head, *grid.rows])}" for title, grid in tables.items()))


def _lined_up(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
