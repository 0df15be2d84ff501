"""The spreadsheets of Jørgensen, Caccavale, Igel and Søgaard 2022, as they were published."""

import difflib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from whyword.data import treebank
from whyword.data.corpora import files, marks
from whyword.data.tables import Layout, Table, TableRow, as_id
from whyword.data.tables.limits import within_limits
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import quote_some

log = logging.getLogger("whyword")

COLUMNS = ("Tokens", "Sentence", "Span", "Rank", "ID", "Original")
_ENTRY = re.compile(r"(.*?)\((\d+)\)(?:\||$)", re.DOTALL)
_LEAST_LIKENESS = 0.6


def is_sheet(path: Path, layout: Layout) -> bool:
    try:
        row = next(iter(Table(path, COLUMNS, layout, keys=["Sentence"], quiet=True)))
    except TooLarge:
        raise
    except (InvalidInput, StopIteration):
        return False
    return {"Sentence", "Tokens"} <= row.fields.keys() and bool(_ENTRY.match(str(row.fields.get("Span", ""))))


def find_labels(path: Path) -> Path | None:
    """SST's dev split, where it lies beside the sheets or beside their folder."""
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    places = folder / "dev.txt", folder / "sst" / "dev.txt", folder.parent / "sst" / "dev.txt"
    return next((place for place in places if place.is_file()), None)


class Sheets:
    """An `ID` is a line of `labels`, SST's dev split, from 0."""

    def __init__(self, paths: Sequence[Path], layout: Layout, labels: Path | None) -> None:
        self._tables = [Table(path, COLUMNS, layout, keys=["Sentence"]) for path in paths]
        self._trees: list[str] | None = None
        self._mentioned: set[str] = set()
        if labels:
            with files.opened(labels) as file:
                self._trees = list(file)
            if not any(map(treebank.is_tree, self._trees[:1])):
                raise InvalidInput(f"--labels: {labels} holds no sentiment trees; name SST's dev.txt")
        else:
            log.warning("The sheets hold no labels, so there will be no accuracy. Give --labels with SST's dev.txt")

    def __iter__(self) -> Iterator[TableRow]:
        for table in self._tables:
            for row in map(within_limits, table):
                place = f"{table.path.name}, {row.place}" if len(self._tables) > 1 else row.place
                fields: dict[str, Any] = {"language": files.language_of(table.path)}
                yield marks.filled(row._replace(place=place), fields, "a row of the sheets", self._fill)

    def _fill(self, cells: Mapping[str, Any], fields: dict[str, Any]) -> None:
        if not (written := as_id(cells["ID"])).isdecimal():
            raise InvalidInput(f"ID: {quote_some([written])} is no line's number")
        fields |= {"id": int(written), "text": cells["Sentence"], "words": cells["Tokens"].split("|")}
        if self._trees is not None:
            english = cells.get("Original", cells["Sentence"] if fields["language"] == "en" else None)
            fields["gold"] = _label(self._trees, fields["id"], english)
        if "Span" in cells:
            fields["span"] = [index for index, mark in enumerate(self._numbers(cells, "Span", fields)) if mark]
        if "Rank" in cells:
            fields["rank"] = marks.ranking([-place or None for place in self._numbers(cells, "Rank", fields)])

    def _numbers(self, cells: Mapping[str, Any], column: str, fields: Mapping[str, Any]) -> list[int]:
        """One for each of `Tokens`. They are matched by word, since a cell may list one more or one fewer."""
        cell, words = cells[column].strip(), fields["words"]
        entries = [(entry[1], int(entry[2])) for entry in _ENTRY.finditer(cell)]
        if "|".join(f"{word}({number})" for word, number in entries) != cell:
            raise InvalidInput(f"{column}: it must be word(n)|word(n)|…")
        listed = [word for word, _ in entries]
        blocks = difflib.SequenceMatcher(None, listed, words, autojunk=False).get_matching_blocks()
        places = {block.a + step: block.b + step for block in blocks for step in range(block.size)}
        if lost := [word for index, (word, number) in enumerate(entries) if number and index not in places]:
            raise InvalidInput(f"{column}: it marks {quote_some(lost)}, which Tokens does not have there")
        if listed != words and (name := f"{fields['language']} {fields['id']}") not in self._mentioned:
            self._mentioned.add(name)
            log.info("Sentence %s: %s and Tokens differ in an unmarked word, so marks follow their words", name, column)
        numbers = {places[index]: number for index, (_, number) in enumerate(entries) if number}
        return [numbers.get(index, 0) for index in range(len(words))]


def _label(trees: Sequence[str], line: int, english: str | None) -> str | None:
    if line >= len(trees):
        raise InvalidInput(f"ID: the labels have only {len(trees)} lines; --labels must be SST's dev.txt")
    sentence = treebank.phrases(trees[line])[-1]
    if (
        english
        and difflib.SequenceMatcher(None, english.lower(), sentence.text.lower(), False).ratio() < _LEAST_LIKENESS
    ):
        raise InvalidInput(f"ID: line {line} of the labels is another sentence; --labels must be SST's dev.txt")
    return sentence.label
