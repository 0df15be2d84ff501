"""Every verb and method, held against float32 on the CPU."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from loadtests.gpu import texts
from loadtests.gpu.random_models import Models
from loadtests.loaded import backend_of
from whyword.arrays import Floats
from whyword.methods.registry import all_methods
from whyword.schema import Explanation, Failure, Head, Precision

TOLERANCES = {"float32": 0.002, "float16": 0.05, "int8": 0.25}
"""Of the error's root mean square, over the standard deviation of the CPU's values."""

_SHORT_WORDS = 7  # shapley then runs every subset, and no last digit can lead it to other rows.


@dataclass(frozen=True)
class Answer:
    values: Floats
    arithmetic: str


@dataclass(frozen=True)
class Case:
    name: str
    ask: Callable[[Models, Precision | None], Answer]
    precisions: tuple[Precision | None, ...] = (None,)


def cases(window: int) -> Iterator[Case]:
    """`window` is the models', in tokens."""
    every: tuple[Precision | None, ...] = (None, "fast", "float32")
    typical, short = texts.sentence(), texts.sentence(_SHORT_WORDS)
    yield Case("predict", partial(_predict, window=window))
    yield Case("choose", _choose)
    yield Case("probe", _probe)
    for method in ("auto", *all_methods()):
        text = short if method in ("auto", "shapley") else typical
        yield Case(f"explain: {method}", partial(_explain, items=[text], method=method), every)
    for method in ("ig", "lrp"):
        mixed = [texts.sentence(words, seed=words) for words in (1, 3, 8, 17, 30)]
        yield Case(f"batch: {method}", partial(_explain, items=mixed, method=method), every)
    yield Case("explain: two windows", partial(_explain, items=[texts.sentence(window)], method="lrp"), every)
    question = {"text": texts.sentence(4), "options": ["hotel", "sea", "money"]}
    yield Case("explain: options", partial(_explain, items=[question], method="shapley", head="choice"), every)


def check(case: Case, models: Models, references: Models) -> list[dict[str, Any]]:
    """An outcome for each of the case's precisions."""
    expected = case.ask(references, "float32").values
    outcomes = []
    for precision in case.precisions:
        answer = case.ask(models, precision)
        error = float(np.sqrt(np.mean((answer.values - expected) ** 2)) / expected.std())
        tolerance = TOLERANCES[answer.arithmetic]
        outcome = {"asked": precision, "ran": answer.arithmetic, "error": error, "tolerance": tolerance}
        outcomes.append(outcome | {"passed": error <= tolerance})
    return outcomes


def _predict(models: Models, _: Precision | None, *, window: int) -> Answer:
    """The log-odds of texts from one word to two windows, and of a pair."""
    items: list[Any] = [texts.sentence(words, seed=words) for words in (*range(1, 20), window // 2, window)]
    predictions = models["classify"].predict([*items, texts.sentences(2, words=5)])
    logs = np.log([list(prediction.probabilities.values()) for prediction in predictions])
    return Answer(logs[:, 1] - logs[:, 0], _own_arithmetic(models, "classify"))


def _choose(models: Models, _: Precision | None) -> Answer:
    first, *others = texts.questions(4)
    choices = [models["choice"].choose(*first), *models["choice"].choose_many(others)]
    return Answer(np.log([choice.probabilities for choice in choices]), _own_arithmetic(models, "choice"))


def _probe(models: Models, _: Precision | None) -> Answer:
    first, *others = texts.probes(2)
    probes = [models["mask"].probe(first), *models["mask"].probe_many(others, masking="word")]
    words = [word for probe in probes for statement in probe.statements for word in statement.words]
    return Answer(np.array([word.log_likelihood for word in words]), _own_arithmetic(models, "mask"))


def _explain(
    models: Models, precision: Precision | None, *, items: list[Any], method: Any, head: Head = "classify"
) -> Answer:
    """The label is named, since the last digit may decide a random model's prediction."""
    label = models[head].labels[0] if head == "classify" else items[0]["options"][0]
    results = models[head].explain_many(items, method=method, precision=precision, label=label, scale="logit")
    explanations = succeeded(results)
    scores = np.array([word.score for explanation in explanations for word in explanation.words])
    return Answer(scores, str(explanations[0].provenance.precision))


def succeeded(results: Iterable[Explanation | Failure]) -> list[Explanation]:
    """The explanations of a batch in which none may fail."""
    explanations = []
    for result in results:
        if isinstance(result, Failure):
            raise RuntimeError(f"an item failed: {result.error.message}")
        explanations.append(result)
    return explanations


def _own_arithmetic(models: Models, head: Head) -> str:
    return backend_of(models[head]).arithmetic("forward", None)
