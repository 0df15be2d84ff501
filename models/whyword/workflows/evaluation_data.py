"""Telling whether the data of an evaluation holds questions or labelled texts, and reading it."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from whyword.data.corpora.questions import Question, read_questions
from whyword.errors import InvalidInput
from whyword.schema import LongText
from whyword.workflows.batches.texts import TextItems
from whyword.workflows.memory import IN_MEMORY, Data, path_of, records_of
from whyword.workflows.reading import ReadingOptions

_KEYS_OF_QUESTIONS = {"options", "probes", "choice1", "Candidate Ans"}


def paths_of(data: Data) -> list[Path]:
    """Empty for data in memory. In a list, a `str` is a text."""
    if path := path_of(data):
        return [path]
    if isinstance(data, list | tuple) and all(isinstance(entry, os.PathLike) for entry in data):
        return list(map(Path, data))
    return []


@dataclass(frozen=True)
class EvaluationReader:
    """`max_options` is for questions. `long_text` is for texts, as is all of `reading` but its `subset`."""

    reading: ReadingOptions
    long_text: LongText | None
    max_options: int | None

    def read(self, data: Data) -> list[Question] | TextItems:
        """As questions if it can be, and else as a labelled table."""
        paths = paths_of(data)
        if self.long_text or self.reading.model_dump(exclude_none=True, exclude={"subset"}):
            return self._texts_by_request(data, paths)
        if paths:
            return self._from_files(paths)
        if isinstance(data, Iterator):
            data = list(data)  # It is read twice.
        records = records_of(data)
        return self._questions_in_memory(records) if any(map(_is_question, records)) else self._texts(data)

    def _texts_by_request(self, data: Data, paths: Sequence[Path]) -> TextItems:
        if len(paths) > 1:
            raise InvalidInput("a classifier is scored on one table; join them, with a column language")
        items = self._texts(paths[0] if paths else data)
        if items.are_questions:
            raise InvalidInput("the rows are questions, and the flags for reading a table do not apply; leave them out")
        return items

    def _from_files(self, paths: Sequence[Path]) -> list[Question] | TextItems:
        try:
            return self._questions(paths)
        except InvalidInput as error:
            if error.field or len(paths) > 1:
                raise
            fault_as_questions = error
        try:
            items = self._texts(paths[0])
        except InvalidInput as fault_as_table:
            raise _neither(fault_as_questions, fault_as_table) from None
        if items.are_questions:
            raise fault_as_questions
        return items

    def _texts(self, data: Data) -> TextItems:
        if self.max_options is not None:
            raise InvalidInput("only questions have options; leave it out", field="max_options")
        items = TextItems(data, long_text=self.long_text, **self.reading.selection())
        items.require_texts()
        return items

    def _questions(self, paths: Sequence[Path]) -> list[Question]:
        return read_questions(paths, subset=self.reading.subset, max_options=self.max_options)

    def _questions_in_memory(self, records: Sequence[dict[str, Any]]) -> list[Question]:
        """By way of a file, since the readers of the published formats take files."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "memory", "questions.jsonl")  # The scratch folder's name could pass for a language.
            path.parent.mkdir()
            path.write_text("".join(json.dumps(record, default=str) + "\n" for record in records), encoding="utf-8")
            try:
                questions = self._questions([path])
            except InvalidInput as error:
                cause = error.cause.replace(str(path), IN_MEMORY)
                raise InvalidInput(cause, code=error.code, field=error.field) from None
        return [replace(question, place=question.place.replace(str(path), IN_MEMORY)) for question in questions]


def _is_question(record: dict[str, Any]) -> bool:
    return isinstance(record.get("question"), dict) or not _KEYS_OF_QUESTIONS.isdisjoint(record)


def _neither(as_questions: InvalidInput, as_table: InvalidInput) -> InvalidInput:
    """Nothing tells which the user meant, so each distinct cause is given."""
    causes = dict.fromkeys([as_questions.message, as_table.message])
    return InvalidInput(". Nor is it a labelled table: ".join(causes), code=as_questions.code)
