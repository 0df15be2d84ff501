"""Labelled texts, for training and for measuring accuracy."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from whyword.data import treebank
from whyword.data.labels import Label, are_flags, flagged, joiner_of, read_label, split_joined
from whyword.data.tables import Layout, Table, TableRow, fold_label
from whyword.data.tables.decoding import reading
from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, parse, quote_some

log = logging.getLogger("whyword")

SHORT_PHRASE = 8
"""The most words in a phrase that `phrases` draws."""


@dataclass(frozen=True)
class Example:
    """A text with its label. `label` is a tuple in multi-label data, where a text has any number."""

    text: str
    label: str | tuple[str, ...]
    text_pair: str | None = None


def read_examples(path: Path, *, phrases: int = 0, seed: int = 0, layout: Layout | None = None) -> list[Example]:
    """Read a table with the columns `text`, `label` (or else `gold`) and perhaps `text_pair`, or SST's trees.

    Trees give their sentences that are not neutral, and then `phrases` short phrases drawn with `seed`.
    The first bad row raises `InvalidInput`: a model must not learn from part of a file unnoticed.
    """
    if phrases < 0:
        raise InvalidInput(f"must be 0 or more, not {phrases}", field="phrases")
    table = Table(path, ("text", "text_pair", "label", "gold"), layout)
    rows = list(table)
    if not rows:
        raise InvalidInput(f"{path}: it holds no rows", code="invalid_file")
    for row in rows:
        if row.fault:
            raise InvalidInput(f"{path}, {row.place}: {row.fault}", code="invalid_file")
    if table.format == "lines" and treebank.is_tree(rows[0].fields["text"]):
        return _from_trees(path, rows, phrases, seed)
    if phrases:
        raise InvalidInput(
            f"only sentiment trees have labelled phrases, and {path} holds none; leave it out", field="phrases"
        )
    return _from_table(path, rows, flat=table.flat, renames=table.layout.gold_map)


def _from_trees(path: Path, rows: Sequence[TableRow], phrases: int, seed: int) -> list[Example]:
    trees = []
    for row in rows:
        with _blaming(path, row):
            trees.append(treebank.phrases(row.fields["text"]))
    sentences = [Example(tree[-1].text, tree[-1].label) for tree in trees if tree[-1].label]
    short = {
        phrase.text: phrase.label
        for tree in trees
        for phrase in tree[:-1]
        if phrase.label and len(phrase.words) <= SHORT_PHRASE
    }
    drawn = random.Random(seed).sample(sorted(short.items()), min(phrases, len(short)))
    return sentences + [Example(text, label) for text, label in drawn]


def _from_table(path: Path, rows: Sequence[TableRow], *, flat: bool, renames: Mapping[str, str]) -> list[Example]:
    column = next((name for name in ("label", "gold") if any(name in row.fields for row in rows)), None)
    if column is None:
        raise InvalidInput(
            f"{path}: no row has a label; call their column label or gold, or name it with --label-column",
            code="invalid_file",
        )
    labelled: list[tuple[TableRow, Label | None]] = []
    for row in rows:
        with _blaming(path, row):
            if column not in row.fields:
                labelled.append((row, None))
            elif (label := read_label(row.fields[column], column, flat=flat, renames=renames)) is not None:
                labelled.append((row, label))
    if len(labelled) < len(rows):
        log.warning("%s: %d rows say that they have no label, and are left out", path, len(rows) - len(labelled))
    with reading(path):
        labels = _spelled_out([label for _, label in labelled], renames)
    if multi_label := any(isinstance(label, list) for label in labels):
        log.info("%s holds lists of labels, so a text may have any number", path)

    examples, spellings = [], dict[str, str]()
    for (row, _), label in zip(labelled, labels, strict=True):
        with _blaming(path, row):
            texts = parse(ExplainRequest, {name: row.fields[name] for name in {"text", "text_pair"} & set(row.fields)})
            if not texts.text.strip():
                raise InvalidInput("it is blank; fill it in, or remove the row", field="text")
            # Only in a flat file is an empty cell the way to write an empty list.
            if label is None and not (multi_label and flat):
                raise InvalidInput(f"{column}: it is missing; fill it in, or remove the row")
            names = tuple(dict.fromkeys([label] if isinstance(label, str) else label or []))
            for name in names:
                if (earlier := spellings.setdefault(fold_label(name), name)) != name:
                    both = quote_some([name]), quote_some([earlier])
                    raise InvalidInput(f"{column}: {both[0]} is spelled {both[1]} above; use one spelling")
        examples.append(Example(texts.text, names if multi_label else names[0], texts.text_pair))
    return examples


def _spelled_out(labels: Sequence[Label | None], renames: Mapping[str, str]) -> Sequence[Label | None]:
    """With flags as the numbers of the classes that they flag, and labels that share a cell as lists."""
    given = [label for label in labels if label is not None]
    if given and are_flags(given):
        places = [str(place) for place in range(len(given[0]))]
        return [label and flagged(label, places) for label in labels]
    cells = {label for label in given if isinstance(label, str)}
    if "-1" not in renames and {"-1", "0", "1", "2"} <= cells and "-2" not in cells:
        raise InvalidInput(
            "beside 0, 1 and 2, -1 often means no label; "
            "give --gold-map -1= to leave those rows out, or --gold-map -1=-1 if it is a class",
            field="label",
        )
    if joiner := joiner_of(cells):
        return [split_joined(label, joiner) if isinstance(label, str) else label for label in labels]
    return labels


@contextmanager
def _blaming(path: Path, row: TableRow) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{path}, {row.place}: {error.message}", code="invalid_file") from error
