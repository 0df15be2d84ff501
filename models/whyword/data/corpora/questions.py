"""Questions with options, and probes, which are options without a question. docs/common-sense.md has the formats."""

import logging
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from whyword.data.corpora import files
from whyword.data.tables import Layout, Table, TableRow, as_id, as_list
from whyword.data.tables.columns import HEADER_WITHIN, unreadable
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import LONGEST_ROW, ROW_TOO_LONG, fault_of, too_long, within_limits
from whyword.data.tables.lines import cut_lines
from whyword.errors import InvalidInput
from whyword.schema import MOST_CHARACTERS, quote_some
from whyword.text.words import is_blank

log = logging.getLogger("whyword")

_SUFFIXES = (".jsonl", ".json", ".tsv", ".csv", ".xlsx", ".parquet")
_COPA_ASKS = {"cause": "What was the cause?", "effect": "What happened as a result?"}
_CLOZE = ("Prompt", "Ans", "Candidate Ans")
_GAP = "<mask>"
_CODAH_CELLS = 7

Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Question:
    """`answer` is the index of the right option, or None in a test file. Translations share an `id`."""

    id: str
    language: str | None
    text: str
    options: tuple[str, ...]
    answer: int | None
    keys: tuple[str, ...] = ()
    """The file's own names for the options, such as A to E."""
    place: str = field(default="", compare=False)

    def with_at_most(self, count: int, seed: int = 0) -> "Question":
        """The right option and some wrong ones. The draw depends on the id, so translations keep the same ones."""
        if count < 2:
            raise InvalidInput(f"must be 2 or more, not {count}", field="max_options")
        if self.answer is None or len(self.options) <= count:
            return self
        wrong = [index for index in range(len(self.options)) if index != self.answer]
        kept = sorted([self.answer, *random.Random(f"{seed} {self.id}").sample(wrong, count - 1)])
        options, keys = (tuple(values[i] for i in kept if values) for values in (self.options, self.keys))
        return replace(self, options=options, keys=keys, answer=kept.index(self.answer))


def read_questions(
    paths: Iterable[Path], *, subset: int | None = None, max_options: int | None = None, seed: int = 0
) -> list[Question]:
    """Read files, or the files in folders. The first bad row raises `InvalidInput`."""
    questions: list[Question] = []
    for path in _files(paths):
        before = len(questions)
        for place, question in each_question(path):
            if isinstance(question, str):
                raise unreadable(f"{path}, {place}: {question}")
            questions.append(replace(question, place=f"{path}, {place}"))
        if len(questions) == before:
            raise unreadable(f"{path}: it holds no rows")
    if lone := sum(len(question.options) < 2 for question in questions):
        log.info("Leaving out %d rows that have one option, and so nothing to choose", lone)
        if not (questions := [question for question in questions if question.options[1:]]):
            raise unreadable("no row has two options")
    if subset is not None:
        kept = files.subset((question.id for question in questions), subset)
        questions = [question for question in questions if question.id in kept]
    return questions if max_options is None else [q.with_at_most(max_options, seed) for q in questions]


def each_question(path: Path) -> Iterator[tuple[str, Question | str]]:
    """Each row's place, and its question or its fault."""
    rows, read = _open(path)
    language = files.language_of(path)
    for number, row in enumerate(map(within_limits, rows)):
        if row.fault:
            yield row.place, row.fault
            continue
        try:
            with files.shaped_like("a question"):
                question = _checked(read(row.fields))
            yield row.place, replace(question, id=question.id or str(number), language=question.language or language)
        except InvalidInput as error:
            yield row.place, fault_of(error)


def is_foreign(record: Fields) -> bool:
    """Whether a JSON record is a question in one of the published formats."""
    return isinstance(record.get("question"), dict) or {"premise", "choice1", "question"} <= record.keys()


def is_codah(path: Path, *, within: int = 1) -> bool:
    """Whether one of the first lines is a row of CODAH, which has no header."""
    with files.opened(path) as file:
        rows = [line.rstrip("\r\n").split("\t") for line in islice(filter(str.strip, cut_lines(file)), within)]
    return any(len(cells) == _CODAH_CELLS and as_id(cells[-1]) in ("0", "1", "2", "3") for cells in rows)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        inside = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in _SUFFIXES]
        if path.is_dir() and not inside:
            raise unreadable(f"{path}: the folder holds no {', '.join(_SUFFIXES)} file")
        yield from inside or [path]


