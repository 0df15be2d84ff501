"""How fast a model runs, in seconds for a token of its forward graph."""

import math
import statistics
import time

_RECENT_CALLS = 64
_CALLS_IN_A_STRETCH = 3

RECENT_SECONDS = 10
"""After so long without a large call, the load of the last ones says nothing any more."""


class Pace:
    """`recent` follows the machine's load. `idle` is that of the quickest stretch of calls so far.

    Refused work is never timed, so a pace from a busy moment would stay for good if `recent` did not lapse.
    """

    def __init__(self, *, fewest_tokens: int) -> None:
        """A call of under `fewest_tokens` is mostly overhead, and says little about long work."""
        self._fewest_tokens = fewest_tokens
        self._of_large_calls: list[float] = []
        self._of_last_calls: list[float] = []
        self._recent = self.idle = math.inf
        self._recent_until = 0.0

    @property
    def recent(self) -> float:
        return self._recent if time.monotonic() < self._recent_until else self.idle

    @property
    def is_known(self) -> bool:
        return len(self._of_large_calls) >= _CALLS_IN_A_STRETCH

    def record(self, seconds: float, tokens: float) -> None:
        pace = seconds / tokens
        if tokens >= self._fewest_tokens:
            self._of_large_calls = [*self._of_large_calls, pace][-_RECENT_CALLS:]
            self._recent = statistics.median(self._of_large_calls)
            self._recent_until = time.monotonic() + RECENT_SECONDS
        self._of_last_calls = [*self._of_last_calls, pace][-_CALLS_IN_A_STRETCH:]
        if len(self._of_last_calls) == _CALLS_IN_A_STRETCH:
            self.idle = min(self.idle, self._recent, statistics.median(self._of_last_calls))
