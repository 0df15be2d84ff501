"""Answering a data set's questions or probes with a local model or a service, in a run that can be resumed."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from whyword import fingerprints
from whyword.data.corpora.questions import Question
from whyword.data.journal import Journal, Line, complete_stamps, read_lines
from whyword.errors import InvalidInput
from whyword.evaluation.answers import Evaluation, by_language
from whyword.model import Model
from whyword.schema import Masking
from whyword.workflows.models import ChosenModel
from whyword.workflows.results import LineFormat, Results

_FORMAT = 1
_DIGEST_DIGITS = 12


class AnsweredRow(BaseModel, frozen=True):
    """The model's answer to one question: the option's `index`, and the file's own name for it if it has one."""

    id: str
    language: str | None
    index: int
    answerKey: str | None = None
    scores: list[float]


_LINE_FORMAT = LineFormat(
    parse=AnsweredRow.model_validate,
    columns={"id": "string", "language": "string", "index": "int64", "answerKey": "string", "scores": "[double]"},
    flatten=dict,
)


class AnsweredQuestions(NamedTuple):
    rows: Results[AnsweredRow]
    figures: Evaluation


def answer_questions(
    questions: Sequence[Question],
    output: Path | None,
    model: ChosenModel,
    *,
    masking: Masking = "token",
    progress: bool = True,
) -> AnsweredQuestions:
    """`output` keeps the answers. A masked language model ranks a question's options as its endings."""
    verb = _verb_of(model)
    fingerprint = _fingerprint_as_begun(model.info.fingerprint, output)
    provenance = {"model": model.info.name, "fingerprint": fingerprint, "format": _FORMAT}
    if verb == "probe":
        provenance["masking"] = masking

    def answers_from(first: int) -> Iterator[Line]:
        remaining = questions[first:]
        if verb == "choose":
            all_scores = _option_probabilities(remaining, model)
        else:
            all_scores = _ending_likelihoods(remaining, model, masking)
        for question in remaining:
            try:
                scores = next(all_scores)
            except InvalidInput as error:
                raise InvalidInput(f"{question.place}: {error.message}", code=error.code) from None
            yield _answer(question, scores)

    stamps = [
        {"id": question.id, "language": question.language, "input": _digest(question), "provenance": provenance}
        for question in questions
    ]
    with Journal(output) as journal:
        lines = complete_stamps(journal, stamps, answers_from, unit="question", progress=progress)
    languages = by_language(questions, [line["scores"] for line in lines])
    figures = Evaluation(model=model.info.name, fingerprint=fingerprint, verb=verb, languages=languages)
    return AnsweredQuestions(Results(journal, _LINE_FORMAT, model.info.name), figures)


def is_answered(questions: Sequence[Question], output: Path, fingerprint: str) -> bool:
    """Whether a file holds that model's answers to just these questions. No model is opened."""
    lines = list(read_lines(output)) if output.exists() else []
    begun_with = _fingerprint_as_begun(fingerprint, output)
    has_same_questions = [line.get("input") for line in lines] == list(map(_digest, questions))
    return has_same_questions and all(_fingerprint_in(line) == begun_with for line in lines)


def _verb_of(model: ChosenModel) -> Literal["choose", "probe"]:
    if "choose" in model.info.verbs:
        return "choose"
    if "probe" in model.info.verbs:
        return "probe"
    raise InvalidInput(
        f"the rows are questions, and {model.info.name} has neither a multiple-choice head nor one for masked words; "
        "a classifier is scored on a table of texts and labels",
        code="missing_head",
        field="model",
    )


def _answer(question: Question, scores: list[float]) -> Line:
    index = scores.index(max(scores))
    answer: Line = {"index": index}
    if question.keys:
        answer["answerKey"] = question.keys[index]
    return answer | {"scores": scores}


def _option_probabilities(questions: Sequence[Question], model: ChosenModel) -> Iterator[list[float]]:
    host = model.host
    if isinstance(host, Model):
        choices = host.choose_many((question.text, question.options) for question in questions)
    else:
        choices = (host.choose(question.text, question.options, model=model.info.name) for question in questions)
    return (choice.probabilities for choice in choices)


def _ending_likelihoods(questions: Sequence[Question], model: ChosenModel, masking: Masking) -> Iterator[list[float]]:
    host = model.host
    all_statements = map(_statements, questions)
    if isinstance(host, Model):
        probes = host.probe_many(all_statements, masking=masking)
    else:
        probes = (host.probe(statements, masking=masking, model=model.info.name) for statements in all_statements)
    for probe in probes:
        yield [statement.log_likelihood for statement in probe.statements]


def _statements(question: Question) -> list[str]:
    return [f"{question.text} {option}".strip() for option in question.options]


def _fingerprint_as_begun(fingerprint: str, output: Path | None) -> str:
    """A file goes on under the form of its model's fingerprint that it began with."""
    if output is None or not output.is_file():
        return fingerprint
    stored = next(map(_fingerprint_in, read_lines(output)), None)
    return stored if stored and fingerprints.matches(stored, fingerprint) else fingerprint


def _fingerprint_in(line: Line) -> str | None:
    fingerprint: str | None = line.get("provenance", {}).get("fingerprint")
    return fingerprint


def _digest(question: Question) -> str:
    return hashlib.sha256(json.dumps([question.text, question.options]).encode()).hexdigest()[:_DIGEST_DIGITS]
