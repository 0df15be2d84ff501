"""AttnLRP (Achtibat et al. 2024) as an ONNX graph.

Relevance is input times gradient, with three changes to the gradient. A layer norm's deviation is a constant. So is
an activation's ratio of output to input. A product of two activations gives each factor half, which leaves a half
to the values and a quarter each to queries and keys.
"""

import numpy as np

from whyword.bundles.graphs.backward import Backward, DifferentiableSteps, EncoderShape
from whyword.bundles.graphs.writer import Graph


def build_lrp(g: Graph, shape: EncoderShape) -> None:
    """Take the packed inputs and `labels`, [rows], where -1 stands for the predicted one.

    Output `logits`, and `relevance` and `sensitivity`, both [tokens, layers], at each layer's input. The first is
    the embedding layer's output, whose relevance is a token's score. Sensitivity is the length of the gradient.
    """
    steps = _LrpSteps(g, shape)
    hidden, _ = steps.norm(steps.packed.embedded, "embed_norm")
    tape = []
    for layer in range(shape.layers):
        output, through_layer = steps.layer(hidden, layer)
        tape.append((hidden, through_layer))
        hidden = output
    logits, through_head = steps.head(hidden)
    g.output("logits", logits, ["rows", shape.classes])

    gradient = through_head(_margin_gradient(g, logits, shape))
    relevance: list[str] = []
    sensitivity: list[str] = []
    for value, backward in reversed(tape):
        gradient = backward(gradient)
        relevance.insert(0, g.op("ReduceSum", g.op("Mul", value, gradient), g.ints(-1)))
        sensitivity.insert(0, g.op("ReduceL2", gradient, axes=[-1]))
    g.output("relevance", g.op("Concat", *relevance, axis=1), ["tokens", len(tape)])
    g.output("sensitivity", g.op("Concat", *sensitivity, axis=1), ["tokens", len(tape)])


def _margin_gradient(g: Graph, logits: str, shape: EncoderShape) -> str:
    """The margin is the label's logit less the mean of its rivals."""
    asked = g.input("labels", ["rows"])
    predicted = g.op("ArgMax", logits, axis=1, keepdims=0)
    labels = g.op("Where", g.op("Less", asked, g.ints(0)), predicted, asked)
    own = np.eye(shape.classes)
    by_label = own - (1 - own) / (shape.classes - 1) if shape.has_rivals else own
    return g.op("Gather", g.constant(by_label), labels)


class _LrpSteps(DifferentiableSteps):
    def pool_slope(self, before: str, after: str) -> str:
        g = self.g
        at_zero = g.constant(self.shape.pool_activation == "Tanh")
        return g.op("Where", g.op("Equal", before, g.constant(0)), at_zero, g.op("Div", after, before))

    def gelu_slope(self, before: str, ratio: str) -> str:
        return ratio

    def through_deviation(self, centred: str, value: str, mean: str, inverse_deviation: str) -> str:
        return self.g.op("Mul", centred, inverse_deviation)

    def attention(self, hidden: str, layer: int) -> tuple[str, Backward]:
        g = self.g
        query, key, value = self.project(hidden, layer)
        weights = self.attention_weights(query, key, self.packed.bias)

        def backward(gradient: str) -> str:
            half = self.to_lanes(g.op("Mul", gradient, g.constant(0.5)))
            at_weights = g.op("MatMul", half, self.transposed(value))
            mean = g.op("ReduceSum", g.op("Mul", at_weights, weights), g.ints(-1))
            through_softmax = g.op("Mul", g.op("Sub", at_weights, mean), weights)
            at_scores = g.op("Mul", through_softmax, g.constant(self.score_scale / 2))
            at_parts = {
                "query": g.op("MatMul", at_scores, key),
                "key": g.op("MatMul", self.transposed(at_scores), query),
                "value": g.op("MatMul", self.transposed(weights), half),
            }
            at_hidden = [self.through_linear(self.to_tokens(at), f"{layer}.{part}") for part, at in at_parts.items()]
            return g.op("Sum", *at_hidden)

        return self.to_tokens(g.op("MatMul", weights, value)), backward
