"""How to read an audit: a meaning for each figure that it has, and each method that ran."""

from collections.abc import Iterable, Iterator

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import (
    FEWEST_TEXTS,
    NAMES,
    Agreements,
    Audit,
    Change,
    Figure,
    Group,
    TestedDifference,
)
from whyword.evaluation.statistics import RESAMPLES

_TESTS = {
    "mcnemar": "McNemar's exact test",
    "paired_t": "a paired t-test",
    "fisher": "Fisher's exact test",
    "welch": "Welch's t-test",
}


def terms(audit: Audit) -> dict[str, str]:
    meanings = _agreement_terms(audit)
    if any(group.faithfulness for group in audit.groups):
        meanings["Faithfulness"] = (
            "How far the label's probability falls when the words are deleted (comprehensiveness), and when only "
            "they are kept (sufficiency). AOPC is the mean over five shares of the top words."
        )
    meanings["Intervals"] = _intervals(audit)
    meanings["Differences"] = _differences(audit)
    meanings["Release gate"] = _gate(audit)
    return {term: meaning for term, meaning in meanings.items() if meaning}


def _agreement_terms(audit: Audit) -> dict[str, str]:
    meanings = {}
    if any(group.roc_auc for group in audit.groups):
        meanings["ROC AUC"] = "How often a word that a person marked outscores one that they did not."
        meanings["Token F1, AUPRC"] = (
            "As in ERASER. F1 takes as many top words as people mark on average in that language."
        )
    if any(group.rbo_ext for group in audit.groups):
        meanings["RBO_EXT"] = "How far the person's ranking matches the model's top words. First places count most."
    if not meanings:
        return {}
    meanings["Word length, random"] = (
        "The same figures with no model: longer words first, or the mean over all orders. "
        "A figure that does not beat word length says little about the model."
    )
    leads = [each for run in audit.baseline_tests for each in run.comparisons if not each.too_few_texts]
    if tests := _tests_by_metric(leads):
        meanings["Word length, random"] += f" The model is held against each, text by text and one-sided: {tests}."
    meanings["Limits"] = "Agreement with people does not show that the model used those words."
    return meanings


def _intervals(audit: Audit) -> str:
    """Names the figures that have Wilson's interval, unless there are no others."""
    methods = {figure.interval for group in audit.groups for _, figure in _shown_figures(group)}
    sentences = []
    if "bootstrap" in methods:
        sentences.append(f"Percentiles of {RESAMPLES:,} bootstrap samples of the texts, with seed {audit.seed}.")
    if "wilson" in methods:
        names = dict.fromkeys(
            f"{name} in {wording.language_name(group.language)}"
            for group in audit.groups
            for name, figure in _shown_figures(group)
            if figure.interval == "wilson"
        )
        which = f": {wording.listed(names)}" if "bootstrap" in methods else ""
        sentences.append(f"Wilson's score interval where every text has the same value{which}.")
    if "too_few_texts" in methods:
        sentences.append(f"A figure of fewer than {FEWEST_TEXTS} texts has no interval, and is not tested.")
    if any(group.annotators for group in audit.groups):
        sentences.append("A text counts once, as the mean over its annotators.")
    return " ".join(sentences)


def _differences(audit: Audit) -> str:
    if not (tests := _tests_by_metric([each for run in audit.language_tests for each in run.comparisons])):
        return ""
    caveat = " Annotators and translations can differ between languages, as well as the model."
    return (
        f"{wording.capitalised(tests)}. After Holm's correction, a run with no true difference shows one at most "
        f"{100 * audit.alpha:g}% of the time.{caveat if _compares_agreement(audit) else ''}"
    )


def _compares_agreement(audit: Audit) -> bool:
    return any(each.metric != "accuracy" for run in audit.language_tests for each in run.comparisons)


def _gate(audit: Audit) -> str:
    if not audit.gate or not (tests := _tests_by_metric(audit.gate.changes)):
        return ""
    return (
        f"Text by text and one-sided: {tests}. A fall fails if it exceeds the margin, and its p is below "
        f"{audit.alpha:g} after Holm's correction."
    )


def _tests_by_metric(differences: Iterable[TestedDifference | Change]) -> str:
    """As in "McNemar's exact test for accuracy, and a paired t-test for ROC AUC and RBO_EXT"."""
    metrics: dict[str, dict[str, None]] = {}
    for each in differences:
        if each.test:
            metrics.setdefault(each.test, {})[each.metric] = None
    return ", and ".join(f"{_TESTS[test]} for {wording.metric_names(names)}" for test, names in metrics.items())


def _shown_figures(group: Group) -> Iterator[tuple[str, Figure]]:
    """Each figure in the report's tables, with a name for its row or its column."""
    if group.accuracy:
        yield "accuracy", group.accuracy
    other = group.other_importance
    rows: dict[str, Agreements] = {
        "": group,
        f" of {other} scores": getattr(group, other),
        " of word length": group.baselines.word_length,
        " at random": group.baselines.random,
    }
    for row, agreements in rows.items():
        for metric in Agreements.model_fields:
            if figure := getattr(agreements, metric):
                yield NAMES[metric] + row, figure
    for figure in group.faithfulness.values():
        yield "faithfulness", figure
