"""The forward graph for CUDA: layers in float16, and attention with neither lanes nor a bias.

`PackedMultiHeadAttention` reads the rows where they lie, end to end. It takes the flash kernel, or before SM 80 the
memory-efficient one. For a head whose size is no multiple of 8 it pads the rows itself, and multiplies plain matrices.
It has no kernel for the CPU. Embeddings and heads stay float32. `packing.pack_without_lanes` makes the inputs.

The graph is derived from a bundle's forward graph whenever it is opened, so no bundle has to hold it.
"""

from onnx import TensorProto

from whyword.bundles.graphs.forward import FusedSteps
from whyword.bundles.graphs.heads import output_logits
from whyword.bundles.graphs.inputs import look_up
from whyword.bundles.graphs.shape import ATTENTION_PARTS, EncoderShape
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph


def derive_half(model: StoredModel) -> bytes:
    """The serialised graph. It has the output of the model's forward graph, and refers to the same file of weights."""
    graph = Graph(model.weights)
    output_logits(graph, _encode(graph, model.shape), model.shape)
    return graph.serialise("float16")


class _HalfSteps(FusedSteps):
    def weight(self, name: str) -> str:
        """ONNX Runtime folds the cast when it loads the graph."""
        return self.graph.op("Cast", self.graph.weight(name), to=TensorProto.FLOAT16)


def _encode(graph: Graph, shape: EncoderShape) -> str:
    """The last layer's vector for one token of each row, [rows, width], in float32."""
    steps = _HalfSteps(graph, shape)
    token_offsets = graph.input("offsets", ["rows", "longest"], TensorProto.INT32)
    row_bounds = graph.input("bounds", ["rows_and_one"], TensorProto.INT32)
    read_token_of_row = graph.input("firsts", ["rows"])
    hidden = graph.op("Cast", _embed(graph, shape), to=TensorProto.FLOAT16)  # [tokens, width]
    for layer in range(shape.layers):
        query, key, value = (steps.project(hidden, f"{layer}.{part}") for part in ATTENTION_PARTS)
        biases = steps.projection_biases(layer)
        attended = graph.op(  # [tokens, width]
            "PackedMultiHeadAttention", query, key, value, biases, token_offsets, row_bounds, num_heads=shape.heads
        )
        if shape.is_last(layer):
            hidden = graph.op("Gather", hidden, read_token_of_row)  # [rows, width]
            attended = graph.op("Gather", attended, read_token_of_row)
        hidden = steps.finish_layer(attended, hidden, layer)
    return graph.op("Cast", hidden, to=TensorProto.FLOAT)


def _embed(graph: Graph, shape: EncoderShape) -> str:
    """[tokens, width], in float32."""
    token_vectors = look_up(graph, "tokens", "token_ids")
    position_vectors = look_up(graph, "positions", "position_ids")
    type_vectors = look_up(graph, "types", "type_ids")
    embedded = graph.op("Sum", token_vectors, position_vectors, type_vectors)
    return graph.layer_norm(embedded, "embed_norm", shape.epsilon)
