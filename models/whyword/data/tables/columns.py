"""Which column holds which field, and the rows that come of that."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from whyword.errors import InvalidInput
from whyword.schema import quote_some
from whyword.text.span_units import SpanUnit

HEADER_WITHIN = 50
"""How many lines from the top the header may stand."""
_MOST_WIDE_TITLE_LINES = 3


@dataclass(frozen=True)
class Layout:
    """What a file does not say about itself."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of each field whose column has another name."""
    skip: Sequence[str] = ()
    """Columns to pass over, whatever their names."""
    encoding: str | None = None
    sheet: str | None = None
    span_unit: SpanUnit | None = None
    """What a number in a rationale counts. By default an index counts words, and a range code points."""
    annotators: Sequence[str] = ()
    """Columns that each hold one annotator's span."""
    gold_map: Mapping[str, str] = field(default_factory=dict)
    """The model's name for each of the table's labels. An empty one stands for no label."""


class TableRow(NamedTuple):
    """A row's values by field, without the empty ones. With a `fault`, they are what could be saved, if anything."""

    place: str
    fields: dict[str, Any]
    fault: str | None = None


class Line(NamedTuple):
    """A row of a grid, before the header has given its cells names."""

    number: int
    cells: Sequence[str]
    fault: str | None = None


class ErrorCell(str):
    """What a spreadsheet's cell holds in place of a value, and how to mend that."""


def is_filled(cell: str) -> bool:
    return bool(cell) and not cell.isspace()


def any_filled(cells: Iterable[str]) -> bool:
    return not all(map(str.isspace, filter(None, cells)))


def unreadable(cause: str) -> InvalidInput:
    return InvalidInput(cause, code="invalid_file")


def too_many_cells(cells: Sequence[str], header: Line) -> str:
    return f"it has {len(cells)} cells and the header {len(header.cells)}; put quotes around a cell with a separator"


class Columns:
    """Matches names to `fields`, whatever their case and whether blanks, hyphens or underscores join their words.

    A table must have one of the `keys`.
    """

    def __init__(self, fields: Sequence[str], layout: Layout, keys: Sequence[str] = ("text",)) -> None:
        self._named, self._keys = dict(layout.columns), keys
        self._skipped = {_fold(name) for name in layout.skip}
        chosen = {_fold(column): name for name, column in self._named.items()}
        if len(chosen) < len(self._named):
            raise InvalidInput("one column is named for two fields; give each its own")
        self._fields = {_fold(name): name for name in fields if name not in self._named} | chosen
        # With --text-column review, a column called text is one that the user has decided against.
        self._skipped |= {_fold(name) for name in self._named} - set(chosen)

    def field_of(self, column: str) -> str | None:
        return None if self.skips(column) else self._fields.get(_fold(column))

    def skips(self, column: str) -> bool:
        return _fold(column) in self._skipped

    def fit(self, cells: Iterable[str]) -> int:
        """How much a line looks like the header: the fields that it names, or 0 without a key."""
        found = {self.field_of(cell) for cell in set(cells) if len(cell) < 500} - {None}
        return len(found) if found.intersection(self._keys) else 0

    def header(self, top: Sequence[Line]) -> Line:
        """The header among a grid's first lines. Titles and notes may stand above it."""
        filled = [line for line in top if any_filled(line.cells)]
        if not filled:
            raise unreadable("it holds no rows")
        fitting = [line for line in filled if self.fit(line.cells)]
        best = max(fitting, key=lambda line: self.fit(line.cells)) if fitting else max(filled, key=_filled_cells)
        # A row may hold more names of fields than the header above it. A title has fewer cells.
        header = next((line for line in fitting if _filled_cells(line) >= _filled_cells(best)), best)
        self.check(header.cells)
        above = filled[: filled.index(header)]
        as_wide = [line for line in above if _filled_cells(line) >= _filled_cells(header)]
        if len(as_wide) > _MOST_WIDE_TITLE_LINES:
            raise unreadable(f"line {header.number} looks like the header, but rows stand above it; put a header first")
        return header

    def check(self, names: Sequence[str]) -> None:
        """Refuse names that lack a key or a column named by flag, or that hold a field twice."""
        found = [self.field_of(name) for name in names]
        for name in (next((key for key in self._keys if key in found), self._keys[0]), *self._named):
            if name not in found:
                raise unreadable(
                    f"no column is called {self._named.get(name, name)!r}, only "
                    f"{quote_some([name for name in names if name.strip()], 15)}; "
                    f"name the right one with --{name.split()[0].replace('_', '-')}-column, or add a header"
                )
        if twice := [column for column, name in zip(names, found, strict=True) if name and found.count(name) > 1]:
            raise unreadable(f"the columns {quote_some(twice)} mean the same; rename or remove one")

    def rows(self, header: Line, lines: Iterable[Line], unit: str) -> Iterator[TableRow]:
        """The rows below a grid's header. `unit` is what its lines are called."""
        names = {place: name for place, cell in enumerate(header.cells) if (name := self.field_of(cell))}
        width = len(header.cells)
        for number, cells, fault in lines:
            # Files that were joined end to end repeat their header.
            repeated = width > 1 and cells == header.cells
            if number <= header.number or repeated or not (fault or any_filled(cells)):
                continue
            named = {name: cells[place] for place, name in names.items() if place < len(cells)}
            fields = {name: cell for name, cell in named.items() if is_filled(cell)}
            if not fault and any_filled(cells[width:]):
                fault = too_many_cells(cells, header)
            for name, cell in fields.items():
                if isinstance(cell, ErrorCell):
                    fault = f"{name}: the cell holds {cell}"
            yield TableRow(f"{unit} {number}", fields, fault)

    def record(self, place: str, value: Any) -> TableRow:
        """The row of a JSON value. A key that means no field keeps its name."""
        if isinstance(value, str):
            return TableRow(place, {"text": value})
        if not isinstance(value, dict):
            return TableRow(place, {}, 'it must be a text, or an object such as {"text": "…"}')
        pairs = [(self.field_of(k) or k, v) for k, v in value.items() if v is not None and not self.skips(k)]
        fields = dict(pairs)
        return TableRow(place, fields, None if len(fields) == len(pairs) else "two keys mean the same; remove one")


def _filled_cells(line: Line) -> int:
    return sum(map(is_filled, line.cells))


def _fold(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]+", "", unicodedata.normalize("NFKC", name).casefold())
