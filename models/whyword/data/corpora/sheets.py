"""The spreadsheets of Jørgensen, Caccavale, Igel and Søgaard 2022, as they were published.

A row's `Tokens` are its words between bars. `Span` and `Rank` repeat them with a number each, as in `varm(1)|film(0)`.
"""

import difflib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from whyword.data import treebank
from whyword.data.corpora import files, marks
from whyword.data.corpora.conversion import ForeignRecord, RowFields, convert_row
from whyword.data.tables import Layout, Table, TableRow, as_id
from whyword.data.tables.limits import within_limits
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import quote_some

log = logging.getLogger("whyword")

_COLUMNS = ("Tokens", "Sentence", "Span", "Rank", "ID", "Original")
_NUMBERED_WORD = re.compile(r"(?P<word>.*?)\((?P<number>\d+)\)(?:\||$)", re.DOTALL)
_LEAST_LIKENESS = 0.6
"""Of a row's English sentence to the line of SST that its `ID` names."""


class _NumberedWord(NamedTuple):
    """An entry of `Span` or `Rank`. The number of a word that is not marked is 0."""

    word: str
    number: int


def is_sheet(path: Path, layout: Layout) -> bool:
    """Whether a file is a table whose first row is laid out as in the paper's sheets."""
    try:
        row = next(iter(Table(path, _COLUMNS, layout, keys=["Sentence"], quiet=True)))
    except TooLarge:
        raise
    except (InvalidInput, StopIteration):
        return False
    has_numbered_words = _NUMBERED_WORD.match(str(row.fields.get("Span", ""))) is not None
    return has_numbered_words and {"Sentence", "Tokens"} <= row.fields.keys()


def find_labels(path: Path) -> Path | None:
    """SST's dev split, where it lies beside the sheets or beside their folder."""
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    candidates = (folder / "dev.txt", folder / "sst" / "dev.txt", folder.parent / "sst" / "dev.txt")
    return next(filter(Path.is_file, candidates), None)


class Sheets:
    """The rows of the sheets. `labels` is SST's dev split, of which a row's `ID` is a line, counted from 0."""

    def __init__(self, paths: Sequence[Path], layout: Layout, labels: Path | None) -> None:
        self._tables = [Table(path, _COLUMNS, layout, keys=["Sentence"]) for path in paths]
        self._trees = _read_trees(labels) if labels else None
        self._logged_sentences: set[str] = set()
        if self._trees is None:
            log.warning("The sheets hold no labels, so there will be no accuracy. Give --labels with SST's dev.txt")

    def __iter__(self) -> Iterator[TableRow]:
        for table in self._tables:
            language = files.language_of(table.path)
            for sheet_row in map(within_limits, table):
                row = convert_row(sheet_row, "a row of the sheets", self._fill, language=language)
                yield row.in_file(table.path.name) if len(self._tables) > 1 else row

    def _fill(self, cells: ForeignRecord, fields: RowFields) -> None:
        digits = as_id(cells["ID"])
        if not digits.isdecimal():
            raise InvalidInput(f"{quote_some([digits])} is no line's number", field="ID")
        fields |= {"id": int(digits), "text": cells["Sentence"], "words": cells["Tokens"].split("|")}
        if self._trees is not None:
            english = cells.get("Original")
            if english is None and fields["language"] == "en":
                english = cells["Sentence"]
            fields["gold"] = _label(self._trees, fields["id"], english)
        if "Span" in cells:
            flags = self._number_of_each_token(cells, "Span", fields)
            fields["span"] = [index for index, flag in enumerate(flags) if flag]
        if "Rank" in cells:
            ranks = self._number_of_each_token(cells, "Rank", fields)
            fields["rank"] = marks.ranking([-rank for rank in ranks])  # Rank 1 is the strongest.

    def _number_of_each_token(self, cells: ForeignRecord, column: str, fields: RowFields) -> list[int]:
        """A column's numbers are matched to `Tokens` by word, since a cell may list one word more or one fewer."""
        tokens = fields["words"]
        entries = _numbered_words(cells[column], column)
        listed_words = [entry.word for entry in entries]
        token_of_entry = _match_in_order(listed_words, tokens)

        numbers = [0] * len(tokens)
        lost_marks = []
        for position, entry in enumerate(entries):
            if position in token_of_entry:
                numbers[token_of_entry[position]] = entry.number
            elif entry.number:
                lost_marks.append(entry.word)
        if lost_marks:
            raise InvalidInput(f"it marks {quote_some(lost_marks)}, which Tokens does not have there", field=column)
        if listed_words != tokens:
            self._log_difference(f"{fields['language']} {fields['id']}", column)
        return numbers

    def _log_difference(self, sentence: str, column: str) -> None:
        """Once for each sentence, although the rows are read several times."""
        if sentence in self._logged_sentences:
            return
        self._logged_sentences.add(sentence)
        log.info("Sentence %s: %s and Tokens differ in an unmarked word, so marks follow their words", sentence, column)


def _read_trees(path: Path) -> list[str]:
    with files.opened(path) as file:
        trees = list(file)
    if not trees or not treebank.is_tree(trees[0]):
        raise InvalidInput(f"{path} holds no sentiment trees; name SST's dev.txt", field="labels")
    return trees


def _numbered_words(cell: str, column: str) -> list[_NumberedWord]:
    cell = cell.strip()
    entries = [_NumberedWord(match["word"], int(match["number"])) for match in _NUMBERED_WORD.finditer(cell)]
    written_back = "|".join(f"{entry.word}({entry.number})" for entry in entries)
    if written_back != cell:
        raise InvalidInput("it must be word(n)|word(n)|…", field=column)
    return entries


def _match_in_order(words: Sequence[str], other_words: Sequence[str]) -> dict[int, int]:
    """For each index of `words` that has a counterpart in `other_words`, the index of that."""
    counterparts = {}
    matcher = difflib.SequenceMatcher(None, words, other_words, autojunk=False)
    for start, other_start, length in matcher.get_matching_blocks():
        for step in range(length):
            counterparts[start + step] = other_start + step
    return counterparts


def _label(trees: Sequence[str], line: int, english: str | None) -> str | None:
    """The label of a line of SST. Where the row has its `english` sentence, that shows whether the line is right."""
    if line >= len(trees):
        raise InvalidInput(f"the labels have only {len(trees)} lines; --labels must be SST's dev.txt", field="ID")
    sentence = treebank.phrases(trees[line])[-1]
    if english:
        likeness = difflib.SequenceMatcher(None, english.lower(), sentence.text.lower(), autojunk=False).ratio()
        if likeness < _LEAST_LIKENESS:
            raise InvalidInput(
                f"line {line} of the labels is another sentence; --labels must be SST's dev.txt", field="ID"
            )
    return sentence.label
