"""Trying again after a fault that is the service's, not the request's."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from whyword.errors import Error, Overloaded, Unavailable

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_LONGEST_RETRY_AFTER = 300
_jitter = random.SystemRandom()  # Clients that have seeded `random` alike must not come back together.


async def retrying(attempt: Callable[[], Awaitable[T]], retries: int) -> T:
    """Every call is free of side effects, so one whose connection broke may be repeated too."""
    for failures in range(retries):
        try:
            return await attempt()
        except (Overloaded, Unavailable) as error:
            await pause(error, failures)
    return await attempt()


async def pause(error: Error, failures: int = 0) -> None:
    """Wait for at least the error's `retry_after`, or raise the error if that is longer than anyone would expect."""
    asked = getattr(error, "retry_after", 0)
    if asked > _LONGEST_RETRY_AFTER:
        raise error
    backoff = min(_FIRST_PAUSE * 2 ** min(failures, 16), _LONGEST_PAUSE)
    await asyncio.sleep(max(asked, backoff) * _jitter.uniform(1, 1.25))
