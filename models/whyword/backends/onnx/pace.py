"""How fast a model runs, in seconds for a token of its forward graph."""

import math
import statistics

_RECENT_CALLS = 64
_CALLS_IN_A_STRETCH = 3


class Pace:
    """`recent` follows the machine's load. `idle` is that of the quickest stretch of calls so far.

    Work is refused by `idle`. Refused work is never timed, so a pace from a busy moment would stay for good.
    """

    def __init__(self, *, fewest_tokens: int) -> None:
        """A call of under `fewest_tokens` is mostly overhead, and says little about long work."""
        self._fewest_tokens = fewest_tokens
        self._of_large_calls: list[float] = []
        self._of_last_calls: list[float] = []
        self.recent = self.idle = math.inf

    @property
    def is_known(self) -> bool:
        return len(self._of_large_calls) >= _CALLS_IN_A_STRETCH

    def record(self, seconds: float, tokens: float) -> None:
        pace = seconds / tokens
        if tokens >= self._fewest_tokens:
            self._of_large_calls = [*self._of_large_calls, pace][-_RECENT_CALLS:]
            self.recent = statistics.median(self._of_large_calls)
        self._of_last_calls = [*self._of_last_calls, pace][-_CALLS_IN_A_STRETCH:]
        if len(self._of_last_calls) == _CALLS_IN_A_STRETCH:
            self.idle = min(self.idle, self.recent, statistics.median(self._of_last_calls))
