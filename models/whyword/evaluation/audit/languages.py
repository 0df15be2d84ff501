"""Whether one run's accuracy or agreement differs between languages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whyword.evaluation import statistics
from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import FEWEST_TEXTS, METRIC_NAMES, METRICS, LanguageComparison, Metric
from whyword.evaluation.audit.tally import GroupTally

_MOST_NAMED_PAIRS = 6


class _Language(NamedTuple):
    code: str
    tally: GroupTally
    text_of_id: dict[str, int]


class _Gap(NamedTuple):
    """The first language's metric less the second's."""

    metric: Metric
    languages: tuple[str, str]
    is_paired: bool
    difference: statistics.Difference


def compare(tallies: Sequence[GroupTally], *, alpha: float) -> list[LanguageComparison]:
    """Every pair of languages on every metric, with Holm's correction over all of those tests."""
    languages = [_Language(tally.language, tally, text_of_each_id(tally)) for tally in tallies if tally.language]
    gaps: list[_Gap] = []
    for first, second in combinations(languages, 2):
        gaps += _gaps(first, second)

    comparisons = []
    for gap, p_corrected in zip(gaps, statistics.holm([gap.difference.p for gap in gaps]), strict=True):
        is_significant = p_corrected < alpha
        least_p_corrected = len(gaps) * gap.difference.least_p
        comparisons.append(
            LanguageComparison(
                metric=gap.metric,
                languages=gap.languages,
                paired=gap.is_paired,
                test=gap.difference.test,
                count=gap.difference.texts,
                difference=gap.difference.mean,
                low=gap.difference.low,
                high=gap.difference.high,
                p=gap.difference.p,
                p_corrected=p_corrected,
                significant=is_significant,
                too_few_texts=not is_significant and least_p_corrected >= alpha,
            )
        )
    return comparisons


def text_of_each_id(tally: GroupTally) -> dict[str, int]:
    """Each id's index among the texts. An id that several texts have is left out."""
    uses = Counter(tally.ids)
    return {text_id: text for text, text_id in enumerate(tally.ids) if text_id is not None and uses[text_id] == 1}


def verdict(tallies: Sequence[GroupTally], comparisons: Sequence[LanguageComparison]) -> str:
    """For each metric that a text has: the languages that were compared, and why the others were not."""
    language_count = sum(tally.language is not None for tally in tallies)
    judged = [test for test in comparisons if not test.too_few_texts]
    sentences = []
    # Each of these has a phrase of languages for a metric. Metrics with the same phrase then share a sentence.
    alike: dict[str, str] = {}
    too_small: dict[str, str] = {}
    measured_only: dict[str, str] = {}
    for metric in METRICS:
        counts = {tally.language: tally.count(metric) for tally in tallies if tally.language and tally.count(metric)}
        tests = [test for test in judged if test.metric == metric]
        compared = [language for language in counts if any(language in test.languages for test in tests)]
        not_compared = {language: count for language, count in counts.items() if language not in compared}
        if any(test.significant for test in tests):
            sentences += _differences(metric, tests, compared)
        elif tests:
            alike[metric] = wording.listed(compared)
        if not_compared and len(counts) > 1:
            too_small[metric] = wording.with_text_counts(not_compared)
        if 0 < len(counts) < language_count:
            measured_only[metric] = wording.listed(counts)

    for languages, metrics in wording.grouped_by_phrase(alike).items():
        room = wording.listed(_largest_possible_difference(judged, metric) for metric in metrics)
        sentences.append(
            f"No evidence of a difference between {languages} in {wording.metric_names(metrics, 'or')}, "
            f"though the intervals leave room for {room} points."
        )
    for languages, metrics in wording.grouped_by_phrase(too_small).items():
        sentences.append(f"Too few texts to compare {wording.metric_names(metrics)} in {languages}.")
    for languages, metrics in wording.grouped_by_phrase(measured_only).items():
        subject = wording.capitalised(wording.metric_names(metrics))
        verb = "was" if len(metrics) == 1 else "were"
        sentences.append(f"{subject} {verb} measured only in {languages}.")
    if not all(test.paired for test in judged):
        sentences.append("Not all texts are parallel, so a difference may lie in the texts and not in the language.")
    return " ".join(sentences)


def _gaps(first: _Language, second: _Language) -> Iterator[_Gap]:
    """One for each metric that enough texts have.

    A test is paired by id where at least half of the smaller side's texts have a translation that has the metric too.
    """
    shared_ids = [text_id for text_id in first.text_of_id if text_id in second.text_of_id]
    first_texts = [first.text_of_id[text_id] for text_id in shared_ids]
    second_texts = [second.text_of_id[text_id] for text_id in shared_ids]
    for metric in METRICS:
        first_values = first.tally.column(metric)
        second_values = second.tally.column(metric)
        first_shared = first_values[first_texts]
        second_shared = second_values[second_texts]
        pair_count = int(np.count_nonzero(~np.isnan(first_shared - second_shared)))
        is_paired = 2 * pair_count >= min(first.tally.count(metric), second.tally.count(metric))
        if is_paired:
            difference = statistics.paired(first_shared, second_shared)
        else:
            difference = statistics.unpaired(first_values, second_values)
        if difference and difference.texts >= FEWEST_TEXTS:
            yield _Gap(metric, (first.code, second.code), is_paired, difference)


def _differences(metric: str, tests: Sequence[LanguageComparison], compared: Sequence[str]) -> list[str]:
    """Sentences that name the largest of the significant differences in one metric."""
    significant = [test for test in tests if test.significant]
    significant.sort(key=lambda test: -abs(test.difference))
    leads_over: dict[str, list[str]] = {}
    for test in significant[:_MOST_NAMED_PAIRS]:
        higher, lower = test.languages if test.difference > 0 else test.languages[::-1]
        leads_over.setdefault(lower, []).append(f"in {higher} (by {wording.points(test.difference)})")
    name = wording.capitalised(METRIC_NAMES[metric])
    sentences = [f"{name} is lower in {lower} than {wording.listed(leads)}." for lower, leads in leads_over.items()]
    unnamed = significant[_MOST_NAMED_PAIRS:]
    if unnamed:
        sentences.append(f"It also differs in {wording.counted(len(unnamed), 'more pair')}.")
    if unnamed or len(significant) < len(tests):
        sentences.append(f"{name} was compared in {wording.listed(compared)}.")
    return sentences


def _largest_possible_difference(tests: Sequence[LanguageComparison], metric: str) -> str:
    """The largest that an interval allows, in points."""
    largest = 100 * max(max(-test.low, test.high) for test in tests if test.metric == metric)
    return f"{largest:.0f}" if largest >= 1 else f"{largest:.1g}"
