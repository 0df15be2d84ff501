"""The work that comes before admission: reading a request, and checking it against its model."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from whyword.errors import DeadlineExceeded, Overloaded

T = TypeVar("T")

_SMALL_BYTES = 2000  # Checking so few takes less time than handing them to a thread.
_MEDIUM_BYTES = 50_000
_WAITING_MEDIUM_BYTES = 10 * _MEDIUM_BYTES
_WAITING_LARGE_BYTES = 2_000_000
_BUSY = "too many large requests are waiting to be read; retry after the delay in Retry-After"


class Checker:
    """A large request holds up neither the event loop nor a review, since each size has a thread of its own."""

    def __init__(self) -> None:
        self._medium = _Line(_WAITING_MEDIUM_BYTES)
        self._large = _Line(_WAITING_LARGE_BYTES)

    @property
    def is_empty(self) -> bool:
        return not (self._medium.bytes_waiting or self._large.bytes_waiting)

    async def run(self, work: Callable[[], T], *, size: int, end: float) -> T:
        """`size` is about the bytes that `work` reads, and `end` the deadline on the monotonic clock."""
        if size <= _SMALL_BYTES:
            return work()
        line = self._medium if size <= _MEDIUM_BYTES else self._large
        return await line.run(work, size, end)

    def close(self) -> None:
        self._medium.close()
        self._large.close()


class _Line:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._thread = ThreadPoolExecutor(1, "whyword-check")
        self._sizes: dict[Future[Any], int] = {}

    @property
    def bytes_waiting(self) -> int:
        return sum(self._sizes.copy().values())

    async def run(self, work: Callable[[], T], size: int, end: float) -> T:
        bytes_ahead = self.bytes_waiting
        if bytes_ahead > self._most_bytes:
            raise Overloaded(_BUSY)
        future = self._thread.submit(work)
        self._sizes[future] = size
        future.add_done_callback(self._sizes.pop)  # Work that has begun counts until it ends, whoever waits for it.
        try:
            async with asyncio.timeout(end - time.monotonic()):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            if bytes_ahead:
                raise Overloaded(_BUSY) from None
            raise DeadlineExceeded(
                "the deadline passed while the request was read; allow more time", field="timeout"
            ) from None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
