"""What `print` shows of tables of figures."""

from collections.abc import Mapping, Sequence

from whyword.views.grids import Grid
from whyword.views.strings import printable


def tables_as_text(tables: Mapping[str, Grid]) -> str:
    """Each table under its title, with its columns lined up."""
    return printable("\n\n".join(f"{title}\n{_lined_up([grid.head, *grid.rows])}" for title, grid in tables.items()))


def _lined_up(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
