"""Telling a file's format, and reading its rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TextIO

from whyword.data.tables import delimited
from whyword.data.tables.columns import HEADER_WITHIN, MOST_NAMES_QUOTED, Columns, unreadable
from whyword.data.tables.decoding import find_encoding, open_text, reading
from whyword.data.tables.fences import is_fence
from whyword.data.tables.json_rows import JsonReader, is_json_value
from whyword.data.tables.layout import Layout
from whyword.data.tables.lines import plain_rows
from whyword.data.tables.rows import RawRow, TableRow
from whyword.errors import InvalidInput
from whyword.schema import quote_some

log = logging.getLogger("whyword")

# A file's signature is its first bytes.
_SIGNATURE_BYTES = 8
_ZIP_SIGNATURE = b"PK\x03\x04"
_PARQUET_SIGNATURE = b"PAR1\x15"
_COMPRESSED = "it is compressed; unpack it first"
_REFUSALS_BY_SIGNATURE = {
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected Office file; save it as plain xlsx or as CSV",
    b"\x1f\x8b": _COMPRESSED,  # gzip
    b"\x28\xb5\x2f\xfd": _COMPRESSED,  # Zstandard
    b"\xfd7zXZ": _COMPRESSED,  # xz
    b"BZh91AY&": _COMPRESSED,  # bzip2
    b"%PDF-": "it is a PDF; save its texts as CSV or as plain lines",
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")

_LONGEST_TOP_LINE = 1 << 16
_MOST_WORDS_IN_A_NAME = 2

_ReadRows = Callable[[], Iterator[TableRow]]
"""Starts a new pass over a file."""


class Table:
    """The rows of a file, streamed afresh each time that it is iterated.

    `fields` are the names that the caller knows, and a header must name one of its `keys`. A row that cannot be read
    has a `fault`, and the rest follow. What spoils the whole file raises `InvalidInput`, here or while iterating.
    Unless it is `quiet`, the table logs the lines and columns that it passes over.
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
        self.path = path
        self.layout = layout or Layout()
        self.format: Literal["lines", "json", "csv", "xlsx", "parquet"] = "lines"
        """`lines` has one text a line, and `csv` has any separator."""
        self._quiet = quiet
        self._columns = Columns(fields, self.layout, keys)
        with reading(self.path):
            self._read_rows = self._open()

    @property
    def flat(self) -> bool:
        """Whether a cell's text may stand for a list or a number."""
        return self.format != "json"

    def __iter__(self) -> Iterator[TableRow]:
        with reading(self.path):
            yield from self._read_rows()

    def _open(self) -> _ReadRows:
        signature = _signature_of(self.path)
        suffix = self.path.suffix.lower()
        if signature.startswith(_ZIP_SIGNATURE) or suffix == ".xlsx":
            return self._open_workbook()
        if self.layout.sheet is not None:
            raise InvalidInput("only an xlsx workbook has sheets; leave --sheet out")
        if signature.startswith(_PARQUET_SIGNATURE) or suffix == ".parquet":
            return self._open_parquet()
        return self._open_text(suffix)

    def _open_workbook(self) -> _ReadRows:
        from whyword.data.tables import workbook  # openpyxl is slow to import.

        self.format = "xlsx"
        sheet = workbook.Sheet(self.path, self._columns, self.layout.sheet)
        self._log_header(sheet.header)
        return lambda: self._columns.rows(sheet.header, sheet.rows(), "row")

    def _open_parquet(self) -> _ReadRows:
        from whyword.data.tables import parquet  # pyarrow is slow to import.

        self.format = "parquet"
        names = parquet.column_names(self.path)
        self._columns.require_fields(names)
        self._log_unused_columns(names)
        batch_size = parquet.measure(self.path, self._columns)
        return lambda: parquet.read_parquet(self.path, self._columns, batch_size)

    def _open_text(self, suffix: str) -> _ReadRows:
        encoding = find_encoding(self.path, self.layout.encoding)
        with open_text(self.path, encoding) as file:
            rows_of = self._choose_text_reader(file, suffix)

        def read_rows() -> Iterator[TableRow]:
            with open_text(self.path, encoding) as file:
                yield from rows_of(file)

        return read_rows

    def _choose_text_reader(self, file: TextIO, suffix: str) -> Callable[[TextIO], Iterator[TableRow]]:
        top_lines = [file.readline(_LONGEST_TOP_LINE).strip() for _ in range(HEADER_WITHIN)]
        file.seek(0)
        first_line = next((line for line in top_lines if line and not is_fence(line)), "")

        starts_with_an_object = first_line.startswith("{") and is_json_value(first_line)
        if suffix in _JSON_SUFFIXES or starts_with_an_object:
            self.format = "json"
            return JsonReader(self._columns, lines_expected=suffix != ".json").rows

        is_said_to_have_columns = suffix in _DELIMITED_SUFFIXES or bool(self.layout.columns)
        if is_said_to_have_columns or self._has_header_with_tabs(top_lines) or self._is_header(first_line):
            self.format = "csv"
            dialect = delimited.find_dialect(file, self._columns)
            self._log_header(dialect.header)
            return lambda file: self._columns.rows(dialect.header, delimited.split(file, dialect), "line")

        return plain_rows

    def _has_header_with_tabs(self, top_lines: Sequence[str]) -> bool:
        """Excel saves "Unicode text" as a .txt with tabs."""
        return any("\t" in line and self._columns.header_score(line.split("\t")) for line in top_lines)

    def _is_header(self, line: str) -> bool:
        """Prose may hold "text" between commas. So two fields must be named, among short names, and in no sentence."""
        if line.endswith((".", "!", "?")):
            return False
        for separator in delimited.SEPARATORS:
            cells = line.split(separator)
            are_short = all(len(cell.split()) <= _MOST_WORDS_IN_A_NAME for cell in cells)
            if are_short and self._columns.header_score(cells) > 1:
                return True
        return False

    def _log_header(self, header: RawRow) -> None:
        if header.number > 1 and not self._quiet:
            log.info("%s: the header is on line %d, and what stands above it is passed over", self.path, header.number)
        self._log_unused_columns(header.cells)

    def _log_unused_columns(self, names: Sequence[str]) -> None:
        unknown = [name for name in names if name.strip() and not self._columns.field_of(name)]
        unexpected = [name for name in unknown if not self._columns.skips(name)]
        if unexpected and not self._quiet:
            log.info("%s: passing over the columns %s", self.path, quote_some(unexpected, MOST_NAMES_QUOTED))


def _signature_of(path: Path) -> bytes:
    """A file's first bytes, or `InvalidInput` if they show that it is no table."""
    if path.exists() and not path.is_file():
        raise unreadable("it is a folder or a pipe; name a file")
    with path.open("rb") as file:
        signature = file.read(_SIGNATURE_BYTES)
    if not signature:
        raise unreadable("it is empty")
    for refused, cause in _REFUSALS_BY_SIGNATURE.items():
        if signature.startswith(refused):
            raise unreadable(cause)
    return signature
