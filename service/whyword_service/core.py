"""What a request means, whichever protocol brought it: limits, the cache, admission and the deadline."""

import asyncio
import hashlib
import hmac
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from cachetools import LRUCache
from pydantic import BaseModel

from whyword.errors import DeadlineExceeded, Error, Overloaded, Unauthenticated, Unavailable
from whyword.schema import (
    BatchRequest,
    ExplainRequest,
    Explanation,
    Failure,
    ModelList,
    ModelRequest,
    ScoreRequest,
    parse,
)
from whyword.tasks.job import prepare_job
from whyword.tasks.score import score
from whyword_service.catalogue import Catalogue
from whyword_service.checking import Checker
from whyword_service.limits import MB, require_memory, require_within_limits
from whyword_service.metrics import Metrics
from whyword_service.observing import CURRENT, RequestLog, observe
from whyword_service.priority import new_threads_give_way
from whyword_service.scheduler import Scheduler
from whyword_service.settings import ServiceSettings
from whyword_service.tickets import Ticket, TicketRunner

M = TypeVar("M", bound=BaseModel)

Encoder = Callable[[Any], bytes]
"""A protocol's form of a reply. It runs with the request's work, since a large reply takes time and memory."""

_BATCH_WINDOW = 32
_MOST_STARTED_WORKERS = 256
_BYTES_A_CACHE_ENTRY = 300
_MOST_CACHED_BYTES = 250_000  # A cached reply passes no admission, and each caller that is slow to read holds a copy.


