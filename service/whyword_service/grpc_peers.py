"""Hanging up on a gRPC caller.

grpc.aio gives a server no way to cancel a call, and sends a status only after the messages before it. So a reply that
the caller does not read is freed only when its connection ends.
"""

import socket
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from urllib.parse import unquote

import psutil


def hang_up_on(peer: str) -> None:
    """`peer` is as gRPC names it, such as `ipv4:127.0.0.1:40000`."""
    host, _, port = unquote(peer).partition(":")[2].rpartition(":")
    wanted = _plain(host.strip("[]")), int(port)
    for connection in psutil.Process().net_connections("tcp"):
        if connection.raddr and (_plain(connection.raddr.ip), connection.raddr.port) == wanted:
            with suppress(OSError), socket.fromfd(connection.fd, connection.family, connection.type) as copy:
                if copy.getpeername()[1] == connection.raddr.port:  # The file's number may have been used again.
                    copy.shutdown(socket.SHUT_RDWR)


def _plain(host: str) -> str:
    """gRPC takes IPv4 callers on an IPv6 socket."""
    address = ip_address(host.partition("%")[0])
    return str(address.ipv4_mapped or address) if isinstance(address, IPv6Address) else str(address)
