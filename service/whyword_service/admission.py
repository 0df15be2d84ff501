"""Whether the queue can take more work without making any request miss its deadline."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whyword.backends.pace import RECENT_SECONDS
from whyword.errors import Overloaded

_URGENT_RESERVE_SECONDS = 1.0
"""So much urgent work may wait, however full of long work the queue is."""

_LEAST_MARGIN = 1.25
_MARGIN_FOR_A_CROWD = 0.6
_REQUESTS_IN_A_CROWD = 32


class Claim(NamedTuple):
    """The seconds of work that one request still needs, and the seconds in which it must get them."""

    work: float
    time_left: float
    is_urgent: bool
    is_promised: bool = True
    """False for a request that is too large for its own deadline. No other request makes way for it."""


def margin_for(request_count: int) -> float:
    """The factor by which work may exceed its estimate. Serving a crowd also takes cores from the model."""
    crowding = min(1, request_count / _REQUESTS_IN_A_CROWD)
    return _LEAST_MARGIN + _MARGIN_FOR_A_CROWD * crowding


def shortfall(claims: Iterable[Claim], margin: float) -> float:
    """The seconds by which the worst claim is late when the urgent ones run first, and the rest by deadline.

    No order does better than that one, so the claims can all be met if and only if this is not above zero.
    """
    work_so_far = 0.0
    worst_lateness = -math.inf
    for claim in sorted(claims, key=lambda claim: (not claim.is_urgent, claim.time_left)):
        work_so_far += claim.work * margin
        if claim.is_promised:
            worst_lateness = max(worst_lateness, work_so_far - claim.time_left)
    return worst_lateness


def admit_claim(new: Claim, queued: Sequence[Claim], *, idle_work: float, max_backlog: float) -> Claim:
    """Return `new` as it is admitted, with or without a promise, or raise `Overloaded`.

    `idle_work` is its work on a machine that runs nothing else. `max_backlog` bounds that and the work ahead of it.
    """
    margin = margin_for(len(queued))
    ahead = [claim for claim in queued if claim.is_urgent or not new.is_urgent]
    backlog = new.work + total_work(ahead)
    is_in_reserve = new.is_urgent and backlog <= _URGENT_RESERVE_SECONDS
    protected = ahead if is_in_reserve else queued

    is_late_by_itself = shortfall([new], margin) > 0 or new.work > max_backlog
    if is_late_by_itself and not ahead:
        fits_an_idle_machine = idle_work * margin <= new.time_left
        if fits_an_idle_machine and new.work > new.time_left:
            raise queue_is_full(retry_after=RECENT_SECONDS)
        # Waiting would not help this request, so it runs at its own risk.
        new = new._replace(is_promised=False)
        lateness = shortfall([*protected, new], margin)
    else:
        lateness = max(shortfall([*protected, new], margin), backlog - max_backlog)

    if lateness > 0:
        raise queue_is_full(retry_after=min(lateness, total_work(queued)))
    return new


def total_work(claims: Iterable[Claim]) -> float:
    """In seconds, without a margin."""
    return sum(claim.work for claim in claims)


def queue_is_full(*, retry_after: float = 1) -> Overloaded:
    """The refusal. Its delay is rounded up to whole seconds, as `Retry-After` needs."""
    error = Overloaded("the queue is full; retry after the delay in Retry-After")
    error.retry_after = max(1, math.ceil(retry_after))
    return error
