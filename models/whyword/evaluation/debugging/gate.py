"""A gate for CI: whether a model is as accurate as an older one, and free of the words that should not matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.evaluation import statistics
from whyword.evaluation.audit.wording import counted, listed, points
from whyword.evaluation.debugging.outcomes import Outcomes
from whyword.evaluation.debugging.report import AccuracyChange, EditOutcome, Gate, IgnoredWord, NewReliance
from whyword.evaluation.debugging.slicing import SliceRows, once_each
from whyword.schema import ModelInfo

_ROUNDING = 1e-12
_MOST_NAMED = 5
_GOLD_LABEL = "the gold label"
_SHARE_THAT_A_LABEL_MAY_LOSE = 0.5
"""Of its recall. A sound repair trades some between the labels, but to give up a rare one hardly shows in accuracy."""


class _Part(NamedTuple):
    by: str | None
    value: str | None
    rows: Masks
    margin: float


def accuracy_changes(
    new_right: Floats,
    old_right: Floats,
    outcomes: Outcomes,
    slices: Sequence[SliceRows],
    *,
    margin: float,
    alpha: float,
) -> list[AccuracyChange]:
    """Of all rows, each slice and each gold label, from each model's 1, 0 or NaN for each row of `outcomes`.

    A fall fails if it is over the margin and McNemar's one-sided test finds it. Half of `alpha` is for all rows, so
    that many slices cannot hide a fall there, and the others share the rest by Holm's correction. The list is empty
    if no row has both answers.
    """
    is_compared = ~np.isnan(new_right + old_right)
    if not is_compared.any():
        return []
    parts = [_Part(None, None, is_compared, margin)]
    parts += [_Part(part.by, part.value, part.rows & is_compared, margin) for part in slices]
    for label, has_label in zip(outcomes.labels, outcomes.gold.T, strict=True):
        rows = has_label & is_compared
        old_recall = old_right[rows].sum() / max(1, rows.sum())
        parts.append(_Part(_GOLD_LABEL, label, rows, max(margin, _SHARE_THAT_A_LABEL_MAY_LOSE * old_recall)))
    parts = [part for part in parts if part.rows.any()]

    distinct_rows = [once_each(part.rows, outcomes.identities) for part in parts]
    differences = [statistics.paired(new_right[rows], old_right[rows]) for rows in distinct_rows]
    p_of_all, *p_of_others = map(statistics.p_of_a_fall, differences)
    p_values = [min(1.0, 2 * p) for p in [p_of_all, *statistics.holm(p_of_others)]]

    changes = []
    for part, difference, p in zip(parts, differences, p_values, strict=True):
        old = float(old_right[part.rows].mean())
        new = float(new_right[part.rows].mean())
        is_past_margin = old - new > part.margin + _ROUNDING
        change = AccuracyChange(
            by=part.by,
            value=part.value,
            count=int(part.rows.sum()),
            old=old,
            new=new,
            low=min(difference.low, new - old) if difference else -1.0,
            high=max(difference.high, new - old) if difference else 1.0,
            p_corrected=p,
            failed=is_past_margin and p < alpha,
            too_few_texts=is_past_margin and p >= alpha,
        )
        changes.append(change)
    return changes


def judge(
    old: ModelInfo,
    *,
    changes: Sequence[AccuracyChange],
    ignored: Sequence[IgnoredWord],
    newly_relies_on: Sequence[NewReliance],
    margin: float,
    gaps: Sequence[str],
) -> Gate:
    """`gaps` are sentences on what was not measured. Each could hide a fall, so each fails the gate."""
    reasons = list(gaps)
    if not changes and not gaps:
        reasons.append("No row has both a gold label and a text that is more than the ignored words.")
    reasons += [f"Accuracy fell {_fall(change)}." for change in changes if change.failed]
    reasons += [_still_moves(word) for word in ignored if word.moves_predictions]
    if reasons:
        sentences = [f"The gate fails against {old.name}.", *reasons]
    else:
        sentences = [f"The gate passes against {old.name}.", *_what_passing_shows(changes, ignored, margin)]
    if newly_relies_on:
        words = _some([f"“{word.text}”" for word in newly_relies_on])
        sentences.append(f"The model newly relies on {words}; see that no shortcut has moved there.")
    return Gate(
        passed=not reasons,
        old=old.name,
        old_fingerprint=old.fingerprint,
        margin=margin,
        verdict=" ".join(sentences),
        reasons=reasons,
        changes=list(changes),
        newly_relies_on=list(newly_relies_on),
    )


def _what_passing_shows(changes: Sequence[AccuracyChange], ignored: Sequence[IgnoredWord], margin: float) -> list[str]:
    overall = changes[0]
    texts = counted(overall.count, "text") + (" without the ignored words" if ignored else "")
    sentences = [f"On {texts}, accuracy is {overall.new:.1%}, and was {overall.old:.1%}."]
    if -overall.low > margin:
        sentences.append(f"That leaves room for a fall of {points(overall.low)}.")
    uncertain = [_fall(change) for change in changes if change.too_few_texts]
    if uncertain:
        sentences.append(f"It may be chance that accuracy fell {_some(uncertain)}.")
    if ignored:
        words = _some([f"“{word.text}”" for word in ignored])
        sentences.append(f"Edits with {words} were not found to move predictions.")
    return sentences


def _fall(change: AccuracyChange) -> str:
    rows = "overall" if change.by is None else f"where {change.by} is {change.value or 'empty'}"
    return f"by {points(change.old - change.new)} {rows}"


def _still_moves(word: IgnoredWord) -> str:
    effects = [_flips("inserting", word.insertion), _flips("deleting", word.deletion)]
    return f"“{word.text}” still moves predictions: {listed(filter(None, effects))}."


def _flips(edit: str, outcome: EditOutcome) -> str | None:
    if not outcome.texts:
        return None
    controls = "" if outcome.control_rate is None else f" (control words {outcome.control_rate:.1%})"
    return f"{edit} it flips {outcome.flips / outcome.texts:.1%} of {counted(outcome.texts, 'text')}{controls}"


def _some(items: Sequence[str]) -> str:
    rest = [f"{len(items) - _MOST_NAMED} more"] if len(items) > _MOST_NAMED else []
    return listed([*items[:_MOST_NAMED], *rest])
