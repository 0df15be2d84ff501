"""Whether one run's accuracy or agreement differs between languages."""

from collections.abc import Sequence
from itertools import combinations
from typing import get_args

import numpy as np

from whyword.arrays import Floats
from whyword.evaluation import statistics
from whyword.evaluation.audit.report import NAMES, Comparison, Metric
from whyword.evaluation.audit.tally import Tally

_NAMED_PAIRS = 6


def compare(tallies: Sequence[Tally], *, alpha: float) -> list[Comparison]:
    """Every pair of languages on every metric, with Holm's correction over all of those tests.

    Two languages are paired by id where at least half of the smaller one's texts have a translation.
    """
    ids = {tally.language: by_id(tally) for tally in tallies}
    tests = []
    for one, other in combinations([tally for tally in tallies if tally.language], 2):
        first, second = ids[one.language], ids[other.language]
        shared = [name for name in first if name in second]
        parallel = 2 * len(shared) >= min(len(one.ids), len(other.ids))
        rows = [[found[name] for name in shared] for found in (first, second)]
        for metric in get_args(Metric):
            a, b = one.column(metric), other.column(metric)
            difference = statistics.paired(a[rows[0]], b[rows[1]]) if parallel else statistics.unpaired(a, b)
            if difference:
                tests.append((metric, (one.language, other.language), parallel, difference))
    corrected = statistics.holm([difference.p for *_, difference in tests])
    return [
        Comparison(
            metric=metric,
            languages=languages,
            paired=parallel,
            count=found.texts,
            difference=found.mean,
            low=found.low,
            high=found.high,
            p=found.p,
            p_corrected=p,
            significant=p < alpha,
        )
        for (metric, languages, parallel, found), p in zip(tests, corrected, strict=True)
    ]


def by_id(tally: Tally) -> dict[str, int]:
    """The text of each id. An id that names several texts names none."""
    found: dict[str, int] = {}
    for index, name in enumerate(tally.ids):
        if name is not None:
            found[name] = -1 if name in found else index
    return {name: index for name, index in found.items() if index >= 0}


def verdict(comparisons: Sequence[Comparison]) -> str:
    if not comparisons:
        return "Too few texts have a gold label or a rationale to compare the languages."
    sentences, quiet = [], []
    for metric in dict.fromkeys(comparison.metric for comparison in comparisons):
        own = [comparison for comparison in comparisons if comparison.metric == metric]
        found = sorted((each for each in own if each.significant), key=lambda each: -abs(each.difference))
        behind: dict[str, list[str]] = {}
        for each in found[:_NAMED_PAIRS]:
            higher, lower = each.languages if each.difference > 0 else each.languages[::-1]
            behind.setdefault(lower, []).append(f"in {higher} (by {100 * abs(each.difference):.1f} points)")
        name = NAMES[metric][0].upper() + NAMES[metric][1:]
        sentences += [f"{name} is lower in {lower} than {_listed(others, 'and')}." for lower, others in behind.items()]
        if found[_NAMED_PAIRS:]:
            sentences.append(f"{len(found) - _NAMED_PAIRS} more pairs differ in {NAMES[metric]}.")
        if not found:
            reach: Floats = np.abs([(each.low, each.high) for each in own])
            quiet.append((NAMES[metric], f"{100 * reach.max():.0f}"))
    if quiet:
        names, reaches = zip(*quiet, strict=True)
        sentences.append(
            f"No evidence of a difference between the languages in {_listed(names, 'or')}, "
            f"though the intervals leave room for {_listed(reaches, 'and')} points."
        )
    if not all(comparison.paired for comparison in comparisons):
        sentences.append("Not all texts are parallel, so a difference may lie in the texts and not in the language.")
    return " ".join(sentences)


def _listed(items: Sequence[str], last: str) -> str:
    return f" {last} ".join(filter(None, (", ".join(items[:-1]), items[-1])))
