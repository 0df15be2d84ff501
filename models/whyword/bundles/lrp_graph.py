"""AttnLRP (Achtibat et al. 2024) as an ONNX graph: a forward pass, then a backward pass written out by hand.

Relevance is input times gradient, with three changes to the gradient. A layer norm's deviation is a constant. So is
an activation's ratio of output to input. A product of two activations gives each factor half, which leaves a half
to the values and a quarter each to queries and keys.
"""

import math
from collections.abc import Callable

import numpy as np

from whyword.bundles.families import Encoder
from whyword.bundles.graph import linear, packed_inputs
from whyword.bundles.onnx_writer import Graph

Backward = Callable[[str], str]
"""From the gradient at a step's output to the gradient at its input."""


def build_lrp(g: Graph, encoder: Encoder, classes: int, *, multi_label: bool) -> None:
    """Take the packed inputs and `labels`, [rows], where -1 stands for the predicted one.

    Output `logits`, and `relevance` and `sensitivity`, both [tokens, layers], at each layer's input. The first is
    the embedding layer's output, whose relevance is a token's score. Sensitivity is the length of the gradient.
    """
    steps = _Steps(g, encoder)
    hidden, _ = steps.norm(steps.packed.embedded, "embed_norm")
    tape = []
    for layer in range(encoder.layers):
        output, through_layer = steps.layer(hidden, layer)
        tape.append((hidden, through_layer))
        hidden = output
    logits, through_head = steps.head(hidden)
    g.output("logits", logits, ["rows", classes])

    gradient = through_head(_margin_gradient(g, logits, classes, multi_label))
    relevance: list[str] = []
    sensitivity: list[str] = []
    for value, backward in reversed(tape):
        gradient = backward(gradient)
        relevance.insert(0, g.op("ReduceSum", g.op("Mul", value, gradient), g.ints(-1)))
        sensitivity.insert(0, g.op("ReduceL2", gradient, axes=[-1]))
    g.output("relevance", g.op("Concat", *relevance, axis=1), ["tokens", len(tape)])
    g.output("sensitivity", g.op("Concat", *sensitivity, axis=1), ["tokens", len(tape)])


def _margin_gradient(g: Graph, logits: str, classes: int, multi_label: bool) -> str:
    """The margin is the label's logit less the mean of the others. A sigmoid's logit has no rivals."""
    asked = g.input("labels", ["rows"])
    predicted = g.op("ArgMax", logits, axis=1, keepdims=0)
    labels = g.op("Where", g.op("Less", asked, g.ints(0)), predicted, asked)
    own = np.eye(classes)
    return g.op("Gather", g.constant(own if multi_label else own - (1 - own) / (classes - 1)), labels)


