"""Python's own containers as the items of a call. To iterate a data frame or a dict would give its names."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema.parsing import quote_some

_INPUT_COLUMNS = ("text", "text_pair", "words", "options", "rationale")
"""A table's other columns are its own. Its `label`, for one, is the right answer and not the class to explain."""
_MOST_QUOTED_COLUMNS = 10


def explain_items(container: Any) -> Iterable[Any]:
    """Texts and requests, unchecked. A lone text or request is one item, and a table gives a request for each row."""
    if isinstance(container, str):
        return [container]
    if _is_record(container):
        return [dict(container)]
    columns = _input_columns(container, "items")
    if columns is not None:
        return _rows(columns)
    return _in_order(container, "items")


def predict_items(container: Any, field: str = "texts") -> list[Any]:
    """Texts and pairs, unchecked, and all drawn now on the caller's thread. An error names the `field`."""
    if isinstance(container, str):
        return [container]
    if _is_record(container):
        return [_text_or_pair(dict(container))]
    columns = _input_columns(container, field)
    if columns is not None:
        return [_text_or_pair(row) for row in _rows(columns)]
    return list(_in_order(container, field))


def _text_or_pair(row: Mapping[str, Any]) -> Any:
    if row.get("text_pair") is None:
        return row.get("text")
    return [row.get("text"), row["text_pair"]]


def _is_record(container: Any) -> bool:
    """A dict, or one row of a data frame, that has a single text."""
    if not callable(getattr(container, "keys", None)):
        return False
    keys = container.keys()
    # A series' keys may be of any type, and not all of those can be compared with a text.
    has_text = any(isinstance(key, str) and key == "text" for key in keys)
    return has_text and isinstance(container["text"], str)


def _input_columns(container: Any, field: str) -> dict[str, Any] | None:
    """A table's columns, by the request's field that each fills. None if it is no table."""
    names = _column_names(container)
    if names is None:
        return None
    if "text" in names:
        return {name: container[name] for name in _INPUT_COLUMNS if name in names}
    if len(names) == 1 and not isinstance(container, Mapping):
        return {"text": container[names[0]]}
    quoted_names = quote_some([str(name) for name in names], _MOST_QUOTED_COLUMNS)
    raise InvalidInput(
        f"this {type(container).__name__} has no column text, only {quoted_names}; "
        "pass the texts alone, as a list or as one column",
        field=field,
    )


def _column_names(container: Any) -> list[Any] | None:
    """Of a dict of lists, or of a table of pandas, polars, pyarrow or datasets. None for anything else."""
    if isinstance(container, Mapping):
        return list(container)
    if hasattr(type(container), "column_names"):
        return list(container.column_names)
    if hasattr(type(container), "columns"):
        return list(container.columns)
    return None


def _rows(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The columns are checked at once, and the rows are made as they are drawn."""
    for name, column in columns.items():
        if not _is_one_column(column):
            raise InvalidInput("must be one column, with a value for each row", field=name)
        if len(column) != len(columns["text"]):
            raise InvalidInput(f"it has {len(column)} values, and text has {len(columns['text'])}", field=name)
    names = list(columns)
    values_by_row = zip(*map(_plain_values, columns.values()), strict=True)
    return (_row(names, values) for values in values_by_row)


def _is_one_column(column: Any) -> bool:
    if isinstance(column, str | Mapping):
        return False
    return hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1


def _row(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if not _is_missing(value)}


def _is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA, which is known by name so that pandas need not be imported."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ == "NAType"


def _in_order(container: Any, field: str) -> Iterable[Any]:
    if isinstance(container, set | frozenset):
        raise InvalidInput("a set has no order, so its results could not be told apart; pass a list", field=field)
    if isinstance(container, bytes) or not isinstance(container, Iterable):
        raise InvalidInput(f"must be a text, a list or a table, and not {type(container).__name__}", field=field)
    return _plain_values(container)


def _plain_values(column: Any) -> Iterable[Any]:
    """pyarrow wraps each value in a scalar of its own."""
    values: Iterable[Any] = column.to_pylist() if hasattr(type(column), "to_pylist") else column
    return values
