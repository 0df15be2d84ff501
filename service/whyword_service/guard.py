"""The ASGI layer around BentoML's application. It serves the pages, and lets in the requests that may be answered."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from whyword.errors import Error, InvalidInput, Overloaded, Unauthenticated, Unavailable
from whyword.schema import Failure
from whyword.schema.verbs import VERBS
from whyword_service.answering import Answerer, HttpCall
from whyword_service.api_key import require_key
from whyword_service.bodies import JSON, HungUp
from whyword_service.core import Core
from whyword_service.observing import HUNG_UP
from whyword_service.pages import pages
from whyword_service.reply_cache import to_json
from whyword_service.response_sender import ResponseSender
from whyword_service.sites import refusal_of_foreign_site
from whyword_service.skins import kserve, tei
from whyword_service.skins.routes import RouteMatch

_VERBS_BY_PATH = {verb.path: verb for verb in VERBS}
_BENTOML_PAGES = ("/livez", "/healthz", "/readyz", "/schema.json")


class _RouteNotFound(InvalidInput):
    code = "route_not_found"
    status = 404


class _MethodNotAllowed(InvalidInput):
    code = "method_not_allowed"
    status = 405

    def __init__(self, path: str, allowed: str) -> None:
        super().__init__(f"{path} takes {allowed}")
        self.allowed = allowed


class Guard:
    """Every error has the shape of its route's protocol, and none is BentoML's."""

    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app = app
        self._core = core
        self._pages = pages(core)
        self._answerer = Answerer(app, core)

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
            skin_match = self._skin_match(path, scope["method"])
            try:
                await self._serve_api(scope, receive, sender, skin_match, site_refusal)
            except Error as error:
                response = _error_response(error, skin_match)
                await response(scope, receive, sender)

    def _skin_match(self, path: str, http_method: str) -> RouteMatch | None:
        """A skin may take a POST at a page's path."""
        if path in _VERBS_BY_PATH or (path in self._pages and http_method != "POST"):
            return None
        return tei.SKIN.match(path) or kserve.SKIN.match(path)

    async def _serve_api(
        self,
        scope: Scope,
        receive: Receive,
        sender: ResponseSender,
        skin_match: RouteMatch | None,
        site_refusal: Error | None,
    ) -> None:
        """Everything but a page is counted and logged, also when it is refused."""
        headers = Headers(scope=scope)
        route = _route_label(scope["path"], skin_match)
        with self._core.observe(protocol="http", route=route, headers=headers) as request_log:
            sender.headers["X-Request-Id"] = request_log.id
            if site_refusal:
                raise site_refusal
            answer = self._answer_at(scope["path"], scope["method"], skin_match)
            require_key(headers.get("authorization"), self._core.settings.api_key)
            try:
                await answer(HttpCall(scope, receive, sender, request_log))
            except HungUp:
                request_log.status = HUNG_UP
            except asyncio.CancelledError:  # uvicorn cancels only what outlasts the time to drain.
                raise Unavailable("the service shut down before the work was done; retry") from None

    def _answer_at(
        self, path: str, http_method: str, skin_match: RouteMatch | None
    ) -> Callable[[HttpCall], Awaitable[None]]:
        if skin_match:
            _require_method(http_method, skin_match.route.http_method, skin_match.label)
            return partial(self._answerer.answer_skin, skin_match)
        verb = _VERBS_BY_PATH.get(path)
        if verb:
            _require_method(http_method, verb.http_method, path)
            return partial(self._answerer.answer_verb, verb)
        if path in self._pages or path in _BENTOML_PAGES:
            _require_method(http_method, "GET", path)
            # A GET of a page comes here only when it is a probe, and the service is draining.
            raise Unavailable("the service is shutting down")
        raise _RouteNotFound(f"there is no such route; the routes are {', '.join(_VERBS_BY_PATH)} and /docs")


def _route_label(path: str, skin_match: RouteMatch | None) -> str:
    if skin_match:
        return skin_match.label
    return path if path in _VERBS_BY_PATH else "other"


def _require_method(http_method: str, allowed: str, path: str) -> None:
    if http_method != allowed:
        raise _MethodNotAllowed(path, allowed)


def _error_response(error: Error, skin_match: RouteMatch | None) -> Response:
    if skin_match:
        refusal = skin_match.refusal(error)
        return JSONResponse(refusal.content, refusal.status, _error_headers(error))
    return Response(to_json(Failure.of(error)), error.status, _error_headers(error), JSON)


def _error_headers(error: Error) -> dict[str, str]:
    if isinstance(error, _MethodNotAllowed):
        return {"Allow": error.allowed}
    if isinstance(error, Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    if isinstance(error, Overloaded | Unavailable):
        return {"Retry-After": str(getattr(error, "retry_after", 1))}
    return {}
