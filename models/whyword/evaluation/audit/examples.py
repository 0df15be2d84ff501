"""Which texts a reader should see."""

from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats
from whyword.evaluation.audit.languages import by_id
from whyword.evaluation.audit.report import WrongReason
from whyword.evaluation.audit.results import Result
from whyword.evaluation.audit.tally import Tally

CONFIDENT = 0.9
_WRONG_REASONS = 5
_PARALLEL = 3
_LONGEST_TEXT = 1000
_MOST_WORDS = 30


def wrong_reasons(tally: Tally) -> list[int]:
    """The confident, correct texts that agree least, of those that agree less than the mean."""
    agreement = _agreement(tally)
    if np.isnan(agreement).all():
        return []
    sure = (tally.column("accuracy") == 1) & (tally.column("confidence") >= CONFIDENT)
    among = np.flatnonzero(sure & (agreement < np.nanmean(agreement)))
    return list(among[np.argsort(agreement[among], kind="stable")][:_WRONG_REASONS].tolist())


def describe(tally: Tally, text: int, result: Result) -> WrongReason:
    assert result.rationale
    ranked = sorted((word for word in result.words if word.rank), key=lambda word: word.rank or 0)
    marked = result.rationale.span or [index for tie in result.rationale.rank or [] for index in tie]
    values = {metric: float(tally.column(metric)[text]) for metric in ("roc_auc", "rbo_ext")}
    return WrongReason(
        id=tally.ids[text],
        text=result.text if len(result.text) <= _LONGEST_TEXT else result.text[:_LONGEST_TEXT] + "…",
        label=result.prediction.label,
        probability=result.prediction.probabilities[result.prediction.label],
        **{metric: None if np.isnan(value) else value for metric, value in values.items()},
        top_words=[word.text for word in ranked[: min(result.settings.top_k, _MOST_WORDS)]],
        marked_words=[result.words[index].text for index in marked[:_MOST_WORDS]],
        result=result,
    )


def parallel(tallies: Sequence[Tally]) -> list[list[tuple[Tally, int]]]:
    """Translations of a few texts: those whose agreement differs most between the languages, then typical ones."""
    texts: dict[str, list[tuple[Tally, int]]] = {}
    for tally in tallies:
        for name, index in by_id(tally).items():
            texts.setdefault(name, []).append((tally, index))
    most = max(map(len, texts.values()), default=0)
    agreements = {tally: np.nan_to_num(_agreement(tally), nan=0.5).tolist() for tally in tallies}

    def gap(versions: list[tuple[Tally, int]]) -> float:
        values = [agreements[tally][index] for tally, index in versions]
        return float(min(values) - max(values))

    ordered = sorted((versions for versions in texts.values() if len(versions) == most > 1), key=gap)
    middle = max(_PARALLEL, len(ordered) // 2)
    return ordered[:_PARALLEL] + ordered[middle : middle + _PARALLEL]


def _agreement(tally: Tally) -> Floats:
    """The mean of ROC AUC and RBO, or the one that a text has. In a short text either alone is easily 0."""
    auc, rbo = tally.column("roc_auc"), tally.column("rbo_ext")
    mean: Floats = (np.where(np.isnan(auc), rbo, auc) + np.where(np.isnan(rbo), auc, rbo)) / 2
    return mean
