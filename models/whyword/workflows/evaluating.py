"""`evaluate`: score a classifier on a labelled table, or a model on questions or probes."""

import json
import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from whyword.data.clashes import require_apart
from whyword.data.corpora.questions import Question, read_questions
from whyword.data.overwriting import EVALUATION
from whyword.defaults import DEFAULT_CHOOSER, DEFAULT_MODEL, DEFAULT_PROBER
from whyword.errors import InvalidInput
from whyword.evaluation.answers import Evaluation
from whyword.evaluation.classification import ClassifierEvaluation
from whyword.schema import LongText, Masking, parse
from whyword.views.grids import Grid
from whyword.workflows.answering import answer_questions
from whyword.workflows.batches.outputs import Outputs
from whyword.workflows.batches.texts import TextItems
from whyword.workflows.evaluation_tables import classifier_tables, question_tables
from whyword.workflows.memory import IN_MEMORY, Data, path_of, records_of
from whyword.workflows.models import AnyModel, choose_model
from whyword.workflows.plain_text import tables_as_text
from whyword.workflows.predicting import predict_items
from whyword.workflows.reading import ReadingOptions
from whyword.workflows.results import Results
from whyword.workflows.scoring import require_shared_labels, score_predictions

log = logging.getLogger("whyword")

_KEYS_OF_QUESTIONS = {"options", "probes", "choice1", "Candidate Ans"}
_NOTHING_TO_SCORE = "give --predictions FILE.jsonl to write the model's"


class Evaluated(Results[Any]):
    """The model's `figures`, and its prediction or answer for each row."""

    def __init__(self, rows: Results[Any], figures: Evaluation | ClassifierEvaluation) -> None:
        super().__init__(rows.journal, rows.line_format, rows.model)
        self.figures = figures

    def tables(self) -> dict[str, Grid]:
        """The figures in percent, by title."""
        if isinstance(self.figures, Evaluation):
            return question_tables(self.figures)
        return classifier_tables(self.figures)

    def __repr__(self) -> str:
        return f"{tables_as_text(self.tables())}\n\n{super().__repr__()}".lstrip()


def evaluate(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    model: AnyModel | None = None,
    served_model: str | None = None,
    device: str = "auto",
    json: str | os.PathLike[str] | None = None,
    long_text: LongText | None = None,
    max_options: int | None = None,
    masking: Masking = "token",
    progress: bool = True,
    **options: Any,
) -> Evaluated:
    """Accuracy by language, with intervals and beside baselines. For a classifier, also each label's F1.

    `data` is a labelled table as for `predict`, or holds questions or probes. Those may also be a list of `Path`s,
    and `max_options` and `masking` are for them. `output` keeps each row's prediction, so that the same call resumes,
    and `json` gets the figures. `model` and `served_model` are as for `batch`, and `options` those of `ReadingOptions`.
    """
    reading = parse(ReadingOptions, options)
    if masking not in get_args(Masking):
        raise InvalidInput(f"must be token or word, and not {masking!r}", field="masking")
    output_path = None if output is None else Path(output)
    json_path = None if json is None else Path(json)
    source = _paths_or_records(data)
    require_apart([json_path, output_path], [entry for entry in source if isinstance(entry, Path)])
    if json_path:
        EVALUATION.require_room(json_path)
    rows = _read(source, reading, long_text=long_text, max_options=max_options)

    if isinstance(rows, TextItems):
        _require_labels(rows, output_path)
        require_apart([json_path], [*rows.files, *(Outputs.named(output_path).paths if output_path else [])])
        chosen = choose_model(model, verb="predict", default=DEFAULT_MODEL, served_model=served_model, device=device)
        if chosen.info.labels:
            require_shared_labels(rows, chosen.info)
        predicted = predict_items(rows, output_path, chosen, progress=progress, keep_streamed=True)
        evaluated = Evaluated(predicted, score_predictions(predicted, rows, chosen.info))
    else:
        _require_answers(rows, output_path)
        are_probes = not any(question.text or question.keys for question in rows)
        verb = "probe" if are_probes else "choose"
        default = DEFAULT_PROBER if are_probes else DEFAULT_CHOOSER
        chosen = choose_model(model, verb=verb, default=default, served_model=served_model, device=device)
        evaluated = Evaluated(*answer_questions(rows, output_path, chosen, masking=masking, progress=progress))

    if json_path:
        EVALUATION.write(json_path, evaluated.figures.model_dump_json(indent=2) + "\n")
    return evaluated


