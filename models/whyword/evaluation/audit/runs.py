"""Across runs: the spread over seeds, and whether the more accurate also agree more with people."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import get_args

from whyword.evaluation.audit.report import Correlation, Group, Metric, Seeds, Spread

_SEED = re.compile(r"([-_. ]seed[-_]?\d+)?(@[0-9a-f]{8})?$")
_FEWEST_POINTS = 4


def without_seed(model: str) -> str:
    """Models are seeds of one if they share a name, or differ only in an ending such as -seed2."""
    return _SEED.sub("", model, count=1)


def over_seeds(groups: Sequence[Group]) -> list[Seeds]:
    found: dict[tuple[str, str, str | None], list[Group]] = {}
    for group in groups:
        found.setdefault((without_seed(group.model), group.method, group.language), []).append(group)
    return [
        Seeds(
            model=model,
            method=method,
            language=language,
            runs=len(runs),
            **{metric: _spread(runs, metric) for metric in get_args(Metric)},
        )
        for (model, method, language), runs in found.items()
    ]


def correlated_groups(groups: Sequence[Group], metric: str) -> list[Group]:
    """Those that have enough texts for both accuracy and `metric`."""
    return [
        group
        for group in groups
        if all(figure and not figure.has_too_few_texts for figure in (group.accuracy, getattr(group, metric)))
    ]


def correlations(groups: Sequence[Group]) -> list[Correlation]:
    found = []
    for metric in get_args(Metric)[1:]:
        points = [(g.accuracy.mean, getattr(g, metric).mean) for g in correlated_groups(groups, metric) if g.accuracy]
        axes = list(zip(*points, strict=True))
        if len(points) >= _FEWEST_POINTS and all(max(axis) - min(axis) > 1e-9 for axis in axes):
            from scipy.stats import pearsonr, spearmanr

            (spearman, spearman_p), (pearson, pearson_p) = spearmanr(*axes), pearsonr(*axes)
            # scipy gives p = 0 for points in perfect order, though two of their n! orders are perfect by chance.
            spearman_p = max(spearman_p, 2 / math.factorial(len(points)))
            found.append(
                Correlation(
                    metric=metric,
                    points=len(points),
                    spearman=spearman,
                    spearman_p=spearman_p,
                    pearson=pearson,
                    pearson_p=pearson_p,
                )
            )
    return found


def _spread(runs: Sequence[Group], metric: str) -> Spread | None:
    if not (means := [estimate.mean for run in runs if (estimate := getattr(run, metric))]):
        return None
    return Spread(mean=statistics.fmean(means), deviation=statistics.stdev(means) if means[1:] else None)
