"""The way of a request, whichever protocol brought it: limits, the cache, admission, the work and its deadline."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from pydantic import BaseModel

from whyword.errors import DeadlineExceeded, Error, Unavailable
from whyword.schema import ExplainRequest, Explanation, ModelRequest, ScoreRequest
from whyword.tasks.cost import Cost
from whyword.tasks.job import Job, JobMaker, prepare_job
from whyword.tasks.score import score
from whyword_service.catalogue import Catalogue
from whyword_service.checking import Checker
from whyword_service.clock import Clock
from whyword_service.limits import MB, require_memory, within_limits
from whyword_service.metrics import Metrics
from whyword_service.observing import CURRENT_REQUEST, RequestLog, observe
from whyword_service.priority import new_threads_give_way
from whyword_service.reply_cache import CacheKey, ReplyCache, ReplyEncoder, cache_key, content_of
from whyword_service.scheduler import Scheduler
from whyword_service.settings import ServiceSettings
from whyword_service.spans import JobTrace
from whyword_service.tickets import Ticket, TicketRunner
from whyword_service.tracing import start_tracing

RequestType = TypeVar("RequestType", bound=BaseModel)

_MOST_STARTED_WORKERS = 256
_MOST_PROGRESS = 0.99  # The reply itself says that the work is done.
_READINGS_BY_OTHER_HEADS = 10  # A question is read once for each option, and a statement once for each of its tokens.


class Core:
    """Call its coroutines from one event loop. Cancelling one stops its work at the next model call or checkpoint."""

    def __init__(self, settings: ServiceSettings, clock: Clock | None = None) -> None:
        """Load the models and warm them up."""
        self.settings = settings
        self.clock = clock or Clock()
        self.metrics = Metrics()
        self.is_draining = False
        self._tracing = start_tracing()
        with new_threads_give_way():
            self.catalogue = Catalogue(settings)
            self._scheduler = Scheduler(
                self.metrics,
                self.clock,
                max_requests=settings.max_requests,
                max_seconds=settings.queue_seconds,
                max_bytes=settings.queue_mb * MB,
            )
        self._workers = _started_workers(settings.max_requests)
        self._checker = Checker(self.clock)
        self._cache = ReplyCache(settings.reply_cache_mb * MB)

    def close(self) -> None:
        """Stop all work, and take no more."""
        self.is_draining = True
        self._scheduler.close()
        self._checker.close()
        self._workers.shutdown(wait=False, cancel_futures=True)
        if self._tracing:
            self._tracing.close()

    @property
    def is_quiet(self) -> bool:
        """Whether no request is being checked or answered."""
        return self._scheduler.is_empty and self._checker.is_empty

    def observe(self, *, protocol: str, route: str, headers: Mapping[str, str]) -> AbstractContextManager[RequestLog]:
        """The block in which a protocol handles one request. It is counted, traced and logged when the block ends."""
        return observe(self.metrics, self.clock, self._tracing, protocol=protocol, route=route, headers=headers)

    def allowed_seconds(self, timeout: float | None) -> float:
        """A request's `timeout`, for which the service's own is the default and the upper limit."""
        return min(timeout or self.settings.timeout, self.settings.timeout)

    def deadline(self, timeout: float | None = None) -> float:
        """Of the request that the running task works for. It counts from that request's arrival."""
        request_log = CURRENT_REQUEST.get()
        arrival = request_log.arrival if request_log else self.clock.now()
        return arrival + self.allowed_seconds(timeout)

    async def read(self, decode: Callable[[], RequestType], *, size: int) -> RequestType:
        """Run a protocol's `decode` of so many bytes, and hold the request to the service's limits."""

        def checked_request() -> RequestType:
            return within_limits(decode(), self.settings)

        return await self._checker.run(checked_request, size=size, deadline=self.deadline())

    def refuse_early(self, request: BaseModel, encode: ReplyEncoder) -> None:
        """Raise `Overloaded` if the queue has no place, before anything more is spent on a request in a flood."""
        if self._scheduler.is_full and isinstance(request, ModelRequest):
            model_name = self.catalogue.classifier(request).name
            key = cache_key(model_name, type(request), content_of(request), encode)
            if self._cache.get(key) is None:
                self._scheduler.require_place()

    async def require_time_for_all(self, items: Sequence[ExplainRequest], timeout: float | None) -> None:
        """Refuse a batch for one model if any item will be refused, or if an idle machine cannot finish them all."""
        self._scheduler.require_place()
        seconds = self.allowed_seconds(timeout)

        def check() -> None:
            cost = Cost()
            for index, item in enumerate(items):
                classifier = self.catalogue.classifier(item)
                try:
                    cost += prepare_job(classifier, item, self.allowed_seconds(item.timeout)).cost
                except Error as error:
                    raise error.within(f"items[{index}]") from None
                classifier.require_time(cost, seconds, f"first {index + 1} texts")

        size = sum(len(content_of(item)) for item in items)
        await self._checker.run(check, size=size, deadline=self.deadline(timeout))

    async def answer(
        self, request: ModelRequest | ScoreRequest, encode: ReplyEncoder, *, prepare: JobMaker = prepare_job
    ) -> bytes:
        """The encoded reply to a request from `read`. A batch goes to `batches` instead.

        A type of request that is no verb's comes with its own `prepare`.
        """
        if isinstance(request, ScoreRequest):
            size = len(request.model_dump_json())
            return await self._checker.run(lambda: encode(score(request)), size=size, deadline=self.deadline())
        reply = await self.begin(request, encode, self.deadline(request.timeout), prepare=prepare)
        request_log = CURRENT_REQUEST.get()
        if request_log and isinstance(request, ExplainRequest):
            request_log.method = request.method  # Only now is it known to be a method, and not any string.
        return await reply

    async def begin(
        self, request: ModelRequest, encode: ReplyEncoder, deadline: float, *, prepare: JobMaker = prepare_job
    ) -> asyncio.Future[bytes]:
        """Check and admit a request, and return its reply to come. Every refusal is raised here."""
        if self.is_draining:
            raise Unavailable("the service is shutting down; retry")
        request_log = CURRENT_REQUEST.get()
        request_trace = request_log.trace if request_log else None
        classifier = self.catalogue.classifier(request)
        content = content_of(request)
        key = cache_key(classifier.name, type(request), content, encode)
        cached_reply = self._cache.get(key)
        self.metrics.cache.labels("miss" if cached_reply is None else "hit").inc()
        if cached_reply is not None:
            if request_trace:
                request_trace.count_cached_reply()
            return _finished_future(cached_reply)
        self._scheduler.require_place()

        timeout = self.allowed_seconds(request.timeout)
        readings = 1 if classifier.description.head == "classify" else _READINGS_BY_OTHER_HEADS
        job = await self._checker.run(
            lambda: prepare(classifier, request, timeout), size=len(content) * readings, deadline=deadline
        )
        require_memory(job.cost, self.settings)
        if self.clock.now() >= deadline:
            raise _too_late(timeout)
        ticket = self._scheduler.admit(classifier.backend, job.cost, is_urgent=job.is_urgent, deadline=deadline)
        if request_log:
            request_log.progress = lambda: min(1 - ticket.share_left, _MOST_PROGRESS)
        trace = request_trace.begin_job(request, classifier.name) if request_trace else None

        reply = asyncio.create_task(self._finish(job, ticket, trace, key, deadline=deadline, timeout=timeout))
        reply.add_done_callback(lambda _: self._scheduler.release(ticket))  # Also if it is cancelled before it starts.
        if trace:
            self._scheduler.report_calls(ticket, trace)
            reply.add_done_callback(trace.end)
        if job.has_optional_work:
            timer = self.clock.call_at(ticket.end_of_optional_work, lambda: self._scheduler.end_optional_work(ticket))
            reply.add_done_callback(lambda _: timer.cancel())
        return reply

    async def _finish(
        self,
        job: Job[BaseModel],
        ticket: Ticket,
        trace: JobTrace | None,
        key: CacheKey,
        *,
        deadline: float,
        timeout: float,
    ) -> bytes:
        try:
            async with self.clock.timeout_at(deadline):
                reply = await asyncio.wrap_future(self._workers.submit(self._work, job, ticket, trace, key.encode))
        except TimeoutError:
            raise _too_late(timeout) from None
        if not ticket.is_optional_work_over:  # With more time, the same request could get a better reply.
            self._cache.offer(key, reply)
        return reply

    def _work(self, job: Job[BaseModel], ticket: Ticket, trace: JobTrace | None, encode: ReplyEncoder) -> bytes:
        """On the request's own thread."""
        with ticket.working():
            reply = job.run(TicketRunner(ticket, self._scheduler.run))
            if isinstance(reply, Explanation):
                self.metrics.record_agreement(reply)
                if trace:
                    trace.record_explanation(reply)
            return encode(reply)


def _started_workers(count: int) -> ThreadPoolExecutor:
    """On a busy machine a thread takes milliseconds to start, and in a burst the event loop would wait for each."""
    workers = ThreadPoolExecutor(count, "whyword-request")
    all_started = threading.Event()
    for _ in range(min(count, _MOST_STARTED_WORKERS)):
        workers.submit(all_started.wait)
    all_started.set()
    return workers


def _finished_future(reply: bytes) -> asyncio.Future[bytes]:
    future: asyncio.Future[bytes] = asyncio.Future()
    future.set_result(reply)
    return future


def _too_late(timeout: float) -> DeadlineExceeded:
    return DeadlineExceeded(f"the deadline of {timeout:g} s passed, and the work was stopped", field="timeout")
