"""Running the service in this process. Unlike BentoML's supervisor, it exits when it cannot start."""

import asyncio
import logging
import math
import os
import signal
import socket
import ssl
import threading

import uvicorn

from whyword.errors import InvalidInput
from whyword_service.addresses import family_of, host_and_port
from whyword_service.app import service
from whyword_service.clock import Clock
from whyword_service.core import Core
from whyword_service.http_server import HttpServer
from whyword_service.settings import ServiceSettings

log = logging.getLogger("whyword.service")

_SECONDS_TO_EXIT = 2


class _ServerOfBothProtocols(HttpServer):
    """Starts and drains the gRPC server along with itself."""

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await service.start_grpc()  # Here its error reaches the caller; in the lifespan it would only be logged.
        await super().startup(sockets)
        scheme = "https" if self.config.is_ssl else "http"
        for listener in sockets or []:
            host, port = listener.getsockname()[:2]
            log.info("Ready at %s://%s", scheme, host_and_port(host, port))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("Finishing the requests in progress")
        await asyncio.gather(service.drain(), super().shutdown(sockets))


def serve(settings: ServiceSettings, clock: Clock | None = None) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests in progress."""
    _check_tls(settings)
    with _bind(settings) as listener:  # Before the models load, so that a taken port is reported at once.
        service.core = Core(settings, clock)
        config = uvicorn.Config(
            service.to_asgi(),
            log_config=None,
            access_log=False,  # It would log URLs, which are the user's to fill.
            server_header=False,
            ws="none",
            timeout_keep_alive=math.ceil(settings.idle_seconds),
            timeout_graceful_shutdown=int(settings.drain_seconds) + 1,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        for stop_signal in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has drained.
            signal.signal(stop_signal, lambda *_: None)
        _ServerOfBothProtocols(config, service.core).run([listener])
    # Python waits for its threads, and one may be in the middle of a long step for a request that is over.
    last_resort = threading.Timer(_SECONDS_TO_EXIT, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


def _bind(settings: ServiceSettings) -> socket.socket:
    # asyncio turns Nagle's delay off only on a socket that names its protocol.
    listener = socket.socket(family_of(settings.host), socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise InvalidInput(
            f"cannot listen on {settings.host}:{settings.port}: {error.strerror}; choose another --host or --port"
        ) from error
    return listener


def _check_tls(settings: ServiceSettings) -> None:
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        except OSError as error:
            raise InvalidInput(f"TLS needs a PEM certificate and its key, without a passphrase: {error}") from error
