"""A table in which some words say nothing of the label, for those who train elsewhere."""

import logging
import os
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from whyword.data import treebank
from whyword.data.clashes import require_apart
from whyword.data.files import require_writable
from whyword.data.tables import Table, TableRow, fold_label
from whyword.data.tables.columns import unreadable
from whyword.data.tables.rewriting import rewrite_table
from whyword.errors import InvalidInput
from whyword.schema import parse, quote_some
from whyword.text.words import Passage
from whyword.workflows.batches.rationale_columns import SPAN_FIELDS
from whyword.workflows.reading import ReadingOptions
from whyword_training.repair.edits import IgnoredPhrases, has_words, phrases_of

log = logging.getLogger("whyword")

_TEXT_FIELDS = ("text", "text_pair")
_RATIONALE_FIELDS = (*SPAN_FIELDS, "rank", "words", "rationale")
_FIELDS = (*_TEXT_FIELDS, "gold", "label", *_RATIONALE_FIELDS)
_ONE_ROW_IN = 3


class EditedTable(NamedTuple):
    """How many rows were written, and how many of them had a phrase before and have one now."""

    rows: int
    had_phrase: int
    have_phrase: int


def write_edited_table(
    table: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    ignore: str | Iterable[str],
    seed: int = 0,
    **options: Any,
) -> EditedTable:
    """Copy a table to a new file, with the phrases deleted everywhere and then put into a third of each label's rows.

    Deleting alone would leave a model that is trained further with what it has learnt of them. The copy has the
    table's format and its other columns. `options` are those of `ReadingOptions` that a plain table takes.
    """
    phrases = phrases_of(ignore)
    if not phrases:
        raise InvalidInput("name the words that should not matter", field="ignore")
    target = Path(output)
    source = Table(Path(table), _FIELDS, parse(ReadingOptions, options).layout(), quiet=True)
    _require_new(target, source.path)
    rows = list(source)
    passages = [_passage_of(row, source) for row in rows]
    if not rows:
        raise unreadable(f"{source.path}: it holds no rows")
    if source.format == "lines" and treebank.is_tree(passages[0][0]):
        raise InvalidInput(f"{source.path} holds trees, which cannot be edited; give a table of texts")
    ignored = IgnoredPhrases(phrases, passages)
    ignored.warn_of_absent()

    generator = random.Random(seed)
    edited = list(map(ignored.deleted_from, passages))
    had_phrase = sum(neutral != passage for neutral, passage in zip(edited, passages, strict=True))
    chosen = _as_many_of_each_label(rows, generator)
    for index, neutral in enumerate(edited):
        if not has_words(neutral):
            edited[index] = passages[index]  # No reader takes a blank text.
            chosen.add(index)
        elif index in chosen:
            edited[index] = ignored.inserted_in(neutral, generator)

    changes = [dict(zip(_TEXT_FIELDS, passage, strict=False)) for passage in edited]
    rewrite_table(source, _FIELDS, changes, target)
    if stale := [field for field in _RATIONALE_FIELDS if any(field in row.fields for row in rows)]:
        log.warning("The columns %s are copied as they are, so they do not fit the edited texts", quote_some(stale))
    return EditedTable(len(rows), had_phrase, len(chosen))


def _require_new(target: Path, source: Path) -> None:
    require_apart([target], [source])
    require_writable(target)
    if target.exists():
        raise InvalidInput(f"{target} is in the way; remove it, or name a new file", code="output_exists")
    if target.suffix.lower() != source.suffix.lower():
        raise InvalidInput(f"the edited table has the format of {source}; name it like {target.stem}{source.suffix}")


def _passage_of(row: TableRow, table: Table) -> Passage:
    texts = [row.fields[field] for field in _TEXT_FIELDS if field in row.fields]
    has_texts = "text" in row.fields and all(isinstance(text, str) for text in texts)
    if row.fault or not has_texts:
        cause = row.fault or "it has no text; fill it in, remove the row, or name the column with --text-column"
        raise unreadable(f"{table.path}, {row.place}: {cause}")
    return tuple(texts)


def _as_many_of_each_label(rows: list[TableRow], generator: random.Random) -> set[int]:
    """The indices of every third row of each label, in a random order. A draw for each would tilt a small table."""
    labels = [fold_label(str(row.fields.get("gold", row.fields.get("label")))) for row in rows]
    shuffled = generator.sample(range(len(rows)), len(rows))
    by_label = sorted(shuffled, key=labels.__getitem__)
    return set(by_label[::_ONE_ROW_IN])
