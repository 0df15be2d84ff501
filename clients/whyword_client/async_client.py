"""The client itself. `Client` runs it on a thread."""

import math
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack, cast

from pydantic import BaseModel

from whyword.data.splitting import PredictQueue, RequestLimits, lazy_items, predict_options
from whyword.errors import InvalidInput
from whyword.schema import (
    Choice,
    ChooseRequest,
    ExplainOptions,
    ExplainRequest,
    Explanation,
    Failure,
    Importance,
    LongText,
    Masking,
    ModelInfo,
    ModelRequest,
    Prediction,
    Predictions,
    PredictRequest,
    Probe,
    ProbeRequest,
    Rationale,
    ScoreReply,
    ScoreRequest,
    parse,
)
from whyword.schema.containers import explain_items, predict_items
from whyword.schema.verbs import AGREEMENT, CHOOSE, EXPLAIN, MODELS, PREDICT, PROBE, Verb
from whyword.text.blanks import require_not_blank
from whyword_client.address import Address, resolve
from whyword_client.http_transport import HttpTransport
from whyword_client.in_flight import InFlight
from whyword_client.predicting import SharedTimeout, next_results
from whyword_client.retries import retrying
from whyword_client.transport import ReplyType, Transport

DEFAULT_URL = "http://127.0.0.1:3000"

Item = str | Mapping[str, Any] | ExplainRequest
"""Of `explain_many`."""

_GRACE_SECONDS = 5.0
"""How long after a deadline we wait for the service to say that it has passed."""
_LONGEST_WAIT_SECONDS = 365 * 86_400  # gRPC's deadlines overflow some centuries on.


