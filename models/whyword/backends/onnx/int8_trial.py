"""Making one int8 graph from a bundle, and trying it against float32."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats
from whyword.backends.calls import Budget, split_calls
from whyword.backends.graphs import GraphName
from whyword.backends.onnx import trial_texts
from whyword.backends.onnx.call_inputs import packed_inputs
from whyword.backends.onnx.devices import CPU, open_session
from whyword.backends.onnx.int8_outcome import TrialOutcome
from whyword.backends.onnx.packing import TokenRow
from whyword.backends.onnx.runtime import Inputs, Session, input_names, run_session
from whyword.backends.onnx.saturation import pairs_saturate
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles import bundle
from whyword.bundles.graphs.forward import build_plain_forward
from whyword.bundles.graphs.ig import build_ig, derive_ig
from whyword.bundles.graphs.int8 import Factor, Int8Graph, ObservingGraph, fit_equalisers
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph
from whyword.bundles.stored_network import read_stored_model
from whyword.methods.algebra import log_odds_among_rivals

log = logging.getLogger("whyword")

MOST_ERROR = 0.1
"""Of the log-odds. It may not pass a tenth of their own spread either."""
MOST_GRADIENT_ERROR = 0.14
"""As a share of the gradient's size. Scores then correlate at 0.99."""
LEAST_SPEEDUP = 1.15
NARROWEST = 256
"""In a narrower model the products are too small a part of the time."""
MOST_WEIGHTS = 900_000_000
"""In the layers. The ig graph holds each of them twice, and an ONNX file ends at 2 GiB."""

_MOST_SHARE_OF_SPREAD = 0.1
_TIMINGS = 3
_OPENINGS = (0.05, 0.2, 0.4, 0.8)
_TEXTS_FOR_EACH_PAIR = 4
_TEXTS_IN_THE_LONG_ONE = 6


def make_and_try(
    folder: Path, manifest: bundle.Manifest, tokens: BundleTokenizer, graph: GraphName, file: Path
) -> TrialOutcome:
    """Write the int8 form of a bundle's graph to `file`, and try it on other texts than those it was fitted to."""
    model = read_stored_model(folder, manifest)
    if model.network.width < NARROWEST:
        return TrialOutcome(obstacle="the model is too small to gain from int8")
    if _weights_in_layers(model) > MOST_WEIGHTS:
        return TrialOutcome(obstacle="the model is too large for an int8 graph")

    log.info("Making the int8 %s graph of %s, which happens once", graph, manifest.name)
    maker = _GradientMaker(model, tokens) if graph == "ig" else _ForwardMaker(model, tokens)
    maker.write(file)
    outcome = maker.try_out(file)
    if outcome.obstacle is None and outcome.speedup < LEAST_SPEEDUP:
        outcome.obstacle = f"int8 is only {outcome.speedup:.2f} times as fast on this CPU"
    if outcome.obstacle:
        log.info("fast runs the %s graph of %s in float32, since %s", graph, manifest.name, outcome.obstacle)
    return outcome


