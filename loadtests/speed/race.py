"""Timing contenders in turns, so that a slow minute of the machine falls on all of them."""

import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from loadtests.figures import table_head, table_row
from loadtests.timing import seconds

_MOST_RUNS = 15
_REST_SECONDS = 0.03


@dataclass(frozen=True)
class Contender:
    """A warmed-up way to handle a text. Contenders of the same name are timed once for all their matches."""

    name: str
    run: Callable[[str], object] = field(compare=False)


@dataclass(frozen=True)
class Match:
    """One row of the report."""

    ours: Contender
    theirs: Contender


def time_in_turns(
    matches: Sequence[Match], texts: Sequence[str], *, repeat_seconds: float
) -> dict[Contender, list[float]]:
    """Each contender's seconds for each text: the median of as many runs as fill `repeat_seconds`."""
    times: dict[Contender, list[float]] = {side: [] for match in matches for side in (match.ours, match.theirs)}
    for number, text in enumerate(texts, 1):
        print(f"Sentence {number} of {len(texts)}: {text}", file=sys.stderr, flush=True)
        for contender, runs in _runs_on(text, list(times), repeat_seconds).items():
            times[contender].append(statistics.median(runs))
    return times


def print_ratios(matches: Sequence[Match], times: Mapping[Contender, list[float]]) -> None:
    """Print a row for each match. Its ratio is of the mean times."""
    if matches:
        print("\n" + table_head("Ours", "Against", "Ours takes", "Theirs takes", "Faster by", "By sentence"))
    for match in matches:
        ours = np.array(times[match.ours])
        theirs = np.array(times[match.theirs])
        by_sentence = theirs / ours
        means = [f"{ours.mean():.3f} s", f"{theirs.mean():.3f} s"]
        ratios = [f"{theirs.mean() / ours.mean():.2f}×", f"{by_sentence.min():.2f}× to {by_sentence.max():.2f}×"]
        print(table_row(match.ours.name, match.theirs.name, *means, *ratios), flush=True)


def _runs_on(text: str, contenders: Sequence[Contender], repeat_seconds: float) -> dict[Contender, list[float]]:
    """A quick contender runs again and again, and a slow one once."""
    runs: dict[Contender, list[float]] = {contender: [] for contender in contenders}
    for _ in range(_MOST_RUNS):
        for contender, spent in runs.items():
            if sum(spent) < repeat_seconds:
                spent.append(seconds(partial(contender.run, text), rest=_REST_SECONDS))
    return runs
