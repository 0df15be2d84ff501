"""A bundle's graphs on a device: one model call at a time."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats
from whyword.backends.backend import Backend, ModelDescription
from whyword.backends.calls import Budget, count_tokens
from whyword.backends.graphs import TOKEN_COST, Arithmetic, GateGradient, GateQuery, GraphName, Trace
from whyword.backends.onnx.devices import Device, run_session, shrinking_options
from whyword.backends.onnx.int8 import Int8Model
from whyword.backends.onnx.packing import TokenRow, pack, pack_without_lanes, pad
from whyword.backends.onnx.sessions import Sessions
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles import bundle
from whyword.errors import UnsupportedModel
from whyword.schema import Precision

# These choose the branch, where one session serves both backward graphs.
_FOR_LRP: dict[str, NDArray[Any]] = {"is_ig": np.array([False]), "gates": np.ones(1, np.float32)}
_FOR_IG: dict[str, NDArray[Any]] = {"is_ig": np.array([True])}


class OnnxBackend(Backend):
    """Runs a bundle on ONNX Runtime. Its int8 graphs are kept in `int8_cache`, or else in the user's cache."""

    tokens: BundleTokenizer
    shares_calls = True

    def __init__(
        self, folder: Path, manifest: bundle.Manifest, device: Device, *, int8_cache: Path | None = None
    ) -> None:
        self.manifest = manifest
        self.device = device
        self.padded = manifest.layout == "padded"
        self.has_gradients = not self.padded and manifest.head != "mask"
        self.rows_ride_free = device.rows_ride_free
        self.read_ahead = device.read_ahead

        tokens = BundleTokenizer(folder / bundle.TOKENIZER, manifest)
        may_have_int8 = self.has_gradients and not device.half
        self._int8 = Int8Model(folder, manifest, tokens, int8_cache) if may_have_int8 else None
        self._sessions = Sessions(folder, manifest, device, self._int8)
        description = ModelDescription(
            name=manifest.name,
            head=manifest.head,
            labels=manifest.labels,
            multi_label=manifest.multi_label,
            fingerprint=manifest.fingerprint,
            device=device.name,
        )
        super().__init__(description, tokens)
        if device.half and manifest.head:  # A GPU that cannot hold the model says so now.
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
        if self.manifest.head == "mask":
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
            return TOKEN_COST[graph] / self._int8.outcome(graph).speedup
        is_wider_than_predictions = self.arithmetic(graph, precision) != self.arithmetic("forward", None)
        return TOKEN_COST[graph] * (self.device.float32_cost if is_wider_than_predictions else 1)

    def noise(self, precision: Precision | None) -> float:
        """The root mean square of the forward graph's error in the log-odds, where it has been measured."""
        if self._int8 and self.arithmetic("forward", precision) == "int8":
            return self._int8.outcome("forward").error
        return 0.0

    def why_not_fast(self, graph: GraphName) -> str | None:
        if self.arithmetic(graph, "fast") != "float32":
            return None
        if self.padded:
            cause: str | None = "the model runs as torch exported it"
        elif self._int8:
            cause = self._int8.outcome(graph).obstacle
        else:
            cause = f"{graph} has no quicker arithmetic on {self.device.name}"
        return f"fast ran in float32, since {cause}"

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
        length = min(16, self.manifest.window)
        queries = {"labels": np.zeros(1, np.int64), "gates": np.ones(length, np.float32)} | _FOR_IG
        options = shrinking_options()
        for session, arithmetic in self._sessions.opened().items():
            inputs = self._inputs([self._made_up_row(length)], arithmetic) | queries
            session.run(None, {expected.name: inputs[expected.name] for expected in session.get_inputs()}, options)

    def _made_up_row(self, size: int) -> TokenRow:
        asked = (1, 1) if self.manifest.head == "mask" else None
        return TokenRow((1,) * size, (0,) * size, asked)

    def _inputs(self, rows: Sequence[TokenRow], arithmetic: Arithmetic) -> dict[str, NDArray[Any]]:
        if self.padded:
            return pad(rows, pad_id=self.manifest.pad_id)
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
        outputs = [output.astype(np.float64) for output in run_session(session, inputs, name=self.manifest.name)]
        self._pace.record(time.perf_counter() - began, count_tokens(rows) * self.token_cost(graph, precision))
        if not all(np.isfinite(output).all() for output in outputs):
            hint = "; it overflows float16, so run it on the CPU" if arithmetic == "float16" else ""
            raise UnsupportedModel(f"{self.manifest.name} gave NaN or infinity{hint}")
        return outputs
