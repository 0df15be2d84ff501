"""A release gate: whether a new model does worse than the old one on the same texts."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.audit import matching, wording
from whyword.evaluation.audit.corpus import Corpus
from whyword.evaluation.audit.report import FEWEST_TEXTS, NAMES, Change, Gate, Metric
from whyword.evaluation.audit.tally import unlike_settings
from whyword.schema import quote_some

_ROUNDING = 1e-12


def judge(new: Corpus, old: Corpus, *, margin: float, alpha: float) -> Gate:
    """A fall fails if it exceeds `margin`, and a one-sided paired test finds it after Holm's correction.

    So does whatever could hide a fall: an unfinished batch, or anything that the old results measured and the new do
    not.
    """
    old_model, new_model = _only_model(old, "--against"), _only_model(new, "the results")
    reasons = [f"{batch}." for batch in dict.fromkeys([*new.unfinished, *old.unfinished])]
    new_tallies = {(tally.method, tally.language): tally for tally in new.tallies}
    matches = []
    for old_tally in old.tallies:
        new_tally = new_tallies.get((old_tally.method, old_tally.language))
        reasons += matching.missing_rows(old_tally, new_tally, new)
        if new_tally is None:
            continue
        if unlike := unlike_settings(new_tally.settings, old_tally.settings):
            raise InvalidInput(f"--against: the two differ in {', '.join(unlike)}; explain both alike")
        matches.append(matching.match(old_tally, new_tally))
        reasons += matching.lost_measures(matches[-1])

    changes = _changes(matches, margin=margin, alpha=alpha)
    if not changes and not reasons:
        raise InvalidInput("--against: no old text has a gold label or a rationale, so there is nothing to compare")
    reasons += [f"For {_group_name(each)}, {_fall(each)}." for each in changes if each.failed]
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


def _only_model(corpus: Corpus, side: str) -> str:
    if len(models := list(dict.fromkeys(tally.model for tally in corpus.tallies))) > 1:
        raise InvalidInput(f"{side}: a gate compares one model with another, and these hold {quote_some(models)}")
    return models[0]


def _changes(matches: Sequence[matching.Match], *, margin: float, alpha: float) -> list[Change]:
    attempts = (_unjudged_change(matched, metric) for matched in matches for metric in get_args(Metric))
    measured = [attempt for attempt in attempts if attempt]
    tested = [change for change, _ in measured if change.test]
    p_values = [p for change, p in measured if change.test]
    for change, p_corrected in zip(tested, statistics.holm(p_values), strict=True):
        is_past_margin = _is_past_margin(change, margin)
        change.p_corrected = p_corrected
        change.failed = is_past_margin and p_corrected < alpha
        change.too_few_texts = is_past_margin and not change.failed
    return [change for change, _ in measured]


def _unjudged_change(matched: matching.Match, metric: Metric) -> tuple[Change, float] | None:
    """With the one-sided p-value of its being no fall. None if no text has the metric in both results."""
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
    return change, difference.p / 2 if difference and difference.mean < 0 else 1.0


def _what_passing_shows(changes: Sequence[Change], margin: float) -> str:
    """What the texts are too few to tell comes first, then what held, and how much of a fall could still hide."""
    sentences = [
        f"Too few texts to tell for {_group_name(each)}: {_fall(each)} on {wording.counted(each.count, 'text')}."
        for each in changes
        if each.too_few_texts and _is_past_margin(each, margin)
    ]
    untested = [each for each in changes if each.too_few_texts and not _is_past_margin(each, margin)]
    if untested:
        sentences.append(f"Too few texts to tell about {_metrics_and_groups(untested)}.")
    if held := [each for each in changes if not each.too_few_texts]:
        allowed = f"{100 * margin:g} point{'' if margin == 0.01 else 's'}"
        sentences.append(f"On these texts there is no fall of more than {allowed} in {_metrics_and_groups(held)}.")
        if (largest_fall := -min(each.low for each in held)) > margin:
            sentences.append(f"Those intervals leave room for a fall of {wording.points(largest_fall)}.")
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
    return f"{NAMES[change.metric]} fell by {wording.points(change.old - change.new)}"