def _open(path: Path) -> tuple[Iterable[TableRow], Callable[[Fields], Question]]:
    plain = path.suffix.lower() not in (".xlsx", ".parquet")
    if plain and files.is_json(path):
        return files.records(path), _from_record
    fields = ("options", "question", "answer", "id", "language", *_CLOZE)
    try:
        table = Table(path, fields, Layout(skip=["Subject"]), keys=("options", "Candidate Ans"))
    except InvalidInput as error:
        if plain and is_codah(path, within=HEADER_WITHIN):
            return _codah_rows(path), _from_codah
        if "--options-column" not in error.message:
            raise
        table = None
    if table is None or table.format == "lines":
        raise unreadable(
            f"{path}: it holds no questions: those are JSON, CODAH's seven cells between tabs, or a table with the "
            "columns question, options and answer, or Prompt, Ans and Candidate Ans"
        )
    return table, _from_record


def _codah_rows(path: Path) -> Iterator[TableRow]:
    with files.opened(path) as file:
        for number, line in enumerate(cut_lines(file), 1):
            cells = line.rstrip("\r\n").split("\t")
            if len(line) > LONGEST_ROW:
                yield TableRow(f"line {number}", {}, ROW_TOO_LONG)
            elif any(map(str.strip, cells)):
                wrong = len(cells) != _CODAH_CELLS and f"it has {len(cells)} cells, and CODAH has {_CODAH_CELLS}"
                yield TableRow(f"line {number}", {"cells": cells}, undecoded("".join(cells)) or wrong or None)


def _from_codah(fields: Fields) -> Question:
    _, prompt, *endings, answer = fields["cells"]
    return Question("", "en", prompt, tuple(endings), _index(answer, "the answer"))


def _from_record(record: Fields) -> Question:
    name, language = as_id(record.get("id", record.get("idx", ""))), record.get("language", record.get("lang"))
    language = language if isinstance(language, str) else None  # An MCP instance has one for each option.
    if isinstance(record.get("question"), dict):
        choices = record["question"]["choices"]
        keys, given = tuple(str(choice["label"]) for choice in choices), record.get("answerKey", "")
        if given != "" and given not in keys:
            raise InvalidInput(f"answerKey: {quote_some([str(given)])} is none of {quote_some(keys, 10)}")
        options, answer = tuple(choice["text"] for choice in choices), keys.index(given) if given else None
        return Question(name, language, record["question"]["stem"], options, answer, keys)
    if "premise" in record:
        if record["question"] not in _COPA_ASKS:
            raise InvalidInput("must be cause or effect", field="question")
        text = f"{record['premise']} {_COPA_ASKS[record['question']]}"
        return Question(
            name, language, text, (record["choice1"], record["choice2"]), _index(record.get("label"), "label")
        )
    if "probes" in record:
        return Question(name, language, "", _listed(record["probes"]), _index(record.get("truth_id"), "truth_id"))
    if "Candidate Ans" in record or "Prompt" in record:
        return replace(_from_cloze(*(record[column] for column in _CLOZE)), id=name, language=language)
    options, answer = _listed(record["options"]), record.get("answer")
    if isinstance(answer, str) and answer.strip() in options:
        answer = options.index(answer.strip())
    return Question(name, language, record.get("question", ""), options, _index(answer, "answer"))


def _from_cloze(prompt: str, answer: str, listed: str) -> Question:
    if prompt.count(_GAP) != 1:
        raise InvalidInput(f"Prompt: it must hold {_GAP} once")
    candidates = [candidate.strip() for candidate in listed.split(", ")]
    if answer.strip() not in candidates:
        raise InvalidInput(f"Ans: {quote_some([answer])} is not among the candidates")
    if len(prompt) * len(candidates) > MOST_CHARACTERS:
        raise too_long("Prompt, once for each candidate")
    statements = tuple(prompt.replace(_GAP, candidate) for candidate in candidates)
    # BMLAMA lists the right one last, and in some languages a wrong one has the same name.
    return Question("", None, "", statements, len(candidates) - 1 - candidates[::-1].index(answer.strip()))


def _listed(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, str | list):
        raise InvalidInput("must be a list of texts", field="options")
    return tuple(as_list(value) if isinstance(value, str) else value)


def _index(value: Any, name: str) -> int | None:
    if value is None:
        return None
    if not (written := as_id(value)).isdecimal():
        raise InvalidInput(f"{name}: {quote_some([str(value)])} is no option's index from 0")
    return int(written)


def _checked(question: Question) -> Question:
    texts: Sequence[Any] = (question.text, *question.options)
    if not all(isinstance(text, str) and text.encode(errors="ignore").decode() == text for text in texts):
        raise InvalidInput("the question and its options must be texts in valid Unicode")
    if not question.options or any(map(is_blank, question.options)):
        raise InvalidInput("an option is blank, or there is none")
    if question.answer is not None and question.answer >= len(question.options):
        raise InvalidInput(f"the answer is option {question.answer} from 0, and there are {len(question.options)}")
    return question
