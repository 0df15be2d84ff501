"""The gradient of a label's log-odds to attention gates, as an ONNX graph. `methods.ig` integrates it.

Each token has a gate from 0 to 1. In every layer, the attention weights to a token are multiplied by its gate and
normalised again, so a closed gate is close to a deleted token. The backward pass holds the attention scores constant,
and takes the true gradient elsewhere.

The graph is derived from a bundle's forward graph whenever it is opened, so no bundle has to hold it.
"""

import math

import numpy as np
from onnx import TensorProto

from whyword.bundles.graphs.backward import DifferentiableSteps, NormStatistics, Step
from whyword.bundles.graphs.shape import EncoderShape
from whyword.bundles.graphs.writer import Graph

_OUT_OF_THE_SOFTMAX = -1e30


def build_ig(graph: Graph, shape: EncoderShape) -> None:
    """Take the packed inputs, `gates`, [tokens], all above 0, and `labels`, [rows].

    Output `logits`, [rows, classes], and `gradient`, [tokens].
    """
    steps = _GatedSteps(graph, shape)
    hidden = steps.embedding()
    layer_steps = []
    for layer in range(shape.layers):
        step = steps.layer(hidden, layer)
        layer_steps.append(step)
        hidden = step.output
    head = steps.head(hidden)
    graph.output("logits", head.output, ["rows", shape.classes])

    # Each layer's way back leaves its part of the gates' gradient in `steps`.
    gradient = head.backward(_log_odds_gradient(graph, head.output, shape))
    for step in reversed(layer_steps):
        gradient = step.backward(gradient)
    graph.output("gradient", steps.gradient_to_gates(), ["tokens"])


def _log_odds_gradient(graph: Graph, logits: str, shape: EncoderShape) -> str:
    """[rows, classes]. The log-odds are the label's logit less the log of the sum of its rivals' exponentials."""
    is_label = graph.op("Gather", graph.constant(np.eye(shape.classes)), graph.input("labels", ["rows"]))
    if not shape.has_rivals:
        return is_label
    label_bias = graph.op("Mul", is_label, graph.constant(_OUT_OF_THE_SOFTMAX))
    rival_logits = graph.op("Add", logits, label_bias)
    rival_shares = graph.op("Softmax", rival_logits, axis=-1)
    return graph.op("Sub", is_label, rival_shares)


class _GatedSteps(DifferentiableSteps):
    """To multiply a softmax's weights by gates and normalise them is to add the gates' logs to its scores."""

    def __init__(self, graph: Graph, shape: EncoderShape) -> None:
        super().__init__(graph, shape)
        self._gates = graph.input("gates", ["tokens"], TensorProto.FLOAT)
        log_gates = graph.op("Log", self._gates)
        by_slot = graph.op("Gather", log_gates, self.packed.token_of_slot)  # [lanes, lane]
        by_key = graph.op("Unsqueeze", by_slot, graph.ints(1, 2))  # [lanes, 1, 1, lane]
        self._gated_bias = graph.op("Add", self.packed.attention_bias, by_key)
        self._grad_log_gates_by_layer: list[str] = []  # Each is [lanes, heads, lane, 1].

    def gradient_to_gates(self) -> str:
        """[tokens], summed over the layers whose backward step has been taken, and over their heads."""
        graph = self.graph
        by_head = graph.op("Sum", *self._grad_log_gates_by_layer)
        by_lane = graph.op("ReduceSum", by_head, graph.ints(1))  # [lanes, 1, lane, 1]
        by_slot = graph.op("Reshape", by_lane, graph.ints(-1))  # [lanes * lane]
        grad_log_gates = graph.op("Gather", by_slot, self.packed.slot_of_token)
        return graph.op("Div", grad_log_gates, self._gates)

    def pool_slope(self, pool_input: str, pool_output: str) -> str:
        graph = self.graph
        if self.shape.pool_activation == "Relu":
            return graph.op("Sign", pool_output)
        tanh_squared = graph.op("Mul", pool_output, pool_output)
        return graph.op("Sub", graph.constant(1), tanh_squared)

    def gelu_slope(self, gelu_input: str, gelu_ratio: str) -> str:
        """Φ(x) + x φ(x), where Φ is the normal distribution and φ its density."""
        graph = self.graph
        squared = graph.op("Mul", gelu_input, gelu_input)
        bell = graph.op("Exp", graph.op("Mul", squared, graph.constant(-0.5)))
        density = graph.op("Mul", bell, graph.constant(1 / math.sqrt(2 * math.pi)))
        return graph.op("Add", gelu_ratio, graph.op("Mul", gelu_input, density))

    def back_through_deviation(self, centred_gradient: str, norm_input: str, statistics: NormStatistics) -> str:
        """To stretch the input changes no output, so the gradient loses its part along the standardised input."""
        graph = self.graph
        centred_input = graph.op("Sub", norm_input, statistics.mean)
        standardised = graph.op("Mul", centred_input, statistics.inverse_deviation)
        products = graph.op("Mul", centred_gradient, standardised)
        length_along = graph.op("ReduceMean", products, axes=[-1])  # [tokens, 1]
        part_along = graph.op("Mul", standardised, length_along)
        part_across = graph.op("Sub", centred_gradient, part_along)
        return graph.op("Mul", part_across, statistics.inverse_deviation)

    def attention(self, hidden: str, layer: int) -> Step:
        graph = self.graph
        projections = self.project(hidden, layer)
        weights = self.attention_weights(projections, self._gated_bias)  # [lanes, heads, lane, lane]
        attended = graph.op("MatMul", weights, projections.value)  # [lanes, heads, lane, head_size]

        def backward(grad_output: str) -> str:
            grad_attended = self.to_lanes(grad_output)
            grad_value = graph.op("MatMul", self.transposed(weights), grad_attended)
            # Opening a gate brings in more of its token's value, and pushes out as much of what each query had.
            brought_in = self.dot(grad_value, projections.value)  # [lanes, heads, lane, 1]
            weights_by_key = self.transposed(weights)
            held_by_query = self.dot(grad_attended, attended)  # [lanes, heads, lane, 1]
            pushed_out = graph.op("MatMul", weights_by_key, held_by_query)
            self._grad_log_gates_by_layer.append(graph.op("Sub", brought_in, pushed_out))
            return self.back_through_linear(self.to_tokens(grad_value), f"{layer}.value")

        return Step(self.to_tokens(attended), backward)
