"""Labelled texts, for training and for measuring accuracy."""

import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, parse, quote_some
from whyword.text import treebank
from whyword.text.tables import Layout, Row, Table, as_label, as_list, fold_label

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
        raise InvalidInput(f"phrases: must be 0 or more, not {phrases}")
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
        raise InvalidInput(f"phrases: only sentiment trees have labelled phrases, and {path} holds none; leave it out")
    return _from_table(path, rows, flat=table.flat)


def _from_trees(path: Path, rows: Sequence[Row], phrases: int, seed: int) -> list[Example]:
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


def _from_table(path: Path, rows: Sequence[Row], *, flat: bool) -> list[Example]:
    column = next((name for name in ("label", "gold") if any(name in row.fields for row in rows)), None)
    if column is None:
        raise InvalidInput(
            f"{path}: no row has a label; call their column label or gold, or name it with --label-column",
            code="invalid_file",
        )
    values = [row.fields.get(column) for row in rows]
    if flat:
        values = [_cell(value) for value in values]
    if multi_label := any(isinstance(value, list) for value in values):
        log.info("%s holds lists of labels, so a text may have any number", path)

    examples, spellings = [], dict[str, str]()
    for row, value in zip(rows, values, strict=True):
        with _blaming(path, row):
            texts = parse(ExplainRequest, {name: row.fields[name] for name in {"text", "text_pair"} & set(row.fields)})
            if not texts.text.strip():
                raise InvalidInput("text: it is blank; fill it in, or remove the row")
            # Only in a flat file is an empty cell the way to write an empty list.
            if value is None and not (multi_label and flat):
                raise InvalidInput(f"{column}: it is missing; fill it in, or remove the row")
            given = value if isinstance(value, list) else [] if value is None else [value]
            labels = tuple(dict.fromkeys(as_label(label, column) for label in given))
            for label in labels:
                if (earlier := spellings.setdefault(fold_label(label), label)) != label:
                    both = quote_some([label]), quote_some([earlier])
                    raise InvalidInput(f"{column}: {both[0]} is spelled {both[1]} above; use one spelling")
        examples.append(Example(texts.text, labels if multi_label else labels[0], texts.text_pair))
    return examples


def _cell(value: Any) -> Any:
    """A cell's list of labels, or else the cell."""
    if isinstance(value, str) and (labels := as_list(value)) != [value.strip()]:
        return labels
    return value


@contextmanager
def _blaming(path: Path, row: Row) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{path}, {row.place}: {error.message}", code="invalid_file") from error