class AsyncClient:
    """A whyword service at an `http://`, `https://`, `grpc://` or `grpcs://` address. Tasks of one loop may share it.

    `timeout` is the deadline in seconds of each attempt, for a call that names none; with None, the service's own
    holds and the client waits without limit. `retries` counts the further attempts after `Overloaded` or
    `Unavailable`. `concurrency` is the most requests that one `explain_many` has in flight. `ca` is a PEM file of the
    authorities to trust. `api_key` and `ca` default to `WHYWORD_API_KEY` and `WHYWORD_CA`.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = 60,
        retries: int = 4,
        concurrency: int = 8,
        ca: str | Path | None = None,
    ) -> None:
        _require_timeout(timeout)
        _require_whole_number(retries, least=0, field="retries")
        _require_whole_number(concurrency, least=1, field="concurrency")
        address = resolve(url, api_key, ca)
        self.url = address.url
        self._timeout = timeout
        self._retries = retries
        self._concurrency = concurrency
        self._transport = _open_transport(address)
        self._limits = RequestLimits()
        self._is_closed = False

    async def predict(
        self,
        texts: str | Iterable[str | Sequence[str]],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> list[Prediction]:
        """One prediction a text, in as many requests as the service's limits need. A list of two texts is a pair.

        The requests share `timeout`. Without it, each has the client's. A wrong text raises: see `predict_many`.
        """
        options = predict_options(long_text=long_text, model=model, timeout=timeout)
        items = parse(PredictRequest, {"texts": predict_items(texts)}).texts
        send = self._send_texts if timeout is None else SharedTimeout(self._send_texts, timeout)
        for index, item in enumerate(items):  # Before any work on the others.
            require_not_blank(item, f"texts[{index}]")

        queue = PredictQueue(options, self._limits, fail_alone=False)
        remaining = iter(items)
        predictions = []
        while queue.fill(remaining):
            predictions += await next_results(queue, send, self._retries)
        return cast(list[Prediction], predictions)  # Such a queue raises in the place of a `Failure`.

    async def predict_many(
        self,
        texts: str | Iterable[str | Sequence[str]] | AsyncIterable[str | Sequence[str]],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> AsyncGenerator[Prediction | Failure]:
        """Classify texts and pairs lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `timeout` is the deadline of each request. A fault of the service is raised, after the results before it.
        """
        queue = self._new_predict_queue(predict_options(long_text=long_text, model=model, timeout=timeout))
        async for item in _asynchronously(texts, lazy_items):
            queue.add(item)
            while not queue.has_room:
                for result in await self._next_predictions(queue):
                    yield result
        while queue:
            for result in await self._next_predictions(queue):
                yield result

    async def choose(
        self,
        question: str,
        options: Iterable[str],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Choice:
        """The best of the options, by a multiple-choice model."""
        fields = {
            "question": question,
            "options": predict_items(options, "options"),
            "long_text": long_text,
            "model": model,
            "timeout": timeout,
        }
        return await self._ask(CHOOSE, parse(ChooseRequest, fields))

    async def probe(
        self,
        statements: Iterable[str],
        *,
        masking: Masking = "token",
        model: str | None = None,
        timeout: float | None = None,
    ) -> Probe:
        """Rank statements by their pseudo-log-likelihood under a masked language model."""
        fields = {
            "statements": predict_items(statements, "statements"),
            "masking": masking,
            "model": model,
            "timeout": timeout,
        }
        return await self._ask(PROBE, parse(ProbeRequest, fields))

    async def explain(self, text: str, **options: Unpack[ExplainOptions]) -> Explanation:
        """Why the model gives `text` its label. The options are the fields of `ExplainRequest`."""
        return await self._ask(EXPLAIN, parse(ExplainRequest, {"text": text, **options}))

    async def explain_many(
        self, items: Iterable[Item] | AsyncIterable[Item], **options: Unpack[ExplainOptions]
    ) -> AsyncGenerator[Explanation | Failure]:
        """Explain texts or requests lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `options` are the items' defaults. A fault of the service is raised, after the results before it.
        """
        in_flight = self._new_in_flight()
        try:
            async for item in _asynchronously(items, explain_items):
                in_flight.add(ExplainRequest.fields(item, options))
                while not in_flight.room:
                    yield await in_flight.take()
            while in_flight:
                yield await in_flight.take()
        finally:
            await in_flight.close()

    async def agreement(
        self,
        scores: Iterable[float | None],
        rationale: Rationale | Mapping[str, Any],
        *,
        importance: Importance = "absolute",
        rbo_p: float = 0.68,
        top_k: int = 5,
    ) -> ScoreReply:
        """How well each word's score agrees with a rationale, given by word indices. No model runs."""
        fields = {"scores": scores, "rationale": rationale, "importance": importance, "rbo_p": rbo_p, "top_k": top_k}
        return await self._ask(AGREEMENT, parse(ScoreRequest, fields))

    async def models(self) -> list[ModelInfo]:
        """The served models. The first is the default."""
        reply = await self._ask(MODELS, None)
        return reply.models

    async def close(self) -> None:
        """End the connections. The client cannot be used after that."""
        self._is_closed = True
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<whyword_client.AsyncClient {self.url}>"

    def _new_in_flight(self) -> InFlight:
        return InFlight(
            lambda request: self._attempt(EXPLAIN, request), concurrency=self._concurrency, retries=self._retries
        )

    def _new_predict_queue(self, options: PredictRequest) -> PredictQueue:
        return PredictQueue(options, self._limits, fail_alone=True)

    async def _next_predictions(self, queue: PredictQueue) -> list[Prediction | Failure]:
        return await next_results(queue, self._send_texts, self._retries)

    async def _send_texts(self, request: PredictRequest) -> Predictions:
        return await self._attempt(PREDICT, request)

    async def _ask(self, verb: Verb[ReplyType], request: BaseModel | None) -> ReplyType:
        return await retrying(lambda: self._attempt(verb, request), self._retries)

    async def _attempt(self, verb: Verb[ReplyType], request: BaseModel | None) -> ReplyType:
        if self._is_closed:
            raise RuntimeError("this client is closed; make a new one")
        timeout = self._timeout
        if isinstance(request, ModelRequest):
            timeout = request.timeout or timeout
            request = request.model_copy(update={"timeout": timeout})
        wait_seconds = None if timeout is None else min(timeout, _LONGEST_WAIT_SECONDS) + _GRACE_SECONDS
        return await self._transport.send(verb, request, wait_seconds)


def _require_timeout(timeout: object) -> None:
    is_seconds = isinstance(timeout, int | float) and 0 < timeout < math.inf
    if timeout is not None and not is_seconds:
        raise InvalidInput(f"must be a number of seconds above 0, or None, not {timeout!r}", field="timeout")


def _require_whole_number(value: object, *, least: int, field: str) -> None:
    if not isinstance(value, int) or value < least:
        raise InvalidInput(f"must be a whole number from {least}, not {value!r}", field=field)


def _open_transport(address: Address) -> Transport:
    if not address.grpc:
        return HttpTransport(address)
    try:
        from whyword_client.grpc_transport import GrpcTransport
    except ModuleNotFoundError as error:
        raise InvalidInput(
            f"{address.url} needs gRPC; run pip install grpcio protobuf, or use the service's HTTP address",
            code="missing_extra",
            field="url",
        ) from error
    return GrpcTransport(address)


async def _asynchronously(items: Any, items_of: Callable[[Any], Iterable[Any]]) -> AsyncGenerator[Any]:
    """`items_of` reads any container that is not asynchronous."""
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items_of(items):
            yield item
