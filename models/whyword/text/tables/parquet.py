"""Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from whyword.text.tables.columns import Columns, Row, unreadable


def column_names(path: Path) -> list[str]:
    with _opened(path) as table:
        return list(table.schema_arrow.names)


def read_parquet(path: Path, columns: Columns) -> Iterator[Row]:
    with _opened(path) as table:
        wanted = [name for name in table.schema_arrow.names if columns.field_of(name)]
        batches = table.iter_batches(batch_size=1024, columns=wanted, use_threads=False)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            yield columns.record(f"row {number}", {name: value for name, value in record.items() if value != ""})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise unreadable(f"it is no Parquet file, or a damaged one ({error})") from error
