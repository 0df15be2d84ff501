"""Trying again after a fault that is the service's, not the request's."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from whyword.errors import Error, Overloaded, Unavailable

Result = TypeVar("Result")

# In seconds.
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8.0
_LONGEST_RETRY_AFTER = 300

_MOST_DOUBLINGS = 16  # Far past the longest pause, and far from a float's overflow.
_MOST_JITTER = 1.25
_jitter = random.SystemRandom()  # Clients that have seeded `random` alike must not come back together.


async def retrying(attempt: Callable[[], Awaitable[Result]], retries: int) -> Result:
    """Make `attempt`, and up to `retries` more. No verb has side effects, so a broken connection is retried too."""
    for failures in range(retries):
        try:
            return await attempt()
        except (Overloaded, Unavailable) as error:
            await pause(error, failures)
    return await attempt()


async def pause(error: Error, failures: int = 0) -> None:
    """Wait for at least the error's `retry_after`, or raise the error if that is longer than anyone would expect."""
    retry_after = getattr(error, "retry_after", 0)
    if retry_after > _LONGEST_RETRY_AFTER:
        raise error
    backoff = min(_FIRST_PAUSE * 2 ** min(failures, _MOST_DOUBLINGS), _LONGEST_PAUSE)
    await asyncio.sleep(max(retry_after, backoff) * _jitter.uniform(1, _MOST_JITTER))
