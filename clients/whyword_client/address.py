"""Where a service is, and what it takes to be let in."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from whyword.errors import InvalidInput
from whyword.hosts import is_local

_EXAMPLES = "such as http://127.0.0.1:3000 or grpc://127.0.0.1:50051"


@dataclass(frozen=True)
class Address:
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
    """Check the three, taking the last two from `WHYWORD_API_KEY` and `WHYWORD_CA` if they are None."""
    if "@" in url.partition("://")[2].partition("/")[0]:  # Checked first, as the other messages quote the address.
        raise InvalidInput(
            "a user name or password is not used; give the key as `api_key` or WHYWORD_API_KEY", field="url"
        )
    try:
        parts = urlsplit(url)
        known = parts.scheme in ("http", "https", "grpc", "grpcs") and parts.hostname and parts.port != 0
    except ValueError:
        known = False
    if not known or parts.query or parts.fragment or not url.isprintable() or " " in url:
        raise InvalidInput(f"{url!r} is no http, https, grpc or grpcs address, {_EXAMPLES}", field="url")
    grpc, secure = parts.scheme.startswith("grpc"), parts.scheme.endswith("s")
    if grpc and parts.path.strip("/"):
        raise InvalidInput(f"a gRPC address has no path; remove {parts.path!r}", field="url")
    if ca is not None and not secure:
        raise InvalidInput(f"{url} is not encrypted; use {parts.scheme}s://, or leave `ca` out", field="ca")
    ca = ca or os.environ.get("WHYWORD_CA")
    authority = parts.netloc if parts.port else f"{parts.netloc}:{443 if secure else 50051 if grpc else 80}"
    local = is_local(parts.hostname or "")
    trusted = _pem(ca) if ca and secure else None
    return Address(url.rstrip("/"), authority, grpc, secure, local, _headers(api_key), trusted)


def _headers(api_key: str | None) -> dict[str, str]:
    key = (os.environ.get("WHYWORD_API_KEY", "") if api_key is None else api_key).strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("a header can hold only printable ASCII", field="api_key")
    return {"authorization": f"Bearer {key}"} if key else {}


def _pem(path: str | Path) -> str:
    try:
        pem = Path(path).read_text(encoding="ascii", errors="ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError) as error:
        raise InvalidInput(f"{path} holds no certificate in PEM", field="ca") from error
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}", field="ca") from error
    return pem
