"""The forward graph that int8 is made from, with the least work between its matrix products.

In int8 that work is half of the time. This graph computes what `forward` does, without its fused operators: on the
CPU, `SkipLayerNormalization` takes seven times as long as its parts, and `MultiHeadAttention` copies its inputs to
transpose them. Here one gather takes tokens to lanes and heads.
"""

import numpy as np

from whyword.bundles.graphs.heads import output_logits
from whyword.bundles.graphs.inputs import PackedInputs, packed_inputs
from whyword.bundles.graphs.shape import ATTENTION_PARTS, EncoderShape
from whyword.bundles.graphs.writer import Graph


def build_lean_forward(graph: Graph, shape: EncoderShape) -> None:
    """With the inputs and the output of `forward.build_forward`."""

    def project_add_and_norm(value: str, residual: str, name: str) -> str:
        summed = graph.op("Add", graph.linear(value, name), residual)
        return graph.layer_norm(summed, f"{name}_norm", shape.epsilon)

    packed = packed_inputs(graph)
    attention = _GatheringAttention(graph, shape, packed)
    hidden = graph.layer_norm(packed.embedded, "embed_norm", shape.epsilon)  # [tokens, width]
    for layer in range(shape.layers):
        attended = attention.attend(hidden, layer)
        if shape.is_last(layer):
            hidden = graph.op("Gather", hidden, packed.read_token_of_row)  # [rows, width]
            attended = graph.op("Gather", attended, packed.read_token_of_row)
        mixed = project_add_and_norm(attended, hidden, f"{layer}.mix")
        activated = graph.op("Gelu", graph.linear(mixed, f"{layer}.up"))  # [tokens, inner]
        hidden = project_add_and_norm(activated, mixed, f"{layer}.down")
    output_logits(graph, hidden, shape)


class _GatheringAttention:
    """Attention that sees a tensor as a flat list of head vectors, [any, head_size], and moves them by gathering."""

    def __init__(self, graph: Graph, shape: EncoderShape, packed: PackedInputs) -> None:
        self._graph = graph
        self._shape = shape
        self._packed = packed
        head_numbers = graph.constant(np.arange(shape.heads), np.int64)
        self._into_lanes = self._indices_into_lanes(head_numbers)
        self._out_of_lanes = self._indices_out_of_lanes(head_numbers)

    def attend(self, hidden: str, layer: int) -> str:
        """[tokens, width] to the same shape, before the heads are mixed."""
        graph = self._graph
        projections = [graph.linear(hidden, f"{layer}.{part}") for part in ATTENTION_PARTS]
        query, key, value = (  # [lanes, heads, lane, head_size]
            self._gather_head_vectors(projection, self._into_lanes) for projection in projections
        )
        transposed_key = graph.op("Transpose", key, perm=[0, 1, 3, 2])
        products = graph.op("MatMul", query, transposed_key)  # [lanes, heads, lane, lane]
        scores = graph.op("Mul", products, graph.constant(self._shape.score_scale))
        biased_scores = graph.op("Add", scores, self._packed.attention_bias)
        weights = graph.op("Softmax", biased_scores, axis=-1)
        in_lanes = graph.op("MatMul", weights, value)  # [lanes, heads, lane, head_size]
        by_token = self._gather_head_vectors(in_lanes, self._out_of_lanes)  # [tokens, heads, head_size]
        return graph.op("Reshape", by_token, graph.ints(-1, self._shape.width))

    def _indices_into_lanes(self, head_numbers: str) -> str:
        """[lanes, heads, lane]. In [tokens, heads, head_size], a vector's index is token * heads + head."""
        graph = self._graph
        token_starts = graph.op("Mul", self._packed.token_of_slot, graph.ints(self._shape.heads))
        first_heads = graph.op("Unsqueeze", token_starts, graph.ints(1))  # [lanes, 1, lane]
        head_offsets = graph.op("Unsqueeze", head_numbers, graph.ints(1))  # [heads, 1]
        return graph.op("Add", first_heads, head_offsets)

    def _indices_out_of_lanes(self, head_numbers: str) -> str:
        """[tokens, heads].

        In [lanes, heads, lane, head_size], a vector's index is slots before its lane * heads + head * lane + its slot
        within the lane.
        """
        graph = self._graph
        slot_of_token = self._packed.slot_of_token
        lane_length = graph.op("Shape", self._packed.token_of_slot, start=1)
        slot_within_lane = graph.op("Mod", slot_of_token, lane_length)
        slots_before_lane = graph.op("Sub", slot_of_token, slot_within_lane)
        lane_starts = graph.op("Mul", slots_before_lane, graph.ints(self._shape.heads))
        in_first_head = graph.op("Add", lane_starts, slot_within_lane)
        first_heads = graph.op("Unsqueeze", in_first_head, graph.ints(1))  # [tokens, 1]
        head_offsets = graph.op("Mul", head_numbers, lane_length)  # [heads]
        return graph.op("Add", first_heads, head_offsets)

    def _gather_head_vectors(self, tensor: str, indices: str) -> str:
        graph = self._graph
        head_vectors = graph.op("Reshape", tensor, graph.ints(-1, self._shape.head_size))
        return graph.op("Gather", head_vectors, indices)
