"""The texts that a reader should see: those that are right for the wrong reasons, and some translations."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.evaluation.agreement import if_defined
from whyword.evaluation.audit.corpus import TalliedResults
from whyword.evaluation.audit.languages import text_of_each_id
from whyword.evaluation.audit.report import WrongReason
from whyword.evaluation.audit.results import Result
from whyword.evaluation.audit.tally import GroupTally, MeasuredResult
from whyword.schema import Agreement

CONFIDENT = 0.9
"""The least probability of a prediction that can be right for the wrong reasons."""
_MOST_WRONG_REASONS = 5
_TRANSLATED_TEXTS_OF_A_KIND = 3
_LONGEST_TEXT = 1000
_MOST_WORDS = 30
_ROUNDING = 1e-9


class RunExamples(NamedTuple):
    """`wrong_reasons` are by language. An item of the other two is one text, with a result for each language."""

    wrong_reasons: dict[str | None, list[WrongReason]]
    most_different: list[list[Result]]
    typical: list[list[Result]]


class _Picks(NamedTuple):
    """`RunExamples` before their results are read again."""

    wrong_reasons: dict[str | None, list[MeasuredResult]]
    most_different: list[list[MeasuredResult]]
    typical: list[list[MeasuredResult]]


class _Translation(NamedTuple):
    """A text in one of its languages."""

    tally: GroupTally
    text: int


def of_each_run(tallied: TalliedResults) -> list[RunExamples]:
    """In the order of `tallied.runs()`. All are picked first, so that the files are read only once more."""
    picks_by_run = [_pick(tallies) for tallies in tallied.runs()]
    places = []
    for picks in picks_by_run:
        picked = chain(*picks.wrong_reasons.values(), *picks.most_different, *picks.typical)
        places += [measured.place for measured in picked]
    results = tallied.fetch(places)

    def fetched(picked: list[MeasuredResult]) -> list[Result]:
        return [_with_measured_agreement(results[measured.place], measured) for measured in picked]

    examples = []
    for picks in picks_by_run:
        wrong_reasons = {
            language: [_as_wrong_reason(result) for result in fetched(picked)]
            for language, picked in picks.wrong_reasons.items()
        }
        most_different = [fetched(text) for text in picks.most_different]
        typical = [fetched(text) for text in picks.typical]
        examples.append(RunExamples(wrong_reasons, most_different, typical))
    return examples


def _pick(tallies: Sequence[GroupTally]) -> _Picks:
    """No text is most different unless two of its languages have agreement. Typical ones have the median gap."""
    agreements = {tally: _mean_agreement(tally).tolist() for tally in tallies}

    def gap_in_agreement(translations: list[_Translation]) -> float:
        values = [agreements[tally][text] for tally, text in translations]
        defined = [value for value in values if not math.isnan(value)]
        return float(max(defined, default=0) - min(defined, default=0))

    def first_results(translations: list[_Translation]) -> list[MeasuredResult]:
        return [tally.results_of(text)[0] for tally, text in translations]

    texts = sorted(_most_translated_texts(tallies), key=gap_in_agreement, reverse=True)
    most_different = [text for text in texts[:_TRANSLATED_TEXTS_OF_A_KIND] if gap_in_agreement(text) > _ROUNDING]
    middle = max(len(most_different), len(texts) // 2)
    typical = texts[middle : middle + _TRANSLATED_TEXTS_OF_A_KIND]
    return _Picks(
        wrong_reasons={tally.language: _right_for_the_wrong_reasons(tally) for tally in tallies},
        most_different=[first_results(text) for text in most_different],
        typical=[first_results(text) for text in typical],
    )


def _most_translated_texts(tallies: Sequence[GroupTally]) -> list[list[_Translation]]:
    """The ids that the most languages share: enough for both kinds of example, if so many have two languages."""
    translations_by_id: dict[str, list[_Translation]] = {}
    for tally in tallies:
        if tally.language is None:
            continue
        for text_id, text in text_of_each_id(tally).items():
            translations_by_id.setdefault(text_id, []).append(_Translation(tally, text))
    language_counts = sorted(map(len, translations_by_id.values()), reverse=True)
    fewest_languages = max(2, min(language_counts[: 2 * _TRANSLATED_TEXTS_OF_A_KIND], default=0))
    return [translations for translations in translations_by_id.values() if len(translations) >= fewest_languages]


def _right_for_the_wrong_reasons(tally: GroupTally) -> list[MeasuredResult]:
    """Of the confident, correct texts that disagree with people, those that agree least.

    A text disagrees on the mean of its annotators, and is shown with the first of them that disagrees too.
    """
    is_sure_and_right = (tally.column("accuracy") == 1) & (tally.column("confidence") >= CONFIDENT)
    disagrees = _disagrees(tally.column("roc_auc"), tally.column("rbo_ext"), tally.column("random.rbo_ext"))
    candidates = np.flatnonzero(is_sure_and_right & disagrees)
    lowest_first = candidates[np.argsort(_mean_agreement(tally)[candidates], kind="stable")]
    picked = []
    for text in lowest_first:
        for measured in tally.results_of(text):
            if _disagrees(measured.roc_auc, measured.rbo_ext, measured.random_rbo):
                picked.append(measured)
                break
        if len(picked) == _MOST_WRONG_REASONS:
            break
    return picked


def _disagrees(roc_auc: Floats | float, rbo_ext: Floats | float, random_rbo: Floats | float) -> Masks:
    """Below random in ROC AUC, or in RBO_EXT where there is no AUC; and with no RBO_EXT of one half or more."""
    is_below_random = np.where(np.isnan(roc_auc), rbo_ext < random_rbo - _ROUNDING, roc_auc < 0.5 - _ROUNDING)
    has_high_rbo = np.greater_equal(rbo_ext, 0.5)
    disagrees: Masks = is_below_random & ~has_high_rbo
    return disagrees


def _mean_agreement(tally: GroupTally) -> Floats:
    """[texts]: the mean of ROC AUC and RBO, or the one that a text has. In a short text either alone is easily 0."""
    auc = tally.column("roc_auc")
    rbo = tally.column("rbo_ext")
    auc_or_else_rbo = np.where(np.isnan(auc), rbo, auc)
    rbo_or_else_auc = np.where(np.isnan(rbo), auc, rbo)
    mean: Floats = (auc_or_else_rbo + rbo_or_else_auc) / 2
    return mean


def _with_measured_agreement(result: Result, measured: MeasuredResult) -> Result:
    """The agreement that a format 1 result holds also counts the words that were not read."""
    agreement = Agreement(roc_auc=if_defined(measured.roc_auc), rbo_ext=if_defined(measured.rbo_ext))
    return result.model_copy(update={"agreement": agreement})


def _as_wrong_reason(result: Result) -> WrongReason:
    assert result.rationale
    assert result.agreement
    top_words = result.strongest_words(min(result.settings.top_k, _MOST_WORDS))
    marked = result.rationale.span or result.rationale.ranked_words()
    return WrongReason(
        id=result.name,
        text=result.text if len(result.text) <= _LONGEST_TEXT else result.text[:_LONGEST_TEXT] + "…",
        label=result.prediction.label,
        probability=result.prediction.probabilities[result.prediction.label],
        roc_auc=result.agreement.roc_auc,
        rbo_ext=result.agreement.rbo_ext,
        top_words=[word.text for word in top_words],
        marked_words=[result.words[index].text for index in marked[:_MOST_WORDS]],
        result=result,
    )
