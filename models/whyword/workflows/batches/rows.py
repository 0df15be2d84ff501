"""The rows of a batch's data: which are kept, what tags they have, and whether the data is still the same."""

import copy
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

from whyword.data.corpora.source import CorpusSource, Format
from whyword.data.labels import Label, read_label
from whyword.data.subsets import choose_ids
from whyword.data.tables import Layout, TableRow, as_id
from whyword.data.tables.limits import Oversize
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import Failure
from whyword.schema.requests import SURROGATE
from whyword.workflows.memory import IN_MEMORY, Data, MemoryTable, index_of, path_of

TAGS = ("id", "language", "gold", "annotator")
"""The fields that pass from a row to its result. Only `annotator` is left out where a row has none."""

_MOST_GOLDS = 10_000

RowRequest = TypeVar("RowRequest")


@dataclass(frozen=True)
class BatchItem(Generic[RowRequest]):
    """A row's place in its data, its tags, and its request or why it has none."""

    place: str
    tags: dict[str, Any]
    request: RowRequest | Failure


class _FileState(NamedTuple):
    size: int
    modified: int


class TaggedRows(ABC, Generic[RowRequest]):
    """The rows of a file or a frame as items, made afresh each time that they are iterated.

    The whole data is read once here, so that a file that cannot be read is refused before any work. `format` is told
    from the content unless it is given, and `joined` is the second file that `CorpusSource` describes. `language`
    is that of rows which name none, `subset` keeps the rows of so many ids, and `only` those of one language.
    """

    verb: ClassVar[Literal["explain", "predict"]]
    known_fields: Sequence[str]
    stock_defaults: ClassVar[Mapping[str, Any]] = {}
    """What the options that the user leaves out mean in this version."""

    def __init__(
        self,
        data: Data,
        options: dict[str, Any],
        *,
        layout: Layout | None = None,
        format: Format | None = None,
        joined: Path | None = None,
        language: str | None = None,
        subset: int | None = None,
        only: str | None = None,
    ) -> None:
        self.path = path_of(data)
        self.name = str(self.path or IN_MEMORY)
        self.options = options
        """Those that the user gave, and that decide the results."""
        self.layout = layout or Layout()
        self.selection = {"format": format, "language": language, "subset": subset, "only": only}
        self._defaults: Mapping[str, Any] = {}
        self._default_language = language
        self._only_language = only
        self._annotator_columns = {f"span {place}": column for place, column in enumerate(self.layout.annotators)}

        self.read_fields = list(self.known_fields)
        """Those that a column may hold. A column with another field's name is the table's own."""
        self._format = format
        self._joined = joined
        self.source = self._open(data)
        self.files = self.source.files
        self._file_states = list(map(_state_of, self.files))
        self._kept_ids = None if subset is None else choose_ids(map(_identity, self.source), subset)

        self._row_count = 0
        self.filled_fields: set[str] = set()
        """Those that any row has."""
        question_count = 0
        for row in self._rows():
            self._row_count += 1
            question_count += "options" in row.fields
            self.filled_fields.update(row.fields)
        if not self._row_count:
            raise InvalidInput(f"{self.name}: it holds no rows", code="invalid_file")
        self.are_questions = 2 * question_count > self._row_count
        """Whether most rows have options."""
        self.label_is_gold = "label" in self.filled_fields and "gold" not in self.filled_fields
        """Whether the column `label` holds the right answers."""
        has_an_item_a_row = subset is None and only is None and not self._annotator_columns
        self.frame_index = index_of(data) if has_an_item_a_row else None
        self.sha256 = self.source.sha256() if isinstance(self.source, MemoryTable) else _digest_of_all(self.files)

    def __len__(self) -> int:
        return self._row_count

    def __iter__(self) -> Iterator[BatchItem[RowRequest]]:
        return map(self._item, self._rows())

    def as_begun(self, defaults: Mapping[str, Any], *, label_is_gold: bool, fields: Collection[str]) -> Self:
        """The same rows, read for those `fields`, and with `defaults` for what neither a row nor the options give."""
        rows = copy.copy(self)
        rows._defaults = defaults
        rows.label_is_gold = label_is_gold
        rows._pass_over([name for name in self.read_fields if name not in fields])
        return rows

    def golds(self) -> list[Label]:
        """The distinct right answers of the whole data, whatever part of it is kept."""
        distinct: dict[str, Label] = {}
        for _, gold in self.placed_golds():
            if len(distinct) < _MOST_GOLDS:
                distinct[repr(gold)] = gold
        return list(distinct.values())

    def placed_golds(self) -> Iterator[tuple[str, Label]]:
        """The place and the right answer of each row of the whole data that has one."""
        for row in self.source:
            tags, _ = self._tags(self._with_gold(row.fields))
            if tags["gold"] is not None and not row.fault:
                yield row.place, tags["gold"]

    def require_unchanged(self) -> None:
        """Refuse to go on with a file that was written since it was first read."""
        if list(map(_state_of, self.files)) != self._file_states:
            raise InvalidInput(
                f"{self.name} changed during the run; put it back to resume, or name a new output", code="batch_changed"
            )

    @abstractmethod
    def check_before_first_run(self) -> None:
        """Refuse data that would give wrong results, although each of its rows can be read."""

    @abstractmethod
    def _request(self, fields: Mapping[str, Any]) -> RowRequest:
        """Of a row's fields without its tags. A wrong row raises `InvalidInput`."""

    def _advice(self, fields: Mapping[str, Any]) -> str:
        """What to add to the message of a row that failed."""
        return ""

    def _pass_over(self, fields: Collection[str]) -> None:
        """Read the table as if it had no columns for these."""
        self.read_fields = [name for name in self.read_fields if name not in fields]
        if self.filled_fields.isdisjoint(fields):
            return
        self.filled_fields = self.filled_fields.difference(fields)
        if isinstance(self.source, MemoryTable):
            self.source = self.source.without(fields)
        elif self.path:
            self.source = self._open(self.path)

    def _open(self, data: Data) -> CorpusSource | MemoryTable:
        layout = replace(self.layout, columns={**self.layout.columns, **self._annotator_columns})
        if self.path:
            return CorpusSource(self.path, self.read_fields, layout, format=self._format, joined=self._joined)
        if self._format not in (None, "table") or self._joined or layout.encoding or layout.sheet:
            raise InvalidInput("format, joined, encoding and sheet are for files; leave them out, or give a path")
        return MemoryTable(data, self.read_fields, layout)

    def _rows(self) -> Iterator[TableRow]:
        for row in self.source:
            is_in_subset = self._kept_ids is None or _identity(row) in self._kept_ids
            language = row.fields.get("language", self._default_language)
            if is_in_subset and self._only_language in (None, language):
                yield from self._by_annotator(row)

    def _by_annotator(self, row: TableRow) -> list[TableRow]:
        """A row for each annotator's column that is filled in, or else the row without a rationale."""
        if not self._annotator_columns:
            return [row]
        shared = {name: value for name, value in row.fields.items() if name not in self._annotator_columns}
        annotations = [
            {"annotator": annotator, "span": row.fields[name]}
            for name, annotator in self._annotator_columns.items()
            if name in row.fields
        ]
        return [row._replace(fields=shared | annotation) for annotation in annotations or [{}]]

    def _with_gold(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self.label_is_gold:
            return fields
        return {"gold" if name == "label" else name: value for name, value in fields.items()}

    def _item(self, row: TableRow) -> BatchItem[RowRequest]:
        fields = self._with_gold(row.fields)
        tags, wrong_tags = self._tags(fields)
        if row.fault:
            is_oversize = isinstance(row.fault, Oversize)
            fault = TooLarge(row.fault) if is_oversize else InvalidInput(row.fault, code="invalid_row")
            return BatchItem(row.place, tags, Failure.of(fault))
        try:
            if wrong_tags:
                raise wrong_tags[0]
            return BatchItem(row.place, tags, self._request(without_tags(fields)))
        except InvalidInput as error:
            advised = InvalidInput(error.message + self._advice(fields), code=error.code)
            return BatchItem(row.place, tags, Failure.of(advised))

    def _tags(self, fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[InvalidInput]]:
        """Those that can be read, which even a row that fails keeps, and the faults of the others."""
        tags: dict[str, Any] = {"id": None, "language": None, "gold": None}
        faults = []
        for name in TAGS:
            try:
                if fields.get(name) is not None:
                    tags[name] = self._tag(name, fields)
            except InvalidInput as error:
                faults.append(error)
        tags["language"] = tags["language"] or self._default_language
        return tags, faults

    def _tag(self, name: str, fields: Mapping[str, Any]) -> Any:
        value = fields[name]
        as_text = "".join(map(str, value)) if isinstance(value, list) else str(value)
        if SURROGATE.search(as_text):
            raise InvalidInput("must be valid Unicode", field=name)
        if name == "gold":
            may_spell_a_list = self.source.flat and "options" not in fields
            return read_label(value, name, flat=may_spell_a_list, renames=self.layout.gold_map)
        if name == "language":
            if not isinstance(value, str):
                raise InvalidInput("must be a text, such as da", field=name)
            return value.strip() or None

        is_infinite = isinstance(value, float) and not math.isfinite(value)
        if is_infinite or isinstance(value, bool | list | dict | bytes):
            raise InvalidInput("must be a text or a number", field=name)
        if name == "annotator":
            return as_id(value)
        return value if isinstance(value, str | int | float) else str(value)  # Parquet has UUIDs, decimals and dates.


def without_tags(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that make the request."""
    return {name: value for name, value in fields.items() if name not in TAGS}


def _identity(row: TableRow) -> str:
    return as_id(row.fields.get("id", row.place))


def _digest_of_all(paths: Sequence[Path]) -> str:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def _state_of(path: Path) -> _FileState | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _FileState(status.st_size, status.st_mtime_ns)
