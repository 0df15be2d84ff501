"""The BentoML service, which `bentoml serve` and `whyword serve` both run."""

import asyncio
import io
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, TypeVar, cast

import bentoml
import uvicorn
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.server.http.traffic import TimeoutMiddleware
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
from starlette.requests import Request
from starlette.responses import Response

from whyword.schema import BatchRequest
from whyword_service import grpc_server
from whyword_service.core import Core, Encoder
from whyword_service.guard import EXCHANGE, Exchange, Guard, reply, to_json
from whyword_service.http_server import HttpServer
from whyword_service.memory import give_back_when_quiet, settle_after_start, tune_allocator
from whyword_service.routes import ROUTES
from whyword_service.settings import ServiceSettings

F = TypeVar("F")

# `bentoml serve` asks this, and caches the answer, before it imports the package that turns tracking off.
do_not_track.cache_clear()
tune_allocator()


class GuardedService(bentoml.Service[Any]):  # type: ignore[misc]
    """Owns what outlives a request: the core, and the gRPC server beside BentoML's HTTP one."""

    core: Core | None = None
    _grpc: grpc_server.GrpcServer | None = None
    _drained: asyncio.Future[None] | None = None

    def to_asgi(self, is_main: bool = True) -> Any:
        if self.core is None:
            logging.getLogger("whyword").setLevel(logging.INFO)
            self.core = Core(ServiceSettings.read())
            # This is the worker of `bentoml serve`, which makes its server next, and has no setting for the class.
            uvicorn.Server = partial(HttpServer, settings=self.core.settings)  # type: ignore[misc, assignment]
        app: Any = super().to_asgi(is_main)
        # The core keeps the deadlines. BentoML's layer for them would hide a cancellation from the API method.
        unwanted: set[Any] = {TimeoutMiddleware}
        if not BentoMLContainer.tracing.exporter_type.get():  # Spans that go nowhere still take time.
            unwanted.add(OpenTelemetryMiddleware)
        app.user_middleware = [layer for layer in app.user_middleware if layer.cls not in unwanted]
        return Guard(app, self.core)

    async def start_grpc(self) -> None:
        if self.core and not self._grpc:
            self._grpc = await grpc_server.start(self.core)

    def drain(self) -> asyncio.Future[None]:
        """Take no more requests, and let those over gRPC finish. The HTTP server waits for its own."""
        if self._drained is None:
            self._drained = asyncio.ensure_future(self._drain())
        return self._drained

    async def _drain(self) -> None:
        if self.core and self._grpc:
            self.core.draining = True
            await self._grpc.stop(self.core.settings.drain_seconds)


def _api(path: str) -> Callable[[F], F]:
    """Declare a route with its strict types. The guard has checked the body, so BentoML does not read it again."""
    route = ROUTES[path]

    async def from_http_request(cls: type, request: Request, serde: object) -> Any:
        return request.scope[EXCHANGE].request

    def spec(kind: Any, **members: Any) -> Any:
        return type(kind.__name__, (bentoml.IODescriptor, kind), {"__module__": __name__, **members})

    reads = spec(route.request, from_http_request=classmethod(from_http_request))
    return cast(Callable[[F], F], bentoml.api(route=path, input_spec=reads, output_spec=spec(route.reply)))


async def _batch(core: Core, request: BatchRequest, encode: Encoder) -> bytes:
    body, separator = io.BytesIO(), b""
    body.write(b'{"results":[')
    async with aclosing(core.explain_batch(request, encode)) as results:
        async for result in results:
            body.writelines([separator, result])
            separator = b","
    body.write(b"]}")
    return body.getvalue()


async def _answer(verb: Callable[[Core, Any, Encoder], Awaitable[bytes]]) -> Response:
    exchange: Exchange = service.context.request.scope[EXCHANGE]
    try:
        return reply(await verb(cast(Core, service.core), exchange.request, to_json))
    except Exception as error:  # The guard answers it. BentoML would log it, text and all, and give its own shape.
        exchange.error = error
        return Response(status_code=500)


@bentoml.service(
    name="whyword",
    service_class=GuardedService,
    image=bentoml.images.Image().build_include("."),  # The image installs the project, so it needs the source first.
    workers=1,  # One scheduler owns the device.
    http={"host": "127.0.0.1"},
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
)
class Whyword:
    """Predictions, word attributions, and their agreement with people's rationales."""

    @bentoml.on_startup  # type: ignore[untyped-decorator]
    async def start(self) -> None:
        await service.start_grpc()
        sys.setswitchinterval(0.001)  # The event loop waits this long for a method's thread after each system call.
        settle_after_start()
        self._giving_back = asyncio.create_task(give_back_when_quiet(cast(Core, service.core)))

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    async def stop(self) -> None:
        self._giving_back.cancel()
        await service.drain()
        cast(Core, service.core).close()

    @_api("/v1/predict")
    async def predict(self, **fields: Any) -> Response:
        return await _answer(Core.answer)

    @_api("/v1/explain")
    async def explain(self, **fields: Any) -> Response:
        return await _answer(Core.answer)

    @_api("/v1/explain/batch")
    async def explain_batch(self, **fields: Any) -> Response:
        return await _answer(_batch)

    @_api("/v1/choose")
    async def choose(self, **fields: Any) -> Response:
        return await _answer(Core.answer)

    @_api("/v1/probe")
    async def probe(self, **fields: Any) -> Response:
        return await _answer(Core.answer)

    @_api("/v1/agreement")
    async def agreement(self, **fields: Any) -> Response:
        return await _answer(Core.score)


service = cast(GuardedService, Whyword)
