"""The gRPC call of each verb of the table, as a thin skin on the same core as HTTP."""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, cast

import grpc
from pydantic import BaseModel

from whyword.errors import DeadlineExceeded, Error, InvalidInput, Overloaded, TooLarge, Unavailable
from whyword.rpc import convert, messages, status
from whyword.schema import BatchReply, BatchRequest, Explanation, Failure, ModelRequest
from whyword.schema.verbs import EXPLAIN_BATCH, VERBS, Verb
from whyword_service.api_key import require_key
from whyword_service.batches import explain_batch, explain_stream
from whyword_service.core import Core
from whyword_service.grpc_peers import hang_up_on

_MOST_ERROR_BYTES = 2000  # Percent-encoding may triple it, and clients drop trailers of over 8 KiB.
_TRAVEL_SECONDS = 0.05  # The caller's deadline passes before ours, by the time that the request took to arrive.

Answer = Callable[[Any], AsyncGenerator[bytes]]
"""From a request to the messages of its reply."""


class GrpcCalls:
    """Handles the calls of the service `whyword.v1.Whyword`. `running` has a task for each call in progress."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.running: set[asyncio.Task[Any]] = set()

    def handlers(self) -> grpc.GenericRpcHandler:
        """One for each verb, and one that streams a batch."""
        handlers = {verb.rpc: self._handler(verb, self._single_reply) for verb in VERBS}
        handlers["ExplainStream"] = self._handler(EXPLAIN_BATCH, self._streamed_results)
        return grpc.method_handlers_generic_handler(messages.SERVICE, handlers)

    def _handler(self, verb: Verb[BaseModel], answer: Answer) -> grpc.RpcMethodHandler:
        """A handler of raw streams, which on the wire are the same as single messages.

        So the key is checked before anything is read, and reading and writing each have a deadline.
        """

        async def handle(_: Any, context: grpc.aio.ServicerContext) -> None:
            task = cast(asyncio.Task[Any], asyncio.current_task())
            self.running.add(task)
            task.add_done_callback(self.running.discard)
            try:
                await self._serve(verb, answer, context)
            except Error as error:
                if task.cancelling():  # Nobody is there to be told.
                    raise asyncio.CancelledError from None
                await _abort(context, error)

        return grpc.stream_stream_rpc_method_handler(handle)

    async def _serve(self, verb: Verb[BaseModel], answer: Answer, context: grpc.aio.ServicerContext) -> None:
        metadata = dict(context.invocation_metadata())
        with self._core.observe(protocol="grpc", route=verb.path, headers=metadata) as request_log:
            context.set_trailing_metadata([(status.REQUEST_ID, request_log.id)])
            require_key(metadata.get("authorization"), self._core.settings.api_key)
            try:
                request = await self._read(verb.request or convert.ModelsRequest, context)
                async with aclosing(answer(request)) as replies:
                    async for reply in replies:
                        await self._write(reply, context)
            except asyncio.CancelledError:
                seconds_left = context.time_remaining()
                if seconds_left is not None and seconds_left < _TRAVEL_SECONDS:
                    raise DeadlineExceeded("the call's deadline passed") from None
                raise

    async def _single_reply(self, request: Any) -> AsyncGenerator[bytes]:
        if isinstance(request, convert.ModelsRequest):
            yield convert.encode(self._core.catalogue.describe())
        elif isinstance(request, BatchRequest):
            yield await self._batch_reply(request)
        else:
            yield await self._core.answer(request, convert.encode)

    async def _batch_reply(self, request: BatchRequest) -> bytes:
        message = io.BytesIO()
        async with aclosing(explain_batch(self._core, request, _encode_as_batch)) as results:
            async for result in results:
                message.write(result)  # Protobuf reads messages that follow each other as one, with their lists joined.
        return message.getvalue()

    def _streamed_results(self, request: BatchRequest) -> AsyncGenerator[bytes]:
        return explain_stream(self._core, request, convert.encode_result)

    async def _read(self, request_type: type[BaseModel], context: grpc.aio.ServicerContext) -> BaseModel:
        """The request. The call's deadline becomes its `timeout`, if that comes sooner."""
        seconds_left = context.time_remaining()
        data = await self._receive(context)
        request = await self._core.read(lambda: convert.decode(request_type, data), size=len(data))
        if seconds_left is None or not isinstance(request, ModelRequest | BatchRequest):
            return request
        if seconds_left <= 0:
            raise DeadlineExceeded("the call's deadline passed before the work began")
        if seconds_left < (request.timeout or self._core.settings.timeout):
            return request.model_copy(update={"timeout": seconds_left})
        return request

    async def _receive(self, context: grpc.aio.ServicerContext) -> bytes:
        settings = self._core.settings
        try:
            async with self._core.clock.timeout_at(self._core.deadline()):
                data: bytes = await context.read()
        except TimeoutError:
            raise InvalidInput(f"the message did not arrive within {settings.timeout:g} s") from None
        if data is grpc.aio.EOF:
            raise InvalidInput("the call has no message")
        limit = settings.max_body_bytes
        if len(data) > limit:
            raise TooLarge(f"the request is {len(data):,} bytes, and the limit is {limit:,}; send less at once")
        return data

    async def _write(self, reply: bytes, context: grpc.aio.ServicerContext) -> None:
        clock = self._core.clock
        idle_seconds = self._core.settings.idle_seconds
        try:
            async with clock.timeout_at(clock.now() + idle_seconds):
                await context.write(reply)
        except TimeoutError:
            asyncio.get_running_loop().run_in_executor(None, hang_up_on, context.peer())
            raise DeadlineExceeded(f"the reply was not read within {idle_seconds:g} s") from None


def _encode_as_batch(result: Explanation | Failure) -> bytes:
    return convert.encode(BatchReply(results=[result]))


async def _abort(context: grpc.aio.ServicerContext, error: Error) -> None:
    trailers = [*context.trailing_metadata(), (status.CODE_TRAILER, error.code)]
    if isinstance(error, Overloaded | Unavailable):
        trailers.append((status.RETRY_TRAILER, str(getattr(error, "retry_after", 1))))
    cut_message = error.message.encode(errors="replace")[:_MOST_ERROR_BYTES]
    status_code = grpc.StatusCode[status.STATUS_NAMES.get(error.status, "INTERNAL")]
    await context.abort(status_code, cut_message.decode(errors="ignore"), tuple(trailers))
