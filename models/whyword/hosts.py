"""Telling this machine's own names and addresses from all others."""

import functools
import ipaddress
import socket


@functools.lru_cache(64)
def is_local(host: str) -> bool:
    """Whether a host, given without brackets or a port, is sure to be this machine. No name is looked up."""
    name = host.lower().removesuffix(".")
    if name == "localhost" or name.endswith(".localhost"):
        return True
    try:
        # The system's parser also knows the short forms, such as 127.1.
        *_, socket_address = socket.getaddrinfo(name, None, flags=socket.AI_NUMERICHOST)[0]
    except (OSError, ValueError):
        return False
    address = ipaddress.ip_address(socket_address[0])
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified
