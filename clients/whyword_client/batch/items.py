"""From a table's rows to explain requests."""

import hashlib
import json
import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from whyword.errors import InvalidInput
from whyword.schema import ExplainOptions, ExplainRequest, Failure, parse
from whyword.text.tables import Layout, Row, Table, as_label, as_list, as_number

log = logging.getLogger("whyword")

TAGS = ("id", "language", "gold")
"""The fields that pass from a row to its result."""

_MARKS = ("span", "rank")
_NUMBERS = ("samples", "seed", "timeout", "rbo_p", "top_k", "tolerance")
_FLAGS = ("settle", "faithfulness")
_KEYWORDS = ("method", "unit", "importance")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Item:
    """A row's place in its file, its tags, and its request or why it has none."""

    place: str
    tags: dict[str, Any]
    request: ExplainRequest | Failure


class Items:
    """The rows of a file as requests over the defaults `options`, streamed afresh each time that they are iterated.

    The whole file is read once here, so that one that cannot be read is refused before any work.
    """

    def __init__(self, path: Path, *, layout: Layout | None = None, **options: Unpack[ExplainOptions]) -> None:
        self.path = path
        self.defaults = parse(ExplainRequest, {**options, "text": ""})
        self._options = self.defaults.model_dump(exclude_unset=True, exclude={"text"})
        self._stamp = _stamp(path)
        self._table = Table(path, (*ExplainRequest.model_fields, *TAGS, *_MARKS), layout)
        self.layout = self._table.layout
        labelled = Counter("label" in row.fields for row in self._table)
        self._count = labelled.total()
        if labelled[True]:
            log.info("%s: label is the class to explain. If it is the right answer, give --gold-column", path)
        if not self._count:
            raise InvalidInput(f"{path}: it holds no rows", code="invalid_file")
        with path.open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, self._table)

    def require_unchanged(self) -> None:
        if _stamp(self.path) != self._stamp:
            raise InvalidInput(
                f"{self.path} changed during the run; put it back to resume, or name a new output", code="batch_changed"
            )

    def _item(self, row: Row) -> Item:
        fields, tags, faults = dict(row.fields), dict.fromkeys(TAGS), []
        for name in TAGS:
            try:
                tags[name] = _tag(name, fields.pop(name, None), flat=self._table.flat)
            except InvalidInput as error:
                faults.append(error)
        try:
            if row.fault:
                raise InvalidInput(row.fault, code="invalid_row")
            if faults:
                raise faults[0]
            if self._table.flat:
                fields = {name: _from_cell(name, value) for name, value in fields.items()}
            return Item(row.place, tags, parse(ExplainRequest, self._options | _with_rationale(fields)))
        except InvalidInput as error:
            unknown = fields.keys() - {*ExplainRequest.model_fields, *_MARKS}
            hint = "; --skip-columns passes over keys of your own" if unknown and not row.fault else ""
            return Item(row.place, tags, Failure.of(InvalidInput(error.message + hint, code=error.code)))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _tag(name: str, value: Any, *, flat: bool) -> Any:
    if value is None:
        return None
    if any("\ud800" <= character <= "\udfff" for character in _all_text(value)):
        raise InvalidInput(f"{name}: must be valid Unicode")
    if name == "gold":
        if flat and isinstance(value, str) and (labels := as_list(value)) != [value.strip()]:
            value = labels
        return [as_label(label, name) for label in value] if isinstance(value, list) else as_label(value, name)
    if name == "language":
        if not isinstance(value, str):
            raise InvalidInput("language: must be a text, such as da")
        return value.strip() or None
    if isinstance(value, bool | list | dict | bytes) or (isinstance(value, float) and not math.isfinite(value)):
        raise InvalidInput("id: must be a text or a number")
    return value if isinstance(value, str | int | float) else str(value)  # Parquet has UUIDs, decimals and dates.


def _all_text(value: Any) -> str:
    return "".join(map(str, value)) if isinstance(value, list) else str(value)


def _from_cell(name: str, cell: Any) -> Any:
    if not isinstance(cell, str) or name in ("text", "text_pair"):
        return cell
    if name in _NUMBERS:
        return as_number(cell, name)
    if name in _FLAGS:
        return _TRUTHS.get(cell.strip().lower(), cell)
    if name in ("words", *_MARKS):
        return as_list(cell)
    if name == "rationale":
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            raise InvalidInput('rationale: must be JSON such as {"span": ["varm"]}; or use a span column') from None
    return cell.strip().lower() if name in _KEYWORDS else cell.strip()


def _with_rationale(fields: Mapping[str, Any]) -> dict[str, Any]:
    """`span` and `rank` may stand beside the other fields, as a flat file needs."""
    marks = {name: fields[name] for name in _MARKS if name in fields}
    if marks and "rationale" in fields:
        raise InvalidInput("give rationale, or span and rank, but not both")
    return {name: value for name, value in fields.items() if name not in marks} | (
        {"rationale": marks} if marks else {}
    )
