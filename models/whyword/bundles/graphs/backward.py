"""The encoder's forward pass with a backward pass written out by hand, as ONNX nodes.

ONNX Runtime has no autograd. `lrp` and `ig` fill in the steps in which their gradients differ. A value named `grad_x`
is the gradient with respect to `x`, and has its shape.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from whyword.bundles.graphs.inputs import packed_inputs
from whyword.bundles.graphs.shape import ATTENTION_PARTS, EncoderShape
from whyword.bundles.graphs.writer import Graph


class Step(NamedTuple):
    """A part of the forward pass that is in the graph, and the way back through it."""

    output: str
    backward: Callable[[str], str]
    """Adds the nodes that take the gradient at the step's output to the gradient at its input."""


class Projections(NamedTuple):
    """A layer's inputs to attention, each [lanes, heads, lane, head_size]."""

    query: str
    key: str
    value: str


class NormStatistics(NamedTuple):
    """What a layer norm measured of each token, [tokens, 1]."""

    mean: str
    inverse_deviation: str


class DifferentiableSteps(ABC):
    """The steps of an encoder over packed rows. Making one declares the graph's packed inputs."""

    def __init__(self, graph: Graph, shape: EncoderShape) -> None:
        self.graph = graph
        self.shape = shape
        self.packed = packed_inputs(graph)

    @abstractmethod
    def attention(self, hidden: str, layer: int) -> Step:
        """[tokens, width] to the same shape, before the heads are mixed."""

    @abstractmethod
    def pool_slope(self, pool_input: str, pool_output: str) -> str:
        """What the head's activation multiplies a gradient by, [rows, width]."""

    @abstractmethod
    def gelu_slope(self, gelu_input: str, gelu_ratio: str) -> str:
        """What GELU multiplies a gradient by, [tokens, inner]. `gelu_ratio` is GELU(x) / x."""

    @abstractmethod
    def back_through_deviation(self, centred_gradient: str, norm_input: str, statistics: NormStatistics) -> str:
        """Take a gradient of mean 0, [tokens, width], back through a layer norm's division by the deviation."""

    def embedding(self) -> str:
        """The first layer's input, [tokens, width]. No gradient goes further back."""
        return self._norm(self.packed.embedded, "embed_norm").output

    def layer(self, hidden: str, layer: int) -> Step:
        """[tokens, width] to the same shape. The last layer gives [rows, width], for the tokens that the head reads."""
        graph = self.graph
        is_last = self.shape.is_last(layer)

        def keep_read_tokens(value: str) -> str:
            return graph.op("Gather", value, self.packed.read_token_of_row) if is_last else value

        def spread_to_tokens(gradient: str) -> str:
            """The way back through `keep_read_tokens`."""
            if not is_last:
                return gradient
            zeros = graph.op("ConstantOfShape", graph.op("Shape", hidden))
            read_tokens = graph.op("Unsqueeze", self.packed.read_token_of_row, graph.ints(1))  # [rows, 1]
            return graph.op("ScatterND", zeros, read_tokens, gradient)

        attention = self.attention(hidden, layer)
        mixed = graph.linear(keep_read_tokens(attention.output), f"{layer}.mix")
        with_residual = graph.op("Add", mixed, keep_read_tokens(hidden))
        mix_norm = self._norm(with_residual, f"{layer}.mix_norm")
        feed_forward = self._feed_forward(mix_norm.output, layer)

        def backward(grad_output: str) -> str:
            grad_mixed = mix_norm.backward(feed_forward.backward(grad_output))
            grad_attended = spread_to_tokens(self.back_through_linear(grad_mixed, f"{layer}.mix"))
            by_residual = spread_to_tokens(grad_mixed)
            by_attention = attention.backward(grad_attended)
            return graph.op("Add", by_residual, by_attention)

        return Step(feed_forward.output, backward)

    def head(self, hidden: str) -> Step:
        """[rows, width] to the logits, [rows, classes]."""
        graph = self.graph
        pool_input = graph.linear(hidden, "pool")
        pool_output = graph.op(self.shape.pool_activation, pool_input)
        slope = self.pool_slope(pool_input, pool_output)

        def backward(grad_logits: str) -> str:
            grad_pool_output = self.back_through_linear(grad_logits, "classify")
            grad_pool_input = graph.op("Mul", grad_pool_output, slope)
            return self.back_through_linear(grad_pool_input, "pool")

        return Step(graph.linear(pool_output, "classify"), backward)

    def project(self, hidden: str, layer: int) -> Projections:
        """From a layer's input, [tokens, width]."""
        return Projections(*(self.to_lanes(self.graph.linear(hidden, f"{layer}.{part}")) for part in ATTENTION_PARTS))

    def attention_weights(self, projections: Projections, bias: str) -> str:
        """[lanes, heads, lane, lane]. A query's weights lie along the last axis, and add up to 1."""
        graph = self.graph
        products = graph.op("MatMul", projections.query, self.transposed(projections.key))
        scores = graph.op("Mul", products, graph.constant(self.shape.score_scale))
        return graph.op("Softmax", graph.op("Add", scores, bias), axis=-1)

    def back_through_linear(self, grad_output: str, name: str) -> str:
        """The gradient at the input of the linear layer `name`."""
        return self.graph.product(grad_output, f"{name}.weight", transposed=True)

    def to_lanes(self, by_token: str) -> str:
        """[tokens, width] to [lanes, heads, lane, head_size].

        Empty slots get the first token's vector. They attend only to each other, and `to_tokens` drops them.
        """
        graph = self.graph
        by_slot = graph.op("Gather", by_token, self.packed.token_of_slot)  # [lanes, lane, width]
        by_head = graph.op("Reshape", by_slot, graph.ints(0, 0, self.shape.heads, -1))  # A 0 keeps its axis.
        return graph.op("Transpose", by_head, perm=[0, 2, 1, 3])

    def to_tokens(self, in_lanes: str) -> str:
        """[lanes, heads, lane, head_size] to [tokens, width]."""
        graph = self.graph
        by_head = graph.op("Transpose", in_lanes, perm=[0, 2, 1, 3])
        by_slot = graph.op("Reshape", by_head, graph.ints(-1, self.shape.width))  # [lanes * lane, width]
        return graph.op("Gather", by_slot, self.packed.slot_of_token)

    def transposed(self, in_lanes: str) -> str:
        """With the last two of its four axes swapped."""
        return self.graph.op("Transpose", in_lanes, perm=[0, 1, 3, 2])

    def dot(self, first: str, second: str) -> str:
        """The dot product over the last axis, which stays with the size 1."""
        products = self.graph.op("Mul", first, second)
        return self.graph.op("ReduceSum", products, self.graph.ints(-1))

    def _feed_forward(self, hidden: str, layer: int) -> Step:
        """A layer's second half, with its residual and its norm: [tokens, width] to the same shape."""
        graph = self.graph
        gelu_input = graph.linear(hidden, f"{layer}.up")  # [tokens, inner]
        gelu_ratio = self._normal_cdf(gelu_input)
        gelu_output = graph.op("Mul", gelu_input, gelu_ratio)
        with_residual = graph.op("Add", graph.linear(gelu_output, f"{layer}.down"), hidden)
        norm = self._norm(with_residual, f"{layer}.down_norm")

        def backward(grad_output: str) -> str:
            grad_with_residual = norm.backward(grad_output)
            grad_gelu_output = self.back_through_linear(grad_with_residual, f"{layer}.down")
            grad_gelu_input = graph.op("Mul", grad_gelu_output, self.gelu_slope(gelu_input, gelu_ratio))
            by_feed_forward = self.back_through_linear(grad_gelu_input, f"{layer}.up")
            return graph.op("Add", grad_with_residual, by_feed_forward)

        return Step(norm.output, backward)

    def _normal_cdf(self, value: str) -> str:
        """erf(x / √2) / 2 + 1 / 2. GELU is x times this."""
        graph = self.graph
        erf = graph.op("Erf", graph.op("Mul", value, graph.constant(math.sqrt(0.5))))
        half_erf = graph.op("Mul", erf, graph.constant(0.5))
        return graph.op("Add", half_erf, graph.constant(0.5))

    def _norm(self, norm_input: str, name: str) -> Step:
        graph = self.graph
        scale = graph.weight(f"{name}.weight")
        shift = graph.weight(f"{name}.bias")
        output, mean, inverse_deviation = graph.op_with_outputs(
            3, "LayerNormalization", norm_input, scale, shift, epsilon=self.shape.epsilon
        )

        def backward(grad_output: str) -> str:
            grad_standardised = graph.op("Mul", grad_output, scale)
            mean_gradient = graph.op("ReduceMean", grad_standardised, axes=[-1])
            centred_gradient = graph.op("Sub", grad_standardised, mean_gradient)
            return self.back_through_deviation(centred_gradient, norm_input, NormStatistics(mean, inverse_deviation))

        return Step(output, backward)
