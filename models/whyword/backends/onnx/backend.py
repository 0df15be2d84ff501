"""A bundle's graphs on a device: one model call at a time."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats
from whyword.backends.graphs import TOKEN_COST, Arithmetic, GraphName
from whyword.backends.onnx.devices import Device, run_session, shrinking_options
from whyword.backends.onnx.int8 import Int8Model
from whyword.backends.onnx.packing import Budget, TokenRow, count_tokens, pack, pack_without_lanes, pad
from whyword.backends.onnx.sessions import Sessions
from whyword.backends.pace import Pace
from whyword.bundles import bundle
from whyword.errors import UnsupportedModel
from whyword.schema import Precision

# These choose the branch, where one session serves both backward graphs.
_FOR_LRP: dict[str, NDArray[Any]] = {"is_ig": np.array([False]), "gates": np.ones(1, np.float32)}
_FOR_IG: dict[str, NDArray[Any]] = {"is_ig": np.array([True])}


@dataclass(frozen=True)
class Trace:
    """One row's pass through the LRP graph. `lrp_graph.build_lrp` says what it holds."""

    logits: Floats
    relevance: Floats
    """[tokens, layers]."""
    sensitivity: Floats
    """[tokens, layers]."""


@dataclass(frozen=True)
class GateQuery:
    """Where to take one row's gradient in the ig graph, and of which label's log-odds."""

    gates: Floats
    """[tokens], each above 0 and at most 1."""
    label: int


@dataclass(frozen=True)
class GateGradient:
    """One row's pass through the ig graph."""

    logits: Floats
    """With the gates as they were asked for."""
    gradient: Floats
    """[tokens]."""


