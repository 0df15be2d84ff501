"""HTTP connections: so many at most, and none that waits on its client for long.

uvicorn accepts without limit, and has a deadline only between two requests. So the connections are accepted here.
"""

import asyncio
import logging
import socket
import sys
import time
from collections.abc import Callable
from ssl import SSLContext
from typing import Any, NamedTuple

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whyword_service.settings import ServiceSettings

log = logging.getLogger("whyword.service")

_OTHER_FILES = 128  # The models, the log, and what the libraries open.
_FEWEST_CONNECTIONS = 16
_MOST_HEAD_BYTES = 65_536
_SECONDS_BEFORE_EVICTION = 0.25  # In a burst, a new connection's request is on its way.


def most_connections(settings: ServiceSettings) -> int:
    """For each of the two protocols: the setting, or as many as the limit on open files allows once it is raised."""
    if sys.platform == "win32":
        return settings.max_connections
    import resource

    needed = 2 * settings.max_connections + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return min(settings.max_connections, max(_FEWEST_CONNECTIONS, (files - _OTHER_FILES) // 2))


class _Wait(NamedTuple):
    since: float
    deadline: asyncio.TimerHandle


class Connections:
    """When all places are taken, the one that has waited longest on its client gives way to a new one."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._most, self._idle_seconds = most_connections(settings), settings.idle_seconds
        self._open: set[Connection] = set()
        self._waits: dict[Connection, _Wait] = {}

    async def accept(self, listener: socket.socket, make: Callable[[], "Connection"], tls: SSLContext | None) -> None:
        """Until it is cancelled."""
        loop = asyncio.get_running_loop()
        with listener:
            while True:
                try:
                    client, _ = await loop.sock_accept(listener)
                except ConnectionError:
                    continue
                except OSError as error:
                    log.warning("Cannot accept a connection: %s", error.strerror)
                    await asyncio.sleep(1)
                    continue
                await self._make_room()
                connection = make()
                self._open.add(connection)
                self.begin_waiting(connection)
                connection.open(client, tls)

    def begin_waiting(self, connection: "Connection") -> None:
        """The client now has `idle_seconds` for its part, unless they are running already."""
        if connection in self._open and connection not in self._waits:
            deadline = asyncio.get_running_loop().call_later(self._idle_seconds, connection.drop)
            self._waits[connection] = _Wait(time.monotonic(), deadline)

    def end_waiting(self, connection: "Connection") -> None:
        if wait := self._waits.pop(connection, None):
            wait.deadline.cancel()

    def forget(self, connection: "Connection") -> None:
        self.end_waiting(connection)
        self._open.discard(connection)

    async def _make_room(self) -> None:
        while len(self._open) >= self._most:
            oldest = next(iter(self._waits), None)
            if oldest and time.monotonic() - self._waits[oldest].since >= _SECONDS_BEFORE_EVICTION:
                oldest.drop()
                await asyncio.sleep(0)  # Its file is closed in the loop's next round.
            else:
                await asyncio.sleep(0.01)


class Connection(HttpToolsProtocol):
    """It waits on its client except from a request's last byte until the reply has been handed on."""

    def __init__(self, all_connections: Connections, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._all = all_connections
        self._opening: asyncio.Task[None] | None = None
        self._head_bytes: int | None = 0
        """Of the request's line and headers. None while its body comes."""
        self._is_ahead_of_client = False
        """Whether this reply has had to wait for the client, whose time then runs until all of it is read."""

    def open(self, client: socket.socket, tls: SSLContext | None) -> None:
        async def shake_hands() -> None:
            try:
                await self.loop.connect_accepted_socket(lambda: self, client, ssl=tls)
            except OSError:
                client.close()
                self._all.forget(self)

        self._opening = self.loop.create_task(shake_hands())

    def drop(self) -> None:
        """Closing would wait until the client has read all."""
        self._all.forget(self)
        if self.transport is not None:
            self.transport.abort()
        elif self._opening:
            self._opening.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._all.forget(self)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes is not None and self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response(f"The headers are over the limit of {_MOST_HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        if not self.flow.write_paused and (self.cycle is None or self.cycle.response_complete):
            self._wait_anew()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
        self._update()

    def on_response_complete(self) -> None:
        self._is_ahead_of_client = False
        super().on_response_complete()
        self._update()

    def pause_writing(self) -> None:
        self._is_ahead_of_client = True
        super().pause_writing()
        self._update()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._update()

    def _wait_anew(self) -> None:
        self._all.end_waiting(self)
        self._all.begin_waiting(self)

    def _update(self) -> None:
        has_request = self.cycle is not None and not self.cycle.more_body and not self.cycle.response_complete
        is_held_up = self._is_ahead_of_client or self.flow.write_paused or self.transport.is_closing()
        if has_request and not is_held_up:
            self._all.end_waiting(self)
        else:
            self._all.begin_waiting(self)
