"""Making one int8 graph from a bundle, and trying it against float32."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats
from whyword.backends.calls import Budget, split_calls
from whyword.backends.graphs import GraphName
from whyword.backends.onnx import trial_texts
from whyword.backends.onnx.devices import CPU, open_session, run_session
from whyword.backends.onnx.int8 import Trial
from whyword.backends.onnx.packing import TokenRow, pack
from whyword.backends.onnx.saturation import pairs_saturate
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles import bundle
from whyword.bundles.graphs.backward import EncoderShape
from whyword.bundles.graphs.ig import build_ig
from whyword.bundles.graphs.int8 import Factor, Int8Graph, ObservingGraph, fit_evenings
from whyword.bundles.graphs.lean import build_lean_forward
from whyword.bundles.graphs.stored_model import StoredModel, derive_ig
from whyword.bundles.graphs.writer import Graph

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

Inputs = Mapping[str, NDArray[Any]]


def make_and_try(
    folder: Path, manifest: bundle.Manifest, tokens: BundleTokenizer, graph: GraphName, file: Path
) -> Trial:
    """Write the graph to `file`. The texts that it is tried on are not those that it was fitted to."""
    model = StoredModel.read(folder, manifest)
    if model.shape.width < NARROWEST:
        return Trial(obstacle="the model is too small to gain from int8")
    in_layers = [each for name, each in model.weights.items() if Factor(name, transposed=False).is_in_a_layer]
    if sum(math.prod(each.dims) for each in in_layers) > MOST_WEIGHTS:
        return Trial(obstacle="the model is too large for an int8 graph")
    log.info("Making the int8 %s graph of %s, which happens once", graph, manifest.name)
    maker = _GradientMaker(model, tokens) if graph == "ig" else _ForwardMaker(model, tokens)
    maker.write(file)
    trial = maker.try_out(file)
    if trial.obstacle is None and trial.speedup < LEAST_SPEEDUP:
        trial.obstacle = f"int8 is only {trial.speedup:.2f} times as fast on this CPU"
    if trial.obstacle:
        log.info("fast runs the %s graph of %s in float32, since %s", graph, manifest.name, trial.obstacle)
    return trial


class _ForwardMaker:
    build: Callable[[Graph, EncoderShape], None] = staticmethod(build_lean_forward)
    variants_to_fit, variants_to_try = 3, 12

    def __init__(self, model: StoredModel, tokens: BundleTokenizer) -> None:
        self.model, self._tokens = model, tokens

    def write(self, file: Path) -> None:
        observing = ObservingGraph(self.model)
        self.build(observing, self.model.shape)
        session = self._open(observing.serialise("observing"))
        inputs = self.inputs(self._rows(trial_texts.FOR_TUNING, self.variants_to_fit))
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, run_session(session, inputs, name="the model"), strict=True))

        int8 = Int8Graph(self.model, fit_evenings(self.model, observing, outputs), bound_pairs=pairs_saturate())
        self.build(int8, self.model.shape)
        int8.save(file)

    def try_out(self, file: Path) -> Trial:
        rows = self._rows(trial_texts.FOR_TRIAL, self.variants_to_try)
        calls = [
            self.inputs([rows[index] for index in call]) for call in split_calls(rows, Budget(CPU.backward_budget))
        ]
        sessions = self._open(self.float32_graph()), self._open(file)
        exact, rounded = (np.concatenate([self.measured(session, call) for call in calls]) for session in sessions)
        trial = self.judge(exact.astype(float), rounded.astype(float))
        trial.speedup = _speedup(*sessions, calls[len(calls) // 2])
        return trial

    def float32_graph(self) -> Path | bytes:
        return self.model.folder / bundle.GRAPH

    def inputs(self, rows: Sequence[TokenRow]) -> Inputs:
        return pack(rows, multiple=CPU.lane_multiple)

    def measured(self, session: Any, inputs: Inputs) -> NDArray[Any]:
        """Each label's log-odds, [rows, labels]. An option's score stands for its own."""
        (logits,) = run_session(session, inputs, name="the model")
        if not self.model.shape.has_rivals:
            return logits
        rivals = [np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1) for label in range(logits.shape[1])]
        return np.asarray(logits - np.stack(rivals, axis=1))

    def judge(self, exact: Floats, rounded: Floats) -> Trial:
        error = _root_mean_square(rounded - exact)
        allowed = min(MOST_ERROR, _MOST_SHARE_OF_SPREAD * _root_mean_square(exact - exact.mean(axis=0)))
        if error <= allowed:
            return Trial(error=error)
        return Trial(obstacle=f"int8 moves this model's log-odds by {error:.2g}, and {allowed:.2g} is allowed")

    def _rows(self, texts: Sequence[str], variants: int) -> list[TokenRow]:
        """Single texts with deletions, a few pairs, and one long text."""
        pairs = list(pairwise(texts))[::4]
        passages = [*trial_texts.with_deletions(texts, variants=variants), *pairs, (" ".join(texts[:6]),)]
        return list(dict.fromkeys(self._tokens.rows(passages)))

    def _open(self, graph: Path | bytes) -> Any:
        return open_session(graph, CPU, weights_folder=self.model.folder)


class _GradientMaker(_ForwardMaker):
    build = staticmethod(build_ig)
    variants_to_fit, variants_to_try = 1, 1

    def float32_graph(self) -> bytes:
        return derive_ig(self.model)

    def inputs(self, rows: Sequence[TokenRow]) -> Inputs:
        """The rows take turns at the openings and the labels. Their first and last tokens stay open."""
        gates = []
        for index, row in enumerate(rows):
            own = np.full(len(row.ids), _OPENINGS[index % len(_OPENINGS)], np.float32)
            own[[0, -1]] = 1
            gates.append(own)
        labels = np.arange(len(rows), dtype=np.int64) % self.model.shape.classes
        return {**super().inputs(rows), "gates": np.concatenate(gates), "labels": labels}

    def measured(self, session: Any, inputs: Inputs) -> NDArray[Any]:
        """Each gated token's gradient, weighed as `methods.ig` weighs its steps."""
        _, gradient = run_session(session, inputs, name="the model")
        gates = inputs["gates"]
        return np.asarray(gradient * np.sqrt(gates))[gates < 1]

    def judge(self, exact: Floats, rounded: Floats) -> Trial:
        error = _root_mean_square(rounded - exact) / (_root_mean_square(exact) or math.nan)
        if error <= MOST_GRADIENT_ERROR:
            return Trial(error=error)
        return Trial(
            obstacle=f"int8 moves this model's gradients by {error:.0%}, and {MOST_GRADIENT_ERROR:.0%} is allowed"
        )


def _speedup(float32: Any, int8: Any, inputs: Inputs) -> float:
    """They take turns, and the quickest call of each counts, so that other work on the machine does not."""

    def seconds(session: Any) -> float:
        began = time.perf_counter()
        run_session(session, inputs, name="the model")
        return time.perf_counter() - began

    timings = np.array([[seconds(float32), seconds(int8)] for _ in range(_TIMINGS)])
    quickest_float32, quickest_int8 = timings.min(axis=0)
    return float(quickest_float32 / quickest_int8)


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))
