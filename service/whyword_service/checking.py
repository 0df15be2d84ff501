"""The work that comes before admission: reading a request, and checking it against its model."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from whyword.errors import DeadlineExceeded, Overloaded
from whyword_service.clock import Clock

Checked = TypeVar("Checked")

_SMALL_BYTES = 2000  # Checking so few takes less time than handing them to a thread.
_MEDIUM_BYTES = 50_000
_WAITING_MEDIUM_BYTES = 10 * _MEDIUM_BYTES
_WAITING_LARGE_BYTES = 2_000_000
_BUSY = "too many large requests are waiting to be read; retry after the delay in Retry-After"


class Checker:
    """Checks small requests at once, and has a thread for medium ones and another for large ones.

    So a huge request holds up neither the event loop nor a request with one ordinary review.
    """

    def __init__(self, clock: Clock) -> None:
        self._medium = _CheckingThread(clock, _WAITING_MEDIUM_BYTES)
        self._large = _CheckingThread(clock, _WAITING_LARGE_BYTES)

    @property
    def is_empty(self) -> bool:
        """Whether both threads are idle."""
        return self._medium.bytes_waiting == 0 and self._large.bytes_waiting == 0

    async def run(self, check: Callable[[], Checked], *, size: int, deadline: float) -> Checked:
        """What `check` returns. `size` is about how many bytes it reads."""
        if size <= _SMALL_BYTES:
            return check()
        thread = self._medium if size <= _MEDIUM_BYTES else self._large
        return await thread.run(check, size, deadline)

    def close(self) -> None:
        """Drop the checks that have not begun."""
        self._medium.close()
        self._large.close()


class _CheckingThread:
    def __init__(self, clock: Clock, most_waiting_bytes: int) -> None:
        self._clock = clock
        self._most_waiting_bytes = most_waiting_bytes
        self._executor = ThreadPoolExecutor(1, "whyword-check")
        self._sizes: dict[Future[Any], int] = {}

    @property
    def bytes_waiting(self) -> int:
        return sum(self._sizes.copy().values())  # The thread removes entries meanwhile.

    async def run(self, check: Callable[[], Checked], size: int, deadline: float) -> Checked:
        bytes_ahead = self.bytes_waiting
        if bytes_ahead > self._most_waiting_bytes:
            raise Overloaded(_BUSY)
        future = self._executor.submit(check)
        self._sizes[future] = size
        future.add_done_callback(self._sizes.pop)  # Work that has begun counts until it ends, whoever waits for it.
        try:
            async with self._clock.timeout_at(deadline):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            if bytes_ahead:
                raise Overloaded(_BUSY) from None
            cause = "the deadline passed while the request was read; allow more time"
            raise DeadlineExceeded(cause, field="timeout") from None

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
