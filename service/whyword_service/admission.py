"""Whether the queue can take more work without making any request miss its deadline."""

from collections.abc import Iterable
from typing import NamedTuple

LEEWAY = 0.1
"""How far urgent work may eat into the margin before long work goes ahead of it."""
URGENT_RESERVE = 1.0
"""The seconds of urgent work that may wait however full of long work the queue is."""
SMALL_BYTES = 2**20
"""A request that needs no more memory is never kept out by that of others."""
SPARE = 0.05
"""The share of a request's time that is never planned with."""


class Claim(NamedTuple):
    """What one request still needs, and the seconds in which it must get that."""

    work: float
    time_left: float
    urgent: bool
    guarded: bool = True
    """False for a request that was too large to be promised anything."""


def margin(requests: int) -> float:
    """How much larger than its estimate work is taken to be. Serving a crowd also takes cores from the model."""
    return 1.25 + 0.6 * min(1, requests / 32)


def shortfall(claims: Iterable[Claim], factor: float) -> float:
    """The seconds by which the worst claim is late when the urgent ones run first, and the rest by deadline.

    No order does better than that one, so the claims can all be met if and only if this is not above zero.
    """
    work, worst = 0.0, float("-inf")
    for claim in sorted(claims, key=lambda claim: (not claim.urgent, claim.time_left)):
        work += claim.work * factor
        if claim.guarded:
            worst = max(worst, work - claim.time_left)
    return worst
