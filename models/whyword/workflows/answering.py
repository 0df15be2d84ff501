"""Answering a data set's questions or probes with a local model or a service, in a run that can be resumed."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import whyword
from whyword import fingerprints
from whyword.data.corpora.questions import Question
from whyword.data.journal import Line, read_lines, resume_jsonl
from whyword.errors import InvalidInput
from whyword.evaluation.answers import Evaluation, by_language
from whyword.schema import Masking, ModelInfo

if TYPE_CHECKING:
    from whyword import Model
    from whyword_client import Client


def evaluate(
    questions: Sequence[Question],
    model: "Model | Client",
    info: ModelInfo,
    *,
    predictions: Path | None = None,
    masking: Masking = "token",
) -> Evaluation:
    """`predictions` keeps the answers. A masked language model ranks a question's options as its endings."""
    if "choose" not in info.verbs and "probe" not in info.verbs:
        raise InvalidInput(
            f"{info.name} has neither a multiple-choice head nor one for masked words; "
            "for a classifier, use `whyword batch` and `whyword audit`",
            code="missing_head",
            field="model",
        )
    verb: Literal["choose", "probe"] = "choose" if "choose" in info.verbs else "probe"
    fingerprint = _as_begun(info.fingerprint, predictions)
    provenance = {"model": info.name, "fingerprint": fingerprint, "format": 1}
    provenance |= {"masking": masking} if verb == "probe" else {}

    def work(first: int) -> Iterator[Line]:
        remaining = questions[first:]
        if verb == "choose":
            answers = _option_probabilities(remaining, model, info.name)
        else:
            answers = _ending_likelihoods(remaining, model, info.name, masking)
        for question in remaining:
            try:
                scores = next(answers)
            except InvalidInput as error:
                raise InvalidInput(f"{question.place}: {error.message}", code=error.code) from None
            index = scores.index(max(scores))
            yield {"index": index, **({"answerKey": question.keys[index]} if question.keys else {}), "scores": scores}

    stamps = [{"id": q.id, "language": q.language, "input": _digest(q), "provenance": provenance} for q in questions]
    with tempfile.TemporaryDirectory() as scratch:
        lines = resume_jsonl(predictions or Path(scratch, "predictions.jsonl"), stamps, work, unit="question")
    languages = by_language(questions, [line["scores"] for line in lines])
    return Evaluation(model=info.name, fingerprint=fingerprint, verb=verb, languages=languages)


def is_answered(questions: Sequence[Question], predictions: Path, fingerprint: str) -> bool:
    """Whether a file holds that model's answers to just these questions. No model is opened."""
    lines = read_lines(predictions) if predictions.exists() else ()
    found = [(line.get("input"), line.get("provenance", {}).get("fingerprint")) for line, _ in lines]
    begun_with = _as_begun(fingerprint, predictions)
    return found == [(_digest(question), begun_with) for question in questions]


def _option_probabilities(questions: Sequence[Question], model: "Model | Client", name: str) -> Iterator[list[float]]:
    asked = ((question.text, question.options) for question in questions)
    if isinstance(model, whyword.Model):
        choices = model.choose_many(asked)
    else:
        choices = (model.choose(text, options, model=name) for text, options in asked)
    return (choice.probabilities for choice in choices)


def _ending_likelihoods(
    questions: Sequence[Question], model: "Model | Client", name: str, masking: Masking
) -> Iterator[list[float]]:
    asked = ([f"{question.text} {option}".strip() for option in question.options] for question in questions)
    if isinstance(model, whyword.Model):
        probes = model.probe_many(asked, masking=masking)
    else:
        probes = (model.probe(statements, masking=masking, model=name) for statements in asked)
    return ([statement.log_likelihood for statement in probe.statements] for probe in probes)


def _as_begun(fingerprint: str, predictions: Path | None) -> str:
    """A file goes on under the form of its model's fingerprint that it began with."""
    if predictions is None or not predictions.is_file():
        return fingerprint
    stored = next((line.get("provenance", {}).get("fingerprint") for line, _ in read_lines(predictions)), None)
    return str(stored) if stored and fingerprints.matches(stored, fingerprint) else fingerprint


def _digest(question: Question) -> str:
    return hashlib.sha256(json.dumps([question.text, question.options]).encode()).hexdigest()[:12]
