"""The steps that an architecture describes its forward pass with, in plain operators and float32.

A subclass computes the same in another way, or records the way back. Unless a step says otherwise, its arguments and
its result are [tokens, any].
"""

from onnx import TensorProto

from whyword.bundles.graphs.activations import ACTIVATIONS, ActivationName
from whyword.bundles.graphs.attention import ATTENTION_PARTS, Attention, LaneAttention, Projections
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.writer import Graph

_TO_THE_END = 2**62


class Steps:
    """Adds nodes to `graph`, and declares each input when a step first needs it. `packing` makes those."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        self.graph = graph
        self.shape = shape

    def weight(self, name: str) -> str:
        """The weight, in the type that these steps multiply in."""
        return self.graph.weight(name)

    def look_up(self, table: str, ids: str) -> str:
        """Each token's row of an embedding `table`, by the input `token_ids`, `position_ids` or `type_ids`."""
        return self.graph.op("Gather", self.graph.weight(table), self.graph.input(ids, ["tokens"]))

    def linear(self, value: str, name: str) -> str:
        """The linear layer `name`, with its bias if it has one."""
        bias = f"{name}.bias" if self.graph.has_weight(f"{name}.bias") else None
        return self.graph.product(value, f"{name}.weight", bias)

    def norm(self, value: str, name: str) -> str:
        """The layer norm `name`, with its bias if it has one."""
        return self.graph.op("LayerNormalization", value, *self.norm_weights(name), epsilon=self.shape.epsilon)

    def add(self, first: str, second: str) -> str:
        return self.graph.op("Add", first, second)

    def multiply(self, first: str, second: str) -> str:
        return self.graph.op("Mul", first, second)

    def activate(self, value: str, activation: ActivationName) -> str:
        return ACTIVATIONS[activation].output(self.graph, value)

    def linear_activate(self, value: str, name: str, activation: ActivationName) -> str:
        """Two steps that some operators fuse."""
        return self.activate(self.linear(value, name), activation)

    def linear_add_norm(self, value: str, residual: str, name: str) -> str:
        """Three steps that some operators fuse. The norm is named after the linear layer, with `_norm`."""
        return self.norm(self.add(self.linear(value, name), residual), f"{name}_norm")

    def attend(self, hidden: str, layer: int, attention: Attention) -> str:
        """The layer's projections and its attention, before the heads are mixed."""
        projections = self.project(hidden, layer, attention)
        return LaneAttention(self.graph, self.shape, attention, projections).output()

    def read_tokens(self, value: str) -> str:
        """[rows, any]: of each row the token that the head reads, which is the first or the masked one."""
        return self.graph.op("Gather", value, self.graph.input("firsts", ["rows"]))

    def mean_of_rows(self, value: str) -> str:
        """[rows, any]."""
        return self.weighted_mean(value, self.is_row_token())

    def neighbours(self, value: str, offset: int) -> str:
        """For each token, the vector of the one so many places on. It is zero past the ends of the row."""
        graph = self.graph
        positions = graph.op("Cast", graph.input("position_ids", ["tokens"]), to=TensorProto.FLOAT)
        positions = graph.op("Unsqueeze", positions, graph.ints(1))
        within_the_row = graph.op("Add", positions, graph.constant(offset))
        is_in_the_row = graph.op("Equal", self._shifted(positions, offset), within_the_row)
        return graph.op("Where", is_in_the_row, self._shifted(value, offset), graph.constant(0))

    def masked_token(self, value: str) -> str:
        """From [rows, any] to [rows, 1]: the log-probability of the token in the input `wanted`, [rows].

        No other token reaches the vocabulary, whose projection costs XLM-R twice as much as all of its layers.
        """
        graph = self.graph
        # A model with tied weights predicts with its table of token embeddings.
        table = "vocabulary.weight" if graph.has_weight("vocabulary.weight") else "tokens"
        bias = "vocabulary.bias" if graph.has_weight("vocabulary.bias") else None
        scores = graph.product(value, table, bias, transposed=True)  # [rows, vocabulary]
        log_probabilities = graph.op("LogSoftmax", scores, axis=-1)
        wanted_ids = graph.op("Unsqueeze", graph.input("wanted", ["rows"]), graph.ints(1))  # [rows, 1]
        return graph.op("GatherElements", log_probabilities, wanted_ids, axis=1)

    # The rest are parts of those steps, for subclasses.

    def norm_weights(self, name: str) -> list[str]:
        """The scale, and then the shift if there is one."""
        names = [f"{name}.weight", f"{name}.bias"]
        return [self.graph.weight(each) for each in names if self.graph.has_weight(each)]

    def project(self, hidden: str, layer: int, attention: Attention) -> Projections:
        """With the queries and the keys rotated, if the layer has rotary positions."""
        query, key, value = (self.linear(hidden, f"{layer}.{part}") for part in ATTENTION_PARTS)
        if attention.rotation:
            query = self.rotate(query, attention.rotation)
            key = self.rotate(key, attention.rotation)
        return Projections(query, key, value)

    def rotate(self, value: str, rotation: str) -> str:
        """Turn each head's vector by its token's position (Su et al. 2021)."""
        return self.turn(value, self.weight(f"{rotation}.cos"), self.weight(f"{rotation}.sin"))

    def turn(self, value: str, cosines: str, sines: str) -> str:
        """The operator takes sequences, and none longer than the window. So each token is one."""
        graph = self.graph
        sequences = graph.op("Unsqueeze", value, graph.ints(1))  # [tokens, 1, width]
        positions = graph.op("Unsqueeze", graph.input("position_ids", ["tokens"]), graph.ints(1))
        turned = graph.op("RotaryEmbedding", sequences, positions, cosines, sines)
        return graph.op("Reshape", turned, graph.ints(-1, self.shape.width))

    def tokens_of_rows(self) -> str:
        """[rows, longest]. Past a row's end it has the call's first token."""
        return self.graph.input("row_tokens", ["rows", "longest"])

    def is_row_token(self) -> str:
        """[rows, longest]: 1, and 0 past a row's end."""
        return self.graph.input("is_row_token", ["rows", "longest"], TensorProto.FLOAT)

    def weighted_mean(self, value: str, weights: str) -> str:
        """[rows, any], by the `weights` of `tokens_of_rows`."""
        graph = self.graph
        by_row = graph.op("Gather", value, self.tokens_of_rows())  # [rows, longest, any]
        sums = graph.op("MatMul", graph.op("Unsqueeze", weights, graph.ints(1)), by_row)  # [rows, 1, any]
        return graph.op("Div", graph.op("Squeeze", sums, graph.ints(1)), self.total(weights))

    def total(self, value: str) -> str:
        """The sum over the last axis, which stays with the size 1."""
        return self.graph.op("ReduceSum", value, self.graph.ints(-1))

    def _shifted(self, value: str, offset: int) -> str:
        graph = self.graph
        if offset >= 0:
            padded = graph.op("Pad", value, graph.ints(0, 0, offset, 0))
            return graph.op("Slice", padded, graph.ints(offset), graph.ints(_TO_THE_END), graph.ints(0))
        padded = graph.op("Pad", value, graph.ints(-offset, 0, 0, 0))
        return graph.op("Slice", padded, graph.ints(0), graph.ints(offset), graph.ints(0))
