"""A bundle's graphs on a device: one model call at a time."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats
from whyword.backends.onnx.devices import Device, open_half_session, open_session, run_session, shrinking_options
from whyword.backends.onnx.graphs import TOKEN_COST, Arithmetic, GraphName
from whyword.backends.onnx.int8 import Int8Model
from whyword.backends.onnx.pace import Pace
from whyword.backends.onnx.packing import Budget, Row, count_tokens, pack, pack_without_lanes, pad
from whyword.bundles import bundle
from whyword.errors import UnsupportedModel
from whyword.schema import Precision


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


class Engine:
    """Owns the sessions. Any number of threads may call it.

    A call's `precision` is a request's. None is the device's own way, in which predictions are made.
    """

    def __init__(self, folder: Path, manifest: bundle.Manifest, device: Device, int8: Int8Model | None = None) -> None:
        self.device = device
        self.padded = manifest.layout == "padded"
        self.has_gradients = not self.padded and manifest.head != "mask"
        self._folder, self._manifest, self._int8 = folder, manifest, int8
        self._sessions: dict[tuple[GraphName, Arithmetic], Any] = {}
        self._opening = threading.Lock()
        self._pace = Pace(fewest_tokens=self.budget("forward", None, shared=True).tokens // 2)
        self._require_fitting_graph()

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
        device = self.device
        padded_to = 1 if self.padded else device.lane_multiple if device.counts_padding else None
        if self._manifest.head == "mask":
            tokens, shared_tokens, rows = device.mask_budget, 2 * device.shared_budget, device.mask_rows
        else:
            tokens = device.budget if graph == "forward" else device.backward_budget
            shared_tokens, rows = device.shared_budget, tokens
        if device.half and self.arithmetic(graph, precision) == "float32":
            tokens = min(tokens, device.float32_budget)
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

    def logits(self, rows: Sequence[Row], precision: Precision | None = None) -> Floats:
        """One call. [rows, classes]."""
        (logits,) = self._run("forward", precision, rows, self._inputs(rows, self.arithmetic("forward", precision)))
        return logits

    def traces(
        self, rows: Sequence[Row], labels: Sequence[int | None], precision: Precision | None = None
    ) -> list[Trace]:
        """One call of the LRP graph. A label of None stands for the predicted one."""
        inputs = pack(rows, multiple=self.device.lane_multiple)
        inputs["labels"] = np.array([-1 if label is None else label for label in labels], np.int64)
        logits, *by_token = self._run("lrp", precision, rows, inputs)
        by_row = (np.split(values, inputs["firsts"][1:]) for values in by_token)
        return [Trace(*parts) for parts in zip(logits, *by_row, strict=True)]

    def gate_gradients(
        self, rows: Sequence[Row], queries: Sequence[GateQuery], precision: Precision | None = None
    ) -> list[GateGradient]:
        """One call of the ig graph."""
        inputs = pack(rows, multiple=self.device.lane_multiple)
        inputs["labels"] = np.array([query.label for query in queries], np.int64)
        gates = np.concatenate([query.gates for query in queries], dtype=np.float32)
        logits, gradient = self._run("ig", precision, rows, {**inputs, "gates": gates})
        by_row = np.split(gradient, inputs["firsts"][1:])
        return [GateGradient(*parts) for parts in zip(logits, by_row, strict=True)]

    def release_memory(self) -> None:
        """Free what the largest calls so far have left with the runtime, which does that only at the end of a call."""
        length = min(16, self._manifest.window)
        queries = {"labels": np.zeros(1, np.int64), "gates": np.ones(length, np.float32)}
        options = shrinking_options()
        for (_, arithmetic), session in list(self._sessions.items()):
            inputs = self._inputs([self._made_up_row(length)], arithmetic) | queries
            session.run(None, {expected.name: inputs[expected.name] for expected in session.get_inputs()}, options)

    def seconds_per_token(self) -> float:
        """The pace of recent calls, under whatever load the machine had."""
        return self._known_pace().recent

    def idle_seconds_per_token(self) -> float:
        return self._known_pace().idle

    def _require_fitting_graph(self) -> None:
        forward = self._session("forward", self.arithmetic("forward", None))
        inputs = {each.name for each in forward.get_inputs()}
        if "labels" in inputs:
            raise self._misfit(f"{bundle.GRAPH} is another graph")
        if ("firsts" in inputs) == self.padded:
            raise self._misfit(f"its graph does not have the layout {self._manifest.layout}")
        if ("wanted" in inputs) != (self._manifest.head == "mask"):
            raise self._misfit(f"its graph does not have the head {self._manifest.head}")
        outputs, labels = forward.get_outputs()[0].shape[-1], len(self._manifest.labels)
        if isinstance(outputs, int) and outputs != (labels or 1):
            raise self._misfit(f"its graph has {outputs} outputs, and there are {labels} labels")

    def _misfit(self, cause: str) -> UnsupportedModel:
        return UnsupportedModel(
            f"the bundle {self._folder} does not fit its {bundle.MANIFEST}: {cause}; copy or export it again"
        )

    def _known_pace(self) -> Pace:
        """The first time, it is measured on calls of its own."""
        while not self._pace.is_known:
            budget = self.budget("forward", None, shared=True)
            length = min(max(16, budget.tokens // budget.rows), self._manifest.window)
            self.logits([self._made_up_row(length)] * (budget.tokens // length))
        return self._pace

    def _made_up_row(self, length: int) -> Row:
        asked = (1, 1) if self._manifest.head == "mask" else None
        return Row((1,) * length, (0,) * length, asked)

    def _inputs(self, rows: Sequence[Row], arithmetic: Arithmetic) -> dict[str, NDArray[Any]]:
        if self.padded:
            return pad(rows, pad_id=self._manifest.pad_id)
        if arithmetic == "float16":
            return pack_without_lanes(rows)
        return pack(rows, multiple=self.device.lane_multiple)

    def _session(self, graph: GraphName, arithmetic: Arithmetic) -> Any:
        """Each is opened when it is first needed, since it holds a repacked copy of the layers' weights."""
        if session := self._sessions.get((graph, arithmetic)):
            return session
        with self._opening:
            if (graph, arithmetic) not in self._sessions:
                self._sessions[graph, arithmetic] = self._open(graph, arithmetic)
            return self._sessions[graph, arithmetic]

    def _open(self, graph: GraphName, arithmetic: Arithmetic) -> Any:
        if self._int8 and arithmetic == "int8":
            return self._int8.open(graph)
        if graph == "lrp":
            return self._open_lrp()
        if graph == "ig":
            return self._open_ig()
        if arithmetic == "float16":
            return self._open_half()
        return open_session(self._folder / bundle.GRAPH, self.device)

    def _open_half(self) -> Any:
        from whyword.bundles.half_graph import derive_half  # The onnx package is slow to import.

        graph = derive_half(self._folder / bundle.GRAPH)
        if graph is None:
            raise self._misfit(f"{bundle.GRAPH} is no forward graph of the layout {self._manifest.layout}")
        return open_half_session(graph, self.device, weights_folder=self._folder)

    def _open_lrp(self) -> Any:
        session = open_session(self._folder / bundle.LRP_GRAPH, self.device)
        if len(session.get_outputs()) != len(fields(Trace)):
            raise self._misfit(f"{bundle.LRP_GRAPH} is another graph")
        return session

    def _open_ig(self) -> Any:
        from whyword.bundles.stored_model import StoredModel, derive_ig  # The onnx package is slow to import.

        graph = derive_ig(StoredModel.read(self._folder, self._manifest))
        return open_session(graph, self.device, weights_folder=self._folder)

    def _run(
        self, graph: GraphName, precision: Precision | None, rows: Sequence[Row], inputs: Mapping[str, NDArray[Any]]
    ) -> list[Floats]:
        arithmetic = self.arithmetic(graph, precision)
        session = self._session(graph, arithmetic)
        began = time.perf_counter()
        outputs = [output.astype(np.float64) for output in run_session(session, inputs, name=self._manifest.name)]
        self._pace.record(time.perf_counter() - began, count_tokens(rows) * self.token_cost(graph, precision))
        if not all(np.isfinite(output).all() for output in outputs):
            hint = "; it overflows float16, so run it on the CPU" if arithmetic == "float16" else ""
            raise UnsupportedModel(f"{self._manifest.name} gave NaN or infinity{hint}")
        return outputs
