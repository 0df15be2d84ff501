"""Every verb and method, held against float32 on the CPU."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

import numpy as np

from loadtests.explanations import scores_of
from loadtests.gpu import texts
from loadtests.gpu.random_models import Models
from loadtests.loaded import backend_of
from whyword.arrays import Floats
from whyword.bundles.row_lengths import LONG_ROW
from whyword.methods.registry import all_methods
from whyword.schema import Explanation, Failure, Head, Precision

TOLERANCES = {"float32": 0.002, "float16": 0.05, "int8": 0.25}
"""Of the error's root mean square, over the standard deviation of the CPU's values."""

_ALL_PRECISIONS: tuple[Precision | None, ...] = (None, "fast", "float32")
_SHORT_WORDS = 7  # shapley then runs every subset, and no last digit can lead it to other rows.


@dataclass(frozen=True)
class Answer:
    """The numbers of a case that are compared, and what they were computed in."""

    values: Floats
    arithmetic: str


@dataclass(frozen=True)
class Case:
    """One request, to be asked of the device in each of the `precisions`, and of the CPU in float32."""

    name: str
    ask: Callable[[Models, Precision | None], Answer]
    precisions: tuple[Precision | None, ...] = (None,)


class CheckOutcome(TypedDict):
    """Of one case in one precision, as the report has it."""

    asked: Precision | None
    ran: str
    error: float
    tolerance: float
    passed: bool


def cases(window: int) -> Iterator[Case]:
    """Every verb and method, for models that read `window` tokens at once."""
    # That is two windows, or else a long row. To fill a window of 8,192 tokens would take the CPU minutes.
    most_words = min(window, LONG_ROW)
    yield Case("predict", partial(_predict, most_words=most_words))
    yield Case("choose", _choose)
    yield Case("probe", _probe)
    for method in ("auto", *all_methods()):
        text = texts.sentence(_SHORT_WORDS) if method in ("auto", "shapley") else texts.sentence()
        yield Case(f"explain: {method}", partial(_explain, items=[text], method=method), _ALL_PRECISIONS)
    for method in ("ig", "lrp"):
        mixed = [texts.sentence(words, seed=words) for words in (1, 3, 8, 17, 30)]
        yield Case(f"batch: {method}", partial(_explain, items=mixed, method=method), _ALL_PRECISIONS)
        yield Case(f"long text: {method}", partial(_explain, items=[texts.sentence(most_words)], method=method))
    question = {"text": texts.sentence(4), "options": ["hotel", "sea", "money"]}
    yield Case(
        "explain: options", partial(_explain, items=[question], method="shapley", head="choice"), _ALL_PRECISIONS
    )


def check(case: Case, models: Models, references: Models) -> list[CheckOutcome]:
    """An outcome for each of the case's precisions. `references` are the same models on the CPU."""
    expected = case.ask(references, "float32").values
    outcomes = []
    for precision in case.precisions:
        answer = case.ask(models, precision)
        error = float(np.sqrt(np.mean((answer.values - expected) ** 2)) / expected.std())
        tolerance = TOLERANCES[answer.arithmetic]
        passed = error <= tolerance
        outcomes.append(
            CheckOutcome(asked=precision, ran=answer.arithmetic, error=error, tolerance=tolerance, passed=passed)
        )
    return outcomes


def _predict(models: Models, _: Precision | None, *, most_words: int) -> Answer:
    """The log-odds of texts from one word to `most_words`, and of a pair."""
    items: list[Any] = [texts.sentence(words, seed=words) for words in (*range(1, 20), most_words // 2, most_words)]
    pair = texts.sentences(2, words=5)
    predictions = models["classify"].predict([*items, pair])
    log_probabilities = np.log([list(prediction.probabilities.values()) for prediction in predictions])
    return Answer(log_probabilities[:, 1] - log_probabilities[:, 0], _default_arithmetic(models, "classify"))


def _choose(models: Models, _: Precision | None) -> Answer:
    first, *others = texts.questions(4)
    choices = [models["choice"].choose(*first), *models["choice"].choose_many(others)]
    return Answer(np.log([choice.probabilities for choice in choices]), _default_arithmetic(models, "choice"))


def _probe(models: Models, _: Precision | None) -> Answer:
    first, *others = texts.probes(2)
    probes = [models["mask"].probe(first), *models["mask"].probe_many(others, masking="word")]
    statements = [statement for probe in probes for statement in probe.statements]
    words = [word for statement in statements for word in statement.words]
    return Answer(np.array([word.log_likelihood for word in words]), _default_arithmetic(models, "mask"))


def _explain(
    models: Models, precision: Precision | None, *, items: list[Any], method: str, head: Head = "classify"
) -> Answer:
    """The label is named, since the last digit may decide a random model's prediction."""
    label = models[head].labels[0] if head == "classify" else items[0]["options"][0]
    results = models[head].explain_many(items, method=method, precision=precision, label=label, scale="logit")
    explanations = succeeded(results)
    scores = np.concatenate([scores_of(explanation) for explanation in explanations])
    return Answer(scores, str(explanations[0].provenance.precision))


def succeeded(results: Iterable[Explanation | Failure]) -> list[Explanation]:
    """The explanations of a batch in which none may fail."""
    explanations = []
    for result in results:
        if isinstance(result, Failure):
            raise RuntimeError(f"an item failed: {result.error.message}")
        explanations.append(result)
    return explanations


def _default_arithmetic(models: Models, head: Head) -> str:
    return backend_of(models[head]).arithmetic("forward", None)
