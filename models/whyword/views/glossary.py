"""How to read an audit: a meaning for each figure that it has, and each method that ran."""

from collections.abc import Iterable, Iterator
from itertools import chain

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import (
    FEWEST_TEXTS,
    METRIC_NAMES,
    Agreements,
    Audit,
    Change,
    Figure,
    Group,
    TestedDifference,
)
from whyword.evaluation.statistics import RESAMPLES

_TEST_NAMES = {
    "mcnemar": "McNemar's exact test",
    "paired_t": "a paired t-test",
    "fisher": "Fisher's exact test",
    "welch": "Welch's t-test",
}
_PROBABILITY_CHANGE = "the label's probability falls"
_VALUE_CHANGE = "the value moves, up or down,"


def terms(audit: Audit) -> dict[str, str]:
    """Each term with its meaning, in the order in which they are shown."""
    meanings = _agreement_terms(audit)
    if any(group.faithfulness for group in audit.groups):
        changes = {_VALUE_CHANGE if group.explains_values else _PROBABILITY_CHANGE for group in audit.groups}
        meanings["Faithfulness"] = (
            f"How far {' or '.join(sorted(changes))} when the words are deleted (comprehensiveness), and when only "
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
    comparisons = chain.from_iterable(test.comparisons for test in audit.baseline_tests)
    tests = _tests_by_metric(comparison for comparison in comparisons if not comparison.too_few_texts)
    if tests:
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
        which = f": {wording.listed(_with_wilsons_interval(audit))}" if "bootstrap" in methods else ""
        sentences.append(f"Wilson's score interval where every text has the same value{which}.")
    if "too_few_texts" in methods:
        sentences.append(f"A figure of fewer than {FEWEST_TEXTS} texts has no interval, and is not tested.")
    if any(group.annotators for group in audit.groups):
        sentences.append("A text counts once, as the mean over its annotators.")
    return " ".join(sentences)


def _with_wilsons_interval(audit: Audit) -> list[str]:
    """Phrases such as "accuracy in da", each once."""
    phrases = []
    for group in audit.groups:
        language = wording.language_name(group.language)
        phrases += [f"{name} in {language}" for name, figure in _shown_figures(group) if figure.interval == "wilson"]
    return list(dict.fromkeys(phrases))


def _differences(audit: Audit) -> str:
    comparisons = [comparison for test in audit.language_tests for comparison in test.comparisons]
    tests = _tests_by_metric(comparisons)
    if not tests:
        return ""
    meaning = (
        f"{wording.capitalised(tests)}. After Holm's correction, a run with no true difference shows one at most "
        f"{100 * audit.alpha:g}% of the time."
    )
    if any(comparison.metric != "accuracy" for comparison in comparisons):
        meaning += " Annotators and translations can differ between languages, as well as the model."
    return meaning


def _gate(audit: Audit) -> str:
    tests = _tests_by_metric(audit.gate.changes) if audit.gate else ""
    if not tests:
        return ""
    return (
        f"Text by text and one-sided: {tests}. A fall fails if it exceeds the margin, and its p is below "
        f"{audit.alpha:g} after Holm's correction."
    )


def _tests_by_metric(differences: Iterable[TestedDifference | Change]) -> str:
    """As in "McNemar's exact test for accuracy, and a paired t-test for ROC AUC and RBO_EXT"."""
    metrics_by_test: dict[str, list[str]] = {}
    for difference in differences:
        if difference.test:
            metrics_by_test.setdefault(difference.test, []).append(difference.metric)
    phrases = [
        f"{_TEST_NAMES[test]} for {wording.metric_names(dict.fromkeys(metrics))}"
        for test, metrics in metrics_by_test.items()
    ]
    return ", and ".join(phrases)


def _shown_figures(group: Group) -> Iterator[tuple[str, Figure]]:
    """Each figure in the report's tables, with a name for it such as "AUPRC of word length"."""
    if group.accuracy:
        yield "accuracy", group.accuracy
    agreements_by_suffix: dict[str, Agreements] = {"": group}
    for row_name, agreements in group.agreements_to_compare.items():
        suffix = " at random" if row_name == "random" else f" of {row_name}"
        agreements_by_suffix[suffix] = agreements
    for suffix, agreements in agreements_by_suffix.items():
        for metric in Agreements.model_fields:
            if figure := agreements.figure(metric):
                yield METRIC_NAMES[metric] + suffix, figure
    for figure in group.faithfulness.values():
        yield "faithfulness", figure