class OnnxBackend:
    """Any number of threads may call it.

    A call's `precision` is a request's. None is the device's own way, in which predictions are made.
    """

    def __init__(self, folder: Path, manifest: bundle.Manifest, device: Device, int8: Int8Model | None = None) -> None:
        self.device = device
        self.padded = manifest.layout == "padded"
        self.has_gradients = not self.padded and manifest.head != "mask"
        self._manifest, self._int8 = manifest, int8
        self._sessions = Sessions(folder, manifest, device, int8)
        self._pace = Pace(fewest_tokens=self.budget("forward", None, shared=True).tokens // 2)
        if device.half:  # A GPU that cannot hold the model says so now.
            self._sessions.get("forward", self.arithmetic("forward", None))

    def arithmetic(self, graph: GraphName, precision: Precision | None) -> Arithmetic:
        """What a call runs in. On the CPU, the first question about `fast` may make the int8 model."""
        if precision == "float32" or self.padded:
            return "float32"
        if self.device.half:
            return "float16" if graph == "forward" else "float32"
        if precision == "fast" and self._int8 and self._int8.serves(graph):
            return "int8"
        return "float32"

    def budget(self, graph: GraphName, precision: Precision | None, *, shared: bool = False) -> Budget:
        """What a call may hold. `shared` is for one that other requests wait for."""
        device, arithmetic = self.device, self.arithmetic(graph, precision)
        lane_padding = device.lane_multiple if device.counts_padding else None
        padded_to = 1 if self.padded else lane_padding
        if self._manifest.head == "mask":
            tokens, shared_tokens, rows = device.mask_budget, 2 * device.shared_budget, device.mask_rows
        else:
            forward_tokens = device.float32_budget if arithmetic == "float32" else device.budget
            tokens = forward_tokens if graph == "forward" else device.backward_budget
            shared_tokens, rows = device.shared_budget, tokens
        if device.half and arithmetic == "float32":
            tokens = min(tokens, device.float32_budget)
        if arithmetic == "int8":  # Such a call is over as soon as one in float32.
            shared_tokens = round(shared_tokens * TOKEN_COST[graph] / self.token_cost(graph, precision))
        return Budget(min(tokens, shared_tokens) if shared else tokens, padded_to, rows)

    def token_cost(self, graph: GraphName, precision: Precision | None) -> float:
        """In tokens of a prediction."""
        if self._int8 and self.arithmetic(graph, precision) == "int8":
            return TOKEN_COST[graph] / self._int8.trial(graph).speedup
        is_wider_than_predictions = self.arithmetic(graph, precision) != self.arithmetic("forward", None)
        return TOKEN_COST[graph] * (self.device.float32_cost if is_wider_than_predictions else 1)

    def noise(self, precision: Precision | None) -> float:
        """The root mean square of the forward graph's error in the log-odds, where it has been measured."""
        if self._int8 and self.arithmetic("forward", precision) == "int8":
            return self._int8.trial("forward").error
        return 0.0

    def why_not_fast(self, graph: GraphName) -> str | None:
        """Why `fast` runs this graph in float32, if it does."""
        if self.arithmetic(graph, "fast") != "float32":
            return None
        if self.padded:
            return "the model runs as torch exported it"
        if self._int8:
            return self._int8.obstacle(graph)
        return f"{graph} has no quicker arithmetic on {self.device.name}"

    def logits(self, rows: Sequence[TokenRow], precision: Precision | None = None) -> Floats:
        """One call. [rows, classes]."""
        (logits,) = self._run("forward", precision, rows, self._inputs(rows, self.arithmetic("forward", precision)))
        return logits

    def traces(
        self, rows: Sequence[TokenRow], labels: Sequence[int | None], precision: Precision | None = None
    ) -> list[Trace]:
        """One call of the LRP graph. A label of None stands for the predicted one."""
        inputs = pack(rows, multiple=self.device.lane_multiple)
        inputs["labels"] = np.array([-1 if label is None else label for label in labels], np.int64)
        logits, *by_token = self._run("lrp", precision, rows, inputs | _FOR_LRP)
        by_row = (np.split(values, inputs["firsts"][1:]) for values in by_token)
        return [Trace(*parts) for parts in zip(logits, *by_row, strict=True)]

    def gate_gradients(
        self, rows: Sequence[TokenRow], queries: Sequence[GateQuery], precision: Precision | None = None
    ) -> list[GateGradient]:
        """One call of the ig graph."""
        inputs = pack(rows, multiple=self.device.lane_multiple)
        inputs["labels"] = np.array([query.label for query in queries], np.int64)
        gates = np.concatenate([query.gates for query in queries], dtype=np.float32)
        logits, gradient, *_ = self._run("ig", precision, rows, inputs | _FOR_IG | {"gates": gates})
        by_row = np.split(gradient, inputs["firsts"][1:])
        return [GateGradient(*parts) for parts in zip(logits, by_row, strict=True)]

    def release_memory(self) -> None:
        """Free what the largest calls so far have left with the runtime, which does that only at the end of a call."""
        length = min(16, self._manifest.window)
        queries = {"labels": np.zeros(1, np.int64), "gates": np.ones(length, np.float32)} | _FOR_IG
        options = shrinking_options()
        for session, arithmetic in self._sessions.opened().items():
            inputs = self._inputs([self._made_up_row(length)], arithmetic) | queries
            session.run(None, {expected.name: inputs[expected.name] for expected in session.get_inputs()}, options)

    def seconds_per_token(self) -> float:
        """The pace of recent calls, under whatever load the machine had."""
        return self._known_pace().recent

    def idle_seconds_per_token(self) -> float:
        return self._known_pace().idle

    def _known_pace(self) -> Pace:
        """The first time, it is measured on calls of its own."""
        while not self._pace.is_known:
            budget = self.budget("forward", None, shared=True)
            length = min(max(16, budget.tokens // budget.rows), self._manifest.window)
            self.logits([self._made_up_row(length)] * (budget.tokens // length))
        return self._pace

    def _made_up_row(self, length: int) -> TokenRow:
        asked = (1, 1) if self._manifest.head == "mask" else None
        return TokenRow((1,) * length, (0,) * length, asked)

    def _inputs(self, rows: Sequence[TokenRow], arithmetic: Arithmetic) -> dict[str, NDArray[Any]]:
        if self.padded:
            return pad(rows, pad_id=self._manifest.pad_id)
        if arithmetic == "float16":
            return pack_without_lanes(rows)
        return pack(rows, multiple=self.device.lane_multiple)

    def _run(
        self,
        graph: GraphName,
        precision: Precision | None,
        rows: Sequence[TokenRow],
        inputs: Mapping[str, NDArray[Any]],
    ) -> list[Floats]:
        arithmetic = self.arithmetic(graph, precision)
        session = self._sessions.get(graph, arithmetic)
        began = time.perf_counter()
        outputs = [output.astype(np.float64) for output in run_session(session, inputs, name=self._manifest.name)]
        self._pace.record(time.perf_counter() - began, count_tokens(rows) * self.token_cost(graph, precision))
        if not all(np.isfinite(output).all() for output in outputs):
            hint = "; it overflows float16, so run it on the CPU" if arithmetic == "float16" else ""
            raise UnsupportedModel(f"{self._manifest.name} gave NaN or infinity{hint}")
        return outputs
