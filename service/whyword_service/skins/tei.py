"""The routes of Hugging Face's text-embeddings-inference (TEI) for classifiers and rerankers.

The shapes, defaults and statuses are those of its `router/src/http`.
"""

from http import HTTPStatus
from typing import Annotated, Any, Literal

from pydantic import Field
from starlette.responses import JSONResponse, Response

import whyword
from whyword.errors import Error, InvalidInput, TooLarge, Unavailable
from whyword.schema import PredictRequest, parse
from whyword.schema.requests import Flag, Items, Text, must_be
from whyword_service.core import Core
from whyword_service.limits import within_limits
from whyword_service.reply_cache import to_json
from whyword_service.skins.routes import Body, GetRoute, PostRoute, Refusal, Skin
from whyword_service.skins.tei_scoring import ReplyShape, ScoringJob, ScoringRequest

_Input = Annotated[list[Text], Field(min_length=1, max_length=2)]
_Inputs = Annotated[
    Text | _Input | Annotated[Items[_Input], Field(min_length=1)],
    must_be('a text, a pair such as ["a", "b"], or a batch such as [["a"], ["b", "c"]], in valid Unicode'),
]

_ANY_PREDICTION = PredictRequest(texts=[])
_STATUS_AND_TYPE_BY_CODE = {
    "blank_text": (HTTPStatus.BAD_REQUEST, "Empty"),
    "invalid_input": (HTTPStatus.UNPROCESSABLE_ENTITY, "Validation"),
    "unsupported_media_type": (HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Validation"),
    "too_slow": (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "Validation"),
    "missing_head": (HTTPStatus.FAILED_DEPENDENCY, "Backend"),
    "model_failed": (HTTPStatus.FAILED_DEPENDENCY, "Backend"),
    "overloaded": (HTTPStatus.TOO_MANY_REQUESTS, "Overloaded"),
    "unavailable": (HTTPStatus.SERVICE_UNAVAILABLE, "Unhealthy"),
}


class _ScoringBody(Body):
    raw_scores: Flag = False
    truncate: Flag | None = None
    truncation_direction: Literal["Right", "Left", "right", "left"] = "Right"


class _PredictBody(_ScoringBody):
    inputs: _Inputs


class _RerankBody(_ScoringBody):
    query: Text
    texts: Items[Text]
    return_text: Flag = False


def health(core: Core) -> Response:
    """A probe, which needs no key."""
    if not core.is_draining:
        return Response()
    refusal = _refusal(Unavailable("the service is shutting down"))
    return JSONResponse(refusal.content, refusal.status)


def _info(core: Core) -> dict[str, Any]:
    """Of the model that `/predict` runs."""
    classifier = core.catalogue.classifier(_ANY_PREDICTION)
    labels = classifier.description.labels
    label_maps = {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}
    budget = classifier.backend.budget("forward", None, shared=True)
    window = classifier.backend.tokens.window or core.settings.max_text_chars
    return {
        "model_id": classifier.name,
        "model_sha": None,
        "served_model_name": classifier.name,
        "model_dtype": classifier.backend.arithmetic("forward", None) or "float32",
        "model_type": {"reranker" if len(labels) == 1 else "classifier": label_maps},
        "max_concurrent_requests": core.settings.max_requests,
        "max_input_length": window,
        "max_batch_tokens": max(budget.tokens, window),  # A call holds at least one row.
        "max_batch_requests": None,
        "max_client_batch_size": core.settings.max_batch_items,
        "auto_truncate": core.settings.auto_truncate,
        "tokenization_workers": 1,
        "version": whyword.__version__,
        "sha": None,
        "docker_label": None,
    }


def _read_predict(core: Core, content: Any) -> ScoringRequest:
    body = within_limits(parse(_PredictBody, content), core.settings)
    if isinstance(body.inputs, str):
        return _scoring_request(core, body, [[body.inputs]], shape="labels")
    if isinstance(body.inputs[0], str):
        return _scoring_request(core, body, [body.inputs], shape="labels")
    return _scoring_request(core, body, body.inputs, shape="labels of each")


def _read_rerank(core: Core, content: Any) -> ScoringRequest:
    body = within_limits(parse(_RerankBody, content), core.settings)
    if not body.texts:
        raise InvalidInput("give at least one text", code="blank_text", field="texts")
    # As pairs sent to /v1/predict, they could be no larger.
    characters = sum(len(body.query) + len(text) for text in body.texts)
    if characters > core.settings.max_body_bytes:
        raise TooLarge(
            f"read with each text, the query and the texts come to {characters:,} characters, "
            f"and the limit is {core.settings.max_body_bytes:,}; shorten the query, or send fewer texts"
        )
    pairs = [[body.query, text] for text in body.texts]
    shape: ReplyShape = "ranks with texts" if body.return_text else "ranks"
    return _scoring_request(core, body, pairs, shape=shape, model=_reranker_name(core))


def _read_either(core: Core, content: Any) -> ScoringRequest:
    """TEI answers at its root with whichever route suits its one model. A service here may have both kinds."""
    is_rerank = isinstance(content, dict) and "query" in content
    return _read_rerank(core, content) if is_rerank else _read_predict(core, content)


def _reranker_name(core: Core) -> str:
    """To TEI, any model with one output is a reranker."""
    for model in core.catalogue.models:
        if model.answers(_ANY_PREDICTION) and len(model.labels) == 1:
            return model.name
    raise InvalidInput("no served model is a reranker; serve one with a single output", code="missing_head")


def _scoring_request(
    core: Core, body: _ScoringBody, passages: list[Any], *, shape: ReplyShape, model: str | None = None
) -> ScoringRequest:
    truncate = body.truncate
    if truncate is None and core.settings.auto_truncate:
        truncate = True
    return ScoringRequest.model_construct(  # The body is checked already.
        model=model,
        texts=passages,
        shape=shape,
        raw_scores=body.raw_scores,
        truncate=truncate,
        cuts_start=body.truncation_direction.lower() == "left",
    )


async def _answer(core: Core, request: ScoringRequest) -> bytes:
    return await core.answer(request, to_json, prepare=ScoringJob)


def _refusal(error: Error) -> Refusal:
    usual_type = "Backend" if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR else "Validation"
    status, error_type = _STATUS_AND_TYPE_BY_CODE.get(error.code, (error.status, usual_type))
    return Refusal(status, {"error": error.message, "error_type": error_type})


SKIN = Skin(
    [
        PostRoute("/predict", _read_predict, _answer),
        PostRoute("/rerank", _read_rerank, _answer),
        PostRoute("/", _read_either, _answer),
        GetRoute("/info", _info),
    ],
    _refusal,
)
