"""Labelled texts, for training and for measuring accuracy."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from whyword.data import treebank
from whyword.data.labels import Label, are_flags, flagged, joiner_of, read_label
from whyword.data.tables import Layout, Table, TableRow, fold_label
from whyword.data.tables.cells import split_cell
from whyword.data.tables.columns import unreadable
from whyword.data.tables.decoding import reading
from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, parse, quote_some

log = logging.getLogger("whyword")

_MOST_WORDS_IN_A_DRAWN_PHRASE = 8
_TEXT_FIELDS = ("text", "text_pair")
_LABEL_FIELDS = ("label", "gold")


@dataclass(frozen=True)
class Example:
    """A text with its label. `label` is a tuple in multi-label data, where a text has any number."""

    text: str
    label: str | tuple[str, ...]
    text_pair: str | None = None


class _LabelledRow(NamedTuple):
    row: TableRow
    label: Label | None
    """None if its cell is empty."""


def read_examples(path: Path, *, phrases: int = 0, seed: int = 0, layout: Layout | None = None) -> list[Example]:
    """Read a table with the columns `text`, `label` (or else `gold`) and perhaps `text_pair`, or SST's trees.

    Trees give their sentences that are not neutral, and then `phrases` short phrases drawn with `seed`.
    The first bad row raises `InvalidInput`: a model must not learn from part of a file unnoticed.
    """
    if phrases < 0:
        raise InvalidInput(f"must be 0 or more, not {phrases}", field="phrases")
    table = Table(path, (*_TEXT_FIELDS, *_LABEL_FIELDS), layout)
    rows = list(table)
    if not rows:
        raise unreadable(f"{path}: it holds no rows")
    for row in rows:
        if row.fault:
            raise unreadable(f"{path}, {row.place}: {row.fault}")
    if table.format == "lines" and treebank.is_tree(rows[0].fields["text"]):
        return _from_trees(path, rows, phrases, seed)
    if phrases:
        raise InvalidInput(
            f"only sentiment trees have labelled phrases, and {path} holds none; leave it out", field="phrases"
        )
    return _from_table(table, rows)


def _from_trees(path: Path, rows: Sequence[TableRow], phrase_count: int, seed: int) -> list[Example]:
    sentences = []
    label_by_short_phrase = {}
    for row in rows:
        with _blaming(path, row):
            *inner_phrases, sentence = treebank.phrases(row.fields["text"])
        if sentence.label:
            sentences.append(Example(sentence.text, sentence.label))
        for phrase in inner_phrases:
            if phrase.label and len(phrase.words) <= _MOST_WORDS_IN_A_DRAWN_PHRASE:
                label_by_short_phrase[phrase.text] = phrase.label
    short_phrases = [Example(text, label) for text, label in sorted(label_by_short_phrase.items())]
    return sentences + random.Random(seed).sample(short_phrases, min(phrase_count, len(short_phrases)))


def _from_table(table: Table, rows: Sequence[TableRow]) -> list[Example]:
    label_field = _find_label_field(table.path, rows)
    labelled_rows = _labelled_rows(table, rows, label_field)
    with reading(table.path):
        labels = _with_lists_spelled_out([labelled.label for labelled in labelled_rows], table.layout.gold_map)
    is_multi_label = any(isinstance(label, list) for label in labels)
    if is_multi_label:
        log.info("%s holds lists of labels, so a text may have any number", table.path)
    # Only in a flat file is an empty cell the way to write an empty list.
    label_may_be_empty = is_multi_label and table.flat

    examples = []
    first_spellings: dict[str, str] = {}
    for labelled, label in zip(labelled_rows, labels, strict=True):
        with _blaming(table.path, labelled.row):
            request = _valid_texts(labelled.row)
            if label is None and not label_may_be_empty:
                raise InvalidInput("it is missing; fill it in, or remove the row", field=label_field)
            names = _distinct_names(label)
            _require_one_spelling(names, first_spellings, label_field)
        examples.append(Example(request.text, names if is_multi_label else names[0], request.text_pair))
    return examples


def _find_label_field(path: Path, rows: Sequence[TableRow]) -> str:
    for field in _LABEL_FIELDS:
        if any(field in row.fields for row in rows):
            return field
    raise unreadable(f"{path}: no row has a label; call their column label or gold, or name it with --label-column")


def _labelled_rows(table: Table, rows: Sequence[TableRow], label_field: str) -> list[_LabelledRow]:
    """Without the rows that say that they have no label, as a -1 does in a data set's Parquet file."""
    labelled_rows = []
    for row in rows:
        if label_field not in row.fields:
            labelled_rows.append(_LabelledRow(row, None))
            continue
        with _blaming(table.path, row):
            label = read_label(row.fields[label_field], label_field, flat=table.flat, renames=table.layout.gold_map)
        if label is not None:
            labelled_rows.append(_LabelledRow(row, label))
    if left_out_count := len(rows) - len(labelled_rows):
        log.warning("%s: %d rows say that they have no label, and are left out", table.path, left_out_count)
    return labelled_rows


def _with_lists_spelled_out(labels: Sequence[Label | None], renames: Mapping[str, str]) -> Sequence[Label | None]:
    """Flags become the numbers of the classes that they flag, and labels that share a cell become lists."""
    filled_labels = [label for label in labels if label is not None]
    if filled_labels and are_flags(filled_labels):
        class_numbers = [str(number) for number in range(len(filled_labels[0]))]
        return [None if flags is None else flagged(flags, class_numbers) for flags in labels]
    cells = {label for label in filled_labels if isinstance(label, str)}
    minus_one_stands_out = {"-1", "0", "1", "2"} <= cells and "-2" not in cells
    if minus_one_stands_out and "-1" not in renames:
        raise InvalidInput(
            "beside 0, 1 and 2, -1 often means no label; "
            "give --gold-map -1= to leave those rows out, or --gold-map -1=-1 if it is a class",
            field="label",
        )
    if joiner := joiner_of(cells):
        return [split_cell(label, joiner) if isinstance(label, str) else label for label in labels]
    return labels


def _valid_texts(row: TableRow) -> ExplainRequest:
    """A row's text and pair, checked as those of a request are."""
    request = parse(ExplainRequest, {field: row.fields[field] for field in _TEXT_FIELDS if field in row.fields})
    if not request.text.strip():
        raise InvalidInput("it is blank; fill it in, or remove the row", field="text")
    return request


def _distinct_names(label: Label | None) -> tuple[str, ...]:
    if label is None:
        return ()
    if isinstance(label, str):
        return (label,)
    return tuple(dict.fromkeys(label))


def _require_one_spelling(names: Sequence[str], first_spellings: dict[str, str], field: str) -> None:
    """`Pos` after `pos` would train a class of its own. New labels are added to `first_spellings`."""
    for name in names:
        earlier = first_spellings.setdefault(fold_label(name), name)
        if name != earlier:
            cause = f"{quote_some([name])} is spelled {quote_some([earlier])} above; use one spelling"
            raise InvalidInput(cause, field=field)


@contextmanager
def _blaming(path: Path, row: TableRow) -> Iterator[None]:
    """Raise an error as one of the file, with the row's place."""
    try:
        yield
    except InvalidInput as error:
        raise unreadable(f"{path}, {row.place}: {error.message}") from error
