"""Protobuf over gRPC."""

import asyncio
from contextlib import suppress
from typing import Any

import grpc
from pydantic import BaseModel

from whyword.errors import Error, InvalidInput, TooLarge, Unavailable
from whyword.rpc import convert, messages, status
from whyword.schema.verbs import Verb
from whyword_client import faults
from whyword_client.address import Address
from whyword_client.trace_context import trace_headers
from whyword_client.transport import ReplyType

_HTTP_STATUSES = {name: http_status for http_status, name in status.STATUS_NAMES.items()}
# Without our trailer, this is gRPC's own refusal of a message that is too large.
_HTTP_STATUSES["RESOURCE_EXHAUSTED"] = TooLarge.status
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default a channel waits up to two minutes before it tries a restarted service again.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]


class GrpcTransport:
    """The `Transport` of a gRPC address. It uses grpcio's futures, since `grpc.aio` allows one loop in a process."""

    def __init__(self, address: Address) -> None:
        self._url = address.url
        self._metadata = tuple(address.headers.items())
        self._channel = open_channel(address)

    async def send(self, verb: Verb[ReplyType], request: BaseModel | None, wait_seconds: float | None) -> ReplyType:
        method = self._channel.unary_unary(f"/{messages.SERVICE}/{verb.rpc}")
        data = convert.encode(request or convert.ModelsRequest())
        future = method.future(data, timeout=wait_seconds, metadata=(*self._metadata, *trace_headers().items()))
        await _finished(future)
        if future.code() != grpc.StatusCode.OK:
            raise self._refusal(future, wait_seconds)
        try:
            return convert.decode(verb.reply, future.result())
        except InvalidInput:
            raise faults.unexpected(f"the answer of {self._url} is no {verb.reply.__name__}") from None

    async def close(self) -> None:
        self._channel.close()

    def _refusal(self, failed_call: Any, wait_seconds: float | None) -> Error:
        status_name = failed_call.code().name
        http_status = _HTTP_STATUSES.get(status_name, Error.status)
        details = failed_call.details()
        trailers = dict(failed_call.trailing_metadata() or ())
        code = trailers.get(status.CODE_TRAILER)
        if code:
            return faults.refusal(http_status, code, details, trailers.get(status.RETRY_TRAILER))
        if status_name == "DEADLINE_EXCEEDED":
            return faults.no_answer(self._url, wait_seconds)
        if status_name in ("UNAVAILABLE", "CANCELLED"):  # A service that is stopped cancels its calls.
            return Unavailable(f"cannot reach {self._url}: {details}")
        return faults.refusal(http_status, None, f"{self._url} answered {status_name}: {details}")


def open_channel(address: Address) -> grpc.Channel:
    """A channel that reconnects soon, and reaches this machine without a proxy."""
    options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not address.local))]
    if not address.secure:
        return grpc.insecure_channel(address.authority, options)
    credentials = grpc.ssl_channel_credentials(address.ca.encode() if address.ca else None)
    return grpc.secure_channel(address.authority, credentials, options)


async def _finished(future: Any) -> None:
    """Wait for a future of grpcio, and cancel its call if this wait is cancelled."""
    loop = asyncio.get_running_loop()
    done = asyncio.Event()

    def wake(_: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
