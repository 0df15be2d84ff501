"""What the service answers to a GET without a key: the web page, the API reference, its document and the metrics."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import bentoml
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response

from whyword.views.document import stylesheet
from whyword_service import openapi
from whyword_service.core import Core
from whyword_service.skins import tei

Page = Callable[[], Response]
"""It makes the response for one GET."""

_WEB = Path(__file__).parent / "web"
# Some systems' tables have a wrong type for scripts, which browsers then refuse.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_WEB_HEADERS = {
    # With Trusted Types on and no policy allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # After an upgrade, old modules must not meet new ones.
}

# Swagger UI comes from BentoML's package, so the reference needs no other site.
_SWAGGER = Path(bentoml.__file__).parent / "_internal" / "server" / "static_content"
_DOCS_HTML = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>whyword API</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div><script src="docs/swagger-ui-bundle.js"></script><script src="docs/start.js"></script>
"""
_DOCS_SCRIPT = (
    'SwaggerUIBundle({url: "docs/routes.json", dom_id: "#api", validatorUrl: null, tryItOutEnabled: true});\n'
)
_DOCS_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"
}


def pages(core: Core) -> dict[str, Page]:
    """By path."""
    needs_key = core.settings.api_key is not None
    document = openapi.document(core.catalogue.models, needs_key=needs_key)
    routes_to_try = openapi.document(core.catalogue.models, needs_key=needs_key, only_answered=True)
    return {
        **_web_page(),
        "/docs": lambda: HTMLResponse(_DOCS_HTML, headers=_DOCS_HEADERS),
        "/docs/start.js": lambda: Response(_DOCS_SCRIPT, media_type="text/javascript"),
        "/docs/routes.json": lambda: JSONResponse(routes_to_try),
        "/docs/swagger-ui.css": lambda: FileResponse(_SWAGGER / "swagger-ui.css"),
        "/docs/swagger-ui-bundle.js": lambda: FileResponse(_SWAGGER / "swagger-ui-bundle.js"),
        "/openapi.json": lambda: JSONResponse(document),
        "/docs.json": lambda: JSONResponse(document),  # Where BentoML's tools look for it.
        "/health": partial(tei.health, core),
        "/metrics": lambda: Response(generate_latest(core.metrics.registry), media_type=CONTENT_TYPE_LATEST),
    }


def _web_page() -> dict[str, Page]:
    """Each file has a route of its own, so no request's path ever reaches the disk."""
    web_pages = {
        "/": _fixed_page((_WEB / "index.html").read_bytes(), "text/html"),
        "/web/whyword.css": _fixed_page(stylesheet().encode(), "text/css"),
    }
    for file in _WEB.iterdir():
        if file.suffix in _MEDIA_TYPES:
            web_pages[f"/web/{file.name}"] = _fixed_page(file.read_bytes(), _MEDIA_TYPES[file.suffix])
    return web_pages


def _fixed_page(content: bytes, media_type: str) -> Page:
    return partial(Response, content, headers=_WEB_HEADERS, media_type=media_type)
