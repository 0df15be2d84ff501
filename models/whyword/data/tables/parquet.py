"""Parquet, with what pandas and the datasets library keep in its metadata."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from whyword.data.tables.cells import UNLABELLED
from whyword.data.tables.columns import Columns, TableRow, unreadable
from whyword.data.tables.parquet_size import safe_batch_size
from whyword.errors import TooLarge


def column_names(path: Path) -> list[str]:
    with _opened(path) as table:
        return [*table.schema_arrow.names, *_even_indices(table.schema_arrow)]


def measure(path: Path, columns: Columns) -> int:
    """The `batch_size` to read it with. A file that expands too far is refused."""
    with _opened(path) as table:
        wanted = [name for name in table.schema_arrow.names if columns.field_of(name)]
        with path.open("rb") as file:
            return safe_batch_size(table, file, wanted)


def read_parquet(path: Path, columns: Columns, batch_size: int) -> Iterator[TableRow]:
    with _opened(path) as table:
        schema = table.schema_arrow
        indices = {name: values for name, values in _even_indices(schema).items() if columns.field_of(name)}
        classes = _class_names(schema)
        wanted = [name for name in schema.names if columns.field_of(name)]
        batches = table.iter_batches(batch_size, columns=wanted, use_threads=False)
        for place, record in enumerate(record for batch in batches for record in batch.to_pylist()):
            record |= {
                name: values[place] for name, values in indices.items() if len(values) == table.metadata.num_rows
            }
            filled = {name: value for name, value in record.items() if not _is_empty(value)}
            named = {name: _named(filled[name], names) for name, names in classes.items() if name in filled}
            yield columns.record(f"row {place + 1}", filled | named)


def _is_empty(value: Any) -> bool:
    return value == "" or (isinstance(value, float) and math.isnan(value))


def _even_indices(schema: Any) -> dict[str, range]:
    """pandas keeps an evenly spaced index in no column."""
    listed = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = [index for index in listed if isinstance(index, dict) and index.get("name")]
    return {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in ranges
        if index["name"] not in schema.names
    }


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Of each column that the datasets library calls a ClassLabel, or a list of them."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
    inner = {name: feature.get("feature", feature) for name, feature in features.items() if isinstance(feature, dict)}
    return {name: each["names"] for name, each in inner.items() if isinstance(each, dict) and "names" in each}


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    if value == -1:
        return UNLABELLED
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else value


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (TooLarge, MemoryError):
            raise
        except (
            pyarrow.ArrowException,
            OSError,
            ValueError,
            OverflowError,
            KeyError,
            TypeError,
            AttributeError,
        ) as error:
            raise unreadable(f"it is no Parquet file, or a damaged one ({error})") from error
