"""Which row is the header, and which column holds which field."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from whyword.data.tables.fences import Fences, is_fence
from whyword.data.tables.layout import Layout
from whyword.data.tables.rows import ErrorCell, RawRow, TableRow, any_filled, is_filled, too_many_cells
from whyword.errors import InvalidInput
from whyword.schema import quote_some

HEADER_WITHIN = 50
"""How many lines from the top the header may stand."""
MOST_NAMES_QUOTED = 15
"""How many columns or sheets a message lists."""

_MOST_WIDE_TITLE_ROWS = 3
_TOO_LONG_FOR_A_NAME = 500


class MissingColumn(InvalidInput):
    """A table lacks a column that it must have."""

    code = "invalid_file"


def unreadable(cause: str) -> InvalidInput:
    """The error for a file that cannot be read at all."""
    return InvalidInput(cause, code="invalid_file")


class Columns:
    """Matches column names to `fields`, whatever their case and whether blanks, hyphens or underscores join words.

    A table must have a column for one of the fields in `keys`, and every column that `layout` names.
    """

    def __init__(self, fields: Sequence[str], layout: Layout, keys: Sequence[str] = ("text",)) -> None:
        self._keys = keys
        self._renamed = dict(layout.columns)
        by_chosen_name = {_fold(column): field for field, column in self._renamed.items()}
        if len(by_chosen_name) < len(self._renamed):
            raise InvalidInput("one column is named for two fields; give each its own")
        by_usual_name = {_fold(field): field for field in fields if field not in self._renamed}
        self._field_by_name = by_usual_name | by_chosen_name

        # With --text-column review, a column called text is one that the user has decided against.
        displaced = {_fold(field) for field in self._renamed} - by_chosen_name.keys()
        self._skipped = {_fold(column) for column in layout.skip} | displaced

    def field_of(self, column: str) -> str | None:
        """The field that a column holds, if it holds one."""
        return None if self.skips(column) else self._field_by_name.get(_fold(column))

    def skips(self, column: str) -> bool:
        """Whether the user has decided against a column."""
        return _fold(column) in self._skipped

    def header_score(self, cells: Iterable[str]) -> int:
        """How much a row looks like the header: the number of fields that it names, or 0 if it names no key."""
        fields = {self.field_of(cell) for cell in set(cells) if len(cell) < _TOO_LONG_FOR_A_NAME}
        fields.discard(None)
        return 0 if fields.isdisjoint(self._keys) else len(fields)

    def find_header(self, top_rows: Sequence[RawRow]) -> RawRow:
        """The header among a file's first rows, or `InvalidInput`. Titles and notes may stand above it."""
        filled_rows = [row for row in top_rows if any_filled(row.cells)]
        if not filled_rows:
            raise unreadable("it holds no rows")
        header = self._likeliest_header(filled_rows)
        self.require_fields(header.cells)
        rows_above = filled_rows[: filled_rows.index(header)]
        wide_rows_above = [row for row in rows_above if _count_filled(row) >= _count_filled(header)]
        if len(wide_rows_above) > _MOST_WIDE_TITLE_ROWS:
            raise unreadable(f"line {header.number} looks like the header, but rows stand above it; put a header first")
        return header

    def require_fields(self, columns: Sequence[str]) -> None:
        """Refuse columns that lack a key or one that the layout names, or that hold a field twice."""
        fields = [self.field_of(column) for column in columns]
        if not any(key in fields for key in self._keys):
            raise self._missing(self._keys[0], columns)
        for field in self._renamed:
            if field not in fields:
                raise self._missing(field, columns)
        twins = [column for column, field in zip(columns, fields, strict=True) if field and fields.count(field) > 1]
        if twins:
            raise unreadable(f"the columns {quote_some(twins)} mean the same; rename or remove one")

    def rows(self, header: RawRow, raw_rows: Iterable[RawRow], noun: str) -> Iterator[TableRow]:
        """The filled rows below the header. `noun` is what a person calls one: a line, or a row."""
        fields_in_order = map(self.field_of, header.cells)
        field_by_position = {position: field for position, field in enumerate(fields_in_order) if field}
        for number, cells, fault in data_rows(header, raw_rows):
            values = {}
            for position, field in field_by_position.items():
                cell = cells[position] if position < len(cells) else ""
                if is_filled(cell):
                    values[field] = cell
                if isinstance(cell, ErrorCell):
                    fault = f"{field}: the cell holds {cell}"
            yield TableRow(f"{noun} {number}", values, fault)

    def record(self, place: str, value: Any) -> TableRow:
        """The row of a JSON value, which is a text or an object. A key that means no field keeps its name."""
        if isinstance(value, str):
            return TableRow(place, {"text": value})
        if not isinstance(value, dict):
            return TableRow(place, {}, 'it must be a text, or an object such as {"text": "…"}')
        values = {}
        fault = None
        for key, content in value.items():
            if content is None or self.skips(key):
                continue
            field = self.field_of(key) or key
            if field in values:
                fault = "two keys mean the same; remove one"
            values[field] = content
        return TableRow(place, values, fault)

    def _likeliest_header(self, rows: Sequence[RawRow]) -> RawRow:
        candidates = [row for row in rows if self.header_score(row.cells)]
        if not candidates:
            return max(rows, key=_count_filled)
        best = max(candidates, key=lambda row: self.header_score(row.cells))
        # A row of data may name more fields than the header above it. A title has fewer cells than the header.
        return next(row for row in candidates if _count_filled(row) >= _count_filled(best))

    def _missing(self, field: str, columns: Sequence[str]) -> MissingColumn:
        sought = self._renamed.get(field, field)
        present = quote_some([column for column in columns if column.strip()], MOST_NAMES_QUOTED)
        flag = field.split()[0].replace("_", "-")  # The annotators' fields are `span 0`, `span 1` and so on.
        return MissingColumn(
            f"no column is called {sought!r}, only {present}; name the right one with --{flag}-column, or add a header"
        )


def data_rows(header: RawRow, raw_rows: Iterable[RawRow]) -> Iterator[RawRow]:
    """Of all rows from the top of a file, the filled ones below the header."""
    width = len(header.cells)
    fences = Fences()
    for number, cells, fault in raw_rows:
        if cells and is_fence(cells[0]) and not any_filled(cells[1:]):
            if number < header.number or fences.are_in_use:
                fences.cross()
                continue
            if len(cells) < width:  # The table was copied from its header on. A row would have separators.
                continue
        repeats_header = width > 1 and cells == header.cells  # As in files that were joined end to end.
        is_empty = not fault and not any_filled(cells)
        if number <= header.number or repeats_header or is_empty:
            continue
        if not fault and any_filled(cells[width:]):
            fault = too_many_cells(cells, header)
        yield RawRow(number, cells, fences.fault or fault)


def _count_filled(row: RawRow) -> int:
    return sum(map(is_filled, row.cells))


def _fold(name: str) -> str:
    """Equal for `Text pair`, `text-pair` and `text_pair`."""
    return re.sub(r"[\s_\ufeff-]+", "", unicodedata.normalize("NFKC", name).casefold())
