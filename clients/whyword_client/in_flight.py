"""Many explanations in order, with enough of them in flight to keep a service busy."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from whyword.errors import DeadlineExceeded, Error, InvalidInput, ModelNotFound, Overloaded, Unavailable
from whyword.schema import ExplainRequest, Explanation, Failure, parse
from whyword_client.faults import NoAnswer
from whyword_client.retries import pause, retrying

AttemptResult = Explanation | Error
_PASSING_FAULTS = (Overloaded, Unavailable, DeadlineExceeded)


@dataclass(frozen=True)
class _SentItem:
    request: ExplainRequest
    outcome: "asyncio.Task[AttemptResult]"


class InFlight:
    """The items that have been sent and not yet taken. Each is a request of its own, with its own deadline.

    Long explanations share the service's time, so our own requests can fill its queue, or make one another late.
    An item that meets such a fault is therefore sent again alone, and the number in flight is halved. That number
    grows back by one each time that as many results have come.
    """

    def __init__(
        self, send: Callable[[ExplainRequest], Awaitable[Explanation]], *, concurrency: int, retries: int
    ) -> None:
        self._send = send
        self._concurrency = concurrency
        self._retries = retries
        self._allowed_count = float(concurrency)
        self._items: deque[_SentItem | Failure] = deque()

    def __len__(self) -> int:
        return len(self._items)

    @property
    def room(self) -> int:
        """How many more items may be added now."""
        return max(0, int(self._allowed_count) - len(self._items))

    def add(self, fields: Any) -> None:
        """Send an item. Wrong fields become a `Failure` in its place."""
        try:
            request = parse(ExplainRequest, fields)
        except InvalidInput as error:
            self._items.append(Failure.of(error))
            return
        outcome = asyncio.create_task(self._attempt(request, retries=0))
        self._items.append(_SentItem(request, outcome))

    async def take(self) -> Explanation | Failure:
        """The oldest item's result. Any fault but the item's own is raised."""
        oldest = self._items[0]
        result = oldest if isinstance(oldest, Failure) else _result(oldest.request, await self._final_outcome(oldest))
        self._items.popleft()
        return result

    async def close(self) -> None:
        """Hang up on whatever is in flight."""
        tasks = self._tasks()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _final_outcome(self, item: _SentItem) -> AttemptResult:
        outcome = await item.outcome
        if not isinstance(outcome, _PASSING_FAULTS):
            growth = 1 / int(self._allowed_count)
            self._allowed_count = min(self._concurrency, self._allowed_count + growth)
            return outcome
        self._allowed_count = max(1, self._allowed_count / 2)
        await asyncio.gather(pause(outcome), asyncio.wait(self._tasks()))
        return await self._attempt(item.request, self._retries)

    async def _attempt(self, request: ExplainRequest, retries: int) -> AttemptResult:
        try:
            return await retrying(lambda: self._send(request), retries)
        except Error as error:
            return error

    def _tasks(self) -> "list[asyncio.Task[AttemptResult]]":
        return [item.outcome for item in self._items if isinstance(item, _SentItem)]


def _result(request: ExplainRequest, outcome: AttemptResult) -> Explanation | Failure:
    match outcome:
        case Explanation():
            return outcome
        case InvalidInput() | ModelNotFound():
            return Failure.of(outcome)
        case NoAnswer():
            raise Unavailable(outcome.message) from outcome
        case DeadlineExceeded() if request.timeout is not None:  # The caller set this limit for a text.
            return Failure.of(outcome)
        case DeadlineExceeded():  # The service admits only what it can finish when idle, so others are using it.
            raise Overloaded("the service is too busy to explain an item within the deadline; try later") from outcome
    raise outcome
