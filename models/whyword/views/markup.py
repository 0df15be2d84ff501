"""The elements that an audit's report is made of. A `content` is HTML, and any other string is text."""

from collections.abc import Sequence

from whyword.views.document import escape
from whyword.views.grids import BEFORE_ASIDE, Grid

_LONGEST_LABEL = 80


def card(title: str, *contents: str, anchor: str = "") -> str:
    named = f' id="{anchor}"' if anchor else ""
    return f'<section class="ww-card"{named}><h2>{escape(title)}</h2>{"".join(contents)}</section>'


def section(title: str, content: str) -> str:
    """Nothing, if it has no content."""
    return content and f"<section><h3>{escape(title)}</h3>{content}</section>"


def paragraph(text: str) -> str:
    return text and f"<p>{escape(text)}</p>"


def note(text: str) -> str:
    return text and f'<p class="ww-note">{escape(text)}</p>'


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def table(grid: Grid) -> str:
    """Nothing, if it has no rows."""
    if not grid.rows:
        return ""
    headings = "".join(
        f"<th>{escape(name)}</th>" if column < grid.labels else f'<th class="ww-number">{escape(name)}</th>'
        for column, name in enumerate(grid.head)
    )
    rows = "".join(_row(grid, cells, is_minor=index in grid.minor) for index, cells in enumerate(grid.rows))
    return f'<div class="ww-table"><table><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table></div>'


def _row(grid: Grid, cells: Sequence[str], *, is_minor: bool) -> str:
    labels = (f"<td><bdi>{escape(shortened(cell, _LONGEST_LABEL))}</bdi></td>" for cell in cells[: grid.labels])
    figures = map(_figure_cell, grid.head[grid.labels :], cells[grid.labels :])
    return f'<tr class="{"ww-minor" if is_minor else ""}">{"".join(labels)}{"".join(figures)}</tr>'


def _figure_cell(heading: str, cell: str) -> str:
    """It carries its heading, which a phone shows above it."""
    if not cell:
        return "<td></td>"
    figure, *asides = map(escape, BEFORE_ASIDE.split(cell))
    content = " ".join([f"<span>{figure}</span>", *(f"<small>{aside}</small>" for aside in asides)])
    return f'<td class="ww-number" data-heading="{escape(heading)}">{content}</td>'
