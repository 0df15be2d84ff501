"""An HTTP request that the guard has let in: reading its body, and working on it while its caller stays."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope

from whyword.schema import parse
from whyword.schema.verbs import EXPLAIN, Verb
from whyword_service.bodies import JSON, BodyReceiver, HungUp, parse_json
from whyword_service.core import Core
from whyword_service.observing import RequestLog
from whyword_service.reply_cache import to_json
from whyword_service.response_sender import JSON_LINES, ResponseSender
from whyword_service.skins.routes import GetRoute, RouteMatch

Result = TypeVar("Result")

EXCHANGE = "whyword.exchange"
"""The key of a request's `Exchange` in its ASGI scope."""

_SECONDS_BETWEEN_REPORTS = 0.25


@dataclass
class Exchange:
    """What passes between the guard and an API method, past BentoML's own parsing and error handling."""

    request: Any
    error: Exception | None = None


@dataclass(frozen=True)
class HttpCall:
    """One request's ends of its connection."""

    scope: Scope
    receive: Receive
    sender: ResponseSender
    request_log: RequestLog

    async def respond(self, response: Response) -> None:
        """Send the whole reply."""
        await response(self.scope, self.receive, self.sender)


class Answerer:
    """A verb goes through BentoML's `app`, and another server's route straight to the core.

    Its methods raise `HungUp`, or the error that the caller should get.
    """

    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app = app
        self._core = core
        self._bodies = BodyReceiver(core.settings, core.clock)

    async def answer_verb(self, verb: Verb[BaseModel], call: HttpCall) -> None:
        """One of our own routes."""
        if verb.request is None:
            await call.respond(Response(to_json(self._core.catalogue.describe()), media_type=JSON))
            return
        request = await self._read(call, partial(parse, verb.request))
        self._core.refuse_early(request, to_json)  # BentoML's layers take longer than the whole refusal.

        wants_progress = verb is EXPLAIN and JSON_LINES in Headers(scope=call.scope).get("accept", "")
        exchange = Exchange(request)
        work = self._response_messages({**call.scope, EXCHANGE: exchange})
        messages = await _while_caller_stays(work, call, reports_progress=wants_progress)
        if exchange.error:
            raise exchange.error
        for message in messages:
            await call.sender(message)

    async def answer_skin(self, match: RouteMatch, call: HttpCall) -> None:
        """A route of another server's protocol."""
        route = match.route
        if isinstance(route, GetRoute):
            await call.respond(JSONResponse(route.describe(self._core, **match.parameters)))
            return
        request = await self._read(call, partial(route.read, self._core, **match.parameters))
        body = await _while_caller_stays(route.answer(self._core, request), call, reports_progress=False)
        await call.respond(Response(body, media_type=JSON))

    async def _read(self, call: HttpCall, request_of: Callable[[Any], BaseModel]) -> BaseModel:
        """The body is dropped here, since the work may take a minute and the queue does not count its bytes."""
        body = await self._bodies.receive(Headers(scope=call.scope), call.receive)
        return await self._core.read(lambda: request_of(parse_json(body)), size=len(body))

    async def _response_messages(self, scope: Scope) -> list[Message]:
        """Run BentoML's application. Its response is held back, since progress may go before it."""
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._app(scope, _receive_nothing, keep)
        return messages


async def _while_caller_stays(work: Awaitable[Result], call: HttpCall, *, reports_progress: bool) -> Result:
    """What the work gives. It is cancelled if the caller hangs up."""
    task = asyncio.ensure_future(work)
    hang_up = asyncio.ensure_future(call.receive())  # With the body read, the next message is the disconnect.
    seconds_between_reports = _SECONDS_BETWEEN_REPORTS if reports_progress else None
    try:
        while True:
            await asyncio.wait([task, hang_up], timeout=seconds_between_reports, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            if hang_up.done():
                raise HungUp
            if call.request_log.progress:
                await call.sender.report_progress(call.request_log.progress())
    finally:
        task.cancel()
        hang_up.cancel()


async def _receive_nothing() -> Message:
    """The inner application's `receive`: its request is parsed already, and the guard watches for the disconnect."""
    return await asyncio.Future()
