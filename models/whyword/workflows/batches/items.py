"""From a table's rows to explain requests."""

import copy
import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from whyword.data.corpora import files
from whyword.data.corpora.source import CorpusSource, Format
from whyword.data.labels import Label, read_label
from whyword.data.tables import Layout, TableRow, as_id, as_list, as_number
from whyword.data.tables.limits import Oversize
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import ExplainOptions, ExplainRequest, Failure, parse
from whyword.schema.requests import SURROGATE
from whyword.text.counting import MEANINGS, Marked, count_from_one, likelier_unit
from whyword.text.span_units import SpanUnit
from whyword.workflows.batches.rationale_columns import SPANS, marks_in_cell, numbered_marks, with_rationale

TAGS = ("id", "language", "gold")
"""The fields that pass from a row to its result. So does `annotator`, where a row has one."""

_FIELDS = (*ExplainRequest.model_fields, *TAGS, "annotator", *SPANS, "rank")
_NUMBERS = ("samples", "seed", "timeout", "rbo_p", "top_k", "tolerance")
_FLAGS = ("settle", "faithfulness")
_KEYWORDS = ("method", "unit", "importance", "scale", "long_text", "precision")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ROWS_OF_EVIDENCE, _CHARACTERS_OF_EVIDENCE = 1000, 2_000_000
_MOST_GOLDS = 10_000


@dataclass(frozen=True)
class BatchItem:
    """A row's place in its file, its tags, and its request or why it has none."""

    place: str
    tags: dict[str, Any]
    request: ExplainRequest | Failure


