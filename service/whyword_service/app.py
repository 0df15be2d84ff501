"""The BentoML service, which `bentoml serve` and `whyword serve` both run. It has an API for each verb of the table."""

import asyncio
import io
import logging
import sys
from contextlib import aclosing
from functools import partial
from typing import Any, cast

import bentoml
import uvicorn
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from whyword.schema import BatchRequest
from whyword.schema.verbs import VERBS, Verb
from whyword_service import grpc_server
from whyword_service.answering import EXCHANGE, Exchange
from whyword_service.batches import explain_batch
from whyword_service.bodies import JSON
from whyword_service.core import Core
from whyword_service.guard import Guard
from whyword_service.http_server import HttpServer
from whyword_service.memory import give_back_when_quiet, settle_after_start, tune_allocator
from whyword_service.reply_cache import to_json
from whyword_service.settings import ServiceSettings

log = logging.getLogger("whyword.service")

_SWITCH_SECONDS = 0.001  # The event loop waits this long for a method's thread after each system call.
_UNWANTED_LAYERS = (
    "TimeoutMiddleware",  # The core keeps the deadlines. This would hide a cancellation from the API method.
    "OpenTelemetryMiddleware",  # The core makes the spans. These would hold the URL, which is the caller's to fill.
)
# The Dockerfile that BentoML writes takes no template, and puts a command after RUN as it stands, line breaks and all.
# A service's `envs` would also reach a local `bentoml serve`, which must stay on loopback.
_IMAGE_STEPS = """\
install -d -o bentoml -g bentoml /home/bentoml/.cache
ENV BENTOML_HOST=0.0.0.0 WHYWORD_HOST=0.0.0.0
EXPOSE 50051"""

# `bentoml serve` asks this, and caches the answer, before it imports the package that turns tracking off.
do_not_track.cache_clear()
tune_allocator()


class GuardedService(bentoml.Service[Any]):  # type: ignore[misc]
    """Owns what outlives a request: the core, and the gRPC server beside BentoML's HTTP one."""

    core: Core
    """`whyword serve` sets it. Under `bentoml serve`, `to_asgi` makes it."""
    _grpc: grpc_server.GrpcServer | None = None
    _drained: asyncio.Future[None] | None = None

    def to_asgi(self, is_main: bool = True) -> Any:
        """BentoML's application, inside the guard."""
        if not hasattr(self, "core"):
            self._prepare_bentoml_worker()
        app: Any = super().to_asgi(is_main)
        app.user_middleware = [layer for layer in app.user_middleware if layer.cls.__name__ not in _UNWANTED_LAYERS]
        if BentoMLContainer.tracing.exporter_type.get():
            log.warning("BentoML's own tracing is not used; set OTEL_EXPORTER_OTLP_ENDPOINT for traces")
        return Guard(app, self.core)

    async def start_grpc(self) -> None:
        """A second call does nothing."""
        if self._grpc is None:
            self._grpc = await grpc_server.start(self.core)

    def drain(self) -> asyncio.Future[None]:
        """Take no more requests, and let those over gRPC finish. The HTTP server waits for its own."""
        if self._drained is None:
            self._drained = asyncio.ensure_future(self._drain())
        return self._drained

    def _prepare_bentoml_worker(self) -> None:
        logging.getLogger("whyword").setLevel(logging.INFO)
        self.core = Core(ServiceSettings.read())
        # The worker makes its server next, and has no setting for the class.
        uvicorn.Server = partial(HttpServer, core=self.core)  # type: ignore[misc, assignment]

    async def _drain(self) -> None:
        if self._grpc:
            self.core.is_draining = True
            await self._grpc.stop(self.core.settings.drain_seconds)


async def _respond() -> Response:
    exchange: Exchange = service.context.request.scope[EXCHANGE]
    try:
        if isinstance(exchange.request, BatchRequest):
            body = await _batch_reply(exchange.request)
        else:
            body = await service.core.answer(exchange.request, to_json)
    except Exception as error:  # The guard answers it. BentoML would log it, text and all, and give its own shape.
        exchange.error = error
        return Response(status_code=500)
    return Response(body, media_type=JSON)


async def _batch_reply(request: BatchRequest) -> bytes:
    """The JSON of a `BatchReply`, joined from results that are encoded already."""
    body = io.BytesIO()
    body.write(b'{"results":[')
    separator = b""
    async with aclosing(explain_batch(service.core, request, to_json)) as results:
        async for result in results:
            body.writelines([separator, result])
            separator = b","
    body.write(b"]}")
    return body.getvalue()


async def _checked_request(cls: type, request: Request, serde: object) -> Any:
    """In the place of BentoML's reading of the body, which the guard has done."""
    return request.scope[EXCHANGE].request


def _io_descriptor(schema: Any, **members: Any) -> Any:
    """One of our request or reply types, in the form that BentoML takes."""
    return type(schema.__name__, (bentoml.IODescriptor, schema), {"__module__": __name__, **members})


def _api_of(verb: Verb[BaseModel]) -> Any:
    async def api_method(self: object, **fields: Any) -> Response:
        return await _respond()

    api_method.__name__ = verb.name
    input_spec = _io_descriptor(verb.request, from_http_request=classmethod(_checked_request))
    declare = bentoml.api(route=verb.path, input_spec=input_spec, output_spec=_io_descriptor(verb.reply))
    return declare(api_method)


def _with_an_api_for_each_verb(service_class: type) -> type:
    """BentoML has no GET, so the guard itself answers the verb that takes no request."""
    for verb in VERBS:
        if verb.request is not None:
            setattr(service_class, verb.name, _api_of(verb))
    return service_class


@bentoml.service(
    name="whyword",
    service_class=GuardedService,
    # The image installs the project, so it needs the source first.
    image=bentoml.images.Image().build_include(".").run(_IMAGE_STEPS),
    workers=1,  # One scheduler owns the device.
    http={"host": "127.0.0.1"},
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
)
@_with_an_api_for_each_verb
class Whyword:
    """Predictions, word attributions, and their agreement with people's rationales."""

    @bentoml.on_startup  # type: ignore[untyped-decorator]
    async def begin_serving(self) -> None:
        """Start what runs beside the HTTP server."""
        await service.start_grpc()
        sys.setswitchinterval(_SWITCH_SECONDS)
        settle_after_start()
        self._giving_back = asyncio.create_task(give_back_when_quiet(service.core))

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    async def end_serving(self) -> None:
        """Finish the calls over gRPC, and stop the core."""
        self._giving_back.cancel()
        await service.drain()
        service.core.close()


service = cast(GuardedService, Whyword)
