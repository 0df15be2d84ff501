"""Timing work within a limit, so that the whole command's time is bounded on any GPU."""

import statistics
import time
from collections.abc import Callable

_MOST_REPEATS = 50


def median_seconds(work: Callable[[], object], *, limit: float) -> float:
    """After one run that is not timed, repeat the work until `limit` seconds have passed, and at least once."""
    work()
    times: list[float] = []
    while not times or (sum(times) < limit and len(times) < _MOST_REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
