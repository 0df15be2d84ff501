"""The OpenAPI document. BentoML's own describes errors that this service never gives."""

from typing import Any

from pydantic.json_schema import models_json_schema

import whyword
from whyword.schema import Failure
from whyword_service.routes import ROUTES, Route

_SCHEMAS = "#/components/schemas/"
_ERRORS = {
    400: "Malformed or wrong input, or work that cannot finish within the deadline",
    401: "The service has an API key, and the bearer token is missing or wrong",
    403: "The service has no API key, and the Host or Origin is another site's",
    404: "No such model is served",
    413: "The body, a field or the memory that the work needs is over the limit",
    429: "The queue is full",
    500: "The service failed",
    503: "The service is shutting down",
    504: "The deadline passed, and the work was stopped",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds", "required": True, "schema": {"type": "integer"}}}


def document(*, keyed: bool) -> dict[str, Any]:
    kinds: list[Any] = [Failure, *(kind for route in ROUTES.values() for kind in (route.request, route.reply) if kind)]
    _, content = models_json_schema([(kind, "validation") for kind in kinds], ref_template=_SCHEMAS + "{model}")
    schemas = content["$defs"]
    schemas["BatchRequest"]["properties"]["items"]["items"] = {
        "anyOf": [{"$ref": _SCHEMAS + "ExplainRequest"}, {"description": "Anything else gives an error in its place."}]
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "whyword",
            "version": whyword.__version__,
            "description": (whyword.__doc__ or "").split("\n")[0],
        },
        "paths": {path: {route.verb.lower(): _operation(route)} for path, route in ROUTES.items()},
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}] if keyed else [],
    }


def _operation(route: Route) -> dict[str, Any]:
    responses: dict[str, Any] = {"200": {"description": "Done", "content": _json(route.reply)}}
    for status in route.errors:
        headers = {"headers": _RETRY_AFTER} if status in (429, 503) else {}
        responses[str(status)] = {"description": _ERRORS[status], "content": _json(Failure), **headers}
    body = {"requestBody": {"required": True, "content": _json(route.request)}} if route.request else {}
    return {"operationId": route.name, "summary": route.summary, "tags": ["v1"], "responses": responses, **body}


def _json(kind: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _SCHEMAS + kind.__name__}}}
