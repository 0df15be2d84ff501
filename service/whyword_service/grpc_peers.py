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
    """End this process's connection to `peer`, which is as gRPC names it, such as `ipv4:127.0.0.1:40000`."""
    _, _, address = unquote(peer).partition(":")
    host, _, port = address.rpartition(":")
    peer_ip = _plain_ip(host.strip("[]"))
    for connection in psutil.Process().net_connections("tcp"):
        remote = connection.raddr
        if not remote or remote.port != int(port) or _plain_ip(remote.ip) != peer_ip:
            continue
        with suppress(OSError), socket.fromfd(connection.fd, connection.family, connection.type) as duplicate:
            if duplicate.getpeername()[1] == remote.port:  # The file's number may have been used again.
                duplicate.shutdown(socket.SHUT_RDWR)


def _plain_ip(host: str) -> str:
    """Without a zone, and as IPv4 where it is one: gRPC takes IPv4 callers on an IPv6 socket."""
    without_zone, _, _ = host.partition("%")
    address = ip_address(without_zone)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return str(address.ipv4_mapped)
    return str(address)
