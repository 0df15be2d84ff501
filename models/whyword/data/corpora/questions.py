"""Questions with options, and probes, which are options without a question. docs/common-sense.md has the formats."""

import logging
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from whyword.data.corpora import codah, files
from whyword.data.corpora.conversion import ForeignRecord, shaped_like
from whyword.data.corpora.question_formats import CLOZE_COLUMNS, QuestionContent, from_codah, from_record
from whyword.data.subsets import choose_ids
from whyword.data.tables import Layout, Table, TableRow, as_id
from whyword.data.tables.columns import HEADER_WITHIN, MissingColumn, unreadable
from whyword.data.tables.limits import fault_of, within_limits
from whyword.errors import InvalidInput
from whyword.text.blanks import is_blank

log = logging.getLogger("whyword")

_SUFFIXES_IN_FOLDERS = (".jsonl", ".json", ".tsv", ".csv", ".xlsx", ".parquet")
_TABLE_FIELDS = ("options", "question", "answer", "id", "language", *CLOZE_COLUMNS)


@dataclass(frozen=True)
class Question:
    """A question with its options. A probe has an empty `text`."""

    id: str
    """Translations share it."""
    language: str | None
    text: str
    options: tuple[str, ...]
    answer: int | None
    """The index of the right option, or None in a test file."""
    keys: tuple[str, ...] = ()
    """The file's own names for the options, such as A to E."""
    place: str = field(default="", compare=False)
    """Where it was read, for messages."""

    def with_at_most(self, count: int, seed: int = 0) -> "Question":
        """The right option and some wrong ones. The draw depends on the id, so translations keep the same ones."""
        if count < 2:
            raise InvalidInput(f"must be 2 or more, not {count}", field="max_options")
        if self.answer is None or len(self.options) <= count:
            return self
        wrong = [index for index in range(len(self.options)) if index != self.answer]
        drawn = random.Random(f"{seed} {self.id}").sample(wrong, count - 1)
        indices = sorted([self.answer, *drawn])
        options = tuple(self.options[index] for index in indices)
        keys = tuple(self.keys[index] for index in indices) if self.keys else ()
        return replace(self, options=options, keys=keys, answer=indices.index(self.answer))


def read_questions(
    paths: Iterable[Path], *, subset: int | None = None, max_options: int | None = None, seed: int = 0
) -> list[Question]:
    """Read files, or the files in folders. The first bad row raises `InvalidInput`.

    `subset` keeps so many ids, the same in every language. `max_options` drops wrong options, drawn with `seed`.
    """
    questions = [question for path in _files_in(paths) for question in _read_file(path)]
    questions = _with_a_choice(questions)
    if subset is not None:
        chosen_ids = choose_ids((question.id for question in questions), subset)
        questions = [question for question in questions if question.id in chosen_ids]
    if max_options is not None:
        questions = [question.with_at_most(max_options, seed) for question in questions]
    return questions


def each_question(path: Path) -> Iterator[Question | TableRow]:
    """For each row of one file, its question, or else a row that has only its place and its fault.

    A question without an id gets its number in the file, from 0.
    """
    file = _open(path)
    for number, row in enumerate(map(within_limits, file.rows)):
        if row.fault:
            yield TableRow(row.place, {}, row.fault)
            continue
        try:
            with shaped_like("a question"):
                content = file.read_content(row.fields)
                _check(content)
        except InvalidInput as error:
            yield TableRow(row.place, {}, fault_of(error))
            continue
        yield Question(
            id=_id_of(row.fields) or str(number),
            language=_language_of(row.fields) or file.language,
            text=content.text,
            options=content.options,
            answer=content.answer,
            keys=content.keys,
            place=row.place,
        )


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        visible = [file for file in sorted(path.rglob("*")) if not _is_hidden(file.relative_to(path))]
        contained = [file for file in visible if file.suffix.lower() in _SUFFIXES_IN_FOLDERS]
        if not contained:
            raise unreadable(f"{path}: the folder holds no {', '.join(_SUFFIXES_IN_FOLDERS)} file")
        yield from contained


def _is_hidden(path: Path) -> bool:
    """As are the work folder of `whyword corpus`, a notebook's checkpoints, and the `._` twins that macOS leaves."""
    return any(part.startswith(".") for part in path.parts)


def _read_file(path: Path) -> list[Question]:
    questions = []
    for question in each_question(path):
        place = f"{path}, {question.place}"
        if not isinstance(question, Question):
            raise unreadable(f"{place}: {question.fault}")
        questions.append(replace(question, place=place))
    if not questions:
        raise unreadable(f"{path}: it holds no rows")
    return questions


def _with_a_choice(questions: list[Question]) -> list[Question]:
    usable = [question for question in questions if len(question.options) > 1]
    if len(usable) < len(questions):
        log.info("Leaving out %d rows that have one option, and so nothing to choose", len(questions) - len(usable))
        if not usable:
            raise unreadable("no row has two options")
    return usable


class _QuestionFile(NamedTuple):
    rows: Iterable[TableRow]
    read_content: Callable[[ForeignRecord], QuestionContent]
    language: str | None
    """Of the rows that do not state theirs."""


def _open(path: Path) -> _QuestionFile:
    language = files.language_of(path)
    is_text = path.suffix.lower() not in files.BINARY_TABLE_SUFFIXES
    if is_text and files.is_json(path):
        return _QuestionFile(files.records(path), from_record, language)
    try:
        table = Table(path, _TABLE_FIELDS, Layout(skip=["Subject"]), keys=("options", "Candidate Ans"))
    except InvalidInput as error:
        if is_text and codah.is_codah(path, within=HEADER_WITHIN):
            return _QuestionFile(codah.rows(path), from_codah, "en")
        if isinstance(error, MissingColumn):
            raise _no_questions(path) from None
        raise
    if table.format == "lines":
        raise _no_questions(path)
    return _QuestionFile(table, from_record, language)


def _no_questions(path: Path) -> InvalidInput:
    return unreadable(
        f"{path}: it holds no questions: those are JSON, CODAH's seven cells between tabs, or a table with the "
        "columns question, options and answer, or Prompt, Ans and Candidate Ans"
    )


def _id_of(record: ForeignRecord) -> str:
    return as_id(record.get("id", record.get("idx", "")))


def _language_of(record: ForeignRecord) -> str | None:
    language = record.get("language", record.get("lang"))
    return language if isinstance(language, str) else None  # An MCP instance has one for each option.


def _check(content: QuestionContent) -> None:
    if not all(map(_is_valid_text, (content.text, *content.options))):
        raise InvalidInput("the question and its options must be texts in valid Unicode")
    if not content.options or any(map(is_blank, content.options)):
        raise InvalidInput("an option is blank, or there is none")
    if content.answer is not None and content.answer >= len(content.options):
        raise InvalidInput(f"the answer is option {content.answer} from 0, and there are {len(content.options)}")


def _is_valid_text(value: Any) -> bool:
    """JSON can spell a lone surrogate, which cannot be encoded."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value
