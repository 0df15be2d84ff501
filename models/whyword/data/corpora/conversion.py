"""Turning a record of another format into a row of ours, so that a malformed one fails alone."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from whyword.data.tables import TableRow
from whyword.data.tables.limits import fault_of
from whyword.errors import InvalidInput

ForeignRecord = Mapping[str, Any]
"""An object or a row as another format has it. Nothing about its shape has been checked."""

RowFields = dict[str, Any]
"""A row's values under whyword's own names: `id`, `text`, `gold`, `span` and so on."""


def convert_row(
    row: TableRow, kind: str, fill: Callable[[ForeignRecord, RowFields], None], **known_fields: Any
) -> TableRow:
    """A row of ours from a record, which a message calls `kind`, as in "an ERASER annotation".

    `fill` adds the record's values to the `known_fields`. If it fails midway, the row gets a fault and keeps the fields
    that were filled by then, so that its line of output still has its id.
    """
    fields = dict(known_fields)
    fault = row.fault
    is_unread = fault and not row.fields
    if not is_unread:
        try:
            with shaped_like(kind):
                fill(row.fields, fields)
        except InvalidInput as error:
            fault = fault or fault_of(error)
    return TableRow(row.place, without_none(fields), fault)


def without_none(fields: RowFields) -> RowFields:
    """A row leaves out the fields that have no value."""
    return {name: value for name, value in fields.items() if value is not None}


@contextmanager
def shaped_like(kind: str) -> Iterator[None]:
    """Turn what Python raises on a record of the wrong shape into an `InvalidInput` that names the `kind` expected."""
    try:
        yield
    except InvalidInput:
        raise
    except KeyError as error:
        raise InvalidInput(f"{kind} needs the key {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InvalidInput(f"it is not shaped as {kind} is ({error})") from None
