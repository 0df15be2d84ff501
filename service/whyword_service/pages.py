"""What the service answers to a GET without a key: the API reference, its document and the metrics."""

from collections.abc import Callable
from pathlib import Path

import bentoml
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, Response

from whyword_service import openapi
from whyword_service.core import Core

Page = Callable[[], Response]

# Swagger UI comes from BentoML's package, so the reference needs no other site.
_SWAGGER = Path(bentoml.__file__).parent / "_internal" / "server" / "static_content"
_DOCS = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>whyword API</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div><script src="docs/swagger-ui-bundle.js"></script><script src="docs/start.js"></script>
"""
_START = 'SwaggerUIBundle({url: "openapi.json", dom_id: "#api", validatorUrl: null, tryItOutEnabled: true});\n'
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"}


def pages(core: Core) -> dict[str, Page]:
    document = openapi.document(keyed=core.settings.api_key is not None)
    return {
        "/": lambda: RedirectResponse("docs"),
        "/docs": lambda: HTMLResponse(_DOCS, headers=_POLICY),
        "/docs/start.js": lambda: Response(_START, media_type="text/javascript"),
        "/docs/swagger-ui.css": lambda: FileResponse(_SWAGGER / "swagger-ui.css"),
        "/docs/swagger-ui-bundle.js": lambda: FileResponse(_SWAGGER / "swagger-ui-bundle.js"),
        "/openapi.json": lambda: JSONResponse(document),
        "/docs.json": lambda: JSONResponse(document),  # Where BentoML's tools look for it.
        "/metrics": lambda: Response(generate_latest(core.metrics.registry), media_type=CONTENT_TYPE_LATEST),
    }
