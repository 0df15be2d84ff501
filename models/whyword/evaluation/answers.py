"""Accuracy on questions, and hits at rank one on probes, beside two baselines that need no model."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from whyword.data.corpora.questions import Question
from whyword.evaluation.statistics import Estimate, proportion
from whyword.methods.normalise import TIE


class LanguageScore(BaseModel):
    """The figures are over the questions that have an answer, and null where none has."""

    language: str | None
    count: int
    accuracy: Estimate | None
    shortest: Estimate | None
    chance: float | None


class Evaluation(BaseModel):
    format: Literal[1] = 1
    model: str
    fingerprint: str
    verb: Literal["choose", "probe"]
    languages: list[LanguageScore]


def hit(question: Question, scores: Sequence[float]) -> float:
    """1 if the right option scores highest. A tie is a fair guess, since some files always list the right one last."""
    assert question.answer is not None
    best = [option for option, score in zip(question.options, scores, strict=True) if score >= max(scores) - TIE]
    return best.count(question.options[question.answer]) / len(best)


def by_language(questions: Sequence[Question], scores: Sequence[Sequence[float]]) -> list[LanguageScore]:
    found = []
    for language in dict.fromkeys(question.language for question in questions):
        own = [pair for pair in zip(questions, scores, strict=True) if pair[0].language == language]
        known = [(question, given) for question, given in own if question.answer is not None]
        found.append(
            LanguageScore(
                language=language,
                count=len(own),
                accuracy=proportion([hit(question, given) for question, given in known]),
                shortest=proportion([hit(q, [-len(option) for option in q.options]) for q, _ in known]),
                chance=fmean(hit(q, [0] * len(q.options)) for q, _ in known) if known else None,
            )
        )
    return found
