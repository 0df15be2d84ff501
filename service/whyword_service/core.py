"""What a request means, whichever protocol brought it: limits, the cache, admission and the deadline."""

import asyncio
import hashlib
import hmac
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, aclosing
from typing import Any, TypeVar

from cachetools import LRUCache

from whyword.errors import DeadlineExceeded, Error, Overloaded, TooLarge, Unauthenticated, Unavailable
from whyword.schema import (
    BatchReply,
    BatchRequest,
    Choice,
    ChooseRequest,
    ExplainRequest,
    Explanation,
    Failure,
    ModelList,
    ModelRequest,
    Predictions,
    PredictRequest,
    Probe,
    ProbeRequest,
    ScoreReply,
    ScoreRequest,
    parse,
)
from whyword.tasks.choose import ChooseJob
from whyword.tasks.explain import ExplainJob
from whyword.tasks.predict import PredictJob
from whyword.tasks.probe import ProbeJob
from whyword.tasks.score import score
from whyword_service.catalogue import Catalogue
from whyword_service.metrics import Metrics
from whyword_service.observing import CURRENT, Seen, observe
from whyword_service.scheduler import Scheduler
from whyword_service.settings import Settings

T = TypeVar("T")

_JOBS: dict[type, Any] = {
    PredictRequest: PredictJob,
    ExplainRequest: ExplainJob,
    ChooseRequest: ChooseJob,
    ProbeRequest: ProbeJob,
}
_BATCH_WINDOW = 32
_SMALL_REQUEST = 2000  # Bytes. Checking one takes less time than handing it to a thread.
_MOST_CHECKS = 32
_BYTES_A_PART = 1500  # About what a word or a prediction takes as Python objects.


