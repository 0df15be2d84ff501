"""The OpenAPI document. BentoML's own describes errors that this service never gives."""

import functools
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import whyword
from whyword.schema import Failure
from whyword.schema.verbs import VERBS, Verb
from whyword_service.examples import served_example

_SCHEMAS = "#/components/schemas/"
_ALL_HEADS = "--model xlmr-sentiment --model xlmr-commonsense --model xlmr"
_ERRORS = {
    400: "Malformed or wrong input, or work that cannot finish within the deadline",
    401: "The service has an API key, and the bearer token is missing or wrong",
    403: "The service has no API key, and the Host or Origin is another site's",
    404: "No such model is served",
    413: "The body, a field or the memory that the work needs is over the limit",
    429: "The queue is full",
    500: "The service failed, or a wrapped model or an outside method did",
    503: "The service is shutting down",
    504: "The deadline passed, and the work was stopped",
}
_ERRORS_WITHOUT_A_REQUEST = (401, 403)
_ERRORS_TO_RETRY = (429, 503)
_RETRY_AFTER = {"Retry-After": {"description": "Seconds", "required": True, "schema": {"type": "integer"}}}


def document(models: Sequence[whyword.Model], *, needs_key: bool, only_answered: bool = False) -> dict[str, Any]:
    """It has an operation for each verb of the table or, with `only_answered`, for each that these models answer."""
    examples = {verb: served_example(models, verb) for verb in VERBS if verb.request}
    unanswered = [verb for verb, example in examples.items() if example is None]
    verbs = [verb for verb in VERBS if not (only_answered and verb in unanswered)]
    return {
        "openapi": "3.1.0",
        "info": {"title": "whyword", "version": whyword.__version__, "description": _description(unanswered)},
        "paths": {verb.path: {verb.http_method.lower(): _operation(verb, examples.get(verb))} for verb in verbs},
        "components": {"schemas": _schemas(), "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}] if needs_key else [],
    }


def _description(unanswered: Sequence[Verb[BaseModel]]) -> str:
    summary, _, _ = (whyword.__doc__ or "").partition("\n")
    paragraphs = [summary]
    if unanswered:
        routes = ", ".join(f"`{verb.path}`" for verb in unanswered)
        paragraphs.append(f"No served model answers {routes}. For every route, start the service with `{_ALL_HEADS}`.")
    paragraphs.append("The service also has the routes of text-embeddings-inference and of KServe's V1 protocol.")
    return "\n\n".join(paragraphs)


@functools.cache
def _schemas() -> dict[str, Any]:
    request_types = [verb.request for verb in VERBS if verb.request]
    reply_types = [verb.reply for verb in VERBS]
    types: list[type[BaseModel]] = [Failure, *request_types, *reply_types]
    _, json_schema = models_json_schema([(kind, "validation") for kind in types], ref_template=_SCHEMAS + "{model}")
    schemas: dict[str, Any] = json_schema["$defs"]
    # A batch's items are of any type to pydantic, so that a wrong one fails alone.
    schemas["BatchRequest"]["properties"]["items"]["items"] = {
        "anyOf": [{"$ref": _SCHEMAS + "ExplainRequest"}, {"description": "Anything else gives an error in its place."}]
    }
    return schemas


def _operation(verb: Verb[BaseModel], example: BaseModel | None) -> dict[str, Any]:
    responses = {"200": {"description": "Done", "content": _json_content(verb.reply)}}
    for status in _ERRORS if verb.request else _ERRORS_WITHOUT_A_REQUEST:
        responses[str(status)] = _error_response(status)
    operation = {"operationId": verb.name, "summary": verb.summary, "tags": ["v1"], "responses": responses}
    if verb.request is None:
        return operation
    content = _json_content(verb.request)
    if example is None:
        operation["description"] = "No served model answers this route."
    else:
        content["application/json"]["example"] = example.model_dump(exclude_unset=True)
    return {**operation, "requestBody": {"required": True, "content": content}}


def _error_response(status: int) -> dict[str, Any]:
    response = {"description": _ERRORS[status], "content": _json_content(Failure)}
    if status in _ERRORS_TO_RETRY:
        response["headers"] = _RETRY_AFTER
    return response


def _json_content(kind: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _SCHEMAS + kind.__name__}}}
