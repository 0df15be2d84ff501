"""Receiving the JSON body of an HTTP request, within limits of size and time."""

import json
from typing import Any

from starlette.datastructures import Headers
from starlette.types import Receive

from whyword.errors import InvalidInput, Overloaded, TooLarge
from whyword_service.clock import Clock
from whyword_service.settings import ServiceSettings

JSON = "application/json"

_SMALL_BODY_BYTES = 65_536
"""A body of no more is never kept out by the bodies of others."""
_MOST_BODIES_ARRIVING = 32
"""Counted in bodies of the largest size."""


class HungUp(Exception):
    """The client closed its connection before it had a reply."""


class BodyReceiver:
    """All requests share one, since it also bounds the memory of all the bodies that are still arriving."""

    def __init__(self, settings: ServiceSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._bytes_arriving = 0

    async def receive(self, headers: Headers, receive: Receive) -> bytearray:
        """The whole body. It raises `HungUp`, or the error that the client should get."""
        self._require_size(int(headers.get("content-length", 0)))
        media_type, _, _ = headers.get("content-type", JSON).partition(";")
        if media_type.strip().lower() != JSON:
            raise InvalidInput(f"only JSON is read; send `Content-Type: {JSON}`", code="unsupported_media_type")
        timeout = self._settings.timeout
        try:
            async with self._clock.timeout_at(self._clock.now() + timeout):
                return await self._receive_chunks(receive)
        except TimeoutError:
            raise InvalidInput(f"the body did not arrive within {timeout:g} s") from None

    async def _receive_chunks(self, receive: Receive) -> bytearray:
        body = bytearray()
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise HungUp
                chunk = message.get("body", b"")
                body += chunk
                self._bytes_arriving += len(chunk)
                self._require_size(len(body))
                if not message.get("more_body"):
                    return body
        finally:
            self._bytes_arriving -= len(body)

    def _require_size(self, size: int) -> None:
        limit = self._settings.max_body_bytes
        if size > limit:
            raise TooLarge(f"the body is over the limit of {limit:,} bytes; split it")
        if size > _SMALL_BODY_BYTES and self._bytes_arriving > _MOST_BODIES_ARRIVING * limit:
            raise Overloaded("too many large requests are arriving; retry after the delay in Retry-After")


def parse_json(body: bytearray) -> Any:
    """The body's data, or `InvalidInput` with the code `invalid_json`."""
    try:
        return json.loads(body)
    except RecursionError:
        raise InvalidInput("the body is nested too deeply", code="invalid_json") from None
    except UnicodeDecodeError as error:
        raise InvalidInput(f"the body is not UTF-8 at byte {error.start}", code="invalid_json") from None
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {error}", code="invalid_json") from None
