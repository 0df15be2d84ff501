"""gRPC, as a thin skin on the same core as HTTP."""

import asyncio
import io
import logging
import socket
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2
from pydantic import BaseModel

from whyword.errors import DeadlineExceeded, Error, InvalidInput, Overloaded, TooLarge, Unavailable
from whyword.rpc import convert, messages, status
from whyword.schema import (
    BatchReply,
    BatchRequest,
    ChooseRequest,
    ExplainRequest,
    Explanation,
    Failure,
    ModelRequest,
    PredictRequest,
    ProbeRequest,
    ScoreRequest,
)
from whyword_service.connections import most_connections
from whyword_service.core import Core
from whyword_service.grpc_peers import hang_up_on

log = logging.getLogger("whyword.service")

_FLUSH_SECONDS = 1
_HANDSHAKE_MILLISECONDS = 10_000
_MOST_MESSAGE_BYTES = 2000  # Percent-encoding may triple it, and clients drop trailers of over 8 KiB.

Calls = set[asyncio.Task[Any]]
Answer = Callable[[Any], AsyncGenerator[bytes]]


class GrpcServer:
    """A running server."""

    def __init__(self, server: grpc.aio.Server, checks: health.aio.HealthServicer, calls: Calls, port: int) -> None:
        self._server, self._checks, self._calls, self.port = server, checks, calls, port

    async def stop(self, grace_seconds: float) -> None:
        """Refuse new calls, and cancel those that have not ended after `grace_seconds`."""
        await self._checks.enter_graceful_shutdown()
        stopping = asyncio.ensure_future(self._server.stop(grace_seconds))
        # A health watch or a reflection stream never ends by itself, so only our own calls are waited for.
        if self._calls:
            await asyncio.wait(self._calls, timeout=grace_seconds)
        await asyncio.gather(stopping, self._server.stop(_FLUSH_SECONDS))


async def start(core: Core) -> GrpcServer:
    """Serve on the settings' `host` and `grpc_port`. Health checks and reflection need no API key."""
    settings = core.settings
    idle_milliseconds = min(round(1000 * settings.idle_seconds), 2**31 - 1)
    server = grpc.aio.server(
        options=[
            ("grpc.so_reuseport", 0),  # Or a second server silently shares the port.
            # gRPC's own refusal has no error code, so a message that is only somewhat too large is left to ours.
            ("grpc.max_receive_message_length", min(4 * settings.max_body_bytes, 2**31 - 1)),
            ("grpc.max_allowed_incoming_connections", most_connections(settings)),
            ("grpc.max_connection_idle_ms", idle_milliseconds),
            ("grpc.server_handshake_timeout_ms", min(idle_milliseconds, _HANDSHAKE_MILLISECONDS)),
        ]
    )
    calls: Calls = set()
    server.add_generic_rpc_handlers([_service(core, calls)])

    checks = health.aio.HealthServicer()
    await checks.set(messages.SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)

    pool = messages.new_pool()
    for module in (health_pb2, reflection_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    reflection.enable_server_reflection([messages.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server, pool)

    port = _listen(server, core)
    await server.start()
    log.info("Serving grpc%s://%s", "s" if settings.tls_cert else "", _address(settings.host, port))
    return GrpcServer(server, checks, calls, port)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen(server: grpc.aio.Server, core: Core) -> int:
    host, port = core.settings.host, core.settings.grpc_port
    address = _address(host, port)
    try:  # gRPC does not say why it cannot bind, and a plain socket does.
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InvalidInput(f"cannot serve gRPC on {address}: {cause}; choose another --host or --grpc-port") from error
    cert, key = core.settings.tls_cert, core.settings.tls_key
    try:
        if cert is None or key is None:
            return int(server.add_insecure_port(address))
        credentials = grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(cert).read_bytes())])
        return int(server.add_secure_port(address, credentials))
    except (OSError, RuntimeError) as error:
        hint = f"; {cert} and {key} must be a certificate and its key, in PEM" if cert else ""
        raise InvalidInput(f"cannot serve gRPC on {address}{hint}") from error


