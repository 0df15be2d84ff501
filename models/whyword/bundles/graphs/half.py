"""The forward graph for CUDA: layers in float16, and attention with neither lanes nor a bias.

`PackedMultiHeadAttention` reads the rows where they lie, end to end. It takes the flash kernel, or before SM 80 the
memory-efficient one. For a head whose size is no multiple of 8 it pads the rows itself, and multiplies plain matrices.
It has no kernel for the CPU. Embeddings and heads stay float32. `packing.pack_without_lanes` makes the inputs.

The graph is derived from a bundle's forward graph whenever it is opened, so no bundle has to hold it.
"""

from onnx import TensorProto

from whyword.bundles.graphs.forward import output_classes, output_masked_token
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph


def derive_half(model: StoredModel) -> bytes:
    """It has the output of the model's forward graph, and refers to the same file of weights."""
    shape, g = model.shape, Graph(model.weights)
    hidden = _encode(g, layers=shape.layers, heads=shape.heads, epsilon=shape.epsilon)
    if "vocabulary.bias" in model.weights:
        output_masked_token(g, hidden, epsilon=shape.epsilon, tied="vocabulary.weight" not in model.weights)
    else:
        output_classes(g, hidden, activation=shape.pool_activation, classes=shape.classes)
    return g.serialise("float16")


def _encode(g: Graph, *, layers: int, heads: int, epsilon: float) -> str:
    """The last layer's vector for one token of each row, [rows, width], in float32."""

    def weight(name: str) -> str:  # ONNX Runtime folds the cast when it loads the graph.
        return g.op("Cast", g.weight(name), to=TensorProto.FLOAT16)

    def project(value: str, name: str) -> str:
        return g.op("MatMul", value, weight(f"{name}.weight"))

    def add_and_norm(value: str, skip: str, name: str) -> str:
        parameters = map(weight, (f"{name}_norm.weight", f"{name}_norm.bias", f"{name}.bias"))
        return g.op("SkipLayerNormalization", project(value, name), skip, *parameters, epsilon=epsilon)

    offsets = g.input("offsets", ["rows", "longest"], TensorProto.INT32)
    bounds = g.input("bounds", ["rows_and_one"], TensorProto.INT32)
    firsts = g.input("firsts", ["rows"])
    hidden = g.op("Cast", _embed(g, epsilon), to=TensorProto.FLOAT16)
    for layer in range(layers):
        names = [f"{layer}.{part}" for part in ("query", "key", "value")]
        projected = [project(hidden, name) for name in names]
        biases = g.op("Concat", *(weight(f"{name}.bias") for name in names), axis=0)
        attended = g.op("PackedMultiHeadAttention", *projected, biases, offsets, bounds, num_heads=heads)
        if layer == layers - 1:  # From here on, only one token of each row reaches the head.
            hidden, attended = (g.op("Gather", value, firsts) for value in (hidden, attended))
        hidden = add_and_norm(attended, hidden, f"{layer}.mix")
        inner = g.op("BiasGelu", project(hidden, f"{layer}.up"), weight(f"{layer}.up.bias"))
        hidden = add_and_norm(inner, hidden, f"{layer}.down")
    return g.op("Cast", hidden, to=TensorProto.FLOAT)


def _embed(g: Graph, epsilon: float) -> str:
    """[tokens, width], in float32."""
    tables = {"token_ids": "tokens", "position_ids": "positions", "type_ids": "types"}
    vectors = [g.op("Gather", g.weight(table), g.input(name, ["tokens"])) for name, table in tables.items()]
    norm = g.weight("embed_norm.weight"), g.weight("embed_norm.bias")
    return g.op("LayerNormalization", g.op("Sum", *vectors), *norm, epsilon=epsilon)