class Core:
    """Call its coroutines from one event loop. Cancelling one stops its work at the next model call."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.draining = False
        self._catalogue = Catalogue(settings)
        self._scheduler = Scheduler(
            self.metrics, max_requests=settings.max_requests, max_seconds=settings.queue_seconds
        )
        self._workers = ThreadPoolExecutor(settings.max_requests, "whyword-request")
        self._checkers, self._checks = ThreadPoolExecutor(1, "whyword-check"), 0
        self._cache: LRUCache[bytes, tuple[Any, int]] = LRUCache(settings.reply_cache_mb * 2**20, lambda kept: kept[1])

    def close(self) -> None:
        self.draining = True
        self._scheduler.close()
        for pool in (self._workers, self._checkers):
            pool.shutdown(cancel_futures=True)

    def observe(self, *, protocol: str, route: str, request_id: str | None = None) -> AbstractContextManager[Seen]:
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

    async def score(self, request: ScoreRequest) -> ScoreReply:
        _limit("scores", len(request.scores), self.settings.max_text_chars, "items")
        return await self._check(lambda: score(request), size=len(request.scores))

    async def predict(self, request: PredictRequest) -> Predictions:
        self._limit_texts("texts", [item if isinstance(item, str) else max(item, key=len) for item in request.texts])
        reply: Predictions = await (await self._begin(request))
        return reply

    async def choose(self, request: ChooseRequest) -> Choice:
        _limit("question", len(request.question), self.settings.max_text_chars, "characters")
        self._limit_texts("options", request.options)
        reply: Choice = await (await self._begin(request))
        return reply

    async def probe(self, request: ProbeRequest) -> Probe:
        self._limit_texts("statements", request.statements)
        reply: Probe = await (await self._begin(request))
        return reply

    async def explain(self, request: ExplainRequest) -> Explanation:
        return await (await self._begin_explanation(request))

    async def explain_batch(self, request: BatchRequest) -> BatchReply:
        """All items share one deadline. Those that it cuts off fail, and the finished ones are kept."""
        whole = request.model_copy(update={"timeout": self._timeout(request.timeout)})
        async with aclosing(self.explain_stream(whole)) as results:
            return BatchReply(results=[result async for result in results])

    async def explain_stream(self, request: BatchRequest) -> AsyncGenerator[Explanation | Failure]:
        """Results in order. Without a `timeout` for the batch, each item has a deadline of its own."""
        _limit("items", len(request.items), self.settings.max_batch_items, "items")
        end = None if request.timeout is None else time.monotonic() + self._timeout(request.timeout)
        waiting, running = deque(request.items), deque[asyncio.Future[Explanation] | Error]()
        try:
            while waiting or running:
                while waiting and len(running) < _BATCH_WINDOW:
                    try:
                        running.append(await self._begin_explanation(parse(ExplainRequest, waiting[0]), end))
                    except Error as error:
                        if isinstance(error, Overloaded) and running:
                            break  # The batch's own items will make room.
                        if isinstance(error, Overloaded) and len(waiting) == len(request.items):
                            raise
                        running.append(error)
                    waiting.popleft()
                    await asyncio.sleep(0)
                yield await self._outcome(running.popleft())
        finally:
            for future in running:
                if isinstance(future, asyncio.Future) and not future.cancel() and not future.cancelled():
                    future.exception()  # Marks it as seen.

    async def _outcome(self, begun: asyncio.Future[Explanation] | Error) -> Explanation | Failure:
        if not isinstance(begun, Error):
            try:
                return await begun
            except Error as error:
                begun = error
        self.metrics.refusals.labels(begun.code).inc()
        return Failure.of(begun)

    async def _begin_explanation(
        self, request: ExplainRequest, end: float | None = None
    ) -> asyncio.Future[Explanation]:
        for name, text in (("text", request.text), ("text_pair", request.text_pair or "")):
            _limit(name, len(text), self.settings.max_text_chars, "characters")
        _limit("words", len(request.words or []), self.settings.max_text_chars, "items")
        self._limit_texts("options", request.options or [])
        future = await self._begin(request, end)
        future.add_done_callback(self._record_agreement)
        return future

    async def _begin(self, request: ModelRequest, end: float | None = None) -> asyncio.Future[Any]:
        """Check and admit a request, and return its reply to come. Every refusal is raised here."""
        if self.draining:
            raise Unavailable("the service is shutting down; retry")
        timeout = self._timeout(request.timeout)
        end = min(end or float("inf"), time.monotonic() + timeout)
        classifier = self._catalogue.classifier(request)
        content = request.model_dump_json(exclude={"timeout", "model"})
        key = _digest(f"{classifier.name} {content}")
        kept = self._cache.get(key)
        self.metrics.cache.labels("hit" if kept else "miss").inc()
        if kept:
            return asyncio.ensure_future(asyncio.sleep(0, kept[0]))

        # A question is read once for each option, and a statement once for each of its tokens.
        size = len(content) * (1 if classifier.manifest.head == "classify" else 10)
        job = await self._check(lambda: _JOBS[type(request)](classifier, request, timeout), size=size)
        late = DeadlineExceeded(f"timeout: the deadline of {timeout:g} s passed, and the work was stopped")
        if (left := end - time.monotonic()) <= 0:
            raise late
        urgent = job.is_one_pass if isinstance(job, ExplainJob) else not isinstance(job, ProbeJob)
        ticket = self._scheduler.admit(classifier, job.cost, urgent=urgent, timeout=left)
        if seen := CURRENT.get():
            seen.progress = lambda: min(1 - ticket.tokens_left / job.cost, 0.99)

        async def finish() -> Any:
            try:
                async with asyncio.timeout(left):
                    reply = await asyncio.wrap_future(self._workers.submit(lambda: job.run(ticket)))
            except TimeoutError:
                raise late from None
            if (size := 4 * len(content) + _BYTES_A_PART * (_parts(reply) + 2)) <= self._cache.maxsize:
                self._cache[key] = reply, size
            return reply

        task = asyncio.create_task(finish())
        task.add_done_callback(lambda _: self._scheduler.release(ticket))  # Also if it is cancelled before it starts.
        return task

    async def _check(self, work: Callable[[], T], *, size: int) -> T:
        """Do the work that comes before admission. That of a large request must not hold up the event loop."""
        if size <= _SMALL_REQUEST:
            return work()
        if self._checks >= _MOST_CHECKS:
            raise Overloaded("too many large requests are waiting to be read; retry after the delay in Retry-After")
        self._checks += 1
        try:
            return await asyncio.wrap_future(self._checkers.submit(work))
        finally:
            self._checks -= 1

    def _limit_texts(self, field: str, texts: Sequence[str]) -> None:
        _limit(field, len(texts), self.settings.max_batch_items, "items")
        for index, text in enumerate(texts):
            _limit(f"{field}[{index}]", len(text), self.settings.max_text_chars, "characters")

    def _timeout(self, asked: float | None) -> float:
        return min(asked or self.settings.timeout, self.settings.timeout)

    def _record_agreement(self, future: asyncio.Future[Explanation]) -> None:
        if future.cancelled() or future.exception() or not (agreed := future.result().agreement):
            return
        labels = future.result().provenance.model, future.result().method
        for histogram, value in ((self.metrics.rbo_ext, agreed.rbo_ext), (self.metrics.roc_auc, agreed.roc_auc)):
            if value is not None:
                histogram.labels(*labels).observe(value)


def _parts(reply: Predictions | Explanation | Choice | Probe) -> int:
    match reply:
        case Probe():
            return sum(len(statement.words) + 1 for statement in reply.statements)
        case Explanation():
            return len(reply.words)
        case Predictions():
            return len(reply.predictions)
    return 1


def _limit(field: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise TooLarge(f"{field}: {size:,} {unit} is over the limit of {most:,}; split it")


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
