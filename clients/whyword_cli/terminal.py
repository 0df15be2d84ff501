"""Lines and tables for a person at a terminal. A user's text is only ever printed as text."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from whyword.schema import Notice
from whyword.views.strings import printable

if TYPE_CHECKING:
    from whyword.views.grids import Grid
    from whyword.workflows.results import Results

log = logging.getLogger("whyword")

_COLUMN_GAP = 2
_INDENT = "  "


def say(text: str, style: str = "") -> None:
    """Print a paragraph, in one of rich's styles."""
    Console().print(Text(printable(text), style))


def warn(warnings: Sequence[Notice]) -> None:
    """Print each on standard error, with its code."""
    for warning in warnings:
        line = Text(f"warning: {printable(warning.message)} [{warning.code}]", "yellow")
        Console(stderr=True, soft_wrap=True).print(line)


def report_rows(results: "Results[Any]", output: Path | None) -> None:
    """Say on standard error where a workflow's rows are, and how many failed."""
    if output:
        earlier = f" ({results.earlier} from earlier runs)" if results.earlier else ""
        log.info("%s holds all %d rows%s", output, results.total, earlier)
    if results.first_error:
        rows = "them" if output else f"{results.total} rows"
        log.warning("%d of %s failed. The first: %s", results.failed, rows, printable(results.first_error))


def show_grids(grids: Mapping[str, "Grid"]) -> None:
    """Each under its title."""
    for title, grid in grids.items():
        show_grid(grid, title)


def show_grid(grid: "Grid", title: str = "") -> None:
    """Nothing, if it has no rows. No figure is ever folded, since a part of one reads as another.

    In a narrow terminal an interval goes below its figure, and in a narrower one each figure has a line of its own.
    """
    if not grid.rows:
        return
    if title:
        say(title, "bold")
    head = list(map(printable, grid.head))
    rows = [list(map(printable, row)) for row in grid.rows]
    for index in grid.minor:
        rows[index][0] = _INDENT + rows[index][0]

    console = Console()
    if not console.is_terminal:
        console = Console(width=max(console.width, _width(head, rows)))
    if _width(head, rows) > console.width:
        rows = [_with_intervals_below(row, grid.label_columns) for row in rows]
    if _width(head, rows) > console.width:
        _show_as_blocks(grid)
        return

    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for name in head:
        table.add_column(Text(name), no_wrap=True)
    for index, row in enumerate(rows):
        table.add_row(*map(Text, row), style="dim" if index in grid.minor else None)
    console.print(table, "", sep="\n", end="\n")


def _with_intervals_below(row: list[str], label_count: int) -> list[str]:
    from whyword.views.grids import BEFORE_ASIDE

    return row[:label_count] + [BEFORE_ASIDE.sub("\n", cell) for cell in row[label_count:]]


def _width(head: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    widths = []
    for column in zip(head, *rows, strict=True):
        lines = "\n".join(column).split("\n")
        widths.append(max(map(cell_len, lines)))
    return sum(widths) + _COLUMN_GAP * (len(widths) - 1)


def _show_as_blocks(grid: "Grid") -> None:
    for index, row in enumerate(grid.rows):
        is_minor = index in grid.minor
        indent = _INDENT if is_minor else ""
        style = "dim" if is_minor else ""
        say(indent + ", ".join(row[: grid.label_columns]), style)
        for name, cell in zip(grid.head[grid.label_columns :], row[grid.label_columns :], strict=True):
            if cell:
                figure = f"{name}: {cell}" if name else cell
                say(indent + _INDENT + figure, style)
    say("")
