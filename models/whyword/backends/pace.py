"""How fast a model runs, in seconds for a token of its forward graph."""

import math
import statistics
import time
from collections.abc import Callable

_RECENT_CALLS = 64
_CALLS_IN_A_STRETCH = 3

RECENT_SECONDS = 10
"""After so long without a large call, the load of the last ones says nothing any more."""


class Pace:
    """Two paces of one model: `recent`, under the machine's load, and `idle`, of the quickest stretch of calls."""

    def __init__(self, *, fewest_tokens: int, now: Callable[[], float] = time.monotonic) -> None:
        """A large call has at least `fewest_tokens`. A smaller one is mostly overhead, and says little of long work."""
        self._fewest_tokens = fewest_tokens
        self._now = now
        self._large_call_paces: list[float] = []
        self._last_call_paces: list[float] = []
        self._recent = math.inf
        self._recent_until = 0.0
        self.idle = math.inf

    @property
    def recent(self) -> float:
        """The median of the last large calls, which lapses to `idle` after `RECENT_SECONDS`.

        Refused work is never timed, so without that a pace from a busy moment could keep all work out for good.
        """
        return self._recent if self._now() < self._recent_until else self.idle

    @property
    def is_known(self) -> bool:
        """Whether enough large calls have been timed for both paces."""
        return len(self._large_call_paces) >= _CALLS_IN_A_STRETCH

    def record(self, seconds: float, tokens: float) -> None:
        """Count one call. Threads may do so at once, since each list is replaced and never changed."""
        pace = seconds / tokens
        if tokens >= self._fewest_tokens:
            self._large_call_paces = [*self._large_call_paces, pace][-_RECENT_CALLS:]
            self._recent = statistics.median(self._large_call_paces)
            self._recent_until = self._now() + RECENT_SECONDS
        self._last_call_paces = [*self._last_call_paces, pace][-_CALLS_IN_A_STRETCH:]
        if len(self._last_call_paces) == _CALLS_IN_A_STRETCH:
            self.idle = min(self.idle, self._recent, statistics.median(self._last_call_paces))
