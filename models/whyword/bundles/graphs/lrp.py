"""AttnLRP (Achtibat et al. 2024) as an ONNX graph.

Relevance is input times gradient, with three changes to the gradient. A layer norm's deviation is a constant. So is
an activation's ratio of output to input. A product of two activations gives each factor half, which in attention
leaves a half to the values and a quarter each to queries and keys.
"""

from functools import partial

import numpy as np

from whyword.bundles.graphs.activations import Activation
from whyword.bundles.graphs.attention import HeadGroup, LaneAttention
from whyword.bundles.graphs.backward import (
    DifferentiableSteps,
    Gradients,
    NormStatistics,
    for_rows_of_any_length,
    run_both_passes,
)
from whyword.bundles.graphs.forward import count_classes, output_logits
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.writer import Graph

_SHARE_OF_A_FACTOR = 0.5


def build_lrp(graph: Graph, network: Network, *, has_rivals: bool) -> None:
    """Take the packed inputs and `labels`, [rows], where -1 stands for the predicted one.

    Output `logits`, and `relevance` and `sensitivity`, both [tokens, layers], at each layer's input. The first is
    the embedding layer's output, whose relevance is a token's score. Sensitivity is the length of the gradient.
    `has_rivals` is whether the logits share a softmax.
    """

    def build(recompute: bool) -> list[str]:
        steps = _LrpSteps(graph, network)
        grad_logits = partial(_margin_gradient, graph, has_rivals=has_rivals)
        passes = run_both_passes(steps, network, grad_logits, recompute=recompute)
        relevance = map(steps.dot, passes.layer_inputs, passes.gradients)  # [tokens, 1] for each layer
        sensitivity = [graph.op("ReduceL2", gradient, axes=[-1]) for gradient in passes.gradients]
        return [passes.logits, graph.op("Concat", *relevance, axis=1), graph.op("Concat", *sensitivity, axis=1)]

    logits, relevance, sensitivity = for_rows_of_any_length(graph, network, build)
    output_logits(graph, logits)
    graph.output("relevance", relevance, ["tokens", network.layers])
    graph.output("sensitivity", sensitivity, ["tokens", network.layers])


def _margin_gradient(graph: Graph, logits: str, *, has_rivals: bool) -> str:
    """[rows, classes]. The margin is the label's logit less the mean of its rivals."""
    asked_labels = graph.input("labels", ["rows"])
    predicted_labels = graph.op("ArgMax", logits, axis=1, keepdims=0)
    asks_for_predicted = graph.op("Less", asked_labels, graph.ints(0))
    labels = graph.op("Where", asks_for_predicted, predicted_labels, asked_labels)

    classes = count_classes(graph)
    gradient_by_label = np.eye(classes)
    if has_rivals:
        is_rival = 1 - np.eye(classes)
        gradient_by_label -= is_rival / (classes - 1)
    return graph.op("Gather", graph.constant(gradient_by_label), labels)


class _LrpSteps(DifferentiableSteps):
    def slope(self, activation: Activation, value: str) -> str:
        return activation.ratio(self.graph, value)

    def share_of_a_factor(self, gradient: str) -> str:
        return self.graph.op("Mul", gradient, self.graph.constant(_SHARE_OF_A_FACTOR))

    def back_through_deviation(self, centred_gradient: str, norm_input: str, statistics: NormStatistics) -> str:
        return self.graph.op("Mul", centred_gradient, statistics.inverse_deviation)

    def back_through_attention(self, attention: LaneAttention, grad_output: str) -> Gradients:
        graph = self.graph

        def of_a_group(group: HeadGroup, grad_attended: str) -> list[str]:
            weights = attention.weights(group)  # [heads, lanes, queries, keys]
            grad_value = graph.op("MatMul", attention.transposed(weights), grad_attended)
            grad_weights = graph.op("MatMul", grad_attended, attention.transposed(group.value))
            grad_scores = self._back_through_softmax(grad_weights, weights)
            # The queries and the keys are the factors of one product. A table by distance is a weight, and takes none.
            grad_products = graph.op("Mul", grad_scores, graph.constant(attention.scale * _SHARE_OF_A_FACTOR))
            query_terms, key_terms = attention.back_through_distances(group, grad_scores)
            query_terms.append(graph.op("MatMul", grad_products, group.key))
            key_terms.append(graph.op("MatMul", attention.transposed(grad_products), group.query))
            return [self.sum(query_terms), self.sum(key_terms), grad_value]

        # The weights and the values are the factors of another.
        grad_query, grad_key, grad_value = attention.for_each_group(of_a_group, self.share_of_a_factor(grad_output))
        lanes = attention.lanes
        return [
            (attention.projections.query, lanes.to_tokens(grad_query, lanes.queries)),
            (attention.projections.key, lanes.to_tokens(grad_key, lanes.keys)),
            (attention.projections.value, lanes.to_tokens(grad_value, lanes.keys)),
        ]

    def _back_through_softmax(self, grad_weights: str, weights: str) -> str:
        weighted_mean = self.dot(grad_weights, weights)  # [heads, lanes, queries, 1]
        above_mean = self.graph.op("Sub", grad_weights, weighted_mean)
        return self.graph.op("Mul", above_mean, weights)
