"""Whether one run agrees with people more than a baseline does, which needs no model."""

from collections.abc import Sequence
from itertools import product
from typing import get_args

from whyword.evaluation import statistics
from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import FEWEST_TEXTS, Baseline, BaselineComparison, Metric
from whyword.evaluation.audit.tally import GroupTally

_AGREEMENTS: tuple[Metric, ...] = ("roc_auc", "rbo_ext")


def compare(tallies: Sequence[GroupTally], *, alpha: float) -> list[BaselineComparison]:
    """Each language against each baseline, text by text and one-sided, with Holm's correction over all those tests."""
    tests = []
    for metric, baseline, tally in product(_AGREEMENTS, get_args(Baseline), tallies):
        lead = statistics.paired(tally.column(metric), tally.column(f"{baseline}.{metric}"))
        if lead and lead.texts >= FEWEST_TEXTS:
            tests.append((metric, baseline, tally.language, lead))
    p_values = [lead.p / 2 if lead.mean > 0 else 1.0 for *_, lead in tests]
    corrected = statistics.holm(p_values)
    return [
        BaselineComparison(
            metric=metric,
            baseline=baseline,
            language=language,
            test=lead.test,
            count=lead.texts,
            difference=lead.mean,
            low=lead.low,
            high=lead.high,
            p=p,
            p_corrected=p_corrected,
            significant=p_corrected < alpha,
            too_few_texts=p_corrected >= alpha and len(tests) * lead.least_p / 2 >= alpha,
        )
        for (metric, baseline, language, lead), p, p_corrected in zip(tests, p_values, corrected, strict=True)
    ]


def verdict(tallies: Sequence[GroupTally], comparisons: Sequence[BaselineComparison]) -> str:
    """It names every language that has agreement, and no other. Empty if none has."""
    standings: dict[str, str] = {}
    too_few: dict[str, str] = {}
    name_languages = any(tally.language for tally in tallies)
    for metric in _AGREEMENTS:
        judged = [each for each in comparisons if each.metric == metric and not each.too_few_texts]
        if judged:
            standings[metric] = _standing(judged, name_languages=name_languages)
        unjudged = {
            wording.language_name(tally.language): tally.count(metric)
            for tally in tallies
            if tally.count(metric) and sum(each.language == tally.language for each in judged) < len(get_args(Baseline))
        }
        if unjudged:
            too_few[metric] = wording.with_text_counts(unjudged)
    sentences = [
        f"{wording.metric_names(metrics)} {'is' if len(metrics) == 1 else 'are'} {standing}."
        for standing, metrics in wording.grouped_by_phrase(standings).items()
    ]
    sentences += [
        f"Too few texts to test {wording.metric_names(metrics)} against the baselines in {languages}."
        for languages, metrics in wording.grouped_by_phrase(too_few).items()
    ]
    return " ".join(sentences)


def _standing(comparisons: Sequence[BaselineComparison], *, name_languages: bool) -> str:
    """As in "above random in en and da, and not clearly above word length in en or da"."""
    clauses = []
    for is_above, relation, conjunction in (True, "above", "and"), (False, "not clearly above", "or"):
        languages: dict[str, list[str]] = {}
        for each in comparisons:
            if each.significant == is_above:
                languages.setdefault(each.baseline.replace("_", " "), []).append(wording.language_name(each.language))
        places = {baseline: wording.listed(names, conjunction) for baseline, names in languages.items()}
        for place, baselines in wording.grouped_by_phrase(places).items():
            clause = f"{relation} {wording.listed(baselines, conjunction)}"
            clauses.append(f"{clause} in {place}" if name_languages else clause)
    return ", and ".join(clauses)
