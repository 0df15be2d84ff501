"""The words that decide a model's predictions, and did not decide an older one's."""

from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats
from whyword.evaluation import statistics
from whyword.evaluation.debugging.report import NewReliance
from whyword.workflows.debugging.editing import Edit
from whyword.workflows.debugging.findings import Listed, flip_trials
from whyword.workflows.debugging.predictor import Predictor
from whyword.workflows.debugging.stages import COMPARING, Timetable
from whyword.workflows.debugging.study import Claim

_MOST_EDITS_OF_A_KIND = 40
_LEAST_TIMES_THE_OLD_RATE = 2


def newly_relied_on(
    relies_on: Sequence[Listed], old: Predictor, timetable: Timetable, *, alpha: float
) -> list[NewReliance]:
    """The same edits run on the old model. A word is new if it now flips at least twice as often, and not by chance."""
    reliances = []
    p_values = []
    for entry in timetable.steps(COMPARING, relies_on, total=len(relies_on)):
        suspect, deletions, insertions = entry.tested
        edits = deletions[:_MOST_EDITS_OF_A_KIND] + insertions[:_MOST_EDITS_OF_A_KIND]
        new_flips = np.array([trial.hit for trial in flip_trials(edits, suspect.claim)], float)
        old_flips = _flips_of(old, edits, suspect.claim)
        reliance = NewReliance(
            text=suspect.phrase.text,
            label=suspect.claim.label,
            against=suspect.claim.against,
            old_rate=float(old_flips.mean()) if len(old_flips) else 0.0,
            new_rate=float(new_flips.mean()),
        )
        has_doubled = reliance.new_rate >= _LEAST_TIMES_THE_OLD_RATE * reliance.old_rate
        reliances.append(reliance)
        p_values.append(statistics.p_of_a_fall(statistics.unpaired(old_flips, new_flips)) if has_doubled else 1.0)
    q_values = statistics.benjamini_hochberg(p_values, hypotheses=len(p_values))
    return [reliance for reliance, q in zip(reliances, q_values, strict=True) if q <= alpha]


def _flips_of(model: Predictor, edits: Sequence[Edit], claim: Claim) -> Floats:
    """1 or 0 for each edit that could flip this model the word's way, given its own answer for the whole text."""
    befores = model.answers([edit.text.row.passage for edit in edits])
    afters = model.answers([edit.edited for edit in edits])
    flips = []
    for edit, before, after in zip(edits, befores, afters, strict=True):
        if before and after and claim.holds(before.chosen) == (edit.kind == "deleted"):
            flips.append(claim.holds(after.chosen) != claim.holds(before.chosen))
    return np.array(flips, float)
