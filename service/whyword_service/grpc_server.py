"""gRPC, as a thin skin on the same core as HTTP."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2
from pydantic import BaseModel

from whyword.errors import DeadlineExceeded, Error, InvalidInput, Overloaded, TooLarge, Unavailable
from whyword.rpc import convert, messages, status
from whyword.schema import (
    BatchRequest,
    ChooseRequest,
    ExplainRequest,
    ModelList,
    ModelRequest,
    PredictRequest,
    ProbeRequest,
    ScoreRequest,
)
from whyword_service.core import Core

log = logging.getLogger("whyword.service")

_FLUSH_SECONDS = 1
_MOST_MESSAGE_BYTES = 2000  # Percent-encoding may triple it, and clients drop trailers of over 8 KiB.

Calls = set[asyncio.Task[Any]]
Answer = Callable[[Any, grpc.aio.ServicerContext], Awaitable[bytes | None]]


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
    server = grpc.aio.server(
        options=[
            ("grpc.so_reuseport", 0),  # Or a second server silently shares the port.
            # gRPC's own refusal has no error code, so a message that is only somewhat too large is left to ours.
            ("grpc.max_receive_message_length", min(4 * settings.max_body_bytes, 2**31 - 1)),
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
    async def models(_: convert.ModelsRequest) -> ModelList:
        return core.models()

    async def stream(request: BatchRequest, context: grpc.aio.ServicerContext) -> None:
        async with aclosing(core.explain_stream(request)) as results:
            async for result in results:
                await context.write(convert.encode_result(result))

    def unary(route: str, kind: type[BaseModel], verb: Callable[[Any], Awaitable[BaseModel]]) -> Any:
        async def answer(request: Any, _: grpc.aio.ServicerContext) -> bytes:
            return convert.encode(await verb(request))

        return grpc.unary_unary_rpc_method_handler(_guarded(core, calls, route, kind, answer))

    handlers = {
        "Predict": unary("/v1/predict", PredictRequest, core.predict),
        "Explain": unary("/v1/explain", ExplainRequest, core.explain),
        "ExplainBatch": unary("/v1/explain/batch", BatchRequest, core.explain_batch),
        "ExplainStream": grpc.unary_stream_rpc_method_handler(
            _guarded(core, calls, "/v1/explain/batch", BatchRequest, stream)
        ),
        "Choose": unary("/v1/choose", ChooseRequest, core.choose),
        "Probe": unary("/v1/probe", ProbeRequest, core.probe),
        "Agreement": unary("/v1/agreement", ScoreRequest, core.score),
        "Models": unary("/v1/models", convert.ModelsRequest, models),
    }
    return grpc.method_handlers_generic_handler(messages.SERVICE, handlers)


def _guarded(core: Core, calls: Calls, route: str, kind: type[BaseModel], answer: Answer) -> Answer:
    """A handler of raw bytes, so that the key and the size are checked before anything is parsed."""

    async def handle(data: bytes, context: grpc.aio.ServicerContext) -> bytes | None:
        task = cast(asyncio.Task[Any], asyncio.current_task())
        calls.add(task)
        task.add_done_callback(calls.discard)
        headers = dict(context.invocation_metadata())
        try:
            with core.observe(protocol="grpc", route=route, request_id=headers.get(status.REQUEST_ID)) as seen:
                context.set_trailing_metadata([(status.REQUEST_ID, seen.id)])
                core.authenticate(headers.get("authorization"))
                request = _read(core, kind, data, context.time_remaining())
                if isinstance(request, ExplainRequest):
                    seen.method = request.method
                try:
                    return await answer(request, context)
                except asyncio.CancelledError:
                    if _is_late(context):
                        raise DeadlineExceeded("the call's deadline passed") from None
                    raise
        except Error as error:
            if task.cancelling():  # Nobody is there to be told.
                raise asyncio.CancelledError from None
            await _abort(context, error)
            return None

    return handle


def _read(core: Core, kind: type[BaseModel], data: bytes, seconds_left: float | None) -> BaseModel:
    if len(data) > (limit := core.settings.max_body_bytes):
        raise TooLarge(f"the request is {len(data):,} bytes, and the limit is {limit:,}; send less at once")
    request = convert.decode(kind, data)
    if seconds_left is None or not isinstance(request, ModelRequest | BatchRequest):
        return request
    if seconds_left <= 0:
        raise DeadlineExceeded("the call's deadline passed before the work began")
    sooner = seconds_left < (request.timeout or core.settings.timeout)
    return request.model_copy(update={"timeout": seconds_left}) if sooner else request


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
