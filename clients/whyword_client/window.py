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

Outcome = Explanation | Error
_TRANSIENT = (Overloaded, Unavailable, DeadlineExceeded)


@dataclass(frozen=True)
class _Flight:
    request: ExplainRequest
    outcome: "asyncio.Task[Outcome]"


class InFlight:
    """The items that have been sent and not yet taken. Each is a request of its own, with its own deadline.

    Long explanations share the service's time, so our own requests can fill its queue, or make one another late.
    An item that meets such a fault is therefore sent again alone, and the window halves. It grows back by one
    for each windowful of results.
    """

    def __init__(self, send: Callable[[ExplainRequest], Awaitable[Explanation]], *, widest: int, retries: int) -> None:
        self._send, self._widest, self._retries = send, widest, retries
        self._width = float(widest)
        self._items: deque[_Flight | Failure] = deque()

    def __len__(self) -> int:
        return len(self._items)

    @property
    def room(self) -> int:
        return max(0, int(self._width) - len(self._items))

    def add(self, fields: Any) -> None:
        try:
            request = parse(ExplainRequest, fields)
        except InvalidInput as error:
            self._items.append(Failure.of(error))
        else:
            self._items.append(_Flight(request, asyncio.create_task(self._attempt(request, retries=0))))

    async def take(self) -> Explanation | Failure:
        """The oldest item's result. Any fault but the item's own is raised."""
        item = self._items[0]
        result = item if isinstance(item, Failure) else _result(item.request, await self._land(item))
        self._items.popleft()
        return result

    async def close(self) -> None:
        """Hang up on whatever is in flight."""
        tasks = self._tasks()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _land(self, flight: _Flight) -> Outcome:
        outcome = await flight.outcome
        if not isinstance(outcome, _TRANSIENT):
            self._width = min(self._widest, self._width + 1 / int(self._width))
            return outcome
        self._width = max(1, self._width / 2)
        await asyncio.gather(pause(outcome), asyncio.wait(self._tasks()))
        return await self._attempt(flight.request, self._retries)

    async def _attempt(self, request: ExplainRequest, retries: int) -> Outcome:
        try:
            return await retrying(lambda: self._send(request), retries)
        except Error as error:
            return error

    def _tasks(self) -> "list[asyncio.Task[Outcome]]":
        return [item.outcome for item in self._items if isinstance(item, _Flight)]


def _result(request: ExplainRequest, outcome: Outcome) -> Explanation | Failure:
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
