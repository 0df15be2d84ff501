"""From an object in memory to a model."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from whyword.backends.cross_encoder import unwrap_cross_encoder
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
    regression: bool | None = None,
    thresholds: Mapping[Any, float] | None = None,
    pairs: bool = False,
    name: str | None = None,
    fingerprint: str | None = None,
    batch_size: int = 64,
    device: str = "auto",
) -> Model:
    """Make a `Model` of a function, an estimator, a pipeline, a `CrossEncoder` or a torch model.

    A function or `predict_proba` maps a list of texts to probabilities, [texts, labels]. It gets at most `batch_size`
    at once, from one thread at a time, and some of them are empty. With `pairs` it also gets tuples of two texts.
    A torch model needs its `tokenizer`. If our engine knows its architecture, a copy runs there, on `device`.

    `labels` name the columns; the default is the model's own names. With `multi_label`, each has a probability of its
    own, and may have one of the `thresholds`. With `regression` the columns are values, and an estimator needs only
    `predict`. `fingerprint` names this version of the model, in the place of a digest of what the object holds.
    """
    if isinstance(model, Model):
        raise InvalidInput("this is a whyword.Model already; use it as it is", field="model")
    if isinstance(model, str | os.PathLike):
        raise InvalidInput("wrap takes a model in memory; for a name or a folder, call whyword.load", field="model")
    if not isinstance(batch_size, int) or batch_size < 1:
        raise InvalidInput(f"must be a whole number above 0, and not {batch_size!r}", field="batch_size")
    if regression and multi_label:
        raise InvalidInput("values have no probabilities; leave multi_label out", field="regression")

    if _is_instance(model, "sentence_transformers", "CrossEncoder"):
        model, own_tokenizer = unwrap_cross_encoder(model)
        tokenizer = own_tokenizer if tokenizer is None else tokenizer
    if _is_instance(model, "transformers", "Pipeline"):
        _require_known_task(model)
        if multi_label is None and not regression and _applies_sigmoid(model):
            multi_label = True
        tokenizer = model.tokenizer if tokenizer is None else tokenizer
        model = model.model
    if _is_instance(model, "torch", "Module") and not hasattr(model, "predict_proba"):
        from whyword.wrapping_torch import TorchModel, wrap_torch

        source = TorchModel(model, tokenizer, _checked_labels(labels), multi_label, regression, name or "")
        wrapped = wrap_torch(source, fingerprint=fingerprint, batch_size=batch_size, device=device)
        return wrapped if thresholds is None else wrapped.with_thresholds(thresholds)

    if tokenizer is not None:
        raise InvalidInput("only a torch model takes one; a function gets the texts themselves", field="tokenizer")
    if regression is None:
        regression = _is_regressor(model)
    function = _as_value_function(model) if regression else _as_function(model)
    own_labels = None
    if isinstance(function, EstimatorFunction):
        own_labels = _checked_labels(function.labels)
        multi_label = function.is_multi_label if multi_label is None else multi_label
    backend = FunctionBackend(
        function,
        labels=choose_labels(_checked_labels(labels), own_labels),
        multi_label=bool(multi_label),
        regression=regression,
        takes_pairs=pairs,
        name=name or getattr(model, "__name__", type(model).__name__),
        fingerprint=fingerprint,
        batch_size=batch_size,
    )
    return Model(backend, thresholds=thresholds)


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


def _is_regressor(model: Any) -> bool:
    """As scikit-learn says it, of an estimator or of a pipeline's last step."""
    if hasattr(model, "predict_proba"):
        return False
    if getattr(model, "__name__", None) == "predict":
        model = getattr(model, "__self__", None)
    tags = getattr(model, "__sklearn_tags__", None)
    kind = tags().estimator_type if tags else getattr(model, "_estimator_type", None)
    return bool(kind == "regressor")


def _as_value_function(model: Any) -> Callable[[list[Any]], Any]:
    if hasattr(model, "classes_"):
        cause = "a classifier's predict gives classes, and not values; leave it out, or wrap its decision_function"
        raise InvalidInput(cause, field="regression")
    function: Callable[[list[Any]], Any] = getattr(model, "predict", model)
    if not callable(function):
        fix = "wrap a function from a list of texts to values"
        raise InvalidInput(f"this {type(model).__name__} has no predict, and cannot be called; {fix}", field="model")
    return function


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
    elif hasattr(model, "predict"):
        fix = f"if its predict gives values, give regression=True, or else {fix}"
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
