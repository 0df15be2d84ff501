"""What a workflow takes as its model: a name, a `whyword.Model`, or a client of a service."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias, runtime_checkable

import whyword
from whyword.errors import InvalidInput, ModelNotFound
from whyword.loading import PYTHON_PREFIX
from whyword.methods.registry import find_method
from whyword.model import Model
from whyword.schema import (
    Choice,
    ExplainRequest,
    Explanation,
    Failure,
    LongText,
    Masking,
    ModelInfo,
    Prediction,
    Probe,
    quote_some,
)


@runtime_checkable
class ServiceClient(Protocol):
    """The part of `whyword_client.Client` that workflows use."""

    def models(self) -> list[ModelInfo]: ...

    def predict_many(
        self, texts: Iterable[str | Sequence[str]], *, long_text: LongText | None = None, model: str | None = None
    ) -> Iterator[Prediction | Failure]: ...

    def choose(self, question: str, options: Iterable[str], *, model: str | None = None) -> Choice: ...

    def probe(self, statements: Iterable[str], *, masking: Masking = "token", model: str | None = None) -> Probe: ...

    def explain_many(self, items: Iterable[ExplainRequest]) -> Iterator[Explanation | Failure]: ...


AnyModel: TypeAlias = str | os.PathLike[str] | Model | ServiceClient


@dataclass(frozen=True)
class ChosenModel:
    """What runs the model, and which one it is."""

    host: Model | ServiceClient
    info: ModelInfo

    def current_info(self) -> ModelInfo:
        """A service may have come back with other weights since `info` was read."""
        return self.info if isinstance(self.host, Model) else _served(self.host, self.info.name, self.info.verbs[0])


def choose_model(
    model: AnyModel | None, *, verb: str, default: str, served_model: str | None = None, device: str = "auto"
) -> ChosenModel:
    """Load a name, or `default` for None. Of a service, take `served_model`, or else the first with the `verb`."""
    if isinstance(model, ServiceClient):
        _require_blocking(model)
        return ChosenModel(model, _served(model, served_model, verb))
    if served_model is not None:
        raise InvalidInput("it picks among a service's models; give a Client as the model", field="served_model")
    local = local_model(default if model is None else model, device)
    return ChosenModel(local, local.info())


def local_model(model: str | os.PathLike[str] | Model, device: str) -> Model:
    """A `Model` as it is, or the one of that name."""
    return model if isinstance(model, Model) else whyword.load(model, device=device)


def require_known_method(method: str | None, model: AnyModel | None) -> None:
    """Refuse a wrong name before a model takes seconds to load.

    A service has methods of its own, and the module of a `python:` model may register some as it is imported.
    """
    is_python = isinstance(model, str) and model.startswith(PYTHON_PREFIX)
    if method is not None and method != "auto" and not is_python and not isinstance(model, ServiceClient):
        find_method(method)


def _require_blocking(client: ServiceClient) -> None:
    if hasattr(client, "__aenter__"):
        raise InvalidInput("a workflow waits for its results; give a Client, and not an AsyncClient", field="model")


def _served(client: ServiceClient, name: str | None, verb: str) -> ModelInfo:
    models = client.models()
    if name is None:
        return next((model for model in models if verb in model.verbs), models[0])
    for model in models:
        if model.name == name:
            return model
    names = quote_some([model.name for model in models], 30)
    raise ModelNotFound(f"the service has no {name!r}, only {names}", field="model")
