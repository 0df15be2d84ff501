"""Where a service is, and what it takes to be let in."""

import os
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from whyword.errors import InvalidInput
from whyword.hosts import is_local

_EXAMPLES = "such as http://127.0.0.1:3000 or grpc://127.0.0.1:50051"
_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": 50051, "grpcs": 443}


@dataclass(frozen=True)
class Address:
    """A checked address, with the headers and the certificates to use there."""

    url: str
    authority: str
    """The host and the port."""
    grpc: bool
    secure: bool
    local: bool
    """On this machine. httpx and gRPC would send even such a call to `http_proxy`, with the text and the key."""
    headers: dict[str, str] = field(repr=False)
    ca: str | None = field(repr=False)
    """The certificates to trust, in PEM."""


def resolve(url: str, api_key: str | None, ca: str | Path | None) -> Address:
    """Check the arguments. `api_key` and `ca` default to `WHYWORD_API_KEY` and `WHYWORD_CA`."""
    parts = _split(url)
    is_grpc = parts.scheme.startswith("grpc")
    is_secure = parts.scheme.endswith("s")
    if is_grpc and parts.path.strip("/"):
        raise InvalidInput(f"a gRPC address has no path; remove {parts.path!r}", field="url")
    if ca is not None and not is_secure:
        raise InvalidInput(f"{url} is not encrypted; use {parts.scheme}s://, or leave `ca` out", field="ca")
    ca = ca or os.environ.get("WHYWORD_CA")
    return Address(
        url=url.rstrip("/"),
        authority=parts.netloc if parts.port else f"{parts.netloc}:{_DEFAULT_PORTS[parts.scheme]}",
        grpc=is_grpc,
        secure=is_secure,
        local=is_local(parts.hostname or ""),
        ca=_read_certificates(ca) if ca and is_secure else None,
        headers=_headers(api_key),
    )


def _split(url: str) -> SplitResult:
    _, _, after_scheme = url.partition("://")
    authority, _, _ = after_scheme.partition("/")
    if "@" in authority:  # Checked first, since the other messages quote the address.
        cause = "a user name or password is not used; give the key as `api_key` or WHYWORD_API_KEY"
        raise InvalidInput(cause, field="url")
    with suppress(ValueError):
        parts = urlsplit(url)
        names_a_service = parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0
        has_extras = parts.query or parts.fragment or " " in url or not url.isprintable()
        if names_a_service and not has_extras:
            return parts
    raise InvalidInput(f"{url!r} is no http, https, grpc or grpcs address, {_EXAMPLES}", field="url")


def _headers(api_key: str | None) -> dict[str, str]:
    if api_key is None:
        api_key = os.environ.get("WHYWORD_API_KEY", "")
    key = api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("a header can hold only printable ASCII", field="api_key")
    return {"authorization": f"Bearer {key}"} if key else {}


def _read_certificates(path: str | Path) -> str:
    try:
        pem = Path(path).read_text(encoding="ascii", errors="ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError) as error:
        raise InvalidInput(f"{path} holds no certificate in PEM", field="ca") from error
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}", field="ca") from error
    return pem
