"""The way out for an HTTP reply."""

import json

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

LINES = "application/x-ndjson"
_BYTES_AT_ONCE = 2**20  # The transport makes two copies of what it cannot send at once.


class ResponseSender:
    """An ASGI `send` that adds `headers`. After a report of progress, the reply's body becomes the last line."""

    def __init__(self, send: Send) -> None:
        self.headers = {"X-Content-Type-Options": "nosniff"}
        self._send, self._streaming = send, False

    async def progress(self, done: float) -> None:
        if not self._streaming:
            await self({"type": "http.response.start", "status": 200, "headers": [(b"content-type", LINES.encode())]})
            self._streaming = True
        line = json.dumps({"progress": round(done, 3)}) + "\n"
        await self({"type": "http.response.body", "body": line.encode(), "more_body": True})

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            if self._streaming:
                return
            MutableHeaders(scope=message).update(self.headers)
        elif self._streaming and not message.get("more_body"):
            message = {**message, "body": message.get("body", b"") + b"\n"}
        body, sent = message.get("body", b""), 0
        while len(body) - sent > _BYTES_AT_ONCE:
            await self._send({**message, "body": body[sent : sent + _BYTES_AT_ONCE], "more_body": True})
            sent += _BYTES_AT_ONCE
        await self._send({**message, "body": body[sent:]} if sent else message)
