"""Accuracy, ROC AUC, precision, recall and false positives, each with its 95% interval."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from whyword.arrays import Floats, Masks
from whyword.evaluation import statistics
from whyword.evaluation.debugging.outcomes import Outcomes
from whyword.evaluation.debugging.report import Figures, LabelFigures, Slice
from whyword.evaluation.debugging.slicing import SliceRows, once_each
from whyword.evaluation.statistics import Estimate, share


class _Area(NamedTuple):
    """One label's ROC AUC."""

    value: float
    influences: Floats
    """How far each row moves it, [rows]. Their squares add up to its variance (DeLong et al. 1988)."""
    rarer_count: int
    """The rows that have the label, or those that lack it, whichever are fewer."""


def figures_of(outcomes: Outcomes, thresholds: Mapping[str, float]) -> Figures:
    """Rows without a gold label are only counted."""
    labelled = outcomes.labelled()
    areas = [_area(labelled.probabilities[:, index], labelled.gold[:, index]) for index in range(len(outcomes.labels))]
    label_figures = [
        _label_figures(labelled, index, area, thresholds.get(outcomes.labels[index]))
        for index, area in enumerate(areas)
    ]
    return Figures(
        count=len(outcomes.right),
        predicted=dict(zip(outcomes.labels, outcomes.chosen.sum(axis=0).tolist(), strict=True)),
        accuracy=share(labelled.right.sum(), len(labelled.right)),
        roc_auc=_mean_area([area for area in areas if area]),
        labels=label_figures if len(labelled.right) else [],
    )


def slices_of(
    outcomes: Outcomes, slices: Sequence[SliceRows], thresholds: Mapping[str, float], *, alpha: float
) -> list[Slice]:
    """Each slice's figures, and whether the model is less often right there than in the other rows."""

    def right_among(rows: Masks) -> Floats:
        return outcomes.right[once_each(rows, outcomes.identities)]

    gaps = [statistics.unpaired(right_among(part.rows), right_among(~part.rows)) for part in slices]
    p_values = statistics.holm([statistics.p_of_a_fall(gap) for gap in gaps])
    return [
        Slice(
            by=part.by, value=part.value, is_worse=p < alpha, **dict(figures_of(outcomes.where(part.rows), thresholds))
        )
        for part, p in zip(slices, p_values, strict=True)
    ]


def _label_figures(labelled: Outcomes, index: int, area: _Area | None, threshold: float | None) -> LabelFigures:
    chosen = labelled.chosen[:, index]
    gold = labelled.gold[:, index]
    support = int(gold.sum())
    true_positives = int((chosen & gold).sum())
    false_positives = int((chosen & ~gold).sum())
    return LabelFigures(
        label=labelled.labels[index],
        threshold=threshold,
        support=support,
        precision=share(true_positives, true_positives + false_positives),
        recall=share(true_positives, support),
        false_positives=false_positives,
        false_positive_rate=share(false_positives, len(gold) - support),
        roc_auc=_mean_area([area] if area else []),
    )


def _area(scores: Floats, gold: Masks) -> _Area | None:
    """None unless some rows have the label and some lack it."""
    positive_count = int(gold.sum())
    negative_count = len(gold) - positive_count
    if not positive_count or not negative_count:
        return None
    ranks = rankdata(scores)
    beats = (ranks[gold] - rankdata(scores[gold])) / negative_count
    is_beaten = 1 - (ranks[~gold] - rankdata(scores[~gold])) / positive_count
    value = float(beats.mean())
    influences = np.empty(len(gold))
    influences[gold] = (beats - value) / positive_count
    influences[~gold] = (is_beaten - value) / negative_count
    return _Area(value, influences, min(positive_count, negative_count))


def _mean_area(areas: Sequence[_Area]) -> Estimate | None:
    """The interval is Wilson's for a share with the same variance, which keeps it honest near 1."""
    if not areas:
        return None
    mean = float(np.mean([area.value for area in areas]))
    influences = np.mean([area.influences for area in areas], axis=0)
    variance = float(np.sum(influences**2))
    rarest_count = min(area.rarer_count for area in areas)
    worth_in_rows = mean * (1 - mean) / variance if variance > 0 else rarest_count
    low, high = statistics.wilson_interval(mean, worth_in_rows)
    return Estimate(mean=mean, low=low, high=high, count=len(influences))
