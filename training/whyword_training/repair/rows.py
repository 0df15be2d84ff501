"""A table's rows, as a repair learns from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import whyword
from whyword.data import treebank
from whyword.data.examples import read_examples
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, Failure, ModelInfo, quote_some
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.windows import WindowedText
from whyword.text.masking import delete
from whyword.text.rationales import resolve
from whyword.text.words import Passage, Span, SpanIndex, split_words
from whyword.workflows.batches.gold import GoldNames, label_set
from whyword.workflows.batches.items import BatchItems
from whyword.workflows.batches.rows import BatchItem
from whyword.workflows.batches.texts import TextItems
from whyword.workflows.memory import Data
from whyword.workflows.reading import ReadingOptions
from whyword.workflows.scoring import blank_means_no_label

_MOST_LABELS_QUOTED = 10


@dataclass(frozen=True)
class RepairRow:
    """A text or a pair, with what people said of it."""

    passage: Passage
    gold: frozenset[str] | None
    """In the model's names. None if the row is unlabelled."""
    marked: tuple[Span, ...] = ()
    """The words of its rationale, in order."""

    def unmarked_words(self) -> list[Span]:
        """A text of a pair that has no mark gives none: it is what the marks refer to, as a claim is for evidence."""
        marked = SpanIndex(self.marked)
        marked_segments = {word.segment for word in self.marked}
        words = [word for word in split_words(self.passage) if word.segment in marked_segments]
        return [word for word in words if not marked.touching(word)]

    def rationale_alone(self) -> Passage:
        return delete(self.passage, self.unmarked_words())

    def as_json(self) -> list[Any]:
        return [self.passage, None if self.gold is None else sorted(self.gold), self.marked]


def read_rows(data: Data, model: whyword.Model, *, rationales: bool, reading: ReadingOptions) -> list[RepairRow]:
    """Read what `predict` reads, or with `rationales` what `batch` reads, or SST's trees.

    The first bad row raises `InvalidInput`: a model must not learn from part of a file unnoticed.
    """
    items = _open(data, rationales=rationales, reading=reading)
    if items.are_questions:
        raise InvalidInput(f"{items.name}: the rows have options, and only a classifier can be repaired")
    items.check_before_first_run()

    rows = list(_rows_of(items, model))
    if rationales and not any(row.marked for row in rows):
        raise InvalidInput(
            f"no row of {items.name} has one; name their column, as with --span-column", field="rationales"
        )
    return rows


def within_window(row: RepairRow, model: whyword.Model) -> RepairRow:
    """The row without the end that the model cannot read at once, since an edit there would teach it nothing."""
    (window,) = WindowedText(model.classifier, row.passage, "cut").windows
    if window.texts == row.passage:
        return row
    ends = [piece.end for piece in window.pieces]
    passage = tuple(text[:end] for text, end in zip(row.passage, ends, strict=True))
    marked = tuple(word for word in row.marked if word.end <= ends[word.segment])
    return replace(row, passage=passage, marked=marked)


def _open(data: Data, *, rationales: bool, reading: ReadingOptions) -> BatchItems | TextItems:
    if rationales:
        return BatchItems(data, **reading.selection())
    items = TextItems(data, **reading.selection())
    first_text = getattr(next(iter(items)).request, "text", "")
    if items.path and items.filled_fields == {"text"} and treebank.is_tree(first_text):
        sentences = read_examples(items.path, layout=reading.layout())
        records = [{"text": sentence.text, "label": sentence.label} for sentence in sentences]
        return TextItems(records, **ReadingOptions(gold_map=reading.gold_map).selection())
    return items


def _rows_of(items: BatchItems | TextItems, model: whyword.Model) -> Iterator[RepairRow]:
    info = model.info()
    gold_names = GoldNames.of(info, items.golds())
    blank_is_empty_list = blank_means_no_label(items, info)
    item: BatchItem[Any]
    for item in items:
        request = item.request
        if isinstance(request, Failure):
            raise unreadable(f"{items.name}, {item.place}: {request.error.message}")
        try:
            named = gold_names.named(item.tags["gold"])
            gold = None if named is None and not blank_is_empty_list else _checked(label_set(named or []), info)
            marked = _marked_words(request, model) if isinstance(request, ExplainRequest) else ()
        except InvalidInput as error:
            raise unreadable(f"{items.name}, {item.place}: {error.message}") from error
        passage = (request.text,) if request.text_pair is None else (request.text, request.text_pair)
        yield RepairRow(passage, gold, marked)


def _checked(gold: frozenset[str], model: ModelInfo) -> frozenset[str]:
    if unknown := sorted(gold.difference(model.labels)):
        raise InvalidInput(
            f"{model.name} has no label {quote_some(unknown)}, only {quote_some(model.labels, _MOST_LABELS_QUOTED)}; "
            "say which it is with --gold-map OLD=NEW, or take it for no label with OLD="
        )
    if len(gold) != 1 and not model.multi_label:
        raise InvalidInput(f"it has {len(gold)} labels, and {model.name} gives a text one")
    return gold


def _marked_words(request: ExplainRequest, model: whyword.Model) -> tuple[Span, ...]:
    """Those of the span, or the ranked ones where there is no span."""
    if request.rationale is None:
        return ()
    text = TextUnderExplanation(model.classifier, request)
    rationale = resolve(request.rationale, text.passage, text.units, unit=request.unit)
    indices: Sequence[int] = rationale.span or sorted(chain.from_iterable(rationale.rank or []))
    words = [text.units[index] for index in indices]
    return tuple(word for word in words if word.start < word.end)
