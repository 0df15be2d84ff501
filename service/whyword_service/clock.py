"""The time by which the service keeps its deadlines."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol


class Timer(Protocol):
    """A call that is still to come."""

    def cancel(self) -> None: ...


class Clock:
    """The monotonic clock, in seconds. Tests give the service a subclass that moves only when they say so."""

    def now(self) -> float:
        """Any thread may ask."""
        return time.monotonic()

    def call_at(self, moment: float, callback: Callable[[], object]) -> Timer:
        """Have the running event loop call `callback` once `moment` has come."""
        return asyncio.get_running_loop().call_later(moment - self.now(), callback)

    def timeout_at(self, deadline: float) -> AbstractAsyncContextManager[object]:
        """Cancel the block and raise `TimeoutError` if it is still running at `deadline`."""
        return asyncio.timeout(deadline - self.now())
