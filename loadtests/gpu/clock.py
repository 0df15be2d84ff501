"""Timing work within a limit, so that the whole command's time is bounded on any GPU."""

import statistics
from collections.abc import Callable

from loadtests.timing import seconds

_MOST_REPEATS = 50


def median_seconds(work: Callable[[], object], *, limit: float) -> float:
    """After one run that is not timed, repeat the work until `limit` seconds have passed, and at least once."""
    work()
    times = [seconds(work)]
    while sum(times) < limit and len(times) < _MOST_REPEATS:
        times.append(seconds(work))
    return statistics.median(times)
