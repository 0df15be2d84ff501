"""The forward graph for CUDA: layers in float16, and global attention with neither lanes nor a bias.

`PackedMultiHeadAttention` reads the rows where they lie, end to end. It takes the flash kernel, or before SM 80 the
memory-efficient one. For a head whose size is no multiple of 8 it pads the rows itself, and multiplies plain matrices.
It has no kernel for the CPU. Embeddings and heads stay float32.

The graph is derived whenever it is opened, so no bundle has to hold it.
"""

from onnx import TensorProto

from whyword.bundles.graphs.attention import Attention, LaneAttention
from whyword.bundles.graphs.forward import FusedSteps, output_logits
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.steps import Steps
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph

_HEADROOM = 16
"""What a gate's product is divided by while it is in float16. A power of two changes no digit.

In ModernBERT-base, the linear layer after a gate reaches 42,000 on ordinary text, and float16 ends at 65,504.
"""


def derive_half(model: StoredModel) -> bytes:
    """The serialised graph. It has the output of the model's forward graph, and refers to the same file of weights."""
    graph = Graph(model.weights)
    network = model.network
    full_steps = Steps(graph, network)
    half_steps = _HalfSteps(graph, network)
    hidden = network.embed(full_steps)
    for layer in range(network.layers):
        hidden = network.layer(half_steps, hidden, layer)
    output_logits(graph, network.logits(full_steps, half_steps.as_float32(hidden)))
    return graph.serialise("float16")


class _HalfSteps(FusedSteps):
    """A sum that no norm follows at once is in float32: it grows from layer to layer, to float16's limit.

    Each step casts its arguments. ONNX Runtime folds the cast of a weight, and drops one that changes nothing.
    """

    def __init__(self, graph: Graph, shape: Shape) -> None:
        super().__init__(graph, shape)
        self._shrunk: dict[str, str] = {}
        """By a gate's product in float32: the same in float16, divided by the headroom."""

    def as_float16(self, value: str) -> str:
        return self.graph.op("Cast", value, to=TensorProto.FLOAT16)

    def as_float32(self, value: str) -> str:
        return self.graph.op("Cast", value, to=TensorProto.FLOAT)

    def weight(self, name: str) -> str:
        return self.as_float16(self.graph.weight(name))

    def product(self, value: str, name: str) -> str:
        return super().product(self.as_float16(value), name)

    def linear(self, value: str, name: str) -> str:
        if value in self._shrunk:
            product = self._restored(self.product(self._shrunk[value], name))
            weight = self.graph.weight
        else:
            product = self.product(value, name)
            weight = self.weight
        if not self.graph.has_weight(f"{name}.bias"):
            return product
        return self.graph.op("Add", product, weight(f"{name}.bias"))

    def multiply(self, first: str, second: str) -> str:
        shrunk_first = super().multiply(self.as_float16(first), self.as_float16(self.graph.constant(1 / _HEADROOM)))
        shrunk = super().multiply(shrunk_first, self.as_float16(second))
        product = self._restored(shrunk)
        self._shrunk[product] = shrunk
        return product

    def linear_add_norm(self, value: str, residual: str, name: str) -> str:
        return super().linear_add_norm(value, self.as_float16(residual), name)

    def add(self, first: str, second: str) -> str:
        return super().add(self.as_float32(first), self.as_float32(second))

    def norm(self, value: str, name: str) -> str:
        return super().norm(self.as_float32(value), name)

    def neighbours(self, value: str, offset: int) -> str:
        return super().neighbours(self.as_float32(value), offset)

    def attend(self, hidden: str, layer: int, attention: Attention) -> str:
        graph = self.graph
        if not attention.is_plain:
            projections = self.project(hidden, layer, attention)
            return LaneAttention(graph, self.shape, attention, projections, element_type=TensorProto.FLOAT16).output()
        inputs = self.projections_and_biases(hidden, layer, attention)
        inputs.append(graph.input("offsets", ["rows", "longest"], TensorProto.INT32))
        inputs.append(graph.input("bounds", ["rows_and_one"], TensorProto.INT32))
        return graph.op("PackedMultiHeadAttention", *inputs, num_heads=self.shape.heads, scale=attention.scale)

    def _restored(self, shrunk: str) -> str:
        return self.graph.op("Mul", self.as_float32(shrunk), self.graph.constant(_HEADROOM))
