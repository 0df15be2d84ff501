"""Whether one run agrees with people more than a baseline does, which needs no model."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from whyword.evaluation import statistics
from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import (
    AGREEMENT_METRICS,
    BASELINES,
    FEWEST_TEXTS,
    Baseline,
    BaselineComparison,
    Metric,
)
from whyword.evaluation.audit.tally import GroupTally


class _Lead(NamedTuple):
    """The model's metric less a baseline's, in one language."""

    metric: Metric
    baseline: Baseline
    language: str | None
    difference: statistics.Difference

    @property
    def one_sided_p(self) -> float:
        return self.difference.p / 2 if self.difference.mean > 0 else 1.0


def compare(tallies: Sequence[GroupTally], *, alpha: float) -> list[BaselineComparison]:
    """Each language against each baseline, text by text and one-sided, with Holm's correction over all those tests."""
    leads = []
    for metric, baseline, tally in product(AGREEMENT_METRICS, BASELINES, tallies):
        difference = statistics.paired(tally.column(metric), tally.column(f"{baseline}.{metric}"))
        if difference and difference.texts >= FEWEST_TEXTS:
            leads.append(_Lead(metric, baseline, tally.language, difference))

    comparisons = []
    for lead, p_corrected in zip(leads, statistics.holm([lead.one_sided_p for lead in leads]), strict=True):
        is_significant = p_corrected < alpha
        least_p_corrected = len(leads) * lead.difference.least_p / 2
        comparisons.append(
            BaselineComparison(
                metric=lead.metric,
                baseline=lead.baseline,
                language=lead.language,
                test=lead.difference.test,
                count=lead.difference.texts,
                difference=lead.difference.mean,
                low=lead.difference.low,
                high=lead.difference.high,
                p=lead.one_sided_p,
                p_corrected=p_corrected,
                significant=is_significant,
                too_few_texts=not is_significant and least_p_corrected >= alpha,
            )
        )
    return comparisons


def verdict(tallies: Sequence[GroupTally], comparisons: Sequence[BaselineComparison]) -> str:
    """The comparisons in words. It names every language that has agreement, and no other. Empty if none has."""
    has_languages = any(tally.language for tally in tallies)
    standings: dict[str, str] = {}
    too_small: dict[str, str] = {}
    for metric in AGREEMENT_METRICS:
        judged = [test for test in comparisons if test.metric == metric and not test.too_few_texts]
        if judged:
            standings[metric] = _standing(judged, name_languages=has_languages)
        if text_counts := _unjudged_languages(tallies, metric, judged):
            too_small[metric] = wording.with_text_counts(text_counts)

    sentences = []
    for standing, metrics in wording.grouped_by_phrase(standings).items():
        verb = "is" if len(metrics) == 1 else "are"
        sentences.append(f"{wording.metric_names(metrics)} {verb} {standing}.")
    for languages, metrics in wording.grouped_by_phrase(too_small).items():
        sentences.append(f"Too few texts to test {wording.metric_names(metrics)} against the baselines in {languages}.")
    return " ".join(sentences)


def _unjudged_languages(
    tallies: Sequence[GroupTally], metric: Metric, judged: Sequence[BaselineComparison]
) -> dict[str, int]:
    """The number of texts of each language that has the metric, but was not judged against every baseline."""
    text_counts = {}
    for tally in tallies:
        judged_baselines = sum(test.language == tally.language for test in judged)
        if tally.count(metric) and judged_baselines < len(BASELINES):
            text_counts[wording.language_name(tally.language)] = tally.count(metric)
    return text_counts


def _standing(comparisons: Sequence[BaselineComparison], *, name_languages: bool) -> str:
    """As in "above random in en and da, and not clearly above word length in en or da"."""

    def clauses(tests: list[BaselineComparison], relation: str, conjunction: str) -> list[str]:
        languages_by_baseline: dict[str, list[str]] = {}
        for test in tests:
            baseline = test.baseline.replace("_", " ")
            languages_by_baseline.setdefault(baseline, []).append(wording.language_name(test.language))
        phrases = {baseline: wording.listed(names, conjunction) for baseline, names in languages_by_baseline.items()}
        said = []
        for languages, baselines in wording.grouped_by_phrase(phrases).items():
            clause = f"{relation} {wording.listed(baselines, conjunction)}"
            said.append(f"{clause} in {languages}" if name_languages else clause)
        return said

    above = clauses([test for test in comparisons if test.significant], "above", "and")
    not_above = clauses([test for test in comparisons if not test.significant], "not clearly above", "or")
    return ", and ".join(above + not_above)
