"""From an object in memory to a model."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from whyword.backends.estimator import EstimatorFunction
from whyword.backends.function import FunctionBackend
from whyword.backends.outputs import choose_labels
from whyword.errors import InvalidInput
from whyword.model import Model
from whyword.schema import quote_some

_PIPELINES = ("TextClassificationPipeline", "FillMaskPipeline")


def wrap(
    model: Any,
    *,
    labels: Iterable[Any] | None = None,
    tokenizer: Any = None,
    multi_label: bool | None = None,
    pairs: bool = False,
    name: str | None = None,
    fingerprint: str | None = None,
    batch_size: int = 64,
    device: str = "auto",
) -> Model:
    """Make a `Model` of a function, of anything with `predict_proba`, of a pipeline, or of a torch model.

    A function or `predict_proba` maps a list of texts to probabilities, [texts, labels]. It gets at most `batch_size`
    at once, from one thread at a time, and some of them are empty. With `pairs` it also gets tuples of two texts.
    A torch model needs its `tokenizer`. If our engine knows its architecture, a copy runs there, on `device`.

    `labels` name the columns; the default is the model's own names. With `multi_label`, each has a probability of its
    own. `fingerprint` names this version of the model, in the place of a digest of what the object holds.
    """
    if isinstance(model, Model):
        raise InvalidInput("this is a whyword.Model already; use it as it is", field="model")
    if isinstance(model, str | os.PathLike):
        raise InvalidInput("wrap takes a model in memory; for a name or a folder, call whyword.load", field="model")
    if not isinstance(batch_size, int) or batch_size < 1:
        raise InvalidInput(f"must be a whole number above 0, and not {batch_size!r}", field="batch_size")

    if _is_instance(model, "transformers", "Pipeline"):
        _require_known_task(model)
        if multi_label is None and _applies_sigmoid(model):
            multi_label = True
        tokenizer = model.tokenizer if tokenizer is None else tokenizer
        model = model.model
    if _is_instance(model, "torch", "Module") and not hasattr(model, "predict_proba"):
        from whyword.wrapping_torch import TorchModel, wrap_torch

        source = TorchModel(model, tokenizer, _checked_labels(labels), multi_label, name or "")
        return wrap_torch(source, fingerprint=fingerprint, batch_size=batch_size, device=device)

    if tokenizer is not None:
        raise InvalidInput("only a torch model takes one; a function gets the texts themselves", field="tokenizer")
    function = _as_function(model)
    own_labels = None
    if isinstance(function, EstimatorFunction):
        own_labels = _checked_labels(function.labels)
        multi_label = function.is_multi_label if multi_label is None else multi_label
    backend = FunctionBackend(
        function,
        labels=choose_labels(_checked_labels(labels), own_labels),
        multi_label=bool(multi_label),
        takes_pairs=pairs,
        name=name or getattr(model, "__name__", type(model).__name__),
        fingerprint=fingerprint,
        batch_size=batch_size,
    )
    return Model(backend)


def _is_instance(model: Any, package: str, class_name: str) -> bool:
    """By name, since these libraries take seconds to import and need not be installed."""
    return any(kind.__name__ == class_name and kind.__module__.startswith(package) for kind in type(model).__mro__)


def _require_known_task(pipeline: Any) -> None:
    if not any(_is_instance(pipeline, "transformers", kind) for kind in _PIPELINES):
        raise InvalidInput(
            f"this pipeline is for {pipeline.task}, and not for text-classification or fill-mask; wrap a function "
            "that calls it and returns each label's probability",
            field="model",
        )


def _applies_sigmoid(pipeline: Any) -> bool:
    function = pipeline._postprocess_params.get("function_to_apply")
    return bool(getattr(function, "value", function) == "sigmoid")


def _as_function(model: Any) -> Callable[[list[Any]], Any]:
    if getattr(model, "__name__", None) == "predict_proba" and hasattr(model, "__self__"):
        return EstimatorFunction(model.__self__)
    if hasattr(model, "predict_proba"):
        return EstimatorFunction(model)
    function: Callable[[list[Any]], Any] = model
    if callable(function):
        return function
    fix = "wrap a function from a list of texts to probabilities"
    if hasattr(model, "decision_function"):
        fix = f"put its classifier in scikit-learn's CalibratedClassifierCV, or {fix}"
    raise InvalidInput(f"this {type(model).__name__} has no predict_proba, and cannot be called; {fix}", field="model")


def _checked_labels(labels: Iterable[Any] | None) -> tuple[str, ...] | None:
    if labels is None:
        return None
    if isinstance(labels, str | set | frozenset | dict) or not isinstance(labels, Iterable):
        raise InvalidInput("must be a list of names, in the order of the model's columns", field="labels")
    names = tuple(map(str, labels))
    if not names or len(set(names)) < len(names):
        raise InvalidInput(f"each column needs a name of its own, and these are [{quote_some(names)}]", field="labels")
    return names
