"""Whether one run's accuracy or agreement differs between languages."""

from collections.abc import Sequence
from itertools import combinations
from typing import get_args

import numpy as np

from whyword.evaluation import statistics
from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import FEWEST_TEXTS, NAMES, Comparison, Metric
from whyword.evaluation.audit.tally import GroupTally

_NAMED_PAIRS = 6


def compare(tallies: Sequence[GroupTally], *, alpha: float) -> list[Comparison]:
    """Every pair of languages on every metric, with Holm's correction over all of those tests.

    A test is paired by id where at least half of the smaller side's texts have a translation that has the metric too.
    """
    ids = {tally.language: by_id(tally) for tally in tallies}
    tests = []
    for one, other in combinations([tally for tally in tallies if tally.language], 2):
        first_ids, second_ids = ids[one.language], ids[other.language]
        shared = [name for name in first_ids if name in second_ids]
        first_rows, second_rows = [first_ids[name] for name in shared], [second_ids[name] for name in shared]
        for metric in get_args(Metric):
            first, second = one.column(metric), other.column(metric)
            pair_count = np.count_nonzero(~np.isnan(first[first_rows] - second[second_rows]))
            is_paired = 2 * pair_count >= min(one.count(metric), other.count(metric))
            if is_paired:
                difference = statistics.paired(first[first_rows], second[second_rows])
            else:
                difference = statistics.unpaired(first, second)
            if difference and difference.texts >= FEWEST_TEXTS:
                tests.append((metric, (one.language, other.language), is_paired, difference))
    corrected = statistics.holm([difference.p for *_, difference in tests])
    return [
        Comparison(
            metric=metric,
            languages=languages,
            paired=is_paired,
            test=difference.test,
            count=difference.texts,
            difference=difference.mean,
            low=difference.low,
            high=difference.high,
            p=difference.p,
            p_corrected=p,
            significant=p < alpha,
            too_few_texts=p >= alpha and len(tests) * difference.least_p >= alpha,
        )
        for (metric, languages, is_paired, difference), p in zip(tests, corrected, strict=True)
    ]


def by_id(tally: GroupTally) -> dict[str, int]:
    """The text of each id. An id that names several texts names none."""
    texts: dict[str, int] = {}
    for index, name in enumerate(tally.ids):
        if name is not None:
            texts[name] = -1 if name in texts else index
    return {name: index for name, index in texts.items() if index >= 0}


def verdict(tallies: Sequence[GroupTally], comparisons: Sequence[Comparison]) -> str:
    """For each metric that a text has: the languages that were compared, and why the others were not."""
    language_count = sum(tally.language is not None for tally in tallies)
    judged = [each for each in comparisons if not each.too_few_texts]
    sentences, alike, too_few, partly_measured = [], {}, {}, {}
    for metric in get_args(Metric):
        counts = {tally.language: tally.count(metric) for tally in tallies if tally.language and tally.count(metric)}
        own = [each for each in judged if each.metric == metric]
        compared = [language for language in counts if any(language in each.languages for each in own)]
        if any(each.significant for each in own):
            sentences += _differences(metric, own, compared)
        elif own:
            alike[metric] = wording.listed(compared)
        if len(counts) > max(1, len(compared)):
            too_few[metric] = wording.with_text_counts({name: counts[name] for name in counts if name not in compared})
        if 0 < len(counts) < language_count:
            partly_measured[metric] = wording.listed(counts)

    for languages, metrics in wording.grouped_by_phrase(alike).items():
        room = wording.listed(_room(judged, metric) for metric in metrics)
        sentences.append(
            f"No evidence of a difference between {languages} in {wording.metric_names(metrics, 'or')}, "
            f"though the intervals leave room for {room} points."
        )
    for languages, metrics in wording.grouped_by_phrase(too_few).items():
        sentences.append(f"Too few texts to compare {wording.metric_names(metrics)} in {languages}.")
    for languages, metrics in wording.grouped_by_phrase(partly_measured).items():
        subject = wording.capitalised(wording.metric_names(metrics))
        sentences.append(f"{subject} {'was' if len(metrics) == 1 else 'were'} measured only in {languages}.")
    if not all(each.paired for each in judged):
        sentences.append("Not all texts are parallel, so a difference may lie in the texts and not in the language.")
    return " ".join(sentences)


def _differences(metric: str, comparisons: Sequence[Comparison], compared: Sequence[str]) -> list[str]:
    significant = sorted((each for each in comparisons if each.significant), key=lambda each: -abs(each.difference))
    ahead_of: dict[str, list[str]] = {}
    for each in significant[:_NAMED_PAIRS]:
        higher, lower = each.languages if each.difference > 0 else each.languages[::-1]
        ahead_of.setdefault(lower, []).append(f"in {higher} (by {wording.points(each.difference)})")
    name = wording.capitalised(NAMES[metric])
    sentences = [f"{name} is lower in {lower} than {wording.listed(ahead)}." for lower, ahead in ahead_of.items()]
    if unnamed := significant[_NAMED_PAIRS:]:
        sentences.append(f"It also differs in {wording.counted(len(unnamed), 'more pair')}.")
    if unnamed or len(significant) < len(comparisons):
        sentences.append(f"{name} was compared in {wording.listed(compared)}.")
    return sentences


def _room(comparisons: Sequence[Comparison], metric: str) -> str:
    """The largest difference that an interval allows, in points."""
    largest = 100 * max(max(-each.low, each.high) for each in comparisons if each.metric == metric)
    return f"{largest:.0f}" if largest >= 1 else f"{largest:.1g}"
