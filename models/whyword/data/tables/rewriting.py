"""A copy of a table in which some fields have new texts, and every other column stays."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from whyword.data.files import replacing
from whyword.data.tables import delimited
from whyword.data.tables.columns import Columns, data_rows
from whyword.data.tables.decoding import find_encoding, open_text
from whyword.data.tables.json_rows import JsonReader
from whyword.data.tables.rows import RawRow, TableRow
from whyword.data.tables.table import Table
from whyword.data.tables.writing import csv_cell, write_xlsx

Changes = Sequence[Mapping[str, str]]
"""For each of a table's rows, the new text of some fields that it has."""


def rewrite_table(table: Table, fields: Sequence[str], changes: Changes, target: Path) -> None:
    """Write a table that was opened with `fields` to `target`, in its own format and in UTF-8. No row may have a fault.

    What stands around the table is not copied: titles, notes, other sheets, or an object around a list of rows.
    """
    columns = Columns(fields, table.layout)
    write = {"lines": _lines, "json": _json, "csv": _csv, "xlsx": _xlsx, "parquet": _parquet}[table.format]
    with replacing(target) as partial:
        write(table, columns, changes, partial)


def _lines(table: Table, columns: Columns, changes: Changes, target: Path) -> None:
    target.write_text("".join(f"{change['text']}\n" for change in changes), encoding="utf-8")


class _WholeValues(Columns):
    """Leaves each JSON value as it is, under the field `value`."""

    def record(self, place: str, value: Any) -> TableRow:
        return TableRow(place, {"value": value})


def _json(table: Table, columns: Columns, changes: Changes, target: Path) -> None:
    is_list = table.path.suffix.lower() == ".json"
    reader = JsonReader(_WholeValues(["text"], table.layout), lines_expected=not is_list)
    lines = []
    with open_text(table.path, find_encoding(table.path, table.layout.encoding)) as file:
        for row, change in zip(reader.rows(file), changes, strict=True):
            value = row.fields["value"]
            changed = change["text"] if isinstance(value, str) else _changed(value, columns, change)
            lines.append(json.dumps(changed, ensure_ascii=False))
    content = "[\n" + ",\n".join(lines) + "\n]" if is_list else "\n".join(lines)
    # In JSON, a lone surrogate's escape is the one that Python writes.
    target.write_text(content + "\n", encoding="utf-8", errors="backslashreplace")


def _changed(record: Mapping[str, Any], columns: Columns, change: Mapping[str, str]) -> dict[str, Any]:
    return {name: change.get(columns.field_of(name) or "", value) for name, value in record.items()}


def _csv(table: Table, columns: Columns, changes: Changes, target: Path) -> None:
    encoding = find_encoding(table.path, table.layout.encoding)
    with open_text(table.path, encoding) as file:
        dialect = delimited.find_dialect(file, columns)
        file.seek(0)
        rows = list(_changed_cells(columns, dialect.header, delimited.split(file, dialect), changes, _no_new_formula))
    separator = dialect.separator if dialect.separator in delimited.SEPARATORS else ","
    with target.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8.
        csv.writer(file, delimiter=separator).writerows([dialect.header.cells, *rows])


def _no_new_formula(old: str, new: str) -> str:
    """A deletion can bring a sign to a cell's start. A cell that had one there, such as the label -1, keeps it bare."""
    return csv_cell(new) if csv_cell(old) == old else new


def _xlsx(table: Table, columns: Columns, changes: Changes, target: Path) -> None:
    from whyword.data.tables import workbook  # openpyxl is slow to import.

    sheet = workbook.Sheet(table.path, columns, table.layout.sheet)
    rows = _changed_cells(columns, sheet.header, sheet.rows(), changes, lambda old, new: new)
    write_xlsx(target, sheet.header.cells, list(rows))


def _changed_cells(
    columns: Columns, header: RawRow, raw_rows: Iterable[RawRow], changes: Changes, cell_of: Callable[[str, str], str]
) -> Iterator[list[str]]:
    """The rows that the table's reader gives. `cell_of` makes a cell of its old text and its new one."""
    fields = list(map(columns.field_of, header.cells))
    for row, change in zip(data_rows(header, raw_rows), changes, strict=True):
        padded = [*row.cells, *[""] * len(fields)]
        yield [cell_of(cell, change.get(field or "", cell)) for field, cell in zip(fields, padded, strict=False)]


def _parquet(table: Table, columns: Columns, changes: Changes, target: Path) -> None:
    import pyarrow  # It is slow to import.
    from pyarrow import parquet

    content = parquet.read_table(table.path)
    for position, column in enumerate(content.schema):
        field = columns.field_of(column.name)
        if field and any(field in change for change in changes):
            old_texts = content.column(position).to_pylist()
            texts = [change.get(field, old) for change, old in zip(changes, old_texts, strict=True)]
            content = content.set_column(position, column.name, pyarrow.array(texts, pyarrow.string()))
    parquet.write_table(content, target)
