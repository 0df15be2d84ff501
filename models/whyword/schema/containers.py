"""Python's own containers as the items of a call. To iterate a data frame or a dict would give its names."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema.parsing import quote_some

_INPUT_COLUMNS = ("text", "text_pair", "words", "options", "rationale")
"""A table's other columns are its own. Its `label`, for one, is the right answer and not the class to explain."""


def explain_items(given: Any) -> Iterable[Any]:
    """Texts and requests. A lone text or request is one item, and a table gives a request for each row."""
    if isinstance(given, str) or _is_record(given):
        return [given if isinstance(given, str) else dict(given)]
    if (columns := _columns(given, "items")) is not None:
        return _rows(columns)
    return _ordered(given, "items")


def predict_items(given: Any, field: str = "texts") -> list[Any]:
    """Texts and pairs, drawn on the caller's thread."""
    if isinstance(given, str):
        return [given]
    if _is_record(given):
        return [_passage(dict(given))]
    if (columns := _columns(given, field)) is not None:
        return [_passage(row) for row in _rows(columns)]
    return list(_ordered(given, field))


def _passage(row: Mapping[str, Any]) -> Any:
    return row.get("text") if row.get("text_pair") is None else [row.get("text"), row["text_pair"]]


def _is_record(given: Any) -> bool:
    """A dict, or one row of a data frame, that has a single text."""
    names = given.keys() if callable(getattr(given, "keys", None)) else ()
    return any(isinstance(name, str) and name == "text" for name in names) and isinstance(given["text"], str)


def _columns(given: Any, field: str) -> dict[str, Any] | None:
    """By field, of a dict of lists or a table of pandas, polars, pyarrow or datasets. None if it is no table."""
    if isinstance(given, Mapping):
        names = list(given)
    elif hasattr(type(given), "column_names"):
        names = list(given.column_names)
    elif hasattr(type(given), "columns"):
        names = list(given.columns)
    else:
        return None
    if "text" in names:
        return {name: given[name] for name in _INPUT_COLUMNS if name in names}
    if len(names) == 1 and not isinstance(given, Mapping):
        return {"text": given[names[0]]}
    raise InvalidInput(
        f"this {type(given).__name__} has no column text, only {quote_some(list(map(str, names)), 10)}; "
        "pass the texts alone, as a list or as one column",
        field=field,
    )


def _rows(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name, column in columns.items():
        if isinstance(column, str | Mapping) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) != 1:
            raise InvalidInput(f"{name}: must be one column, with a value for each row")
        if len(column) != len(columns["text"]):
            raise InvalidInput(f"{name}: it has {len(column)} values, and text has {len(columns['text'])}")
    return (_row(list(columns), values) for values in zip(*map(_values, columns.values()), strict=True))


def _row(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if not _is_missing(value)}


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value))


def _ordered(given: Any, field: str) -> Iterable[Any]:
    if isinstance(given, set | frozenset):
        raise InvalidInput("a set has no order, so its results could not be told apart; pass a list", field=field)
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise InvalidInput(f"must be a text, a list or a table, and not {type(given).__name__}", field=field)
    return _values(given)


def _values(column: Any) -> Iterable[Any]:
    """pyarrow wraps each value in a scalar of its own."""
    values: Iterable[Any] = column.to_pylist() if hasattr(type(column), "to_pylist") else column
    return values
