"""uvicorn's server, with connections that are accepted and timed by `Connections`."""

import asyncio
import socket
from functools import partial

import uvicorn
import uvicorn.server

from whyword_service.connections import Connection, Connections
from whyword_service.core import Core


class HttpServer(uvicorn.server.Server):
    """It serves the sockets that `run` is given."""

    def __init__(self, config: uvicorn.Config, core: Core) -> None:
        super().__init__(config)
        self._connections = Connections(core.settings, core.clock)
        self._accepting: list[asyncio.Task[None]] = []

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.ws_protocol_class = None
        await super().startup([])  # With no socket, uvicorn accepts nothing itself.
        new_connection = partial(
            Connection,
            self._connections,
            config=self.config,
            server_state=self.server_state,
            app_state=self.lifespan.state,
        )
        for listener in sockets or []:
            listener.setblocking(False)
            listener.listen(self.config.backlog)
            accepting = self._connections.accept(listener, new_connection, self.config.ssl)
            self._accepting.append(asyncio.create_task(accepting))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in self._accepting:
            task.cancel()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        await super().shutdown(sockets)
