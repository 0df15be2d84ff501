"""Whether the queue can take more work without making any request miss its deadline."""

from collections.abc import Iterable
from dataclasses import dataclass

# Estimates are rough, so work counts for more than its estimate. The difference between the two factors is the
# room that is left for quick requests when long ones have filled the queue.
LONG_FACTOR = 1.5
URGENT_FACTOR = 1.2
SPARE = 0.1
"""The share of a request's time that is never planned with."""


@dataclass(frozen=True)
class Claim:
    """What one request still needs, and the seconds in which it must get that."""

    work: float
    time_left: float
    urgent: bool
    guarded: bool = True
    """False for a request that was too large to be promised anything."""


def shortfall(claims: Iterable[Claim], factor: float) -> float:
    """The seconds by which the worst claim is late when the urgent ones run first, and the rest by deadline.

    No order does better than that one, so the claims can all be met if and only if this is not above zero.
    """
    work, worst = 0.0, float("-inf")
    for claim in sorted(claims, key=lambda claim: (not claim.urgent, claim.time_left)):
        work += claim.work * factor
        if claim.guarded and claim.work:
            worst = max(worst, work - claim.time_left)
    return worst