def _paths_or_records(data: Any) -> list[Any]:
    if path := path_of(data):
        return [path]
    if isinstance(data, list | tuple) and data and all(isinstance(entry, os.PathLike) for entry in data):
        return list(map(Path, data))
    return records_of(data)


def _read(
    source: list[Any], reading: ReadingOptions, *, long_text: LongText | None, max_options: int | None
) -> list[Question] | TextItems:
    """As questions if it can be, and else as a labelled table."""
    is_in_files = bool(source) and isinstance(source[0], Path)
    table_options = reading.model_dump(exclude_none=True, exclude={"subset"})
    may_be_questions = not table_options and long_text is None

    def as_table() -> TextItems:
        if is_in_files and len(source) > 1:
            raise InvalidInput("a classifier is scored on one table; join them, with a column language")
        if max_options is not None:
            raise InvalidInput("only questions have options; leave it out", field="max_options")
        return TextItems(source[0] if is_in_files else source, long_text=long_text, **reading.selection())

    if not is_in_files:
        if may_be_questions and any(map(_is_question, source)):
            return _questions_in_memory(source, subset=reading.subset, max_options=max_options)
        return as_table()
    if not may_be_questions:
        items = as_table()
        if items.are_questions:
            raise InvalidInput("the rows are questions, and the flags for reading a table do not apply; leave them out")
        return items

    try:
        return read_questions(source, subset=reading.subset, max_options=max_options)
    except InvalidInput as as_questions:
        if as_questions.field or len(source) > 1:
            raise
        try:
            items = as_table()
            items.require_texts()
        except InvalidInput as error:
            if error.message == as_questions.message:
                raise
            both = f"as questions, {as_questions.message}. As a labelled table, {error.message}"
            raise InvalidInput(both, code=as_questions.code) from None
        if items.are_questions:
            raise
        return items


def _is_question(record: dict[str, Any]) -> bool:
    return isinstance(record.get("question"), dict) or not _KEYS_OF_QUESTIONS.isdisjoint(record)


def _questions_in_memory(
    records: Sequence[dict[str, Any]], *, subset: int | None, max_options: int | None
) -> list[Question]:
    """By way of a file, since the readers of the published formats take files."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "memory", "questions.jsonl")  # A folder's name can pass for a language, and this cannot.
        path.parent.mkdir()
        path.write_text("".join(json.dumps(record, default=str) + "\n" for record in records), encoding="utf-8")
        try:
            questions = read_questions([path], subset=subset, max_options=max_options)
        except InvalidInput as error:
            raise InvalidInput(error.cause.replace(str(path), IN_MEMORY), code=error.code, field=error.field) from None
    return [replace(question, place=question.place.replace(str(path), IN_MEMORY)) for question in questions]


def _require_labels(items: TextItems, output: Path | None) -> None:
    items.require_texts()
    if output is None and not items.golds():
        raise InvalidInput(
            f"{items.name}: no row has a label to score; call their column gold or label, name it with --gold-column, "
            f"or {_NOTHING_TO_SCORE}"
        )


def _require_answers(questions: Sequence[Question], output: Path | None) -> None:
    open_count = sum(question.answer is None for question in questions)
    if open_count == len(questions) and output is None:
        raise InvalidInput(f"no row has an answer to score; {_NOTHING_TO_SCORE}")
    if 0 < open_count < len(questions):
        log.warning("%d rows have no answer, and are left out of the figures", open_count)
