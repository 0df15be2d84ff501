"""JSON over HTTP, with httpx."""

import asyncio
import ssl

import httpx
from pydantic import BaseModel, ValidationError

from whyword.errors import Error, Unavailable
from whyword.schema import Failure
from whyword.schema.verbs import Verb
from whyword_client import faults
from whyword_client.address import Address
from whyword_client.trace_context import trace_headers
from whyword_client.transport import ReplyType

_CONNECT_SECONDS = 5
_IDLE_SECONDS = 4  # Servers close an idle connection after 5 s or more, perhaps just as it is used again.


class HttpTransport:
    """The `Transport` of an `http://` or `https://` address."""

    def __init__(self, address: Address) -> None:
        self._url = address.url
        verify = ssl.create_default_context(cadata=address.ca) if address.ca else True
        limits = httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS)
        self._http = httpx.AsyncClient(
            base_url=address.url,
            headers={"content-type": "application/json", **address.headers},
            verify=verify,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            limits=limits,
            # Given a transport, httpx reads no proxy from the environment.
            transport=httpx.AsyncHTTPTransport(verify=verify, limits=limits) if address.local else None,
        )

    async def send(self, verb: Verb[ReplyType], request: BaseModel | None, wait_seconds: float | None) -> ReplyType:
        # A null is the default, and an earlier service would refuse a field that it does not know.
        body = None if request is None else request.model_dump_json(exclude_unset=True, exclude_none=True)
        try:
            async with asyncio.timeout(wait_seconds):  # httpx's own limit starts again with every byte.
                response = await self._http.request(verb.http_method, verb.path, content=body, headers=trace_headers())
        except TimeoutError:
            raise faults.no_answer(self._url, wait_seconds) from None
        except httpx.RequestError as error:
            raise Unavailable(f"cannot reach {self._url}: {_cause(error)}") from error
        if response.status_code != httpx.codes.OK:
            raise self._refusal(response)
        try:
            return verb.reply.model_validate_json(response.content)
        except ValidationError:
            raise faults.unexpected(f"the answer of {self._url}{verb.path} is no {verb.reply.__name__}") from None

    async def close(self) -> None:
        await self._http.aclose()

    def _refusal(self, response: httpx.Response) -> Error:
        retry_after = response.headers.get("retry-after")
        try:
            notice = Failure.model_validate_json(response.content).error
        except ValidationError:  # Something other than whyword has answered.
            message = f"{response.url} answered {response.status_code} {response.reason_phrase}"
            return faults.refusal(response.status_code, None, message, retry_after)
        return faults.refusal(response.status_code, notice.code, notice.message, retry_after)


def _cause(error: httpx.RequestError) -> str:
    if _is_about_the_certificate(error):
        return f"{error}; if the service has a private certificate, name its authority's in `ca` or WHYWORD_CA"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"{str(error) or 'the connection timed out'}; check the address, and that `whyword serve` is running"
    return "the connection ended without an answer; the service has stopped, or it speaks another protocol there"


def _is_about_the_certificate(error: BaseException | None) -> bool:
    """httpx wraps the error of ssl in several of its own."""
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError):
            return True
        error = error.__cause__ or error.__context__
    return False
