"""What a request will cost, known before any of it runs."""

import functools
import time
from dataclasses import dataclass

_REFERENCE_STEPS = 20_000
_REFERENCE_SECONDS = 0.0012

_SECONDS_A_CHARACTER = 1e-6
_SECONDS_A_TOKEN = 2e-6
_BYTES_A_TOKEN = 80  # Its id, its type and its place in the text.


@dataclass(frozen=True)
class Cost:
    """Costs add up, and can be multiplied by a count."""

    tokens: float = 0
    """Through the forward graph."""
    arithmetic: float = 0
    """The seconds of work outside the model, on the core of docs/benchmarks.md."""
    memory: float = 0
    """The bytes that grow with the request."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.tokens + other.tokens, self.arithmetic + other.arithmetic, self.memory + other.memory)

    def __mul__(self, times: float) -> "Cost":
        return Cost(self.tokens * times, self.arithmetic * times, self.memory * times)

    def seconds(self, seconds_per_token: float) -> float:
        """On this machine."""
        return self.tokens * seconds_per_token + self.arithmetic * _slowness()


def of_reading(*, characters: int, tokens: int) -> Cost:
    """Tokenising rows, and keeping each token's place. The model's pass is not in it."""
    arithmetic = characters * _SECONDS_A_CHARACTER + tokens * _SECONDS_A_TOKEN
    return Cost(arithmetic=arithmetic, memory=tokens * _BYTES_A_TOKEN)


@functools.cache
def _slowness() -> float:
    """How many times longer Python takes here than on that core. The quickest of many short runs is an idle one."""
    timings = []
    for _ in range(30):
        began = time.perf_counter()
        sum(step * step for step in range(_REFERENCE_STEPS))
        timings.append(time.perf_counter() - began)
    return min(timings) / _REFERENCE_SECONDS