class BatchItems:
    """The rows of a file as requests over the defaults `options`, streamed afresh each time that they are iterated.

    The whole file is read once here, so that one that cannot be read is refused before any work. `format` is told
    from the content unless it is given, and `joined` is the second file that `CorpusSource` describes. `language`
    is that of rows which name none, `subset` keeps the rows of so many ids, and `only` those of one language.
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
        self._annotators = {f"span {place}": column for place, column in enumerate(self.layout.annotators)}
        every_column = replace(self.layout, columns={**self.layout.columns, **self._annotators})
        self._source = CorpusSource(path, _FIELDS, every_column, format=format, joined=joined)
        self._unit = self.layout.span_unit if self._source.format == "table" else None
        self.files = self._source.files
        self._stamps = [_stamp(file) for file in self.files]
        if subset is not None:
            self._kept = files.subset((_identity(row) for row in self._source), subset)

        self._count, with_options, given_fields = 0, 0, set[str]()
        for row in self._rows():
            self._count += 1
            with_options += "options" in row.fields
            given_fields |= row.fields.keys() & {"gold", "label"}
        if not self._count:
            raise InvalidInput(f"{path}: it holds no rows", code="invalid_file")
        self.choosing = 2 * with_options > self._count
        """Whether most rows are questions with options."""
        self.label_is_gold = given_fields == {"label"} and "label" not in self.layout.columns
        """Whether the column `label` holds the right answers. Otherwise it is the class to explain."""
        digests = [_digest(file) for file in self._source.files]
        self.sha256 = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[BatchItem]:
        return map(self._item, self._rows())

    def as_begun(self, defaults: Mapping[str, Any], *, label_is_gold: bool) -> "BatchItems":
        """The same rows, with `defaults` for the fields that neither a row nor the options give."""
        items = copy.copy(self)
        given = {name: value for name, value in self._options.items() if value is not None}
        items._options = {**defaults, **given}
        items.label_is_gold = label_is_gold
        return items

    def golds(self) -> list[Label]:
        """The distinct right answers of the whole file, whatever part of it is kept."""
        distinct: dict[str, Label] = {}
        for row in self._source:
            gold = self._tags(self._with_gold(row.fields))[0]["gold"]
            if gold is not None and not row.fault and len(distinct) < _MOST_GOLDS:
                distinct[repr(gold)] = gold
        return list(distinct.values())

    def require_clear_unit(self) -> None:
        """Refuse a table whose marks fit another way of counting better than the default one."""
        if self._source.format != "table" or self._unit or self.defaults.unit != "word":
            return
        rows_by_default: dict[SpanUnit, list[Marked]] = {}
        characters = 0
        for default, marked in islice(filter(None, map(self._numbered_marks, self._rows())), _ROWS_OF_EVIDENCE):
            rows_by_default.setdefault(default, []).append(marked)
            characters += marked.text.length
            if characters >= _CHARACTERS_OF_EVIDENCE:
                break
        for default, rows in rows_by_default.items():
            if rival := likelier_unit(rows, default):
                raise InvalidInput(
                    f"{self.path}: its marks seem to count {MEANINGS[rival]}, and by default they count "
                    f"{MEANINGS[default]}; give --span-unit {rival}, or --span-unit {default} if that is right",
                    code="invalid_file",
                )
        if count_from_one(rows_by_default.get("word", [])):
            raise InvalidInput(
                f"{self.path}: its marks seem to count from 1, and whyword counts from 0; "
                "subtract 1 from each, or give --span-unit word if they are right",
                code="invalid_file",
            )

    def require_unchanged(self) -> None:
        if [_stamp(file) for file in self._source.files] != self._stamps:
            raise InvalidInput(
                f"{self.path} changed during the run; put it back to resume, or name a new output", code="batch_changed"
            )

    def _rows(self) -> Iterator[TableRow]:
        for row in self._source:
            is_kept = self._kept is None or _identity(row) in self._kept
            if is_kept and self._only in (None, row.fields.get("language", self._language)):
                yield from self._by_annotator(row)

    def _by_annotator(self, row: TableRow) -> list[TableRow]:
        """A row for each annotator's column that is filled in, or else the row without a rationale."""
        if not self._annotators:
            return [row]
        shared = {name: value for name, value in row.fields.items() if name not in self._annotators}
        own = [
            {"annotator": who, "span": row.fields[name]} for name, who in self._annotators.items() if name in row.fields
        ]
        return [row._replace(fields=shared | fields) for fields in own or [{}]]

    def _with_gold(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"gold" if name == "label" and self.label_is_gold else name: value for name, value in fields.items()}

    def _item(self, row: TableRow) -> BatchItem:
        fields = self._with_gold(row.fields)
        tags, faults = self._tags(fields)
        try:
            if isinstance(row.fault, Oversize):
                raise TooLarge(row.fault)
            if row.fault:
                raise InvalidInput(row.fault, code="invalid_row")
            if faults:
                raise faults[0]
            request = with_rationale(self._request_fields(fields), self._unit)
            return BatchItem(row.place, tags, parse(ExplainRequest, self._options | request))
        except InvalidInput as error:
            unknown = fields.keys() - {*_FIELDS}
            hint = "; --skip-columns passes over keys of your own" if unknown and not row.fault else ""
            return BatchItem(row.place, tags, Failure.of(InvalidInput(error.message + hint, code=error.code)))

    def _tags(self, fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[InvalidInput]]:
        tags: dict[str, Any] = dict.fromkeys(TAGS)
        faults = []
        for name in (*TAGS, "annotator"):
            try:
                if fields.get(name) is not None:
                    tags[name] = self._tag(name, fields)
            except InvalidInput as error:
                faults.append(error)
        tags["language"] = tags["language"] or self._language
        return tags, faults

    def _tag(self, name: str, fields: Mapping[str, Any]) -> Any:
        value = fields[name]
        if SURROGATE.search(_all_text(value)):
            raise InvalidInput(f"{name}: must be valid Unicode")
        if name == "gold":
            return read_label(
                value, name, flat=self._source.flat and "options" not in fields, renames=self.layout.gold_map
            )
        if name == "language":
            if not isinstance(value, str):
                raise InvalidInput("must be a text, such as da", field="language")
            return value.strip() or None
        if isinstance(value, bool | list | dict | bytes) or (isinstance(value, float) and not math.isfinite(value)):
            raise InvalidInput(f"{name}: must be a text or a number")
        if name == "annotator":
            return as_id(value)
        return value if isinstance(value, str | int | float) else str(value)  # Parquet has UUIDs, decimals and dates.

    def _request_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in fields.items() if name not in (*TAGS, "annotator")}
        if self._source.flat:
            own = {name: _from_cell(name, own, self._unit) for name in own}
        words = own.get("words")
        if "text" not in own and isinstance(words, list) and all(isinstance(word, str) for word in words):
            own["text"] = " ".join(words)
        return own

    def _numbered_marks(self, row: TableRow) -> tuple[SpanUnit, Marked] | None:
        try:
            return None if row.fault else numbered_marks(self._request_fields(row.fields))
        except InvalidInput:
            return None  # The row fails by itself, later.


def _identity(row: TableRow) -> str:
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


def _all_text(value: Any) -> str:
    return "".join(map(str, value)) if isinstance(value, list) else str(value)


def _from_cell(name: str, cells: Mapping[str, Any], unit: SpanUnit | None) -> Any:
    cell = cells[name]
    if not isinstance(cell, str) or name in ("text", "text_pair"):
        return cell
    if name in _NUMBERS:
        return as_number(cell, name)
    if name in _FLAGS:
        return _TRUTHS.get(cell.strip().lower(), cell)
    if name in ("span", "rank", "ranges"):
        texts = " ".join(str(cells.get(each, "")) for each in ("text", "text_pair", "words"))
        return marks_in_cell(cell, texts, None if name == "ranges" else unit)
    if name in ("words", "options", "mask", "weights"):
        listed = as_list(cell)
        has_a_number_a_word = name != "options" and ("mask" in cells or "weights" in cells)
        if has_a_number_a_word and listed == [cell.strip()]:
            return cell.split() if name == "words" else cell.strip("[] ").split()
        return listed
    if name == "rationale":
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            raise InvalidInput('rationale: must be JSON such as {"span": ["varm"]}; or use a span column') from None
    return cell.strip().lower() if name in _KEYWORDS else cell.strip()
