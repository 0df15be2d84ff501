"""Starting and stopping the gRPC server, with its health checks and reflection."""

import asyncio
import logging
import socket
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from whyword.errors import InvalidInput
from whyword.rpc import messages
from whyword_service.addresses import family_of, host_and_port
from whyword_service.connections import most_connections
from whyword_service.core import Core
from whyword_service.grpc_calls import GrpcCalls
from whyword_service.settings import ServiceSettings

log = logging.getLogger("whyword.service")

_FLUSH_SECONDS = 1
_HANDSHAKE_MILLISECONDS = 10_000
_LEAST_MILLISECONDS_BETWEEN_PINGS = 500
_LARGEST_OPTION = 2**31 - 1
_TIMES_THE_BODY_LIMIT = 4
"""gRPC's own refusal has no error code, so a message that is only somewhat too large is left to ours."""


@dataclass(frozen=True)
class GrpcServer:
    """A running server."""

    server: grpc.aio.Server
    health_checks: health.aio.HealthServicer
    calls: GrpcCalls

    async def stop(self, grace_seconds: float) -> None:
        """Refuse new calls, and cancel those that have not ended after `grace_seconds`."""
        await self.health_checks.enter_graceful_shutdown()
        stopping = asyncio.ensure_future(self.server.stop(grace_seconds))
        # A health watch or a reflection stream never ends by itself, so only our own calls are waited for.
        if self.calls.running:
            await asyncio.wait(self.calls.running, timeout=grace_seconds)
        await asyncio.gather(stopping, self.server.stop(_FLUSH_SECONDS))


async def start(core: Core) -> GrpcServer:
    """Serve on the settings' `host` and `grpc_port`. Health checks and reflection need no API key."""
    settings = core.settings
    server = grpc.aio.server(options=_options(settings))
    calls = GrpcCalls(core)
    server.add_generic_rpc_handlers([calls.handlers()])

    health_checks = health.aio.HealthServicer()
    await health_checks.set(messages.SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_checks, server)

    pool = messages.new_pool()
    for module in (health_pb2, reflection_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    reflection.enable_server_reflection([messages.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server, pool)

    port = _listen(server, settings)
    await server.start()
    scheme = "grpcs" if settings.tls_cert else "grpc"
    log.info("Serving %s://%s", scheme, host_and_port(settings.host, port))
    return GrpcServer(server, health_checks, calls)


def _options(settings: ServiceSettings) -> list[tuple[str, int]]:
    idle_milliseconds = min(round(1000 * settings.idle_seconds), _LARGEST_OPTION)
    return [
        ("grpc.so_reuseport", 0),  # Or a second server silently shares the port.
        ("grpc.max_receive_message_length", min(_TIMES_THE_BODY_LIMIT * settings.max_body_bytes, _LARGEST_OPTION)),
        ("grpc.max_allowed_incoming_connections", most_connections(settings)),
        ("grpc.max_connection_idle_ms", idle_milliseconds),
        # gRPC's own rule, a ping in five minutes, would end the long calls of a client with a usual keep-alive.
        ("grpc.http2.min_ping_interval_without_data_ms", _LEAST_MILLISECONDS_BETWEEN_PINGS),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.server_handshake_timeout_ms", min(idle_milliseconds, _HANDSHAKE_MILLISECONDS)),
    ]


def _listen(server: grpc.aio.Server, settings: ServiceSettings) -> int:
    """The port that was taken."""
    address = host_and_port(settings.host, settings.grpc_port)
    try:  # gRPC does not say why it cannot bind, and a plain socket does.
        socket.create_server((settings.host, settings.grpc_port), family=family_of(settings.host)).close()
    except OSError as error:
        cause, _, _ = (error.strerror or str(error)).partition(" (")  # The rest repeats the address.
        raise InvalidInput(f"cannot serve gRPC on {address}: {cause}; choose another --host or --grpc-port") from error
    try:
        if settings.tls_cert is None or settings.tls_key is None:
            return int(server.add_insecure_port(address))
        key_and_certificate = (Path(settings.tls_key).read_bytes(), Path(settings.tls_cert).read_bytes())
        return int(server.add_secure_port(address, grpc.ssl_server_credentials([key_and_certificate])))
    except (OSError, RuntimeError) as error:
        message = f"cannot serve gRPC on {address}"
        if settings.tls_cert:
            message += f"; {settings.tls_cert} and {settings.tls_key} must be a certificate and its key, in PEM"
        raise InvalidInput(message) from error
