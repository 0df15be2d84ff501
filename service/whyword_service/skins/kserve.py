"""The routes of KServe's V1 protocol, which leaves it to each server what an instance and a prediction are."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field

from whyword.errors import Error, InvalidInput, TooLarge, Unavailable
from whyword.schema import BatchRequest, ExplainRequest, Explanation, Prediction, Predictions, PredictRequest, parse
from whyword.schema.requests import Items, Text, must_be
from whyword.schema.verbs import Pair
from whyword.tasks.predict import PredictJob
from whyword_service.batches import explain_all_or_none
from whyword_service.core import Core
from whyword_service.limits import within_limits
from whyword_service.reply_cache import to_json
from whyword_service.skins.routes import Body, GetRoute, PostRoute, Refusal, Skin

Part = TypeVar("Part", bound=BaseModel)

_Instance = Annotated[
    Text | Pair | dict[str, Any], must_be('a text in valid Unicode, a list of two, or an object such as {"text": "…"}')
]
_PARAMETERS_OF_A_PREDICTION = ("long_text", "timeout")
_OUR_NAME_FOR_INSTANCES = re.compile(r"^(texts|items)\b")


class _Body(Body):
    instances: Items[_Instance] = Field(validation_alias=AliasChoices("instances", "inputs"))
    parameters: dict[str, Any] | None = None


class _Passage(Body):
    text: Text
    text_pair: Text | None = None


def _ready(core: Core, name: str) -> dict[str, Any]:
    core.catalogue.named(name)
    if core.is_draining:
        raise Unavailable("the service is shutting down")
    return {"name": name, "ready": True}


def _read_predict(core: Core, content: Any, name: str) -> PredictRequest:
    """It passes over the parameters that it does not need, so that one body serves both routes."""
    body = _checked_body(core, content, name)
    parameters = _parameters_of(core, body)
    texts = [_text_or_pair(instance, index) for index, instance in enumerate(body.instances)]
    options = {field: parameters.get(field) for field in _PARAMETERS_OF_A_PREDICTION}
    return parse(PredictRequest, {"texts": texts, "model": name, **options})


def _read_explain(core: Core, content: Any, name: str) -> BatchRequest:
    body = _checked_body(core, content, name)
    parameters = _parameters_of(core, body)
    shared = _parse_part(ExplainRequest, {"text": "", **parameters}, field="parameters")
    shared_size = len(shared.model_dump_json(exclude_unset=True)) * len(body.instances)
    if shared_size > core.settings.max_body_bytes:  # As items of /v1/explain/batch, they could be no larger.
        cause = f"repeated for each instance, they are over the limit of {core.settings.max_body_bytes:,} bytes"
        raise TooLarge(cause, field="parameters")
    items = [{**parameters, **_fields_of(instance), "model": name} for instance in body.instances]
    return parse(BatchRequest, {"items": items, "timeout": parameters.get("timeout")})


def _parameters_of(core: Core, body: _Body) -> dict[str, Any]:
    defaults = {"long_text": "cut"} if core.settings.auto_truncate else {}
    return {**defaults, **(body.parameters or {})}


def _checked_body(core: Core, content: Any, name: str) -> _Body:
    core.catalogue.named(name)  # An unknown model is a 404, whatever the body holds.
    return within_limits(parse(_Body, content), core.settings)


def _fields_of(instance: str | list[str] | dict[str, Any]) -> dict[str, Any]:
    """Without an object's keys of its own, such as an id."""
    if isinstance(instance, str):
        return {"text": instance}
    if isinstance(instance, list):
        return {"text": instance[0], "text_pair": instance[1]}
    return {field: value for field, value in instance.items() if field in ExplainRequest.model_fields}


def _text_or_pair(instance: str | list[str] | dict[str, Any], index: int) -> str | list[str]:
    if not isinstance(instance, dict):
        return instance
    field = f"instances[{index}]"
    if instance.get("long_text"):
        raise InvalidInput("all instances are predicted by one rule; give long_text in `parameters`", field=field)
    passage = _parse_part(_Passage, instance, field=field)
    return passage.text if passage.text_pair is None else [passage.text, passage.text_pair]


def _parse_part(kind: type[Part], content: dict[str, Any], *, field: str) -> Part:
    try:
        return parse(kind, content)
    except InvalidInput as error:
        raise error.within(field) from None


def _whole_prediction(prediction: Prediction) -> Any:
    return prediction.model_dump()


def _class_index(prediction: Prediction) -> Any:
    if prediction.value is not None:
        return prediction.value
    return list(prediction.probabilities).index(prediction.label)


def _probabilities_by_index(prediction: Prediction) -> Any:
    outputs = prediction.probabilities or prediction.values
    return dict(enumerate(outputs.values()))


@dataclass(frozen=True)
class _Encoder:
    """Its methods are the keys of cached replies, so there is one for each form."""

    form: Callable[[Prediction], Any]

    def predictions(self, reply: Predictions) -> bytes:
        return _dumps({"predictions": [self.form(prediction) for prediction in reply.predictions]})

    def prediction_and_explanation(self, explanation: Explanation) -> bytes:
        """Two lines of JSON."""
        return _dumps(self.form(explanation.prediction)) + b"\n" + to_json(explanation)


_ENCODERS = {
    "object": _Encoder(_whole_prediction),
    "index": _Encoder(_class_index),
    "probabilities": _Encoder(_probabilities_by_index),
}


async def _predict(core: Core, request: PredictRequest) -> bytes:
    encode = _ENCODERS[core.settings.kserve_predictions].predictions
    return await core.answer(request, encode, prepare=partial(PredictJob, scores_blanks=True))  # As KServe's do.


async def _explain(core: Core, request: BatchRequest) -> bytes:
    encode = _ENCODERS[core.settings.kserve_predictions].prediction_and_explanation
    predictions = []
    explanations = []
    for result in await explain_all_or_none(core, request, encode):
        prediction, explanation = result.split(b"\n")
        predictions.append(prediction)
        explanations.append(explanation)
    return b'{"predictions":[%b],"explanations":[%b]}' % (b",".join(predictions), b",".join(explanations))


def _dumps(content: Any) -> bytes:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()


def _refusal(error: Error) -> Refusal:
    message = _OUR_NAME_FOR_INSTANCES.sub("instances", error.message) if error.field else error.message
    return Refusal(error.status, {"error": message})


SKIN = Skin(
    [
        PostRoute("/v1/models/{name:path}:predict", _read_predict, _predict),
        PostRoute("/v1/models/{name:path}:explain", _read_explain, _explain),
        GetRoute("/v1/models/{name:path}", _ready),
    ],
    _refusal,
)
