"""Telling a file's format, and reading its rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TextIO

from whyword.data.tables import delimited, json_rows
from whyword.data.tables.columns import HEADER_WITHIN, Columns, Layout, Line, TableRow, unreadable
from whyword.data.tables.decoding import find_encoding, open_text, reading
from whyword.data.tables.lines import plain_rows
from whyword.errors import InvalidInput
from whyword.schema import quote_some

log = logging.getLogger("whyword")

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected Office file; save it as plain xlsx or as CSV",
    b"\x1f\x8b": "it is compressed; unpack it first",
    b"\x28\xb5\x2f\xfd": "it is compressed; unpack it first",
    b"\xfd7zXZ": "it is compressed; unpack it first",
    b"BZh91AY&": "it is compressed; unpack it first",
    b"%PDF-": "it is a PDF; save its texts as CSV or as plain lines",
}
_GLANCE = 1 << 16
_MOST_WORDS_IN_A_NAME = 2
_JSON_LINES = (".jsonl", ".ndjson")


class Table:
    """The rows of a file, streamed afresh each time that it is iterated.

    `fields` are the names that the caller knows, and a header must name one of its `keys`. A row that cannot be read
    has a `fault`, and the rest follow. What spoils the whole file raises `InvalidInput`, here or while iterating.
    """

    def __init__(
        self,
        path: Path,
        fields: Sequence[str],
        layout: Layout | None = None,
        *,
        keys: Sequence[str] = ("text",),
        quiet: bool = False,
    ) -> None:
        self.path, self.layout, self._quiet = path, layout or Layout(), quiet
        self.format = "lines"
        """`lines`, `json`, `csv` (with any separator), `xlsx` or `parquet`."""
        self._columns = Columns(fields, self.layout, keys)
        with reading(self.path):
            self._rows = self._open()

    @property
    def flat(self) -> bool:
        """Whether a cell's text may stand for a list or a number."""
        return self.format != "json"

    def __iter__(self) -> Iterator[TableRow]:
        with reading(self.path):
            yield from self._rows()

    def _open(self) -> Callable[[], Iterator[TableRow]]:
        if self.path.exists() and not self.path.is_file():
            raise unreadable("it is a folder or a pipe; name a file")
        with self.path.open("rb") as file:
            start = file.read(8)
        if not start:
            raise unreadable("it is empty")
        for magic, cause in _FOREIGN.items():
            if start.startswith(magic):
                raise unreadable(cause)
        suffix = self.path.suffix.lower()
        if start.startswith(b"PK\x03\x04") or suffix == ".xlsx":
            return self._open_workbook()
        if self.layout.sheet is not None:
            raise InvalidInput("only an xlsx workbook has sheets; leave --sheet out")
        if start.startswith(b"PAR1\x15") or suffix == ".parquet":
            return self._open_parquet()
        return self._open_text(suffix, find_encoding(self.path, self.layout.encoding))

    def _open_workbook(self) -> Callable[[], Iterator[TableRow]]:
        from whyword.data.tables import workbook

        self.format = "xlsx"
        sheet = workbook.Sheet(self.path, self._columns, self.layout.sheet)
        self._mention_header(sheet.header)
        return lambda: self._columns.rows(sheet.header, sheet.lines(), "row")

    def _open_parquet(self) -> Callable[[], Iterator[TableRow]]:
        from whyword.data.tables import parquet

        self.format = "parquet"
        names = parquet.column_names(self.path)
        self._columns.check(names)
        self._mention_unused(names)
        batch_size = parquet.measure(self.path, self._columns)
        return lambda: parquet.read_parquet(self.path, self._columns, batch_size)

    def _open_text(self, suffix: str, encoding: str) -> Callable[[], Iterator[TableRow]]:
        with open_text(self.path, encoding) as file:
            read = self._text_reader(file, suffix)

        def rows() -> Iterator[TableRow]:
            with open_text(self.path, encoding) as file:
                yield from read(file)

        return rows

    def _text_reader(self, file: TextIO, suffix: str) -> Callable[[TextIO], Iterator[TableRow]]:
        columns = self._columns
        top = [line for _ in range(HEADER_WITHIN) if (line := file.readline(_GLANCE).strip())]
        first = top[0] if top else ""
        file.seek(0)
        if suffix in (".json", *_JSON_LINES) or (first.startswith("{") and json_rows.is_value(first)):
            self.format = "json"
            long_rows = json_rows.LongRows()
            return partial(json_rows.read_json, columns=columns, lines_expected=suffix != ".json", long_rows=long_rows)
        # Excel saves "Unicode text" as a .txt with tabs. Prose may hold "text" between commas, so those do not count.
        if suffix not in (".csv", ".tsv", ".tab") and not self.layout.columns:
            tabs = any("\t" in line and columns.fit(line.split("\t")) for line in top)
            if not tabs and not any(_is_header(first.split(mark), columns) for mark in delimited.SEPARATORS):
                return plain_rows
        self.format = "csv"
        grid = delimited.find_grid(file, columns)
        self._mention_header(grid.header)
        return lambda file: columns.rows(grid.header, delimited.split(file, grid), "line")

    def _mention_header(self, header: Line) -> None:
        if header.number > 1 and not self._quiet:
            log.info("%s: the header is on line %d, and what stands above it is passed over", self.path, header.number)
        self._mention_unused(header.cells)

    def _mention_unused(self, names: Sequence[str]) -> None:
        columns = self._columns
        unused = [name for name in names if name.strip() and not (columns.field_of(name) or columns.skips(name))]
        if unused and not self._quiet:
            log.info("%s: passing over the columns %s", self.path, quote_some(unused, 15))


def _is_header(cells: Sequence[str], columns: Columns) -> bool:
    """Two names of fields among short names, and no sentence that happens to have such words between its commas."""
    are_short = all(len(cell.split()) <= _MOST_WORDS_IN_A_NAME for cell in cells)
    return columns.fit(cells) > 1 and are_short and not cells[-1].endswith((".", "!", "?"))