class _Int8Maker(ABC):
    """The steps that the forward graph and the ig graph share."""

    variants_to_fit: int
    """How many rows each text gives, with ever more of its words deleted."""
    variants_to_try: int

    def __init__(self, model: StoredModel, tokens: BundleTokenizer) -> None:
        self._model = model
        self._tokens = tokens

    def write(self, file: Path) -> None:
        """Watch the float32 graph's activations on the tuning texts, and write an int8 graph that is fitted to them."""
        observing = ObservingGraph(self._model)
        self._build(observing)
        session = self._open(observing.serialise("observing"))
        inputs = self._inputs(self._rows(trial_texts.FOR_TUNING, self.variants_to_fit), session)
        names = [output.name for output in session.get_outputs()]
        activations = dict(zip(names, _run(session, inputs), strict=True))

        equalisers = fit_equalisers(self._model, observing, activations)
        int8 = Int8Graph(self._model, equalisers, bound_pairs=pairs_saturate())
        self._build(int8)
        int8.save(file)

    def try_out(self, file: Path) -> TrialOutcome:
        """The error and the speed of the graph in `file`, against float32."""
        float32_session = self._open(self._float32_graph())
        int8_session = self._open(file)
        rows = self._rows(trial_texts.FOR_TRIAL, self.variants_to_try)
        calls = []
        for indices in split_calls(rows, Budget(CPU.backward_budget)):
            calls.append(self._inputs([rows[index] for index in indices], int8_session))

        exact = np.concatenate([self._measure(float32_session, call) for call in calls], dtype=float)
        rounded = np.concatenate([self._measure(int8_session, call) for call in calls], dtype=float)
        outcome = self._judge(exact, rounded)

        typical_call = calls[len(calls) // 2]
        outcome.speedup = _speedup(float32_session, int8_session, typical_call)
        return outcome

    @abstractmethod
    def _build(self, graph: Graph) -> None:
        """Add the nodes to `graph`, which decides on their arithmetic."""

    @abstractmethod
    def _float32_graph(self) -> Path | bytes: ...

    @abstractmethod
    def _measure(self, session: Session, inputs: Inputs) -> NDArray[Any]:
        """The values of one call by which the graph is judged."""

    @abstractmethod
    def _judge(self, exact: Floats, rounded: Floats) -> TrialOutcome:
        """Whether the measured values of int8, `rounded`, are close enough to those of float32."""

    def _inputs(self, rows: Sequence[TokenRow], session: Session) -> Inputs:
        return packed_inputs(rows, input_names(session), device=CPU, reach=self._model.network.reach)

    def _rows(self, texts: Sequence[str], variants: int) -> list[TokenRow]:
        """The distinct rows of single texts with deletions, of a few pairs, and of one long text."""
        singles = trial_texts.with_deletions(texts, variants=variants)
        pairs = list(pairwise(texts))[::_TEXTS_FOR_EACH_PAIR]
        long_text = " ".join(texts[:_TEXTS_IN_THE_LONG_ONE])
        rows = self._tokens.rows([*singles, *pairs, (long_text,)])
        return list(dict.fromkeys(rows))

    def _open(self, graph: Path | bytes) -> Session:
        return open_session(graph, CPU, weights_folder=self._model.folder)


class _ForwardMaker(_Int8Maker):
    variants_to_fit = 3
    variants_to_try = 12

    def _build(self, graph: Graph) -> None:
        build_plain_forward(graph, self._model.network)

    def _float32_graph(self) -> Path:
        return self._model.folder / bundle.GRAPH

    def _measure(self, session: Session, inputs: Inputs) -> NDArray[Any]:
        """Each label's log-odds, [rows, labels]. An option's score stands for its own."""
        (logits,) = _run(session, inputs)
        if not self._model.has_rivals:
            return logits
        return np.column_stack([log_odds_among_rivals(logits, label) for label in range(logits.shape[1])])

    def _judge(self, exact: Floats, rounded: Floats) -> TrialOutcome:
        error = _root_mean_square(rounded - exact)
        spread = _root_mean_square(exact - exact.mean(axis=0))
        allowed = min(MOST_ERROR, _MOST_SHARE_OF_SPREAD * spread)
        if error <= allowed:
            return TrialOutcome(error=error)
        return TrialOutcome(obstacle=f"int8 moves this model's outputs by {error:.2g}, and {allowed:.2g} is allowed")


class _GradientMaker(_Int8Maker):
    variants_to_fit = 1
    variants_to_try = 1

    def _build(self, graph: Graph) -> None:
        build_ig(graph, self._model.network, has_rivals=self._model.has_rivals)

    def _float32_graph(self) -> bytes:
        return derive_ig(self._model)

    def _inputs(self, rows: Sequence[TokenRow], session: Session) -> Inputs:
        """The rows take turns at the openings and the labels. Their first and last tokens stay open."""
        gates_by_row = []
        for index, row in enumerate(rows):
            gates = np.full(row.size, _OPENINGS[index % len(_OPENINGS)], np.float32)
            gates[[0, -1]] = 1
            gates_by_row.append(gates)
        labels = np.arange(len(rows), dtype=np.int64) % self._model.classes
        return {**super()._inputs(rows, session), "gates": np.concatenate(gates_by_row), "labels": labels}

    def _measure(self, session: Session, inputs: Inputs) -> NDArray[Any]:
        """Each gated token's gradient, [tokens], weighed as `methods.ig` weighs its steps."""
        _, gradient = _run(session, inputs)
        gates = inputs["gates"]
        return np.asarray(gradient * np.sqrt(gates))[gates < 1]

    def _judge(self, exact: Floats, rounded: Floats) -> TrialOutcome:
        gradient_size = _root_mean_square(exact) or math.nan  # A model with no gradient then fails.
        error = _root_mean_square(rounded - exact) / gradient_size
        if error <= MOST_GRADIENT_ERROR:
            return TrialOutcome(error=error)
        return TrialOutcome(
            obstacle=f"int8 moves this model's gradients by {error:.0%}, and {MOST_GRADIENT_ERROR:.0%} is allowed"
        )


def _weights_in_layers(model: StoredModel) -> int:
    weights = model.weights.items()
    return sum(math.prod(weight.dims) for name, weight in weights if Factor(name, transposed=False).is_in_a_layer)


def _speedup(float32_session: Session, int8_session: Session, inputs: Inputs) -> float:
    """They take turns, and the quickest call of each counts, so that other work on the machine does not."""
    float32_seconds = []
    int8_seconds = []
    for _ in range(_TIMINGS):
        float32_seconds.append(_seconds_of_a_call(float32_session, inputs))
        int8_seconds.append(_seconds_of_a_call(int8_session, inputs))
    return min(float32_seconds) / min(int8_seconds)


def _seconds_of_a_call(session: Session, inputs: Inputs) -> float:
    began = time.perf_counter()
    _run(session, inputs)
    return time.perf_counter() - began


def _run(session: Session, inputs: Inputs) -> list[NDArray[Any]]:
    return run_session(session, inputs, name="the model")


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))
