"""From a table's rows to explain requests."""

import copy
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
from whyword.text.corpora import files, marks
from whyword.text.corpora.source import Format, Source
from whyword.text.tables import Layout, Row, as_id, as_label, as_list, as_number

log = logging.getLogger("whyword")

TAGS = ("id", "language", "gold")
"""The fields that pass from a row to its result. So does `annotator`, where a row has one."""

_SPANS = ("span", "mask", "weights", "ranges")
_FIELDS = (*ExplainRequest.model_fields, *TAGS, "annotator", *_SPANS, "rank")
_NUMBERS = ("samples", "seed", "timeout", "rbo_p", "top_k", "tolerance")
_FLAGS = ("settle", "faithfulness")
_KEYWORDS = ("method", "unit", "importance", "scale", "long_text")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Item:
    """A row's place in its file, its tags, and its request or why it has none."""

    place: str
    tags: dict[str, Any]
    request: ExplainRequest | Failure


class Items:
    """The rows of a file as requests over the defaults `options`, streamed afresh each time that they are iterated.

    The whole file is read once here, so that one that cannot be read is refused before any work. `format` is told
    from the content unless it is given, and `joined` is the second file that `Source` describes. `language` is that
    of rows which name none, `subset` keeps the rows of so many ids, and `only` those of one language.
    """

    def __init__(
        self,
        path: Path,
        *,
        layout: Layout | None = None,
        format: Format | None = None,
        joined: Path | None = None,
        language: str | None = None,
        subset: int | None = None,
        only: str | None = None,
        **options: Unpack[ExplainOptions],
    ) -> None:
        self.path, self.layout = path, layout or Layout()
        self.defaults = parse(ExplainRequest, {**options, "text": ""})
        self.selection = {"format": format, "language": language, "subset": subset, "only": only}
        self._options = self.defaults.model_dump(exclude_unset=True, exclude={"text"})
        self._language, self._only, self._kept = language, only, None
        self._source = Source(path, _FIELDS, self.layout, format=format, joined=joined)
        self._stamps = [_stamp(file) for file in self._source.files]
        if subset is not None:
            self._kept = files.subset((_identity(row) for row in self._source), subset)
        having = Counter(name for row in self._rows() for name in {"", *row.fields.keys() & {"label", "options"}})
        self._count = having[""]
        self.choosing = 2 * having["options"] > self._count
        """Whether most rows are questions with options."""
        if having["label"]:
            log.info("%s: label is the class to explain. If it is the right answer, give --gold-column", path)
        if not self._count:
            raise InvalidInput(f"{path}: it holds no rows", code="invalid_file")
        digests = [_digest(file) for file in self._source.files]
        self.sha256 = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, self._rows())

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Items":
        """The same rows, with `defaults` for the fields that neither a row nor the options give."""
        items = copy.copy(self)
        given = {name: value for name, value in self._options.items() if value is not None}
        items._options = {**defaults, **given}
        return items

    def require_unchanged(self) -> None:
        if [_stamp(file) for file in self._source.files] != self._stamps:
            raise InvalidInput(
                f"{self.path} changed during the run; put it back to resume, or name a new output", code="batch_changed"
            )

    def _rows(self) -> Iterator[Row]:
        rows = (row for row in self._source if self._kept is None or _identity(row) in self._kept)
        return (row for row in rows if self._only in (None, row.fields.get("language", self._language)))

    def _item(self, row: Row) -> Item:
        fields, tags, faults, flat = dict(row.fields), dict.fromkeys(TAGS), [], self._source.flat
        for name in (*TAGS, *({"annotator"} & fields.keys())):
            try:
                tags[name] = _tag(name, fields.pop(name, None), flat=flat and "options" not in fields)
            except InvalidInput as error:
                faults.append(error)
        tags["language"] = tags["language"] or self._language
        try:
            if row.fault:
                raise InvalidInput(row.fault, code="invalid_row")
            if faults:
                raise faults[0]
            if flat:
                fields = {name: _from_cell(name, value) for name, value in fields.items()}
            return Item(row.place, tags, parse(ExplainRequest, self._options | _with_rationale(_with_text(fields))))
        except InvalidInput as error:
            unknown = fields.keys() - {*_FIELDS}
            hint = "; --skip-columns passes over keys of your own" if unknown and not row.fault else ""
            return Item(row.place, tags, Failure.of(InvalidInput(error.message + hint, code=error.code)))


def _identity(row: Row) -> str:
    return as_id(row.fields.get("id", row.place))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        raise InvalidInput(f"{name}: must be a text or a number")
    if name == "annotator":
        return as_id(value)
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
    if name in ("mask", "weights") and "|" not in cell and not cell.lstrip().startswith("["):
        return cell.split()
    if name in ("words", "options", *_SPANS, "rank"):
        return as_list(cell)
    if name == "rationale":
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            raise InvalidInput('rationale: must be JSON such as {"span": ["varm"]}; or use a span column') from None
    return cell.strip().lower() if name in _KEYWORDS else cell.strip()


def _with_text(fields: dict[str, Any]) -> dict[str, Any]:
    words = fields.get("words")
    if "text" in fields or not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        return fields
    return fields | {"text": " ".join(words)}


def _with_rationale(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The parts of a rationale may stand beside the other fields, as a flat file needs."""
    spans = [name for name in _SPANS if name in fields]
    if "rationale" in fields and (spans or "rank" in fields):
        raise InvalidInput(f"give rationale, or {spans[0] if spans else 'span'} and rank, but not both")
    if len(spans) > 1:
        raise InvalidInput(f"{' and '.join(spans)} each give the marked words; keep one")
    parts: dict[str, Any] = {}
    for name in spans:
        if name in ("mask", "weights"):
            parts = marks.from_weights(fields[name], fields.get("words"), name)
        else:
            parts = {"span": marks.from_ranges(fields[name]) if name == "ranges" else fields[name]}
    parts |= {"rank": fields["rank"]} if "rank" in fields else {}
    others = {name: value for name, value in fields.items() if name not in (*_SPANS, "rank")}
    return others | ({"rationale": parts} if parts else {})
