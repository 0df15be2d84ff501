"""The forward graph of a packed bundle: rows of any lengths in, their logits out."""

from whyword.bundles.graphs.heads import output_logits
from whyword.bundles.graphs.inputs import packed_inputs
from whyword.bundles.graphs.shape import ATTENTION_PARTS, EncoderShape
from whyword.bundles.graphs.writer import Graph

_NO_KEY_PADDING_MASK = ""  # ONNX's name for an optional input that is left out.


def build_forward(graph: Graph, shape: EncoderShape) -> None:
    """Take the packed inputs, and output `logits` as `heads.output_logits` does."""
    steps = FusedSteps(graph, shape)
    packed = packed_inputs(graph)
    slot_of_token = packed.slot_of_token
    hidden = graph.layer_norm(packed.embedded, "embed_norm", shape.epsilon)  # [tokens, width]
    for layer in range(shape.layers):
        query, key, value = (  # [lanes, lane, width]
            graph.op("Gather", steps.project(hidden, f"{layer}.{part}"), packed.token_of_slot)
            for part in ATTENTION_PARTS
        )
        biases = steps.projection_biases(layer)
        in_lanes = graph.op(  # [lanes, lane, width]
            "MultiHeadAttention",
            query,
            key,
            value,
            biases,
            _NO_KEY_PADDING_MASK,
            packed.attention_bias,
            num_heads=shape.heads,
        )
        if shape.is_last(layer):
            hidden = graph.op("Gather", hidden, packed.read_token_of_row)  # [rows, width]
            slot_of_token = graph.op("Gather", slot_of_token, packed.read_token_of_row)  # [rows]
        by_slot = graph.op("Reshape", in_lanes, graph.ints(-1, shape.width))  # [lanes * lane, width]
        attended = graph.op("Gather", by_slot, slot_of_token)
        hidden = steps.finish_layer(attended, hidden, layer)
    output_logits(graph, hidden, shape)


class FusedSteps:
    """The parts of a layer around its attention, in ONNX Runtime's fused operators.

    Each of those adds the bias of the matrix product before it, so the products here add none.
    """

    def __init__(self, graph: Graph, shape: EncoderShape) -> None:
        self.graph = graph
        self.shape = shape

    def weight(self, name: str) -> str:
        """The weight, in the type that the layers compute in."""
        return self.graph.weight(name)

    def project(self, value: str, name: str) -> str:
        """The linear layer `name` without its bias, from [tokens, inputs] to [tokens, outputs]."""
        return self.graph.op("MatMul", value, self.weight(f"{name}.weight"))

    def projection_biases(self, layer: int) -> str:
        """Those of the query, the key and the value, [3 * width]."""
        biases = [self.weight(f"{layer}.{part}.bias") for part in ATTENTION_PARTS]
        return self.graph.op("Concat", *biases, axis=0)

    def finish_layer(self, attended: str, layer_input: str, layer: int) -> str:
        """Mix the heads and feed forward. Both arguments and the result are [tokens, width]."""
        mixed = self._project_add_and_norm(attended, layer_input, f"{layer}.mix")
        widened = self.project(mixed, f"{layer}.up")  # [tokens, inner]
        activated = self.graph.op("BiasGelu", widened, self.weight(f"{layer}.up.bias"))
        return self._project_add_and_norm(activated, mixed, f"{layer}.down")

    def _project_add_and_norm(self, value: str, residual: str, name: str) -> str:
        projected = self.project(value, name)
        scale = self.weight(f"{name}_norm.weight")
        shift = self.weight(f"{name}_norm.bias")
        bias = self.weight(f"{name}.bias")
        return self.graph.op(
            "SkipLayerNormalization", projected, residual, scale, shift, bias, epsilon=self.shape.epsilon
        )