class _Steps:
    """Each step returns its output and its way back."""

    def __init__(self, g: Graph, encoder: Encoder) -> None:
        self.g, self.encoder = g, encoder
        self.packed = packed_inputs(g)

    def head(self, hidden: str) -> tuple[str, Backward]:
        g, activation = self.g, self.encoder.family.pool_activation
        before = linear(g, hidden, "pool")
        pooled = g.op(activation, before)
        at_zero = g.constant(activation == "Tanh")
        ratio = g.op("Where", g.op("Equal", before, g.constant(0)), at_zero, g.op("Div", pooled, before))
        return linear(g, pooled, "classify"), lambda d: self._back(
            g.op("Mul", self._back(d, "classify"), ratio), "pool"
        )

    def layer(self, hidden: str, layer: int) -> tuple[str, Backward]:
        g, last = self.g, layer == self.encoder.layers - 1

        def keep(value: str) -> str:
            return g.op("Gather", value, self.packed.firsts) if last else value

        def spread(gradient: str) -> str:
            if not last:
                return gradient
            zeros = g.op("ConstantOfShape", g.op("Shape", hidden))
            return g.op("ScatterND", zeros, g.op("Unsqueeze", self.packed.firsts, g.ints(1)), gradient)

        attended, through_attention = self._attention(hidden, layer)
        mixed = g.op("Add", linear(g, keep(attended), f"{layer}.mix"), keep(hidden))
        middle, through_mix_norm = self.norm(mixed, f"{layer}.mix_norm")
        before = linear(g, middle, f"{layer}.up")
        erf = g.op("Erf", g.op("Mul", before, g.constant(math.sqrt(0.5))))
        ratio = g.op("Add", g.op("Mul", erf, g.constant(0.5)), g.constant(0.5))  # GELU(x) / x
        fed = g.op("Add", linear(g, g.op("Mul", before, ratio), f"{layer}.down"), middle)
        output, through_down_norm = self.norm(fed, f"{layer}.down_norm")

        def backward(gradient: str) -> str:
            gradient = through_down_norm(gradient)
            inner = g.op("Mul", self._back(gradient, f"{layer}.down"), ratio)
            gradient = through_mix_norm(g.op("Add", gradient, self._back(inner, f"{layer}.up")))
            return g.op("Add", spread(gradient), through_attention(spread(self._back(gradient, f"{layer}.mix"))))

        return output, backward

    def norm(self, value: str, name: str) -> tuple[str, Backward]:
        g = self.g
        scale, shift = g.weight(f"{name}.weight"), g.weight(f"{name}.bias")
        output, _, inverse = g.op_with(3, "LayerNormalization", value, scale, shift, epsilon=self.encoder.epsilon)

        def backward(gradient: str) -> str:
            scaled = g.op("Mul", gradient, scale)
            return g.op("Mul", g.op("Sub", scaled, g.op("ReduceMean", scaled, axes=[-1])), inverse)

        return output, backward

    def _attention(self, hidden: str, layer: int) -> tuple[str, Backward]:
        g = self.g
        names = [f"{layer}.{part}" for part in ("query", "key", "value")]
        query, key, value = (self._to_lanes(linear(g, hidden, name)) for name in names)
        scale = (self.encoder.width / self.encoder.heads) ** -0.5
        scores = g.op("Mul", g.op("MatMul", query, self._swap(key)), g.constant(scale))
        weights = g.op("Softmax", g.op("Add", scores, self.packed.bias), axis=-1)

        def backward(gradient: str) -> str:
            # What empty slots gather here stays among them, and is dropped on the way back to tokens.
            half = self._to_lanes(g.op("Mul", gradient, g.constant(0.5)))
            at_weights = g.op("MatMul", half, self._swap(value))
            mean = g.op("ReduceSum", g.op("Mul", at_weights, weights), g.ints(-1))
            at_scores = g.op("Mul", g.op("Mul", g.op("Sub", at_weights, mean), weights), g.constant(scale / 2))
            parts = [
                g.op("MatMul", at_scores, key),
                g.op("MatMul", self._swap(at_scores), query),
                g.op("MatMul", self._swap(weights), half),
            ]
            return g.op("Sum", *(self._back(self._to_tokens(p), name) for p, name in zip(parts, names, strict=True)))

        return self._to_tokens(g.op("MatMul", weights, value)), backward

    def _back(self, gradient: str, name: str) -> str:
        return self.g.op("Gemm", gradient, self.g.weight(f"{name}.weight"), transB=1)

    def _to_lanes(self, value: str) -> str:
        """[tokens, width] to [lanes, heads, lane, width / heads]."""
        g = self.g
        split = g.op("Reshape", g.op("Gather", value, self.packed.slots), g.ints(0, 0, self.encoder.heads, -1))
        return g.op("Transpose", split, perm=[0, 2, 1, 3])

    def _to_tokens(self, value: str) -> str:
        g = self.g
        flat = g.op("Reshape", g.op("Transpose", value, perm=[0, 2, 1, 3]), g.ints(-1, self.encoder.width))
        return g.op("Gather", flat, self.packed.places)

    def _swap(self, value: str) -> str:
        return self.g.op("Transpose", value, perm=[0, 1, 3, 2])
