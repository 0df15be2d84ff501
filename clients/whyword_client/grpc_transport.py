"""Protobuf over gRPC."""

import asyncio
from contextlib import suppress
from typing import Any

import grpc
from pydantic import BaseModel

from whyword.errors import Error, InvalidInput, Unavailable
from whyword.rpc import convert, messages, status
from whyword_client import faults
from whyword_client.address import Address
from whyword_client.transport import Call, R

# Without our trailer, RESOURCE_EXHAUSTED is gRPC's own refusal of a message that is too large.
_STATUSES = {name: number for number, name in status.STATUS_NAMES.items()} | {"RESOURCE_EXHAUSTED": 413}
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default a channel waits up to two minutes before it tries a restarted service again.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]


class GrpcTransport:
    """It uses grpcio's futures, since `grpc.aio` allows one event loop in a process."""

    def __init__(self, address: Address) -> None:
        self._url, self._metadata = address.url, tuple(address.headers.items())
        self._channel = open_channel(address)

    async def send(self, call: Call[R], request: BaseModel | None, patience: float | None) -> R:
        method = self._channel.unary_unary(f"/{messages.SERVICE}/{call.rpc}")
        data = convert.encode(request or convert.ModelsRequest())
        future = method.future(data, timeout=patience, metadata=self._metadata)
        await _finished(future)
        if future.code() != grpc.StatusCode.OK:
            raise self._refusal(future, patience)
        try:
            return convert.decode(call.reply, future.result())
        except InvalidInput:
            raise faults.unexpected(f"the answer of {self._url} is no {call.reply.__name__}") from None

    async def close(self) -> None:
        self._channel.close()

    def _refusal(self, failed: Any, patience: float | None) -> Error:
        name, trailers = failed.code().name, dict(failed.trailing_metadata() or ())
        number = _STATUSES.get(name, Error.status)
        if code := trailers.get(status.CODE_TRAILER):
            return faults.refusal(number, code, failed.details(), trailers.get(status.RETRY_TRAILER))
        if name == "DEADLINE_EXCEEDED":
            return faults.no_answer(self._url, patience)
        if name in ("UNAVAILABLE", "CANCELLED"):  # A service that is stopped cancels its calls.
            return Unavailable(f"cannot reach {self._url}: {failed.details()}")
        return faults.refusal(number, None, f"{self._url} answered {name}: {failed.details()}")


def open_channel(address: Address) -> grpc.Channel:
    options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not address.local))]
    if not address.secure:
        return grpc.insecure_channel(address.authority, options)
    credentials = grpc.ssl_channel_credentials(address.ca.encode() if address.ca else None)
    return grpc.secure_channel(address.authority, credentials, options)


async def _finished(future: Any) -> None:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
