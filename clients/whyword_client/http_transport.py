"""JSON over HTTP, with httpx."""

import asyncio
import ssl
from contextlib import suppress

import httpx
from pydantic import BaseModel, ValidationError

from whyword.errors import Error, Unavailable
from whyword.schema import Failure
from whyword_client import faults
from whyword_client.address import Address
from whyword_client.transport import Call, R

_CONNECT_SECONDS = 5
_IDLE_SECONDS = 4  # Servers close an idle connection after 5 s or more, perhaps just as it is used again.


class HttpTransport:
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

    async def send(self, call: Call[R], request: BaseModel | None, patience: float | None) -> R:
        body = None if request is None else request.model_dump_json(exclude_unset=True)
        try:
            async with asyncio.timeout(patience):  # httpx's own limit starts again with every byte.
                response = await self._http.request("GET" if body is None else "POST", call.route, content=body)
        except TimeoutError:
            raise faults.no_answer(self._url, patience) from None
        except httpx.RequestError as error:
            raise Unavailable(f"cannot reach {self._url}: {_cause(error)}") from error
        if response.status_code != httpx.codes.OK:
            raise self._refusal(response)
        try:
            return call.reply.model_validate_json(response.content)
        except ValidationError:
            raise faults.unexpected(f"the answer of {self._url}{call.route} is no {call.reply.__name__}") from None

    async def close(self) -> None:
        await self._http.aclose()

    def _refusal(self, response: httpx.Response) -> Error:
        code, message = None, f"{response.url} answered {response.status_code} {response.reason_phrase}"
        with suppress(ValidationError):
            notice = Failure.model_validate_json(response.content).error
            code, message = notice.code, notice.message
        return faults.refusal(response.status_code, code, message, response.headers.get("retry-after"))


def _cause(error: httpx.RequestError) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"{error}; if the service has a private certificate, name its authority's in `ca` or WHYWORD_CA"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"{str(error) or 'the connection timed out'}; check the address, and that `whyword serve` is running"
    return "the connection ended without an answer; the service has stopped, or it speaks another protocol there"
