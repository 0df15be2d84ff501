"""How long single requests take, and how many items of a batch pass in a second."""

from collections.abc import Callable
from functools import partial
from typing import Any

from loadtests.gpu import texts
from loadtests.gpu.checks import succeeded
from loadtests.gpu.clock import median_seconds
from loadtests.gpu.random_models import Models
from whyword.methods.registry import all_methods


def request_milliseconds(models: Models, *, limit: float) -> dict[str, float]:
    """On a text of 17 words. `auto` is the default request."""
    text = texts.sentence()
    classifier = models["classify"]
    ((question, options),) = texts.questions(1)
    (statements,) = texts.probes(1)
    requests: dict[str, Callable[[], object]] = {
        "predict": partial(classifier.predict, [text]),
        "choose": partial(models["choice"].choose, question, options),
        "probe": partial(models["mask"].probe, statements),
        "auto": partial(classifier.explain, text),
        "shap in float32": partial(classifier.explain, text, method="shap", precision="float32"),
    }
    for method in all_methods():
        requests[method] = partial(classifier.explain, text, method=method)
    return {name: 1000 * median_seconds(request, limit=limit) for name, request in requests.items()}


def items_a_second(models: Models, *, items: int, limit: float) -> dict[str, float]:
    """Of batches of so many `items`, or of an eighth as many where an item takes tens of rows."""
    classifier = models["classify"]
    few = max(1, items // 8)

    def explain(batch: list[str], method: str) -> object:
        return succeeded(classifier.explain_many(batch, method=method))

    def rate(run: Callable[[Any], object], batch: list[Any]) -> float:
        return len(batch) / median_seconds(partial(run, batch), limit=limit)

    return {
        "predict": rate(classifier.predict, texts.sentences(items)),
        "lrp": rate(partial(explain, method="lrp"), texts.sentences(items)),
        "ig": rate(partial(explain, method="ig"), texts.sentences(items)),
        "auto": rate(partial(explain, method="auto"), texts.sentences(few)),
        "choose": rate(lambda batch: list(models["choice"].choose_many(batch)), texts.questions(items)),
        "probe": rate(lambda batch: list(models["mask"].probe_many(batch)), texts.probes(few)),
    }
