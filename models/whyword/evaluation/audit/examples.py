"""Which texts a reader should see."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.evaluation.audit.languages import by_id
from whyword.evaluation.audit.report import WrongReason
from whyword.evaluation.audit.results import Result
from whyword.evaluation.audit.tally import GroupTally, Line
from whyword.schema import Agreement

CONFIDENT = 0.9
_WRONG_REASONS = 5
_TRANSLATED_TEXTS = 3
_LONGEST_TEXT = 1000
_MOST_WORDS = 30
_ROUNDING = 1e-9


class Translations(NamedTuple):
    """Each item is one text, with a line for each language."""

    most_different: list[list[Line]]
    typical: list[list[Line]]


def wrong_reasons(tally: GroupTally) -> list[Line]:
    """Of the confident, correct texts that disagree with people, the lowest.

    A text disagrees on the mean of its annotators, and its line is the first of theirs that disagrees too.
    """
    is_sure_and_right = (tally.column("accuracy") == 1) & (tally.column("confidence") >= CONFIDENT)
    disagrees = _disagrees(tally.column("roc_auc"), tally.column("rbo_ext"), tally.column("random.rbo_ext"))
    candidates = np.flatnonzero(is_sure_and_right & disagrees)
    lines: list[Line] = []
    for text in candidates[np.argsort(_agreement(tally)[candidates], kind="stable")]:
        disagreeing = [each for each in tally.lines_of(text) if _disagrees(each.roc_auc, each.rbo_ext, each.random_rbo)]
        lines += disagreeing[:1]
        if len(lines) == _WRONG_REASONS:
            break
    return lines


def as_measured(result: Result, line: Line) -> Result:
    """With the audit's own agreement. That of a format 1 result also counts the words that were not read."""
    roc_auc, rbo_ext = (None if math.isnan(value) else value for value in (line.roc_auc, line.rbo_ext))
    return result.model_copy(update={"agreement": Agreement(roc_auc=roc_auc, rbo_ext=rbo_ext)})


def describe(result: Result) -> WrongReason:
    assert result.rationale
    assert result.agreement
    ranked = sorted((word for word in result.words if word.rank), key=lambda word: word.rank or 0)
    marked = result.rationale.span or [index for tie in result.rationale.rank or [] for index in tie]
    return WrongReason(
        id=result.name,
        text=result.text if len(result.text) <= _LONGEST_TEXT else result.text[:_LONGEST_TEXT] + "…",
        label=result.prediction.label,
        probability=result.prediction.probabilities[result.prediction.label],
        roc_auc=result.agreement.roc_auc,
        rbo_ext=result.agreement.rbo_ext,
        top_words=[word.text for word in ranked[: min(result.settings.top_k, _MOST_WORDS)]],
        marked_words=[result.words[index].text for index in marked[:_MOST_WORDS]],
        result=result,
    )


def translations(tallies: Sequence[GroupTally]) -> Translations:
    """A few of the ids that the most languages share. None is most different unless two languages have agreement."""
    versions_by_id: dict[str, list[tuple[GroupTally, int]]] = {}
    for tally in tallies:
        if tally.language is None:
            continue
        for name, text in by_id(tally).items():
            versions_by_id.setdefault(name, []).append((tally, text))
    widest_counts = sorted(map(len, versions_by_id.values()), reverse=True)[: 2 * _TRANSLATED_TEXTS]
    fewest_languages = max(2, min(widest_counts, default=0))
    agreements = {tally: _agreement(tally).tolist() for tally in tallies}

    def gap(versions: list[tuple[GroupTally, int]]) -> float:
        values = [agreements[tally][text] for tally, text in versions]
        measured = [value for value in values if not math.isnan(value)]
        return float(max(measured, default=0) - min(measured, default=0))

    def first_lines(texts: list[list[tuple[GroupTally, int]]]) -> list[list[Line]]:
        return [[tally.lines_of(text)[0] for tally, text in versions] for versions in texts]

    translated = [versions for versions in versions_by_id.values() if len(versions) >= fewest_languages]
    translated.sort(key=gap, reverse=True)
    most_different = [versions for versions in translated[:_TRANSLATED_TEXTS] if gap(versions) > _ROUNDING]
    middle = max(len(most_different), len(translated) // 2)
    return Translations(first_lines(most_different), first_lines(translated[middle : middle + _TRANSLATED_TEXTS]))


def _disagrees(roc_auc: Floats | float, rbo_ext: Floats | float, random_rbo: Floats | float) -> Masks:
    """Below random in ROC AUC, or in RBO_EXT where there is no AUC; and with no RBO_EXT of one half or more."""
    is_below_random = np.where(np.isnan(roc_auc), rbo_ext < random_rbo - _ROUNDING, roc_auc < 0.5 - _ROUNDING)
    disagrees: Masks = is_below_random & ~np.greater_equal(rbo_ext, 0.5)
    return disagrees


def _agreement(tally: GroupTally) -> Floats:
    """The mean of ROC AUC and RBO, or the one that a text has. In a short text either alone is easily 0."""
    auc, rbo = tally.column("roc_auc"), tally.column("rbo_ext")
    mean: Floats = (np.where(np.isnan(auc), rbo, auc) + np.where(np.isnan(rbo), auc, rbo)) / 2
    return mean
