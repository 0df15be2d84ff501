"""The address that the service listens on, which may be IPv4 or IPv6."""

import socket


def family_of(host: str) -> socket.AddressFamily:
    """Only an IPv6 address has a colon."""
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def host_and_port(host: str, port: int) -> str:
    """As a URL has them."""
    return f"[{host}]:{port}" if family_of(host) == socket.AF_INET6 else f"{host}:{port}"
