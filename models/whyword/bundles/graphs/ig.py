"""The gradient of a label's log-odds to attention gates, as an ONNX graph. `methods.ig` integrates it.

Each token has a gate from 0 to 1. In every layer, the attention weights to a token are multiplied by its gate and
normalised again, and so is its weight in a mean of its row. A closed gate is then close to a deleted token. The
backward pass holds the attention scores constant, and takes the true gradient elsewhere.

The graph is derived whenever it is opened, so no bundle has to hold it.
"""

from functools import partial

import numpy as np
from onnx import TensorProto

from whyword.bundles.graphs.activations import Activation
from whyword.bundles.graphs.attention import Attention, HeadGroup, LaneAttention
from whyword.bundles.graphs.backward import (
    DifferentiableSteps,
    Gradients,
    NormStatistics,
    for_rows_of_any_length,
    run_both_passes,
)
from whyword.bundles.graphs.forward import count_classes, output_logits
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph

_OUT_OF_THE_SOFTMAX = -1e30


def derive_ig(model: StoredModel) -> bytes:
    """The serialised graph, which refers to the bundle's file of weights."""
    graph = Graph(model.weights)
    build_ig(graph, model.network, has_rivals=model.has_rivals)
    return graph.serialise("ig")


def build_ig(graph: Graph, network: Network, *, has_rivals: bool) -> None:
    """Take the packed inputs, `gates`, [tokens], all above 0, and `labels`, [rows].

    Output `logits`, [rows, classes], and `gradient`, [tokens]. `has_rivals` is whether the logits share a softmax.
    """

    def build(recompute: bool) -> list[str]:
        steps = _GatedSteps(graph, network)
        grad_logits = partial(_log_odds_gradient, graph, has_rivals=has_rivals)
        passes = run_both_passes(steps, network, grad_logits, recompute=recompute)
        return [passes.logits, steps.gradient_to_gates()]

    logits, gradient = for_rows_of_any_length(graph, network, build)
    output_logits(graph, logits)
    graph.output("gradient", gradient, ["tokens"])


def _log_odds_gradient(graph: Graph, logits: str, *, has_rivals: bool) -> str:
    """[rows, classes]. The log-odds are the label's logit less the log of the sum of its rivals' exponentials."""
    is_label = graph.op("Gather", graph.constant(np.eye(count_classes(graph))), graph.input("labels", ["rows"]))
    if not has_rivals:
        return is_label
    label_bias = graph.op("Mul", is_label, graph.constant(_OUT_OF_THE_SOFTMAX))
    rival_logits = graph.op("Add", logits, label_bias)
    rival_shares = graph.op("Softmax", rival_logits, axis=-1)
    return graph.op("Sub", is_label, rival_shares)


class _GatedSteps(DifferentiableSteps):
    """Opening a gate brings in more of its token's vector, and pushes out as much of what was there."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        super().__init__(graph, shape)
        self._gates = graph.input("gates", ["tokens"], TensorProto.FLOAT)
        self._grad_log_gates: list[str] = []  # A term, [tokens, 1], from each gated step on the way back.

    def gradient_to_gates(self) -> str:
        """[tokens], once the way back has been taken."""
        graph = self.graph
        grad_log_gates = graph.op("Reshape", graph.op("Sum", *self._grad_log_gates), graph.ints(-1))
        return graph.op("Div", grad_log_gates, self._gates)

    def slope(self, activation: Activation, value: str) -> str:
        return activation.slope(self.graph, value)

    def share_of_a_factor(self, gradient: str) -> str:
        return gradient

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

    def lane_attention(self, hidden: str, layer: int, attention: Attention) -> LaneAttention:
        """To multiply a softmax's weights by gates and normalise them is to add the gates' logs to its scores."""
        graph = self.graph
        gated = super().lane_attention(hidden, layer, attention)
        log_gates = graph.op("Gather", graph.op("Log", self._gates), gated.lanes.keys.token_of_slot)
        gated.bias = graph.op("Add", gated.bias, gated.lanes.by_key(log_gates))
        return gated

    def back_through_attention(self, attention: LaneAttention, grad_output: str) -> Gradients:
        graph = self.graph

        def of_a_group(group: HeadGroup, grad_attended: str) -> list[str]:
            weights = attention.weights(group)  # [heads, lanes, queries, keys]
            grad_value = graph.op("MatMul", attention.transposed(weights), grad_attended)
            brought_in = self.dot(grad_value, group.value)  # [heads, lanes, keys, 1]
            held_by_query = self.dot(grad_attended, attention.attended(group))  # [heads, lanes, queries, 1]
            pushed_out = graph.op("MatMul", attention.transposed(held_by_query), weights)
            return [grad_value, graph.op("Sub", brought_in, attention.transposed(pushed_out))]

        grad_value, grad_log_gates = attention.for_each_group(of_a_group, grad_output)
        lanes = attention.lanes
        by_head = lanes.to_tokens(grad_log_gates, lanes.keys, head_size=1)  # [tokens, heads]
        self._grad_log_gates.append(self.total(by_head))
        return [(attention.projections.value, lanes.to_tokens(grad_value, lanes.keys))]

    def mean_of_rows(self, value: str) -> str:
        graph = self.graph
        weights = graph.op("Mul", graph.op("Gather", self._gates, self.tokens_of_rows()), self.is_row_token())
        mean = self.weighted_mean(value, weights)

        def backward(gradient: str) -> Gradients:
            of_an_open_token = self.to_each_token(graph.op("Div", gradient, self.total(weights)))
            grad_value = graph.op("Mul", of_an_open_token, graph.op("Unsqueeze", self._gates, graph.ints(1)))
            above_the_mean = graph.op("Sub", value, self.to_each_token(mean))
            self._grad_log_gates.append(self.dot(grad_value, above_the_mean))
            return [(value, grad_value)]

        return self.on_tape(mean, backward)
