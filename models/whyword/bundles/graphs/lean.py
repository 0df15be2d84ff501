"""The packed encoder with the least work between its matrix products, for int8, in which that work is half of the time.

It computes what `graph.py` does. On the CPU, `SkipLayerNormalization` takes seven times as long as its parts, and
`MultiHeadAttention` copies its inputs to transpose them. Here one gather takes tokens to lanes and heads.
"""

import numpy as np

from whyword.bundles.graphs.backward import EncoderShape
from whyword.bundles.graphs.forward import Packed, linear, output_classes, packed_inputs
from whyword.bundles.graphs.writer import Graph


def build_lean_forward(g: Graph, shape: EncoderShape) -> None:
    """With the inputs and the output of `graph.build_forward`."""
    output_classes(g, _encode(g, shape), activation=shape.pool_activation, classes=shape.classes)


def _encode(g: Graph, shape: EncoderShape) -> str:
    """The last layer's vector for one token of each row, [rows, width]."""

    def norm(value: str, name: str) -> str:
        parameters = g.weight(f"{name}.weight"), g.weight(f"{name}.bias")
        return g.op("LayerNormalization", value, *parameters, epsilon=shape.epsilon)

    packed = packed_inputs(g)
    attention = _Attention(g, shape, packed)
    hidden = norm(packed.embedded, "embed_norm")
    for layer in range(shape.layers):
        attended = attention.attend(hidden, layer)
        if layer == shape.layers - 1:  # From here on, only one token of each row reaches the head.
            hidden, attended = (g.op("Gather", value, packed.firsts) for value in (hidden, attended))
        hidden = norm(g.op("Add", linear(g, attended, f"{layer}.mix"), hidden), f"{layer}.mix_norm")
        inner = g.op("Gelu", linear(g, hidden, f"{layer}.up"))
        hidden = norm(g.op("Add", linear(g, inner, f"{layer}.down"), hidden), f"{layer}.down_norm")
    return hidden


class _Attention:
    """It sees a value as a list of vectors, one for each head of each token or slot, and gathers from that."""

    def __init__(self, g: Graph, shape: EncoderShape, packed: Packed) -> None:
        self._g, self._width, self._head_size = g, shape.width, shape.width // shape.heads
        self._bias = packed.bias
        heads = g.constant(np.arange(shape.heads), np.int64)

        first_head_of_slots = g.op("Unsqueeze", g.op("Mul", packed.slots, g.ints(shape.heads)), g.ints(1))
        self._into_lanes = g.op("Add", first_head_of_slots, g.op("Unsqueeze", heads, g.ints(1)))
        """[lanes, heads, lane]."""

        lane = g.op("Shape", packed.slots, start=1)
        within_lane = g.op("Mod", packed.places, lane)
        lane_start = g.op("Mul", g.op("Sub", packed.places, within_lane), g.ints(shape.heads))
        first_head_of_tokens = g.op("Unsqueeze", g.op("Add", lane_start, within_lane), g.ints(1))
        self._out_of_lanes = g.op("Add", first_head_of_tokens, g.op("Mul", heads, lane))
        """[tokens, heads]."""

    def attend(self, hidden: str, layer: int) -> str:
        """[tokens, width] to the same shape, before the heads are mixed."""
        g = self._g
        projected = [linear(g, hidden, f"{layer}.{part}") for part in ("query", "key", "value")]
        query, key, value = (self._gather(each, self._into_lanes) for each in projected)
        products = g.op("MatMul", query, g.op("Transpose", key, perm=[0, 1, 3, 2]))
        scores = g.op("Mul", products, g.constant(self._head_size**-0.5))
        weights = g.op("Softmax", g.op("Add", scores, self._bias), axis=-1)
        by_token = self._gather(g.op("MatMul", weights, value), self._out_of_lanes)
        return g.op("Reshape", by_token, g.ints(-1, self._width))

    def _gather(self, value: str, indices: str) -> str:
        g = self._g
        return g.op("Gather", g.op("Reshape", value, g.ints(-1, self._head_size)), indices)
