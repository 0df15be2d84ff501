"""An experiment's tables as Markdown."""

from collections.abc import Mapping, Sequence

from whyword.views.grids import Grid


def markdown(tables: Mapping[str, Grid]) -> str:
    """A section for each table, under its title."""
    return "\n".join(f"## {title}\n\n{_table(grid)}" for title, grid in tables.items())


def _table(grid: Grid) -> str:
    if not grid.rows:
        return "Too few runs.\n"
    rule = ["---"] * len(grid.head)
    return "".join(map(_row, [grid.head, rule, *grid.rows]))


def _row(cells: Sequence[str]) -> str:
    escaped = (cell.replace("|", r"\|").replace("<", r"\<") for cell in cells)
    return f"| {' | '.join(escaped)} |\n"
