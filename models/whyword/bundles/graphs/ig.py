"""The gradient of a label's log-odds to attention gates, as an ONNX graph. `methods.ig` integrates it.

Each token has a gate from 0 to 1. In every layer, the attention weights to a token are multiplied by its gate and
normalised again, so a closed gate is close to a deleted token. The backward pass holds the attention scores constant,
and takes the true gradient elsewhere.

The graph is derived from a bundle's forward graph whenever it is opened, so no bundle has to hold it.
"""

import math

import numpy as np
from onnx import TensorProto

from whyword.bundles.graphs.backward import Backward, DifferentiableSteps, EncoderShape
from whyword.bundles.graphs.writer import Graph

_NO_RIVAL = -1e30


def build_ig(g: Graph, shape: EncoderShape) -> None:
    """Take the packed inputs, `gates`, [tokens], all above 0, and `labels`, [rows].

    Output `logits`, [rows, classes], and `gradient`, [tokens].
    """
    steps = _GatedSteps(g, shape)
    hidden, _ = steps.norm(steps.packed.embedded, "embed_norm")
    tape = []
    for layer in range(shape.layers):
        hidden, through_layer = steps.layer(hidden, layer)
        tape.append(through_layer)
    logits, through_head = steps.head(hidden)
    g.output("logits", logits, ["rows", shape.classes])

    gradient = through_head(_log_odds_gradient(g, logits, shape))
    for through_layer in reversed(tape):
        gradient = through_layer(gradient)
    g.output("gradient", steps.gradient_to_gates(), ["tokens"])


def _log_odds_gradient(g: Graph, logits: str, shape: EncoderShape) -> str:
    """The log-odds are the label's logit less the log of the sum of its rivals' exponentials."""
    own = g.op("Gather", g.constant(np.eye(shape.classes)), g.input("labels", ["rows"]))
    if not shape.has_rivals:
        return own
    rivals = g.op("Add", logits, g.op("Mul", own, g.constant(_NO_RIVAL)))
    return g.op("Sub", own, g.op("Softmax", rivals, axis=-1))


class _GatedSteps(DifferentiableSteps):
    """To multiply a softmax's weights by gates and normalise them is to add the gates' logs to its scores."""

    def __init__(self, g: Graph, shape: EncoderShape) -> None:
        super().__init__(g, shape)
        self._gates = g.input("gates", ["tokens"], TensorProto.FLOAT)
        log_gates = g.op("Gather", g.op("Log", self._gates), self.packed.slots)
        self._gated_bias = g.op("Add", self.packed.bias, g.op("Unsqueeze", log_gates, g.ints(1, 2)))
        self._at_log_gates: list[str] = []

    def gradient_to_gates(self) -> str:
        """[tokens], summed over the layers whose backward step has been taken, and over their heads."""
        g = self.g
        by_slot = g.op("ReduceSum", g.op("Sum", *self._at_log_gates), g.ints(1))
        by_token = g.op("Gather", g.op("Reshape", by_slot, g.ints(-1)), self.packed.places)
        return g.op("Div", by_token, self._gates)

    def pool_slope(self, before: str, after: str) -> str:
        g = self.g
        if self.shape.pool_activation == "Relu":
            return g.op("Sign", after)
        return g.op("Sub", g.constant(1), g.op("Mul", after, after))

    def gelu_slope(self, before: str, ratio: str) -> str:
        g = self.g
        bell = g.op("Exp", g.op("Mul", g.op("Mul", before, before), g.constant(-0.5)))
        density = g.op("Mul", bell, g.constant(1 / math.sqrt(2 * math.pi)))
        return g.op("Add", ratio, g.op("Mul", before, density))

    def through_deviation(self, centred: str, value: str, mean: str, inverse_deviation: str) -> str:
        g = self.g
        standardised = g.op("Mul", g.op("Sub", value, mean), inverse_deviation)
        along = g.op("ReduceMean", g.op("Mul", centred, standardised), axes=[-1])
        across = g.op("Sub", centred, g.op("Mul", standardised, along))
        return g.op("Mul", across, inverse_deviation)

    def attention(self, hidden: str, layer: int) -> tuple[str, Backward]:
        g = self.g
        query, key, value = self.project(hidden, layer)
        weights = self.attention_weights(query, key, self._gated_bias)
        attended = g.op("MatMul", weights, value)

        def backward(gradient: str) -> str:
            at_attended = self.to_lanes(gradient)
            at_value = g.op("MatMul", self.transposed(weights), at_attended)
            # Opening a gate brings in more of its token's value, and pushes out as much of what each query had.
            brought_in = self._dot(at_value, value)
            pushed_out = g.op("MatMul", self.transposed(weights), self._dot(at_attended, attended))
            self._at_log_gates.append(g.op("Sub", brought_in, pushed_out))
            return self.through_linear(self.to_tokens(at_value), f"{layer}.value")

        return self.to_tokens(attended), backward

    def _dot(self, first: str, second: str) -> str:
        """Over the last axis, which is kept."""
        return self.g.op("ReduceSum", self.g.op("Mul", first, second), self.g.ints(-1))
