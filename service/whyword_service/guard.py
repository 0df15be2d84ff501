"""The ASGI layer around BentoML's application. Only a checked request gets past it, and every error has one shape."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whyword.errors import Error, InvalidInput, Overloaded, Unauthenticated, Unavailable
from whyword.schema import Failure, parse
from whyword.schema.verbs import EXPLAIN, VERBS, Verb
from whyword_service.api_key import require_key
from whyword_service.bodies import JSON, BodyReceiver, HungUp, parse_json
from whyword_service.core import Core
from whyword_service.observing import HUNG_UP, RequestLog
from whyword_service.pages import pages
from whyword_service.response_sender import JSON_LINES, ResponseSender
from whyword_service.sites import refusal_of_foreign_site

EXCHANGE = "whyword.exchange"
"""The key of a request's `Exchange` in its ASGI scope."""

_VERBS_BY_PATH = {verb.path: verb for verb in VERBS}
_BENTOML_PAGES = ("/livez", "/healthz", "/readyz", "/schema.json")
_SECONDS_BETWEEN_REPORTS = 0.25


@dataclass
class Exchange:
    """What passes between the guard and an API method, past BentoML's own parsing and error handling."""

    request: Any
    error: Exception | None = None


class _RouteNotFound(InvalidInput):
    code = "route_not_found"
    status = 404


class _MethodNotAllowed(InvalidInput):
    code = "method_not_allowed"
    status = 405

    def __init__(self, path: str, allowed: str) -> None:
        super().__init__(f"{path} takes {allowed}")
        self.allowed = allowed


def to_json(reply: BaseModel) -> bytes:
    """The `Encoder` of HTTP."""
    return reply.model_dump_json().encode()


class Guard:
    """Serves the pages itself, and hands `app` each request of a verb once it is read and within the limits."""

    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app = app
        self._core = core
        self._pages = pages(core)
        self._bodies = BodyReceiver(core.settings, core.clock)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await self._serve_http(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        sender = ResponseSender(send)
        site_refusal = refusal_of_foreign_site(scope, self._core.settings)
        may_get_a_page = scope["method"] in ("GET", "HEAD") and site_refusal is None
        if may_get_a_page and path in self._pages:
            response = self._pages[path]()
            await response(scope, receive, sender)
        elif may_get_a_page and path in _BENTOML_PAGES and not self._core.is_draining:
            await self._app(scope, receive, send)
        else:
            try:
                await self._serve_api(scope, receive, sender, site_refusal)
            except Error as error:
                response = Response(to_json(Failure.of(error)), error.status, _error_headers(error), JSON)
                await response(scope, receive, sender)

    async def _serve_api(
        self, scope: Scope, receive: Receive, sender: ResponseSender, site_refusal: Error | None
    ) -> None:
        """Everything but a page is counted and logged, also when it is refused."""
        headers = Headers(scope=scope)
        route = scope["path"] if scope["path"] in _VERBS_BY_PATH else "other"
        with self._core.observe(protocol="http", route=route, headers=headers) as request_log:
            sender.headers["X-Request-Id"] = request_log.id
            if site_refusal:
                raise site_refusal
            verb = self._verb_at(scope["path"], scope["method"])
            require_key(headers.get("authorization"), self._core.settings.api_key)
            try:
                await self._answer(verb, request_log, scope, receive, sender)
            except HungUp:
                request_log.status = HUNG_UP
            except asyncio.CancelledError:  # uvicorn cancels only what outlasts the time to drain.
                raise Unavailable("the service shut down before the work was done; retry") from None

    def _verb_at(self, path: str, http_method: str) -> Verb[BaseModel]:
        verb = _VERBS_BY_PATH.get(path)
        is_page = path in self._pages or path in _BENTOML_PAGES
        if verb is None and not is_page:
            raise _RouteNotFound(f"there is no such route; the routes are {', '.join(_VERBS_BY_PATH)} and /docs")
        allowed = verb.http_method if verb else "GET"
        if http_method != allowed:
            raise _MethodNotAllowed(path, allowed)
        if verb is None:  # A GET of a page comes here only when it is a probe, and the service is draining.
            raise Unavailable("the service is shutting down")
        return verb

    async def _answer(
        self, verb: Verb[BaseModel], request_log: RequestLog, scope: Scope, receive: Receive, sender: ResponseSender
    ) -> None:
        request_type = verb.request
        if request_type is None:
            response = Response(to_json(self._core.catalogue.describe()), media_type=JSON)
            await response(scope, receive, sender)
            return
        headers = Headers(scope=scope)
        body = await self._bodies.receive(headers, receive)
        request = await self._core.read(partial(_decode, request_type, body), size=len(body))
        del body  # The work may take a minute, and the queue does not count these bytes.
        self._core.refuse_early(request, to_json)  # BentoML's layers take longer than the whole refusal.

        wants_progress = verb is EXPLAIN and JSON_LINES in headers.get("accept", "")
        seconds_between_reports = _SECONDS_BETWEEN_REPORTS if wants_progress else None
        exchange = Exchange(request)
        work = asyncio.create_task(self._response_messages({**scope, EXCHANGE: exchange}))
        hang_up = asyncio.ensure_future(receive())  # With the body read, the next message is the disconnect.
        try:
            while not work.done():
                await asyncio.wait(
                    [work, hang_up], timeout=seconds_between_reports, return_when=asyncio.FIRST_COMPLETED
                )
                if hang_up.done():
                    raise HungUp
                if request_log.progress and not work.done():
                    await sender.report_progress(request_log.progress())
        finally:
            work.cancel()
            hang_up.cancel()
        if exchange.error:
            raise exchange.error
        for message in work.result():
            await sender(message)

    async def _response_messages(self, scope: Scope) -> list[Message]:
        """Run BentoML's application. Its response is held back, since progress may go before it."""
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._app(scope, _receive_nothing, keep)
        return messages


def _decode(request_type: type[BaseModel], body: bytearray) -> BaseModel:
    return parse(request_type, parse_json(body))


def _error_headers(error: Error) -> dict[str, str]:
    if isinstance(error, _MethodNotAllowed):
        return {"Allow": error.allowed}
    if isinstance(error, Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    if isinstance(error, Overloaded | Unavailable):
        return {"Retry-After": str(getattr(error, "retry_after", 1))}
    return {}


async def _receive_nothing() -> Message:
    """The inner application's `receive`: its request is parsed already, and the guard watches for the disconnect."""
    return await asyncio.Future()
