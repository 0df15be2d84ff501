"""Across runs: the spread over seeds, and whether the more accurate also agree more with people."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit.report import AGREEMENT_METRICS, Correlation, Group, Metric, SeedSummary, Spread

_SEED_ENDING = re.compile(r"([-_. ]seed[-_]?\d+)?(@[0-9a-f]{8})?$")
_FEWEST_POINTS = 4
_NO_SPREAD = 1e-9


class CorrelatedPoint(NamedTuple):
    """One group's mean accuracy and mean agreement."""

    group: Group
    accuracy: float
    agreement: float


def without_seed(model: str) -> str:
    """The name that the seeds of a model share: without an ending such as -seed2, or the digits of its weights."""
    return _SEED_ENDING.sub("", model, count=1)


def over_seeds(groups: Sequence[Group]) -> list[SeedSummary]:
    """For each model, method and language, the mean and the deviation over its seeds, even if there is one."""
    seeds_by_setting: dict[tuple[str, str, str | None], list[Group]] = {}
    for group in groups:
        setting = (without_seed(group.model), group.method, group.language)
        seeds_by_setting.setdefault(setting, []).append(group)
    return [
        SeedSummary(
            model=model,
            method=method,
            language=language,
            runs=len(seeds),
            accuracy=_spread(seeds, "accuracy"),
            roc_auc=_spread(seeds, "roc_auc"),
            rbo_ext=_spread(seeds, "rbo_ext"),
        )
        for (model, method, language), seeds in seeds_by_setting.items()
    ]


def correlated_points(groups: Sequence[Group], metric: Metric) -> list[CorrelatedPoint]:
    """One for each group that has enough texts for both accuracy and `metric`."""
    points = []
    for group in groups:
        accuracy = group.accuracy
        agreement = group.figure(metric)
        if accuracy and agreement and not (accuracy.has_too_few_texts or agreement.has_too_few_texts):
            points.append(CorrelatedPoint(group, accuracy.mean, agreement.mean))
    return points


def correlations(groups: Sequence[Group]) -> list[Correlation]:
    """Of accuracy with each metric of agreement, where there are enough points and they vary in both."""
    by_metric = [_correlation(correlated_points(groups, metric), metric) for metric in AGREEMENT_METRICS]
    return [correlation for correlation in by_metric if correlation]


def _correlation(points: Sequence[CorrelatedPoint], metric: Metric) -> Correlation | None:
    accuracies = [point.accuracy for point in points]
    agreements = [point.agreement for point in points]
    if len(points) < _FEWEST_POINTS or not _varies(accuracies) or not _varies(agreements):
        return None
    from scipy.stats import pearsonr, spearmanr

    spearman = spearmanr(accuracies, agreements)
    pearson = pearsonr(accuracies, agreements)
    # scipy gives p = 0 for points in perfect order, though two of their n! orders are perfect by chance.
    least_p = 2 / math.factorial(len(points))
    return Correlation(
        metric=metric,
        points=len(points),
        spearman=spearman.statistic,
        spearman_p=max(spearman.pvalue, least_p),
        pearson=pearson.statistic,
        pearson_p=pearson.pvalue,
    )


def _varies(values: Sequence[float]) -> bool:
    return max(values) - min(values) > _NO_SPREAD


def _spread(seeds: Sequence[Group], metric: Metric) -> Spread | None:
    figures = [seed.figure(metric) for seed in seeds]
    means = [figure.mean for figure in figures if figure]
    if not means:
        return None
    return Spread(mean=statistics.fmean(means), deviation=statistics.stdev(means) if len(means) > 1 else None)
