"""The encoder's forward pass with a backward pass written out by hand, as ONNX nodes.

ONNX Runtime has no autograd. `lrp_graph` and `ig_graph` fill in the steps in which their gradients differ.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from whyword.bundles.graphs.forward import linear, packed_inputs
from whyword.bundles.graphs.writer import Graph

Backward = Callable[[str], str]
"""From the gradient at a step's output to the gradient at its input."""


@dataclass(frozen=True)
class EncoderShape:
    """All that a backward graph must know of a model, beside its weights."""

    layers: int
    heads: int
    width: int
    epsilon: float
    pool_activation: str
    classes: int
    has_rivals: bool
    """Whether a row's logits share a softmax. A sigmoid's logit has no rivals, and nor has an option's score."""


class DifferentiableSteps(ABC):
    """Each step returns its output and its way back."""

    def __init__(self, g: Graph, shape: EncoderShape) -> None:
        self.g, self.shape = g, shape
        self.packed = packed_inputs(g)
        self.score_scale = (shape.width / shape.heads) ** -0.5

    @abstractmethod
    def attention(self, hidden: str, layer: int) -> tuple[str, Backward]:
        """[tokens, width] to the same shape, before the heads are mixed."""

    @abstractmethod
    def pool_slope(self, before: str, after: str) -> str:
        """What the head's activation multiplies a gradient by."""

    @abstractmethod
    def gelu_slope(self, before: str, ratio: str) -> str:
        """What GELU multiplies a gradient by. `ratio` is GELU(x) / x."""

    @abstractmethod
    def through_deviation(self, centred: str, value: str, mean: str, inverse_deviation: str) -> str:
        """Take a `centred` gradient back through a layer norm's division of `value`."""

    def head(self, hidden: str) -> tuple[str, Backward]:
        g = self.g
        before = linear(g, hidden, "pool")
        pooled = g.op(self.shape.pool_activation, before)
        slope = self.pool_slope(before, pooled)

        def backward(gradient: str) -> str:
            at_pooled = self.through_linear(gradient, "classify")
            return self.through_linear(g.op("Mul", at_pooled, slope), "pool")

        return linear(g, pooled, "classify"), backward

    def layer(self, hidden: str, layer: int) -> tuple[str, Backward]:
        """The last layer keeps only the token of each row that the head reads."""
        g = self.g
        is_last = layer == self.shape.layers - 1

        def keep(value: str) -> str:
            return g.op("Gather", value, self.packed.firsts) if is_last else value

        def spread(gradient: str) -> str:
            if not is_last:
                return gradient
            zeros = g.op("ConstantOfShape", g.op("Shape", hidden))
            return g.op("ScatterND", zeros, g.op("Unsqueeze", self.packed.firsts, g.ints(1)), gradient)

        attended, through_attention = self.attention(hidden, layer)
        mixed = g.op("Add", linear(g, keep(attended), f"{layer}.mix"), keep(hidden))
        middle, through_mix_norm = self.norm(mixed, f"{layer}.mix_norm")
        before = linear(g, middle, f"{layer}.up")
        erf = g.op("Erf", g.op("Mul", before, g.constant(math.sqrt(0.5))))
        ratio = g.op("Add", g.op("Mul", erf, g.constant(0.5)), g.constant(0.5))
        fed = g.op("Add", linear(g, g.op("Mul", before, ratio), f"{layer}.down"), middle)
        output, through_down_norm = self.norm(fed, f"{layer}.down_norm")

        def backward(gradient: str) -> str:
            at_fed = through_down_norm(gradient)
            at_before = g.op("Mul", self.through_linear(at_fed, f"{layer}.down"), self.gelu_slope(before, ratio))
            at_mixed = through_mix_norm(g.op("Add", at_fed, self.through_linear(at_before, f"{layer}.up")))
            at_attended = spread(self.through_linear(at_mixed, f"{layer}.mix"))
            return g.op("Add", spread(at_mixed), through_attention(at_attended))

        return output, backward

    def norm(self, value: str, name: str) -> tuple[str, Backward]:
        g = self.g
        scale, shift = g.weight(f"{name}.weight"), g.weight(f"{name}.bias")
        output, mean, inverse = g.op_with(3, "LayerNormalization", value, scale, shift, epsilon=self.shape.epsilon)

        def backward(gradient: str) -> str:
            scaled = g.op("Mul", gradient, scale)
            centred = g.op("Sub", scaled, g.op("ReduceMean", scaled, axes=[-1]))
            return self.through_deviation(centred, value, mean, inverse)

        return output, backward

    def project(self, hidden: str, layer: int) -> list[str]:
        """The queries, keys and values, each in lanes."""
        return [self.to_lanes(linear(self.g, hidden, f"{layer}.{part}")) for part in ("query", "key", "value")]

    def attention_weights(self, query: str, key: str, bias: str) -> str:
        """[lanes, heads, lane, lane]."""
        g = self.g
        scores = g.op("Mul", g.op("MatMul", query, self.transposed(key)), g.constant(self.score_scale))
        return g.op("Softmax", g.op("Add", scores, bias), axis=-1)

    def through_linear(self, gradient: str, name: str) -> str:
        return self.g.product(gradient, f"{name}.weight", transposed=True)

    def to_lanes(self, value: str) -> str:
        """[tokens, width] to [lanes, heads, lane, width / heads].

        What empty slots gather here stays among them, and is dropped on the way back to tokens.
        """
        g = self.g
        split = g.op("Reshape", g.op("Gather", value, self.packed.slots), g.ints(0, 0, self.shape.heads, -1))
        return g.op("Transpose", split, perm=[0, 2, 1, 3])

    def to_tokens(self, value: str) -> str:
        g = self.g
        flat = g.op("Reshape", g.op("Transpose", value, perm=[0, 2, 1, 3]), g.ints(-1, self.shape.width))
        return g.op("Gather", flat, self.packed.places)

    def transposed(self, value: str) -> str:
        return self.g.op("Transpose", value, perm=[0, 1, 3, 2])
