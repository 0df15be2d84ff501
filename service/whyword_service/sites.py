"""Keeping other sites' pages away from a service that has no key.

A page can make its visitor's browser call any address, loopback included. It cannot forge the headers checked here.
"""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from whyword.errors import Error
from whyword.hosts import is_local
from whyword_service.settings import ServiceSettings

_FIX = "name it in WHYWORD_ALLOWED_HOSTS, or set WHYWORD_API_KEY"


class ForeignSite(Error):
    """A request may have come from another site's page."""

    code = "foreign_site"
    status = 403


def refusal_of_foreign_site(scope: Scope, settings: ServiceSettings) -> ForeignSite | None:
    """The refusal, if the request may have come from another site's page."""
    if settings.api_key is not None:
        return None
    headers = Headers(scope=scope)
    host = headers.get("host", "localhost")

    # A site that points its own name at 127.0.0.1 is the same origin to the browser, and only this header shows it.
    host_name = _host_name(f"//{host}")
    reached_at, _ = scope.get("server") or ("localhost", None)
    is_known_host = is_local(host_name) or host_name in settings.allowed_hosts
    if not is_known_host and is_local(reached_at):
        cause = f"a service with no key answers on loopback only to this machine's names; {_FIX}"
        return ForeignSite(cause, field="host")

    origin = headers.get("origin")
    if origin is None or _host_name(origin) in settings.allowed_hosts:
        return None
    _, _, origin_host = origin.partition("://")
    # A proxy may have rewritten Host, but the browser also says whether the page is of the same origin.
    is_own_page = origin_host == host or headers.get("sec-fetch-site") == "same-origin"
    if is_own_page:
        return None
    return ForeignSite(f"a service with no key does not answer another site's page; {_FIX}", field="origin")


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
