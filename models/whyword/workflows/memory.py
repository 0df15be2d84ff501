"""A list or a data frame, read by the same rules as a table in a file."""

import copy
import hashlib
import json
import logging
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

from whyword.data.tables import Layout, TableRow
from whyword.data.tables.columns import Columns
from whyword.data.tables.limits import within_limits
from whyword.errors import InvalidInput
from whyword.schema import quote_some

log = logging.getLogger("whyword")

Data: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A path; a list of texts, of pairs or of dicts; a dict of columns; or a data frame."""

IN_MEMORY = "the data"
"""What a message calls data that is in no file."""

_MISSING_TYPES = ("NAType", "NaTType")
"""pandas's values for an empty cell, by name, since pandas is slow to import."""


def output_path_of(output: object, *, field: str = "output") -> Path | None:
    """A workflow's second argument, where the habits of scikit-learn would put a model or the labels."""
    if output is not None and not isinstance(output, str | os.PathLike):
        cause = f"must be a path, and not {type(output).__name__}"
        raise InvalidInput(f"{cause}; give a model as model=, and labels as a column of the data", field=field)
    return path_of(output)


def path_of(data: object) -> Path | None:
    """None for data in memory. A lone `str` is always a path, and never a text."""
    return Path(data) if isinstance(data, str | os.PathLike) else None


def index_of(data: Any) -> Any:
    """That of a pandas frame or series, and else None. It loses its names, which might clash with a column's."""
    if not hasattr(type(data), "iloc"):
        return None
    return data.index.set_names([None] * data.index.nlevels)


class MemoryTable:
    """A copy of the rows, with the attributes of a `CorpusSource`. Columns that mean no field are passed over."""

    format = "table"
    flat = True

    def __init__(self, data: Any, fields: Sequence[str], layout: Layout) -> None:
        self.files: list[Path] = []
        records = records_of(data)
        columns = Columns(fields, layout, ("text", "words"))
        names = list(dict.fromkeys(name for record in records for name in record))
        if records:
            columns.require_fields(names)
        unused = [name for name in names if not columns.field_of(name) and not columns.skips(name)]
        if unused:
            log.info("Passing over the columns %s", quote_some(unused, 15))

        used = {name for name in names if columns.field_of(name)}
        self._rows = []
        for index, record in enumerate(records):
            cells = {name: value for name, value in record.items() if name in used and not _is_empty_text(value)}
            self._rows.append(within_limits(columns.record(f"row {index}", cells)))

    def __iter__(self) -> Iterator[TableRow]:
        return iter(self._rows)

    def without(self, fields: Collection[str]) -> Self:
        """The same rows, as if no column held those."""
        table = copy.copy(self)
        table._rows = [
            row._replace(fields={name: value for name, value in row.fields.items() if name not in fields})
            for row in self._rows
        ]
        return table

    def sha256(self) -> str:
        """Of the cells that are read. So a batch still resumes when a frame has gained a column of its own."""
        digest = hashlib.sha256()
        for row in self._rows:
            digest.update(json.dumps([row.fields, row.fault], sort_keys=True, default=str).encode())
        return digest.hexdigest()


def records_of(data: Any) -> list[dict[str, Any]]:
    """A dict of Python's own values for each row, with None for an empty cell."""
    return [_plain(_as_record(row)) for row in _rows_of(data)]


def _is_empty_text(value: Any) -> bool:
    return isinstance(value, str) and not value


def _rows_of(data: Any) -> Iterable[Any]:
    if isinstance(data, Mapping):
        return _rows_of_columns(data)
    if hasattr(type(data), "itertuples"):
        return _rows_of_pandas(data)
    for converter in ("to_dicts", "to_pylist"):  # Of polars, and of pyarrow.
        if hasattr(type(data), converter):
            return list(getattr(data, converter)())
    if isinstance(data, set | frozenset):
        raise InvalidInput("a set has no order, so its results could not be told apart; pass a list", field="data")
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise InvalidInput(f"must be a path, a list or a data frame, and not {type(data).__name__}", field="data")
    return data


def _rows_of_columns(columns: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    are_columns = all(hasattr(cells, "__len__") and not isinstance(cells, str | Mapping) for cells in columns.values())
    if not are_columns or len(set(map(len, columns.values()))) > 1:
        raise InvalidInput("a dict must hold columns of one length; put a single row in a list", field="data")
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _rows_of_pandas(frame: Any) -> list[dict[Any, Any]]:
    """An index that has a name is a column, as in Parquet."""
    if not frame.columns.is_unique:
        raise InvalidInput("two columns have the same name; rename or remove one", field="data")
    indices = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return list((frame.reset_index(indices) if indices else frame).to_dict("records"))


def _as_record(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if isinstance(row, list | tuple) and len(row) == 2:
        return {"text": row[0], "text_pair": row[1]}
    return {"text": row}


def _plain(value: Any) -> Any:
    if hasattr(type(value), "tolist"):  # numpy's arrays and numbers.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or type(value).__name__ in _MISSING_TYPES else value
