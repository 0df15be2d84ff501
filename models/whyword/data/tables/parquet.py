"""Parquet, with what pandas and the datasets library keep in its metadata."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow.parquet import ParquetFile

from whyword.data.tables.cells import UNLABELLED
from whyword.data.tables.columns import Columns, unreadable
from whyword.data.tables.parquet_size import READ_BUFFER_BYTES, safe_batch_size
from whyword.data.tables.rows import TableRow
from whyword.errors import TooLarge

_NO_CLASS = -1
"""What the datasets library stores for a row without a label."""
# The last ones come of metadata that is not shaped as pandas and the datasets library write it.
_SIGNS_OF_DAMAGE = (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError, AttributeError)


def column_names(path: Path) -> list[str]:
    """The file's columns, and the index of the data frame that it was saved from."""
    with _opened(path) as parquet_file:
        schema = parquet_file.schema_arrow
        return [*schema.names, *_range_indices(schema)]


def measure(path: Path, columns: Columns) -> int:
    """The `batch_size` to read the file with. One that expands too far raises `TooLarge`."""
    with _opened(path) as parquet_file, path.open("rb") as file:
        return safe_batch_size(parquet_file, file, _columns_with_fields(parquet_file, columns))


def read_parquet(path: Path, columns: Columns, batch_size: int) -> Iterator[TableRow]:
    """The rows, with the names of classes in place of their numbers. Columns that hold no field are not read."""
    with _opened(path) as parquet_file:
        class_names = _class_names(parquet_file.schema_arrow)
        indices = {
            name: index
            for name, index in _range_indices(parquet_file.schema_arrow).items()
            if columns.field_of(name) and len(index) == parquet_file.metadata.num_rows
        }
        wanted = _columns_with_fields(parquet_file, columns)
        batches = parquet_file.iter_batches(batch_size, columns=wanted, use_threads=False)
        records = chain.from_iterable(batch.to_pylist() for batch in batches)
        for position, record in enumerate(records):
            for name, index in indices.items():
                record[name] = index[position]
            values = {name: value for name, value in record.items() if not _is_empty(value)}
            for name in class_names.keys() & values.keys():
                values[name] = _as_class_name(values[name], class_names[name])
            yield columns.record(f"row {position + 1}", values)


def _columns_with_fields(parquet_file: ParquetFile, columns: Columns) -> list[str]:
    return [name for name in parquet_file.schema_arrow.names if columns.field_of(name)]


def _is_empty(value: Any) -> bool:
    return value == "" or (isinstance(value, float) and math.isnan(value))


def _range_indices(schema: pyarrow.Schema) -> dict[str, range]:
    """pandas keeps an evenly spaced index in the metadata, and in no column."""
    indices = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        is_named_range = isinstance(index, dict) and index.get("name")
        if is_named_range and index["name"] not in schema.names:
            indices[str(index["name"])] = range(index["start"], index["stop"], index["step"])
    return indices


def _class_names(schema: pyarrow.Schema) -> dict[str, list[str]]:
    """The names of the classes of each column that the datasets library calls a ClassLabel, or a list of them."""
    description = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = description.get("info", {}).get("features") or {}
    names_by_column = {}
    for column, feature in features.items():
        if isinstance(feature, dict):
            feature = feature.get("feature", feature)  # That of a list's entries.
        if isinstance(feature, dict) and "names" in feature:
            names_by_column[column] = feature["names"]
    return names_by_column


def _as_class_name(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_as_class_name(entry, names) for entry in value]
    if value == _NO_CLASS:
        return UNLABELLED
    if isinstance(value, int) and 0 <= value < len(names):
        return names[value]
    return value


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    with path.open("rb") as file:
        try:
            yield ParquetFile(file, buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
        except (TooLarge, MemoryError):
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise unreadable(f"it is no Parquet file, or a damaged one ({error})") from error
