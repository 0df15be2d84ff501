"""The ASGI layer around BentoML's application. Only a checked request gets past it, and every error has one shape."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whyword.errors import Error, InvalidInput, Overloaded, TooLarge, Unauthenticated, Unavailable
from whyword.schema import Failure, parse
from whyword_service.core import Core
from whyword_service.observing import HUNG_UP, RequestLog
from whyword_service.pages import pages
from whyword_service.response_sender import LINES, ResponseSender
from whyword_service.routes import ROUTES, Route
from whyword_service.sites import foreign_site

_BENTOML_PAGES = ("/livez", "/healthz", "/readyz", "/schema.json")
_SECONDS_BETWEEN_REPORTS = 0.25
_SMALL_BODY_BYTES = 65_536
_BODIES_ARRIVING = 32  # Of the largest size.
EXCHANGE = "whyword.exchange"


@dataclass
class Exchange:
    """What passes between the guard and an API method, past BentoML's own parsing and error handling."""

    request: Any
    error: Exception | None = None


class _NoRoute(InvalidInput):
    code, status = "route_not_found", 404


class _WrongVerb(InvalidInput):
    code, status = "method_not_allowed", 405


class _HungUp(Exception):
    pass


def to_json(content: BaseModel) -> bytes:
    return content.model_dump_json().encode()


def reply(body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app, self._core, self._pages = app, core, pages(core)
        self._bytes_arriving = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        path, headers = scope["path"], Headers(scope=scope)
        foreign = foreign_site(scope, headers, self._core.settings)
        asks_for_page = scope["method"] in ("GET", "HEAD") and not foreign
        if asks_for_page and path in self._pages:
            return await self._pages[path]()(scope, receive, ResponseSender(send))
        if asks_for_page and path in _BENTOML_PAGES and not self._core.draining:
            return await self._app(scope, receive, send)

        route, outlet = ROUTES.get(path), ResponseSender(send)
        allowed = route.verb if route else "GET" if path in (*self._pages, *_BENTOML_PAGES) else None
        try:
            with self._core.observe(
                protocol="http", route=path if route else "other", request_id=headers.get("x-request-id")
            ) as seen:
                outlet.headers["X-Request-Id"] = seen.id
                if foreign:
                    raise foreign
                if allowed is None:
                    raise _NoRoute(f"there is no such route; the routes are {', '.join(ROUTES)} and /docs")
                if scope["method"] != allowed:
                    raise _WrongVerb(f"{path} takes {allowed}")
                if route is None:
                    raise Unavailable("the service is shutting down")
                self._core.authenticate(headers.get("authorization"))
                try:
                    await self._answer(route, seen, scope, receive, outlet)
                except _HungUp:
                    seen.status = HUNG_UP
                except asyncio.CancelledError:  # uvicorn cancels only what outlasts the time to drain.
                    raise Unavailable("the service shut down before the work was done; retry") from None
        except Error as error:
            refusal = reply(to_json(Failure.of(error)), error.status, _error_headers(error, allowed))
            await refusal(scope, receive, outlet)

    async def _answer(
        self, route: Route, seen: RequestLog, scope: Scope, receive: Receive, send: ResponseSender
    ) -> None:
        if route.request is None:
            await reply(to_json(self._core.models()))(scope, receive, send)
            return
        headers = Headers(scope=scope)
        exchange = Exchange(await self._read(route.request, headers, receive))
        seen.method = getattr(exchange.request, "method", "")
        self._core.refuse_early(exchange.request, to_json)  # BentoML's layers take longer than the whole refusal.
        reports = route.name == "explain" and LINES in headers.get("accept", "")
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        work = asyncio.ensure_future(self._app({**scope, EXCHANGE: exchange}, _silence, keep))
        hang_up = asyncio.ensure_future(receive())  # With the body read, the next message is the disconnect.
        try:
            while not work.done():
                pause = _SECONDS_BETWEEN_REPORTS if reports else None
                await asyncio.wait([work, hang_up], timeout=pause, return_when=asyncio.FIRST_COMPLETED)
                if hang_up.done():
                    raise _HungUp
                if seen.progress and not work.done():
                    await send.progress(seen.progress())
            await work
        finally:
            work.cancel()
            hang_up.cancel()
        if exchange.error:
            raise exchange.error
        for message in messages:
            await send(message)

    async def _read(self, kind: type[BaseModel], headers: Headers, receive: Receive) -> BaseModel:
        self._require_size(int(headers.get("content-length", 0)))
        if headers.get("content-type", "application/json").partition(";")[0].strip().lower() != "application/json":
            raise InvalidInput(
                "only JSON is read; send `Content-Type: application/json`", code="unsupported_media_type"
            )
        body = await self._receive_body(receive)
        return await self._core.read(lambda: parse(kind, _parse_json(body)), size=len(body))

    async def _receive_body(self, receive: Receive) -> bytearray:
        settings, body = self._core.settings, bytearray()
        try:
            async with asyncio.timeout(settings.timeout):
                while (message := await receive())["type"] == "http.request":
                    chunk = message.get("body", b"")
                    body += chunk
                    self._bytes_arriving += len(chunk)
                    self._require_size(len(body))
                    if not message.get("more_body"):
                        return body
        except TimeoutError:
            raise InvalidInput(f"the body did not arrive within {settings.timeout:g} s") from None
        finally:
            self._bytes_arriving -= len(body)
        raise _HungUp

    def _require_size(self, size: int) -> None:
        most = self._core.settings.max_body_bytes
        if size > most:
            raise TooLarge(f"the body is over the limit of {most:,} bytes; split it")
        if size > _SMALL_BODY_BYTES and self._bytes_arriving > _BODIES_ARRIVING * most:
            raise Overloaded("too many large requests are arriving; retry after the delay in Retry-After")


def _parse_json(body: bytearray) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        raise InvalidInput("the body is nested too deeply", code="invalid_json") from None
    except UnicodeDecodeError as error:
        raise InvalidInput(f"the body is not UTF-8 at byte {error.start}", code="invalid_json") from None
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {error}", code="invalid_json") from None


def _error_headers(error: Error, allowed: str | None) -> dict[str, str]:
    if isinstance(error, _WrongVerb):
        return {"Allow": str(allowed)}
    if isinstance(error, Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": str(getattr(error, "retry_after", 1))} if error.status in (429, 503) else {}


async def _silence() -> Message:
    """The inner application's `receive`: its request is parsed already, and the guard watches for the disconnect."""
    return await asyncio.Future()
