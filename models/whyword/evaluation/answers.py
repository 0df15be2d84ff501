"""Accuracy on questions, and hits at rank one on probes, beside two baselines that need no model."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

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
    """The accuracy of always taking the shortest option."""
    chance: float | None


class Evaluation(BaseModel):
    """What `whyword evaluate --json` writes for questions or probes."""

    format: Literal[1] = 1
    model: str
    fingerprint: str
    verb: Literal["choose", "probe"]
    languages: list[LanguageScore]


def hit(question: Question, scores: Sequence[float]) -> float:
    """1 if the right option scores highest. A tie is a fair guess, since some files always list the right one last."""
    assert question.answer is not None
    least_best_score = max(scores) - TIE
    best_options = [option for option, score in zip(question.options, scores, strict=True) if score >= least_best_score]
    return best_options.count(question.options[question.answer]) / len(best_options)


def by_language(questions: Sequence[Question], scores: Sequence[Sequence[float]]) -> list[LanguageScore]:
    """From each question's scores, [options]. The languages come in the order in which they first stand."""
    groups: dict[str | None, list[_ScoredQuestion]] = {}
    for question, option_scores in zip(questions, scores, strict=True):
        groups.setdefault(question.language, []).append(_ScoredQuestion(question, option_scores))
    return [_language_score(language, group) for language, group in groups.items()]


class _ScoredQuestion(NamedTuple):
    question: Question
    scores: Sequence[float]


def _language_score(language: str | None, group: Sequence[_ScoredQuestion]) -> LanguageScore:
    of_model = []
    of_shortest = []
    of_chance = []
    for question, scores in group:
        if question.answer is not None:
            of_model.append(hit(question, scores))
            of_shortest.append(hit(question, [-len(option) for option in question.options]))
            of_chance.append(hit(question, [0] * len(question.options)))
    return LanguageScore(
        language=language,
        count=len(group),
        accuracy=proportion(of_model),
        shortest=proportion(of_shortest),
        chance=fmean(of_chance) if of_chance else None,
    )
