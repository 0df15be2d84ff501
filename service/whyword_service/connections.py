"""HTTP connections: so many at most, and none that waits on its client for long.

uvicorn accepts without limit, and has a deadline only between two requests. So the connections are accepted here.
"""

import asyncio
import logging
import socket
import sys
from collections.abc import Callable
from ssl import SSLContext
from typing import Any, NamedTuple

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whyword_service.clock import Clock, Timer
from whyword_service.settings import ServiceSettings

log = logging.getLogger("whyword.service")

_OTHER_FILES = 128  # The models, the log, and what the libraries open.
_PROTOCOLS = 2
_FEWEST_CONNECTIONS = 16
_MOST_HEAD_BYTES = 65_536
_SECONDS_BEFORE_EVICTION = 0.25  # In a burst, a new connection's request is on its way.
_SECONDS_BETWEEN_LOOKS_FOR_ROOM = 0.01
_SECONDS_AFTER_A_FAULT = 1


def most_connections(settings: ServiceSettings) -> int:
    """For each of the two protocols: the setting, or as many as the limit on open files allows once it is raised."""
    if sys.platform == "win32":
        return settings.max_connections
    import resource

    open_files = _PROTOCOLS * settings.max_connections + _OTHER_FILES
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit != resource.RLIM_INFINITY:
        open_files = min(open_files, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < open_files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, hard_limit))
    fitting_connections = max(_FEWEST_CONNECTIONS, (open_files - _OTHER_FILES) // _PROTOCOLS)
    return min(settings.max_connections, fitting_connections)


class _Wait(NamedTuple):
    """A connection's wait on its client. The timer drops the connection."""

    since: float
    timer: Timer


class Connections:
    """When all places are taken, the connection that has waited longest on its client gives way to a new one."""

    def __init__(self, settings: ServiceSettings, clock: Clock) -> None:
        self._clock = clock
        self._most_open = most_connections(settings)
        self._idle_seconds = settings.idle_seconds
        self._open: set[Connection] = set()
        self._waits: dict[Connection, _Wait] = {}
        """The longest comes first."""

    async def accept(
        self, listener: socket.socket, new_connection: Callable[[], "Connection"], tls: SSLContext | None
    ) -> None:
        """Take the listener's connections until this is cancelled."""
        loop = asyncio.get_running_loop()
        with listener:
            while True:
                try:
                    client, _ = await loop.sock_accept(listener)
                except ConnectionError:
                    continue
                except OSError as error:
                    log.warning("Cannot accept a connection: %s", error.strerror)
                    await asyncio.sleep(_SECONDS_AFTER_A_FAULT)
                    continue
                await self._make_room()
                connection = new_connection()
                self._open.add(connection)
                self.begin_waiting(connection)
                connection.open(client, tls)

    def begin_waiting(self, connection: "Connection") -> None:
        """Give the client `idle_seconds` for its part, unless its time is running already."""
        if connection in self._open and connection not in self._waits:
            now = self._clock.now()
            timer = self._clock.call_at(now + self._idle_seconds, connection.drop)
            self._waits[connection] = _Wait(now, timer)

    def end_waiting(self, connection: "Connection") -> None:
        """Stop the client's time, if it is running."""
        wait = self._waits.pop(connection, None)
        if wait:
            wait.timer.cancel()

    def forget(self, connection: "Connection") -> None:
        """Free the place of a connection that has ended."""
        self.end_waiting(connection)
        self._open.discard(connection)

    async def _make_room(self) -> None:
        while len(self._open) >= self._most_open:
            oldest = next(iter(self._waits), None)
            if oldest and self._clock.now() - self._waits[oldest].since >= _SECONDS_BEFORE_EVICTION:
                oldest.drop()
                await asyncio.sleep(0)  # Its file is closed in the loop's next round.
            else:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS_FOR_ROOM)


class Connection(HttpToolsProtocol):
    """One HTTP connection, which is timed whenever it waits on its client.

    That is always, except between a request's last byte and the moment when its reply has been handed to the system.
    """

    def __init__(self, connections: Connections, **uvicorn_options: Any) -> None:
        super().__init__(**uvicorn_options)
        self._connections = connections
        self._opening: asyncio.Task[None] | None = None
        self._head_bytes: int | None = 0
        """Of the request's line and headers. None while its body comes."""
        self._is_ahead_of_client = False
        """Whether this reply has had to wait for the client, whose time then runs until all of it is read."""

    def open(self, client: socket.socket, tls: SSLContext | None) -> None:
        """Begin to serve an accepted socket."""

        async def shake_hands() -> None:
            try:
                await self.loop.connect_accepted_socket(lambda: self, client, ssl=tls)
            except OSError:
                client.close()
                self._connections.forget(self)

        self._opening = self.loop.create_task(shake_hands())

    def drop(self) -> None:
        """End the connection at once. Closing it would wait until the client has read everything."""
        self._connections.forget(self)
        if self.transport is not None:
            self.transport.abort()
        elif self._opening:
            self._opening.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._connections.forget(self)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes is not None and self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response(f"The headers are over the limit of {_MOST_HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        is_between_requests = self.cycle is None or self.cycle.response_complete
        if is_between_requests and not self.flow.write_paused:
            self._wait_anew()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
        self._update_waiting()

    def on_response_complete(self) -> None:
        self._is_ahead_of_client = False
        super().on_response_complete()
        self._update_waiting()

    def pause_writing(self) -> None:
        self._is_ahead_of_client = True
        super().pause_writing()
        self._update_waiting()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._update_waiting()

    def _wait_anew(self) -> None:
        self._connections.end_waiting(self)
        self._connections.begin_waiting(self)

    def _update_waiting(self) -> None:
        has_request = self.cycle is not None and not self.cycle.more_body and not self.cycle.response_complete
        is_held_up = self._is_ahead_of_client or self.flow.write_paused or self.transport.is_closing()
        if has_request and not is_held_up:
            self._connections.end_waiting(self)
        else:
            self._connections.begin_waiting(self)
