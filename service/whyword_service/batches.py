"""The items of a batch: each is a request of its own, a few run at once, and their results come in order."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncGenerator

from whyword.errors import DeadlineExceeded, Error, Overloaded
from whyword.schema import BatchRequest, ExplainRequest, Failure
from whyword_service.core import Core
from whyword_service.limits import without_frames
from whyword_service.reply_cache import ReplyEncoder

_MOST_RUNNING_ITEMS = 32

_Begun = asyncio.Future[bytes] | Error
"""An item's reply to come, or its refusal."""


def explain_batch(core: Core, request: BatchRequest, encode: ReplyEncoder) -> AsyncGenerator[bytes]:
    """The encoded result of each item of a request from `Core.read`.

    All items share one deadline. Those that it cuts off fail, and the finished ones are kept.
    """
    return _RunningBatch(core, request, encode, core.deadline(request.timeout)).results()


def explain_stream(core: Core, request: BatchRequest, encode: ReplyEncoder) -> AsyncGenerator[bytes]:
    """As `explain_batch`, but without a `timeout` for the batch, each item has only its own deadline."""
    deadline = math.inf if request.timeout is None else core.deadline(request.timeout)
    return _RunningBatch(core, request, encode, deadline).results()


async def explain_all_or_none(core: Core, request: BatchRequest, encode: ReplyEncoder) -> list[bytes]:
    """As `explain_batch`, but an item that fails raises its error, which names it. What can is refused beforehand."""
    for index, item in enumerate(request.items):
        if isinstance(item, Error):
            raise item.within(f"items[{index}]")
    await core.require_time_for_all(request.items, request.timeout)
    batch = _RunningBatch(core, request, encode, core.deadline(request.timeout), items_fail_alone=False)
    return [result async for result in batch.results()]


class _RunningBatch:
    def __init__(
        self, core: Core, request: BatchRequest, encode: ReplyEncoder, deadline: float, *, items_fail_alone: bool = True
    ) -> None:
        self._items_fail_alone = items_fail_alone
        self._core = core
        self._items: list[ExplainRequest | Error] = request.items
        self._encode = encode
        self._deadline = deadline
        self._finished_count = 0
        self._running: deque[_Begun] = deque()

    async def results(self) -> AsyncGenerator[bytes]:
        try:
            while self._finished_count < len(self._items):
                await self._begin_more()
                yield await self._result_of(self._running.popleft())
                self._finished_count += 1
        finally:
            for begun in self._running:
                if not isinstance(begun, Error):
                    _abandon(begun)

    @property
    def _next_index(self) -> int:
        return self._finished_count + len(self._running)

    async def _begin_more(self) -> None:
        while self._has_room_for_next():
            begun = await self._begin(self._items[self._next_index])
            if isinstance(begun, Overloaded):
                if self._running:
                    return  # The batch's own items will make room.
                if self._finished_count == 0:
                    raise begun  # Nothing is lost yet, so the whole batch can be sent again.
            self._running.append(begun)
            await asyncio.sleep(0)

    def _has_room_for_next(self) -> bool:
        """A batch runs only as much text at once as one request may have, so it needs no more memory."""
        if self._next_index == len(self._items) or len(self._running) == _MOST_RUNNING_ITEMS:
            return False
        if not self._running:
            return True
        running_and_next = self._items[self._finished_count : self._next_index + 1]
        return sum(map(_character_count, running_and_next)) <= self._core.settings.max_text_chars

    async def _begin(self, item: ExplainRequest | Error) -> _Begun:
        if isinstance(item, Error):
            return item
        now = self._core.clock.now()
        if now >= self._deadline:
            return DeadlineExceeded("the batch's deadline passed before this item's turn", field="timeout")
        item_deadline = now + self._core.allowed_seconds(item.timeout)
        try:
            return await self._core.begin(item, self._encode, min(self._deadline, item_deadline))
        except Error as error:
            return without_frames(error)

    async def _result_of(self, begun: _Begun) -> bytes:
        if isinstance(begun, Error):
            return self._failure(begun)
        try:
            return await begun
        except Error as error:
            return self._failure(without_frames(error))

    def _failure(self, error: Error) -> bytes:
        if not self._items_fail_alone:
            raise error.within(f"items[{self._finished_count}]")
        self._core.metrics.refusals.labels(error.code).inc()
        return self._encode(Failure.of(error))


def _character_count(item: ExplainRequest | Error) -> int:
    if isinstance(item, Error):
        return 0
    return len(item.text) + len(item.text_pair or "")


def _abandon(reply: asyncio.Future[bytes]) -> None:
    if not reply.done():
        reply.cancel()
    elif not reply.cancelled():
        reply.exception()  # asyncio would log an exception that nobody has fetched.
