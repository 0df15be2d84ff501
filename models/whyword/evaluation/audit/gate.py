"""A release gate: whether a new model does worse than the old one on the same texts."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.audit import matching, wording
from whyword.evaluation.audit.corpus import TalliedResults
from whyword.evaluation.audit.report import FEWEST_TEXTS, METRIC_NAMES, METRICS, Change, Gate, Metric
from whyword.evaluation.audit.tally import unlike_settings
from whyword.schema import quote_some

_ROUNDING = 1e-12


class _UnjudgedChange(NamedTuple):
    """A change before Holm's correction, with the one-sided p-value of its being no fall."""

    change: Change
    p: float


def judge(new: TalliedResults, old: TalliedResults, *, margin: float, alpha: float) -> Gate:
    """The gate fails on a fall that exceeds `margin`, if a one-sided paired test finds it after Holm's correction.

    It also fails on whatever could hide a fall: an unfinished batch, or anything that the old results measured and
    the new do not. Results that cannot be compared raise `InvalidInput`.
    """
    old_model = _only_model(old, field="against")
    new_model = _only_model(new, field="results")
    reasons = [f"{batch}." for batch in dict.fromkeys([*new.unfinished, *old.unfinished])]
    new_tallies = {(tally.method, tally.language): tally for tally in new.tallies}
    matches = []
    for old_tally in old.tallies:
        new_tally = new_tallies.get((old_tally.method, old_tally.language))
        reasons += matching.missing_rows(old_tally, new_tally, new)
        if new_tally is None:
            continue
        if unlike := unlike_settings(new_tally.settings, old_tally.settings):
            raise InvalidInput(f"the two differ in {', '.join(unlike)}; explain both alike", field="against")
        matched = matching.match(old_tally, new_tally)
        matches.append(matched)
        reasons += matching.lost_measures(matched)

    changes = _changes(matches, margin=margin, alpha=alpha)
    if not changes and not reasons:
        raise InvalidInput(
            "no old text has a gold label or a rationale, so there is nothing to compare", field="against"
        )
    reasons += [f"For {_group_name(change)}, {_fall(change)}." for change in changes if change.failed]
    if reasons:
        verdict = f"The gate fails, from {old_model} to {new_model}. {' '.join(reasons)}"
    else:
        verdict = f"The gate passes, from {old_model} to {new_model}. {_what_passing_shows(changes, margin)}"
    return Gate(
        old=old_model,
        new=new_model,
        margin=margin,
        passed=not reasons,
        verdict=verdict,
        reasons=reasons,
        changes=changes,
    )


def _only_model(results: TalliedResults, *, field: str) -> str:
    models = list(dict.fromkeys(tally.model for tally in results.tallies))
    if len(models) > 1:
        raise InvalidInput(f"a gate compares one model with another, and these hold {quote_some(models)}", field=field)
    return models[0]


def _changes(matches: Sequence[matching.MatchedGroup], *, margin: float, alpha: float) -> list[Change]:
    measured = []
    for matched, metric in product(matches, METRICS):
        if unjudged := _unjudged_change(matched, metric):
            measured.append(unjudged)
    tested = [unjudged for unjudged in measured if unjudged.change.test]
    corrected = statistics.holm([unjudged.p for unjudged in tested])
    for (change, _), p_corrected in zip(tested, corrected, strict=True):
        is_past_margin = _is_past_margin(change, margin)
        change.p_corrected = p_corrected
        change.failed = is_past_margin and p_corrected < alpha
        change.too_few_texts = is_past_margin and not change.failed
    return [unjudged.change for unjudged in measured]


def _unjudged_change(matched: matching.MatchedGroup, metric: Metric) -> _UnjudgedChange | None:
    """None if no text has the metric in both results."""
    old_values, new_values = matched.columns(metric)
    in_both = ~np.isnan(old_values + new_values)
    if not in_both.any():
        return None
    count = int(in_both.sum())
    difference = statistics.paired(new_values, old_values) if count >= FEWEST_TEXTS else None
    change = Change(
        method=matched.old.method,
        language=matched.old.language,
        metric=metric,
        count=count,
        old=float(old_values[in_both].mean()),
        new=float(new_values[in_both].mean()),
        low=difference.low if difference else -1.0,
        high=difference.high if difference else 1.0,
        test=difference.test if difference else None,
        p_corrected=1.0,
        failed=False,
        too_few_texts=difference is None,
    )
    return _UnjudgedChange(change, statistics.p_of_a_fall(difference))


def _what_passing_shows(changes: Sequence[Change], margin: float) -> str:
    """First what the texts are too few to tell, then what held, and then how much of a fall could still hide."""
    sentences = []
    untested = []
    held = []
    for change in changes:
        if not change.too_few_texts:
            held.append(change)
        elif _is_past_margin(change, margin):
            texts = wording.counted(change.count, "text")
            sentences.append(f"Too few texts to tell for {_group_name(change)}: {_fall(change)} on {texts}.")
        else:
            untested.append(change)
    if untested:
        sentences.append(f"Too few texts to tell about {_metrics_and_groups(untested)}.")
    if held:
        allowed = "1 point" if margin == 0.01 else f"{100 * margin:g} points"
        sentences.append(f"On these texts there is no fall of more than {allowed} in {_metrics_and_groups(held)}.")
        largest_possible_fall = -min(change.low for change in held)
        if largest_possible_fall > margin:
            sentences.append(f"Those intervals leave room for a fall of {wording.points(largest_possible_fall)}.")
    return " ".join(sentences)


def _metrics_and_groups(changes: Sequence[Change]) -> str:
    """As in "accuracy for en (lrp) or da (lrp); or ROC AUC or RBO_EXT for en (lrp)"."""
    groups: dict[str, list[str]] = {}
    for change in changes:
        groups.setdefault(change.metric, []).append(_group_name(change))
    phrases = {metric: wording.listed(names, "or") for metric, names in groups.items()}
    return "; or ".join(
        f"{wording.metric_names(metrics, 'or')} for {names}"
        for names, metrics in wording.grouped_by_phrase(phrases).items()
    )


def _is_past_margin(change: Change, margin: float) -> bool:
    return change.old - change.new > margin + _ROUNDING


def _group_name(change: Change) -> str:
    return matching.group_name(change.method, change.language)


def _fall(change: Change) -> str:
    return f"{METRIC_NAMES[change.metric]} fell by {wording.points(change.old - change.new)}"
