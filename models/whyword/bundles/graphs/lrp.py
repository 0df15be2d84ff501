"""AttnLRP (Achtibat et al. 2024) as an ONNX graph.

Relevance is input times gradient, with three changes to the gradient. A layer norm's deviation is a constant. So is
an activation's ratio of output to input. A product of two activations gives each factor half, which leaves a half
to the values and a quarter each to queries and keys.
"""

import numpy as np

from whyword.bundles.graphs.backward import DifferentiableSteps, NormStatistics, Step
from whyword.bundles.graphs.shape import EncoderShape
from whyword.bundles.graphs.writer import Graph

_SHARE_OF_A_FACTOR = 0.5


def build_lrp(graph: Graph, shape: EncoderShape) -> None:
    """Take the packed inputs and `labels`, [rows], where -1 stands for the predicted one.

    Output `logits`, and `relevance` and `sensitivity`, both [tokens, layers], at each layer's input. The first is
    the embedding layer's output, whose relevance is a token's score. Sensitivity is the length of the gradient.
    """
    steps = _LrpSteps(graph, shape)
    hidden = steps.embedding()
    layer_inputs = []
    layer_steps = []
    for layer in range(shape.layers):
        step = steps.layer(hidden, layer)
        layer_inputs.append(hidden)
        layer_steps.append(step)
        hidden = step.output
    head = steps.head(hidden)
    graph.output("logits", head.output, ["rows", shape.classes])

    gradient = head.backward(_margin_gradient(graph, head.output, shape))
    relevance: list[str] = []  # [tokens, 1] for each layer
    sensitivity: list[str] = []
    for layer in reversed(range(shape.layers)):
        gradient = layer_steps[layer].backward(gradient)
        relevance.insert(0, steps.dot(layer_inputs[layer], gradient))
        sensitivity.insert(0, graph.op("ReduceL2", gradient, axes=[-1]))
    graph.output("relevance", graph.op("Concat", *relevance, axis=1), ["tokens", shape.layers])
    graph.output("sensitivity", graph.op("Concat", *sensitivity, axis=1), ["tokens", shape.layers])


def _margin_gradient(graph: Graph, logits: str, shape: EncoderShape) -> str:
    """[rows, classes]. The margin is the label's logit less the mean of its rivals."""
    asked_labels = graph.input("labels", ["rows"])
    predicted_labels = graph.op("ArgMax", logits, axis=1, keepdims=0)
    asks_for_predicted = graph.op("Less", asked_labels, graph.ints(0))
    labels = graph.op("Where", asks_for_predicted, predicted_labels, asked_labels)

    gradient_by_label = np.eye(shape.classes)
    if shape.has_rivals:
        is_rival = 1 - np.eye(shape.classes)
        gradient_by_label -= is_rival / (shape.classes - 1)
    return graph.op("Gather", graph.constant(gradient_by_label), labels)


class _LrpSteps(DifferentiableSteps):
    def pool_slope(self, pool_input: str, pool_output: str) -> str:
        graph = self.graph
        ratio_at_zero = graph.constant(1 if self.shape.pool_activation == "Tanh" else 0)
        is_zero = graph.op("Equal", pool_input, graph.constant(0))
        ratio = graph.op("Div", pool_output, pool_input)
        return graph.op("Where", is_zero, ratio_at_zero, ratio)

    def gelu_slope(self, gelu_input: str, gelu_ratio: str) -> str:
        return gelu_ratio

    def back_through_deviation(self, centred_gradient: str, norm_input: str, statistics: NormStatistics) -> str:
        return self.graph.op("Mul", centred_gradient, statistics.inverse_deviation)

    def attention(self, hidden: str, layer: int) -> Step:
        graph = self.graph
        projections = self.project(hidden, layer)
        weights = self.attention_weights(projections, self.packed.attention_bias)  # [lanes, heads, lane, lane]
        attended = graph.op("MatMul", weights, projections.value)  # [lanes, heads, lane, head_size]

        def backward(grad_output: str) -> str:
            # The weights and the values are the factors of one product.
            halved = graph.op("Mul", grad_output, graph.constant(_SHARE_OF_A_FACTOR))
            grad_attended = self.to_lanes(halved)
            grad_weights = graph.op("MatMul", grad_attended, self.transposed(projections.value))
            grad_scores = self._back_through_softmax(grad_weights, weights)
            # The queries and the keys are the factors of another.
            grad_products = graph.op("Mul", grad_scores, graph.constant(self.shape.score_scale * _SHARE_OF_A_FACTOR))
            grad_query = graph.op("MatMul", grad_products, projections.key)
            grad_key = graph.op("MatMul", self.transposed(grad_products), projections.query)
            grad_value = graph.op("MatMul", self.transposed(weights), grad_attended)

            by_query = self.back_through_linear(self.to_tokens(grad_query), f"{layer}.query")
            by_key = self.back_through_linear(self.to_tokens(grad_key), f"{layer}.key")
            by_value = self.back_through_linear(self.to_tokens(grad_value), f"{layer}.value")
            return graph.op("Sum", by_query, by_key, by_value)

        return Step(self.to_tokens(attended), backward)

    def _back_through_softmax(self, grad_weights: str, weights: str) -> str:
        weighted_mean = self.dot(grad_weights, weights)  # [lanes, heads, lane, 1]
        above_mean = self.graph.op("Sub", grad_weights, weighted_mean)
        return self.graph.op("Mul", above_mean, weights)
