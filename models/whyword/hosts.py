"""Telling this machine's own names and addresses from all others."""

import functools
import ipaddress
import socket


@functools.lru_cache(maxsize=64)
def is_local(host: str) -> bool:
    """Whether a host, given without brackets or a port, is sure to be this machine. No name is looked up."""
    name = host.lower().removesuffix(".")
    if name == "localhost" or name.endswith(".localhost"):
        return True
    try:
        # The system's parser also knows the short forms, such as 127.1.
        addresses = socket.getaddrinfo(name, None, flags=socket.AI_NUMERICHOST)
    except (OSError, ValueError):
        return False
    *_, socket_address = addresses[0]
    address = ipaddress.ip_address(socket_address[0])
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified
