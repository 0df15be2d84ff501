"""A bundle's graphs on a device: one model call at a time."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from whyword.arrays import Floats
from whyword.backends.backend import Backend
from whyword.backends.calls import Budget, count_tokens
from whyword.backends.graphs import TOKEN_COST, Arithmetic, GateGradient, GateQuery, GraphName, Trace
from whyword.backends.onnx.call_inputs import packed_inputs
from whyword.backends.onnx.description import describe
from whyword.backends.onnx.devices import Device, fitted_to_network
from whyword.backends.onnx.int8 import Int8Model
from whyword.backends.onnx.packing import MaskedToken, TokenRow, pad, split_by_row
from whyword.backends.onnx.runtime import Inputs, Session, input_names, run_session, shrink_session
from whyword.backends.onnx.sessions import Sessions
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles import bundle
from whyword.bundles.row_lengths import LONG_ROW
from whyword.errors import UnsupportedModel
from whyword.schema import Precision

# These choose the branch, where one session serves both backward graphs.
_FOR_LRP: Inputs = {"is_ig": np.array([False]), "gates": np.ones(1, np.float32)}
_FOR_IG: Inputs = {"is_ig": np.array([True])}

_PREDICTED_LABEL = -1  # As the LRP graph takes it.
_SHARED_BUDGETS_A_MASK_CALL = 2
_TOKENS_OF_A_SHRINKING_CALL = 16
_WIDTHS_THAT_DOUBLE_A_LAYERS_COST = 2.5
_COST_OF_COMPUTING_AGAIN = 1.5


class OnnxBackend(Backend):
    """Runs a bundle on ONNX Runtime. Its int8 graphs are kept in `int8_cache`, or else in the user's cache."""

    tokens: BundleTokenizer
    shares_calls = True

    def __init__(
        self, folder: Path, manifest: bundle.Manifest, device: Device, *, int8_cache: Path | None = None
    ) -> None:
        self.manifest = manifest
        self.device = fitted_to_network(device, manifest.network)
        self._is_padded = manifest.layout == "padded"
        self.has_gradients = not self._is_padded and manifest.head != "mask"
        self.rows_ride_free = device.rows_ride_free
        self.read_ahead = device.read_ahead

        tokens = BundleTokenizer(folder / bundle.TOKENIZER, manifest)
        may_have_int8 = self.has_gradients and not device.predicts_in_float16
        self._int8 = Int8Model(folder, manifest, tokens, int8_cache) if may_have_int8 else None
        self._sessions = Sessions(folder, manifest, device, self._int8)
        super().__init__(describe(manifest, device), tokens)
        if device.predicts_in_float16 and manifest.head:  # A GPU that cannot hold the model says so now.
            self._sessions.get("forward", self.arithmetic("forward", None))

    def arithmetic(self, graph: GraphName, precision: Precision | None) -> Arithmetic:
        """On the CPU, the first question about `fast` may make the int8 graph, which takes seconds."""
        if precision == "float32" or self._is_padded:
            return "float32"
        if self.device.predicts_in_float16:
            return "float16" if graph == "forward" else "float32"
        if precision == "fast" and self._int8 and self._int8.serves(graph):
            return "int8"
        return "float32"

    def budget(self, graph: GraphName, precision: Precision | None, *, shared: bool = False) -> Budget:
        tokens = self._most_tokens(graph, precision)
        rows = self.device.mask_rows if self.manifest.head == "mask" else tokens
        if shared:
            tokens = min(tokens, self._most_shared_tokens(graph, precision))
        return Budget(tokens, self._counted_padding(), rows)

    def token_cost(self, graph: GraphName, precision: Precision | None) -> float:
        arithmetic = self.arithmetic(graph, precision)
        if self._int8 and arithmetic == "int8":
            return TOKEN_COST[graph] / self._int8.outcome(graph).speedup
        is_wider_than_predictions = arithmetic != self.arithmetic("forward", None)
        if is_wider_than_predictions:
            return TOKEN_COST[graph] * self.device.float32_cost
        return TOKEN_COST[graph]

    def length_cost(self, row_size: float, graph: GraphName = "forward") -> float:
        """Global attention costs the square of a row's length. Within a short window that hardly shows."""
        network = self.manifest.network
        if not network or self.manifest.window <= LONG_ROW:
            return 1.0
        global_share = 1 - len(network["local_layers"]) / network["layers"]
        with_attention = 1 + global_share * row_size / (_WIDTHS_THAT_DOUBLE_A_LAYERS_COST * network["width"])
        computes_again = graph != "forward" and row_size > LONG_ROW
        return float(with_attention * (_COST_OF_COMPUTING_AGAIN if computes_again else 1))

    def noise(self, precision: Precision | None) -> float:
        if self._int8 and self.arithmetic("forward", precision) == "int8":
            return self._int8.outcome("forward").error
        return 0.0

    def why_not_fast(self, graph: GraphName) -> str | None:
        if self.arithmetic(graph, "fast") != "float32":
            return None
        if self._is_padded:
            cause: str | None = "the model runs as torch exported it"
        elif self._int8:
            cause = self._int8.outcome(graph).obstacle
        else:
            cause = f"{graph} has no quicker arithmetic on {self.device.name}"
        return f"fast ran in float32, since {cause}"

    def logits(self, rows: Sequence[TokenRow], precision: Precision | None = None) -> Floats:
        (logits,) = self._run("forward", precision, rows, {})
        return logits

    def traces(
        self, rows: Sequence[TokenRow], labels: Sequence[int | None], precision: Precision | None = None
    ) -> list[Trace]:
        label_ids = np.array([_PREDICTED_LABEL if label is None else label for label in labels], np.int64)
        logits, relevance, sensitivity = self._run("lrp", precision, rows, {**_FOR_LRP, "labels": label_ids})
        return list(map(Trace, logits, split_by_row(relevance, rows), split_by_row(sensitivity, rows)))

    def gate_gradients(
        self, rows: Sequence[TokenRow], queries: Sequence[GateQuery], precision: Precision | None = None
    ) -> list[GateGradient]:
        label_ids = np.array([query.label for query in queries], np.int64)
        gates = np.concatenate([query.gates for query in queries], dtype=np.float32)
        inputs = {**_FOR_IG, "labels": label_ids, "gates": gates}
        logits, gradient, *_ = self._run("ig", precision, rows, inputs)  # A joint session has a spare third output.
        return list(map(GateGradient, logits, split_by_row(gradient, rows)))

    def release_memory(self) -> None:
        """Each open session makes one small call, at whose end it frees what its largest calls have left."""
        row = self._made_up_row(min(_TOKENS_OF_A_SHRINKING_CALL, self.manifest.window))
        backward_inputs = {**_FOR_IG, "labels": np.zeros(1, np.int64), "gates": np.ones(row.size, np.float32)}
        for session in self._sessions.opened():
            shrink_session(session, {**self._inputs([row], session), **backward_inputs})

    def _made_up_row(self, size: int) -> TokenRow:
        asked = MaskedToken(position=1, token_id=1) if self.manifest.head == "mask" else None
        return TokenRow((1,) * size, (0,) * size, asked)

    def _most_tokens(self, graph: GraphName, precision: Precision | None) -> int:
        is_float32 = self.arithmetic(graph, precision) == "float32"
        if self.manifest.head == "mask":
            return self.device.float32_mask_budget if is_float32 else self.device.mask_budget
        if graph == "forward":
            return self.device.float32_budget if is_float32 else self.device.fast_budget
        return self.device.backward_budget

    def _most_shared_tokens(self, graph: GraphName, precision: Precision | None) -> int:
        if self.manifest.head == "mask":
            return _SHARED_BUDGETS_A_MASK_CALL * self.device.shared_budget
        if self.arithmetic(graph, precision) == "int8":  # It holds more, and is over as soon as one in float32.
            return round(self.device.shared_budget * TOKEN_COST[graph] / self.token_cost(graph, precision))
        return self.device.shared_budget

    def _counted_padding(self) -> int | None:
        """A budget's `padded_to`."""
        if self._is_padded:
            return 1
        return self.device.lane_multiple if self.device.counts_padding else None

    def _inputs(self, rows: Sequence[TokenRow], session: Session) -> Inputs:
        if self._is_padded:
            return pad(rows, pad_id=self.manifest.pad_id)
        reach = self.manifest.network.get("reach")
        return packed_inputs(rows, input_names(session), device=self.device, reach=reach)

    def _run(
        self, graph: GraphName, precision: Precision | None, rows: Sequence[TokenRow], queries: Inputs
    ) -> list[Floats]:
        """The graph's outputs, in float64 and all finite. The call counts towards the pace."""
        arithmetic = self.arithmetic(graph, precision)
        session = self._sessions.get(graph, arithmetic)
        inputs = {**self._inputs(rows, session), **queries}
        longest_row = max(row.size for row in rows)
        began = time.perf_counter()
        # Each session has its own reserve, and after a long row they would add up to gigabytes.
        outputs = run_session(session, inputs, name=self.manifest.name, then_shrink=longest_row > LONG_ROW)
        outputs = [output.astype(np.float64) for output in outputs]
        tokens = count_tokens(rows) * self.length_cost(longest_row, graph)
        self._pace.record(time.perf_counter() - began, tokens * self.token_cost(graph, precision))
        if not all(np.isfinite(output).all() for output in outputs):
            hint = "; it overflows float16, so run it on the CPU" if arithmetic == "float16" else ""
            raise UnsupportedModel(f"{self.manifest.name} gave NaN or infinity{hint}")
        return outputs
