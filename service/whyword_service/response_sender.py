"""The way out for an HTTP reply."""

import json

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

JSON_LINES = "application/x-ndjson"
_BYTES_AT_ONCE = 2**20  # The transport makes two copies of what it cannot send at once.


class ResponseSender:
    """An ASGI `send` that adds `headers`. After a report of progress, the reply's body becomes the last line."""

    def __init__(self, send: Send) -> None:
        self.headers = {"X-Content-Type-Options": "nosniff"}
        self._send = send
        self._is_sending_lines = False

    async def report_progress(self, share_done: float) -> None:
        """Send one line. The first report also begins the response, whose status is then 200 whatever follows."""
        if not self._is_sending_lines:
            content_type = (b"content-type", JSON_LINES.encode())
            await self({"type": "http.response.start", "status": 200, "headers": [content_type]})
            self._is_sending_lines = True
        line = json.dumps({"progress": round(share_done, 3)}) + "\n"
        await self._send_body(line.encode(), is_last=False)

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.body":
            await self._send_body(message.get("body", b""), is_last=not message.get("more_body"))
        elif not self._is_sending_lines:
            MutableHeaders(scope=message).update(self.headers)
            await self._send(message)

    async def _send_body(self, body: bytes, *, is_last: bool) -> None:
        if is_last and self._is_sending_lines:
            body += b"\n"
        for start in range(0, max(len(body), 1), _BYTES_AT_ONCE):  # An empty body is one piece too.
            end = start + _BYTES_AT_ONCE
            has_more = end < len(body) or not is_last
            await self._send({"type": "http.response.body", "body": body[start:end], "more_body": has_more})
