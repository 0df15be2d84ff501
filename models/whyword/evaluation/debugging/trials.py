"""Whether an edit with a word changes predictions more often than the same edit with control words."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from whyword.evaluation.debugging.report import EditOutcome
from whyword.evaluation.statistics import share


class Trial(NamedTuple):
    """One text, edited with the word and with each of some control words. True says that the edit had the effect."""

    hit: bool
    control_hits: Sequence[bool]


def p_of_no_more_than_controls(trials: Sequence[Trial], *, odds_ratio: float = 1) -> float:
    """The exact chance of so many hits or more, if the word's odds of a hit are `odds_ratio` times a control's.

    It is conditional on each text's total of hits, so a text that any edit flips counts for nothing.
    """
    chances_of_each_total = np.ones(1)
    for trial in trials:
        hit_count = trial.hit + sum(trial.control_hits)
        miss_count = 1 + len(trial.control_hits) - hit_count
        chance = odds_ratio * hit_count / (odds_ratio * hit_count + miss_count)
        chances_of_each_total = np.convolve(chances_of_each_total, [1 - chance, chance])
    observed_total = sum(trial.hit for trial in trials)
    return min(1.0, float(chances_of_each_total[observed_total:].sum()))


def outcome_of(trials: Sequence[Trial]) -> EditOutcome:
    """Each text weighs the same in the controls' rate, however many controls it had."""
    flips = sum(trial.hit for trial in trials)
    control_rates = [fmean(trial.control_hits) for trial in trials if trial.control_hits]
    return EditOutcome(
        texts=len(trials),
        flips=flips,
        rate=share(flips, len(trials)),
        control_rate=fmean(control_rates) if control_rates else None,
    )


def excess_rate(*outcomes: EditOutcome) -> float:
    """How much more often the word flips than its controls, averaged over the kinds of edit that were made."""
    excesses = [outcome.rate.mean - (outcome.control_rate or 0) for outcome in outcomes if outcome.rate]
    return fmean(excesses) if excesses else 0.0


def does_net_harm(mends: int, breaks: int) -> bool:
    """Whether deleting a word mends more than it breaks, by more than the standard error of a fair coin's lead."""
    return mends - breaks > math.sqrt(mends + breaks)
