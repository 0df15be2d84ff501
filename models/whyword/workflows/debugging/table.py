"""A table's rows as `debug` reads them, and a random sample of their texts."""

import hashlib
import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from whyword.data.tables import TableRow, as_id
from whyword.data.tables.columns import Columns
from whyword.errors import InvalidInput
from whyword.schema import Failure, LongText, ModelInfo
from whyword.text.words import Passage
from whyword.workflows.batches.gold import GoldNames, label_set
from whyword.workflows.batches.repeats import each_text_once
from whyword.workflows.batches.rows import BatchItem
from whyword.workflows.batches.texts import TextItems, TextToClassify
from whyword.workflows.memory import Data
from whyword.workflows.reading import ReadingOptions
from whyword.workflows.scoring import blank_means_no_label, require_shared_labels

_MOST_SAMPLED_TEXTS = 5000
_MOST_SAMPLED_CHARACTERS = 5_000_000
_DIGEST_BYTES = 16
_PAST_ALL_DIGESTS = 256**_DIGEST_BYTES


@dataclass(frozen=True)
class DebugRow:
    place: str
    id: str | int | float | None
    passage: Passage
    gold: frozenset[str] | None
    """In the model's names."""
    language: str | None
    cells: dict[str, str | None]
    """Of the columns that the user slices by."""


class SlicedItems(TextItems):
    """Texts to classify, each with a tag `cells` for the columns in `by`."""

    def __init__(self, data: Data, *, by: Sequence[str], long_text: LongText | None, reading: ReadingOptions) -> None:
        layout = reading.layout()
        fields = list(TextItems.known_fields)
        for column in by:
            if not Columns(fields, layout).field_of(column):
                fields.append(column)
        self.known_fields = fields
        columns = Columns(fields, layout)
        self._field_by_column = {column: columns.field_of(column) or "" for column in by}
        super().__init__(data, long_text=long_text, **reading.selection())
        self.check_before_first_run()
        for column, field in self._field_by_column.items():
            if field not in self.filled_fields:
                raise InvalidInput(f"{self.name} has no column {column!r}, or no value in it", field="by")

    def _item(self, row: TableRow) -> BatchItem[TextToClassify]:
        item = super()._item(row)
        cells = {column: _cell_text(row.fields.get(field)) for column, field in self._field_by_column.items()}
        return replace(item, tags=item.tags | {"cells": cells})


class DebugTable:
    """The rows that can be read, streamed afresh each time that it is iterated."""

    def __init__(self, items: SlicedItems, model: ModelInfo) -> None:
        golds = items.golds()
        require_shared_labels(golds, model)
        self.row_count = 0
        self.faulty_count = 0
        self.first_fault: str | None = None
        """As the two counts, it is known once the rows have been iterated."""
        self._items = items
        self._gold_names = GoldNames.of(model, golds)
        self._blank_gold = frozenset[str]() if blank_means_no_label(items, model) else None

    def __iter__(self) -> Iterator[DebugRow]:
        row_count = 0
        faulty_count = 0
        for item in each_text_once(self._items, tags_of=attrgetter("tags"), texts_of=attrgetter("request")):
            row_count += 1
            if isinstance(item.request, Failure):
                faulty_count += 1
                self.first_fault = self.first_fault or f"{item.place}: {item.request.error.message}"
            else:
                yield self._row(item, item.request)
        self._items.require_unchanged()
        self.row_count = row_count
        self.faulty_count = faulty_count

    def _row(self, item: BatchItem[TextToClassify], texts: TextToClassify) -> DebugRow:
        gold = self._gold_names.named(item.tags["gold"])
        return DebugRow(
            place=item.place,
            id=item.tags["id"],
            passage=texts.passage,
            gold=self._blank_gold if gold is None else label_set(gold),
            language=item.tags["language"],
            cells=item.tags["cells"],
        )


def draw_sample(rows: Iterable[DebugRow], *, seed: int) -> list[DebugRow]:
    """Rows with distinct texts, in a random order that does not depend on the table's. So any start is a sample too.

    Rows without a label come after all that have one, since only those show errors.
    """
    kept: dict[int, DebugRow] = {}
    last_drawn_first: list[int] = []
    characters = 0
    lowest_dropped = float("inf")
    for row in rows:
        lot = int.from_bytes(digest_of([seed, row.passage]))
        if row.gold is None:
            lot += _PAST_ALL_DIGESTS
        if lot in kept or lot >= lowest_dropped:
            continue
        kept[lot] = row
        heapq.heappush(last_drawn_first, -lot)
        characters += sum(map(len, row.passage))
        while len(kept) > _MOST_SAMPLED_TEXTS or characters > _MOST_SAMPLED_CHARACTERS:
            lowest_dropped = -heapq.heappop(last_drawn_first)
            characters -= sum(map(len, kept.pop(lowest_dropped).passage))
    return [kept[lot] for lot in sorted(kept) if lot - _PAST_ALL_DIGESTS not in kept]


def digest_of(value: Any) -> bytes:
    """Of anything that JSON can hold."""
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=_DIGEST_BYTES).digest()


def _cell_text(value: Any) -> str | None:
    if isinstance(value, list):
        return ", ".join(map(as_id, value)) or None
    return None if value is None else as_id(value) or None