def _service(core: Core, calls: Calls) -> grpc.GenericRpcHandler:
    async def answer(request: ModelRequest) -> AsyncGenerator[bytes]:
        yield await core.answer(request, convert.encode)

    async def batch(request: BatchRequest) -> AsyncGenerator[bytes]:
        message = io.BytesIO()
        async with aclosing(core.explain_batch(request, _encode_as_batch)) as results:
            async for result in results:
                message.write(result)  # Protobuf reads messages that follow each other as one, with their lists joined.
        yield message.getvalue()

    def stream(request: BatchRequest) -> AsyncGenerator[bytes]:
        return core.explain_stream(request, convert.encode_result)

    async def score(request: ScoreRequest) -> AsyncGenerator[bytes]:
        yield await core.score(request, convert.encode)

    async def models(_: convert.ModelsRequest) -> AsyncGenerator[bytes]:
        yield convert.encode(core.models())

    guarded = partial(_guarded, core, calls)
    handlers = {
        "Predict": guarded("/v1/predict", PredictRequest, answer),
        "Explain": guarded("/v1/explain", ExplainRequest, answer),
        "ExplainBatch": guarded("/v1/explain/batch", BatchRequest, batch),
        "ExplainStream": guarded("/v1/explain/batch", BatchRequest, stream),
        "Choose": guarded("/v1/choose", ChooseRequest, answer),
        "Probe": guarded("/v1/probe", ProbeRequest, answer),
        "Agreement": guarded("/v1/agreement", ScoreRequest, score),
        "Models": guarded("/v1/models", convert.ModelsRequest, models),
    }
    return grpc.method_handlers_generic_handler(messages.SERVICE, handlers)


def _encode_as_batch(result: Explanation | Failure) -> bytes:
    return convert.encode(BatchReply(results=[result]))


def _guarded(core: Core, calls: Calls, route: str, kind: type[BaseModel], answer: Answer) -> grpc.RpcMethodHandler:
    """A handler of raw streams, which on the wire are the same as single messages.

    So the key is checked before anything is read, and reading and writing each have a deadline.
    """

    async def handle(_: Any, context: grpc.aio.ServicerContext) -> None:
        task = cast(asyncio.Task[Any], asyncio.current_task())
        calls.add(task)
        task.add_done_callback(calls.discard)
        headers = dict(context.invocation_metadata())
        try:
            with core.observe(protocol="grpc", route=route, request_id=headers.get(status.REQUEST_ID)) as seen:
                context.set_trailing_metadata([(status.REQUEST_ID, seen.id)])
                core.authenticate(headers.get("authorization"))
                try:
                    request = await _read(core, kind, context)
                    if isinstance(request, ExplainRequest):
                        seen.method = request.method
                    await _write(answer(request), context, core.settings.idle_seconds)
                except asyncio.CancelledError:
                    if _is_late(context):
                        raise DeadlineExceeded("the call's deadline passed") from None
                    raise
        except Error as error:
            if task.cancelling():  # Nobody is there to be told.
                raise asyncio.CancelledError from None
            await _abort(context, error)

    return grpc.stream_stream_rpc_method_handler(handle)


async def _read(core: Core, kind: type[BaseModel], context: grpc.aio.ServicerContext) -> BaseModel:
    settings, seconds_left = core.settings, context.time_remaining()
    try:
        async with asyncio.timeout(settings.timeout):
            data = await context.read()
    except TimeoutError:
        raise InvalidInput(f"the message did not arrive within {settings.timeout:g} s") from None
    if data is grpc.aio.EOF:
        raise InvalidInput("the call has no message")
    if len(data) > (limit := settings.max_body_bytes):
        raise TooLarge(f"the request is {len(data):,} bytes, and the limit is {limit:,}; send less at once")
    request = await core.read(lambda: convert.decode(kind, data), size=len(data))
    if seconds_left is None or not isinstance(request, ModelRequest | BatchRequest):
        return request
    if seconds_left <= 0:
        raise DeadlineExceeded("the call's deadline passed before the work began")
    sooner = seconds_left < (request.timeout or settings.timeout)
    return request.model_copy(update={"timeout": seconds_left}) if sooner else request


async def _write(replies: AsyncGenerator[bytes], context: grpc.aio.ServicerContext, patience: float) -> None:
    async with aclosing(replies):
        async for reply in replies:
            try:
                async with asyncio.timeout(patience):
                    await context.write(reply)
            except TimeoutError:
                asyncio.get_running_loop().run_in_executor(None, hang_up_on, context.peer())
                raise DeadlineExceeded(f"the reply was not read within {patience:g} s") from None


def _is_late(context: grpc.aio.ServicerContext) -> bool:
    # The caller's clock runs out first, by the time that the request took to arrive.
    seconds_left = context.time_remaining()
    return seconds_left is not None and seconds_left < 0.05


async def _abort(context: grpc.aio.ServicerContext, error: Error) -> None:
    trailers = [*context.trailing_metadata(), (status.CODE_TRAILER, error.code)]
    if isinstance(error, Overloaded | Unavailable):
        trailers.append((status.RETRY_TRAILER, str(getattr(error, "retry_after", 1))))
    message = error.message.encode(errors="replace")[:_MOST_MESSAGE_BYTES].decode(errors="ignore")
    await context.abort(grpc.StatusCode[status.STATUS_NAMES.get(error.status, "INTERNAL")], message, tuple(trailers))