class Core:
    """Call its coroutines from one event loop. Cancelling one stops its work at the next model call or checkpoint."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.draining = False
        with new_threads_give_way():
            self._catalogue = Catalogue(settings)
            self._scheduler = Scheduler(
                self.metrics,
                max_requests=settings.max_requests,
                max_seconds=settings.queue_seconds,
                max_bytes=settings.queue_mb * MB,
            )
        self._workers = _started_workers(settings.max_requests)
        self._checker = Checker()
        self._cache: LRUCache[tuple[Encoder, bytes], bytes] = LRUCache(settings.reply_cache_mb * MB, _cached_size)

    def close(self) -> None:
        self.draining = True
        self._scheduler.close()
        self._checker.close()
        self._workers.shutdown(wait=False, cancel_futures=True)

    def is_quiet(self) -> bool:
        return self._scheduler.is_empty and self._checker.is_empty

    def release_memory(self) -> None:
        self._catalogue.release_memory()

    def observe(
        self, *, protocol: str, route: str, request_id: str | None = None
    ) -> AbstractContextManager[RequestLog]:
        return observe(self.metrics, protocol=protocol, route=route, request_id=request_id)

    def authenticate(self, authorization: str | None) -> None:
        if self.settings.api_key is None:
            return
        scheme, _, token = (authorization or "").partition(" ")
        # Digests have one length, so the time taken does not tell the key's either.
        given, key = (_digest(text) for text in (token.strip(), self.settings.api_key.get_secret_value()))
        if not hmac.compare_digest(given, key) or scheme.lower() != "bearer":
            raise Unauthenticated("authorization: the API key is missing or wrong; send `Authorization: Bearer KEY`")

    def models(self) -> ModelList:
        return self._catalogue.describe()

    async def read(self, decode: Callable[[], M], *, size: int) -> M:
        """Run a protocol's `decode` of so many bytes. A batch's items become requests, or the errors that they have."""

        def read_whole() -> M:
            request = decode()
            require_within_limits(request, self.settings)
            if isinstance(request, BatchRequest):
                return request.model_copy(update={"items": [self._read_item(item) for item in request.items]})
            return request

        return await self._checker.run(read_whole, size=size, end=_arrival() + self.settings.timeout)

    def refuse_early(self, request: BaseModel, encode: Encoder) -> None:
        """Raise `Overloaded` if the queue has no place, before anything more is spent on a request in a flood."""
        if self._scheduler.is_full and isinstance(request, ModelRequest):
            name = self._catalogue.classifier(request).name
            if _cache_key(name, _content(request), encode) not in self._cache:
                self._scheduler.require_place()

    async def answer(self, request: ModelRequest, encode: Encoder) -> bytes:
        """This and the verbs below take what `read` gave."""
        return await (await self._begin(request, encode, _arrival() + self._timeout(request.timeout)))

    async def score(self, request: ScoreRequest, encode: Encoder) -> bytes:
        size = len(request.model_dump_json())
        return await self._checker.run(
            lambda: encode(score(request)), size=size, end=_arrival() + self.settings.timeout
        )

    def explain_batch(self, request: BatchRequest, encode: Encoder) -> AsyncGenerator[bytes]:
        """All items share one deadline. Those that it cuts off fail, and the finished ones are kept."""
        return self.explain_stream(request.model_copy(update={"timeout": self._timeout(request.timeout)}), encode)

    async def explain_stream(self, request: BatchRequest, encode: Encoder) -> AsyncGenerator[bytes]:
        """Results in order. Without a `timeout` for the batch, each item has a deadline of its own."""
        end = float("inf") if request.timeout is None else _arrival() + self._timeout(request.timeout)
        items, running = request.items, deque[asyncio.Future[bytes] | Error]()
        try:
            for first in range(len(items)):
                while self._has_room_for_more(items, first, len(running)):
                    begun = await self._begin_item(items[first + len(running)], encode, end)
                    if isinstance(begun, Overloaded) and running:
                        break  # The batch's own items will make room.
                    if isinstance(begun, Overloaded) and first == 0:
                        raise begun
                    running.append(begun)
                    await asyncio.sleep(0)
                yield await self._outcome(running.popleft(), encode)
        finally:
            for future in running:
                if isinstance(future, asyncio.Future) and not future.cancel() and not future.cancelled():
                    future.exception()  # Marks it as seen.

    def _has_room_for_more(self, items: list[ExplainRequest | Error], first: int, running: int) -> bool:
        """A batch runs only as much text at once as one request may have, so it needs no more memory."""
        if first + running == len(items) or running == _BATCH_WINDOW:
            return False
        with_next = [item for item in items[first : first + running + 1] if isinstance(item, ExplainRequest)]
        characters = sum(len(item.text) + len(item.text_pair or "") for item in with_next)
        return running == 0 or characters <= self.settings.max_text_chars

    def _read_item(self, item: Any) -> ExplainRequest | Error:
        try:
            request = parse(ExplainRequest, item)
            require_within_limits(request, self.settings)
        except Error as error:
            return _without_frames(error)
        return request

    async def _begin_item(
        self, item: ExplainRequest | Error, encode: Encoder, end: float
    ) -> asyncio.Future[bytes] | Error:
        if isinstance(item, Error):
            return item
        if time.monotonic() >= end:
            return DeadlineExceeded("the batch's deadline passed before this item's turn", field="timeout")
        try:
            return await self._begin(item, encode, min(end, time.monotonic() + self._timeout(item.timeout)))
        except Error as error:
            return _without_frames(error)

    async def _outcome(self, begun: asyncio.Future[bytes] | Error, encode: Encoder) -> bytes:
        if not isinstance(begun, Error):
            try:
                return await begun
            except Error as error:
                begun = _without_frames(error)
        self.metrics.refusals.labels(begun.code).inc()
        return encode(Failure.of(begun))

    async def _begin(self, request: ModelRequest, encode: Encoder, end: float) -> asyncio.Future[bytes]:
        """Check and admit a request, and return its reply to come. Every refusal is raised here."""
        if self.draining:
            raise Unavailable("the service is shutting down; retry")
        timeout = self._timeout(request.timeout)
        classifier = self._catalogue.classifier(request)
        content = _content(request)
        key = _cache_key(classifier.name, content, encode)
        kept = self._cache.get(key)
        self.metrics.cache.labels("miss" if kept is None else "hit").inc()
        if kept is not None:
            return asyncio.ensure_future(asyncio.sleep(0, kept))
        self._scheduler.require_place()

        # A question is read once for each option, and a statement once for each of its tokens.
        size = len(content) * (1 if classifier.description.head == "classify" else 10)
        job = await self._checker.run(lambda: prepare_job(classifier, request, timeout), size=size, end=end)
        require_memory(job.cost, self.settings)
        late = f"timeout: the deadline of {timeout:g} s passed, and the work was stopped"
        if (left := end - time.monotonic()) <= 0:
            raise DeadlineExceeded(late)
        ticket = self._scheduler.admit(classifier, job.cost, urgent=job.is_urgent, timeout=left)
        if seen := CURRENT.get():
            seen.progress = lambda: min(1 - ticket.share_left, 0.99)

        async def finish() -> bytes:
            try:
                async with asyncio.timeout(left):
                    reply = await asyncio.wrap_future(self._workers.submit(self._work, job, ticket, encode))
            except TimeoutError:
                raise DeadlineExceeded(late) from None
            if _cached_size(reply) <= min(self._cache.maxsize, _MOST_CACHED_BYTES):
                self._cache[key] = reply
            return reply

        task = asyncio.create_task(finish())
        task.add_done_callback(lambda _: self._scheduler.release(ticket))  # Also if it is cancelled before it starts.
        return task

    def _work(self, job: Any, ticket: Ticket, encode: Encoder) -> bytes:
        with ticket.working():
            reply = job.run(TicketRunner(ticket))
            if isinstance(reply, Explanation):
                self._record_agreement(reply)
            return encode(reply)

    def _timeout(self, asked: float | None) -> float:
        return min(asked or self.settings.timeout, self.settings.timeout)

    def _record_agreement(self, explanation: Explanation) -> None:
        if not (agreed := explanation.agreement):
            return
        labels = explanation.provenance.model, explanation.method
        for histogram, value in ((self.metrics.rbo_ext, agreed.rbo_ext), (self.metrics.roc_auc, agreed.roc_auc)):
            if value is not None:
                histogram.labels(*labels).observe(value)


def _started_workers(count: int) -> ThreadPoolExecutor:
    """On a busy machine a thread takes milliseconds to start, and in a burst the event loop would wait for each."""
    workers = ThreadPoolExecutor(count, "whyword-request")
    all_started = threading.Event()
    for _ in range(min(count, _MOST_STARTED_WORKERS)):
        workers.submit(all_started.wait)
    all_started.set()
    return workers


def _arrival() -> float:
    """When the running task's request came, on the monotonic clock. Its deadline counts from then."""
    seen = CURRENT.get()
    return seen.arrived if seen else time.monotonic()


def _without_frames(error: Error) -> Error:
    """An error that is kept must not keep the work that raised it."""
    error.__context__ = None
    return error.with_traceback(None)


def _content(request: ModelRequest) -> str:
    return request.model_dump_json(exclude={"timeout", "model"})


def _cache_key(model: str, content: str, encode: Encoder) -> tuple[Encoder, bytes]:
    return encode, _digest(f"{model} {content}")


def _cached_size(reply: bytes) -> int:
    return len(reply) + _BYTES_A_CACHE_ENTRY


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
