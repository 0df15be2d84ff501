"""The forward graphs in float32: rows of any lengths in, and `logits`, [rows, classes], out."""

from whyword.bundles.graphs.activations import ActivationName
from whyword.bundles.graphs.attention import ATTENTION_PARTS, Attention
from whyword.bundles.graphs.lanes import Lanes
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.steps import Steps
from whyword.bundles.graphs.writer import NO_INPUT, Graph


def build_forward(graph: Graph, network: Network) -> None:
    """The graph that a bundle stores."""
    _build(FusedSteps(graph, network), network)


def build_plain_forward(graph: Graph, network: Network) -> None:
    """The graph that int8 is made from, where the work between the products is half of the time.

    On the CPU, `SkipLayerNormalization` takes seven times as long as its parts, and `MultiHeadAttention` copies its
    inputs to transpose them.
    """
    _build(Steps(graph, network), network)


def output_logits(graph: Graph, logits: str) -> None:
    """Under the name that every graph has for them."""
    graph.output("logits", logits, ["rows", count_classes(graph)])


def count_classes(graph: Graph) -> int:
    """The logits of a row. A head for multiple choice or masked words has one."""
    return graph.weight_shape("classify.weight")[1] if graph.has_weight("classify.weight") else 1


def _build(steps: Steps, network: Network) -> None:
    hidden = network.embed(steps)
    for layer in range(network.layers):
        hidden = network.layer(steps, hidden, layer)
    output_logits(steps.graph, network.logits(steps, hidden))


class FusedSteps(Steps):
    """Takes ONNX Runtime's fused operators where one fits. Each of those adds the bias of the product before it."""

    def linear_activate(self, value: str, name: str, activation: ActivationName) -> str:
        if activation != "gelu" or not self.graph.has_weight(f"{name}.bias"):
            return super().linear_activate(value, name, activation)
        return self.graph.op("BiasGelu", self.product(value, name), self.weight(f"{name}.bias"))

    def linear_add_norm(self, value: str, residual: str, name: str) -> str:
        weights = [self.weight(f"{name}{ending}") for ending in ("_norm.weight", "_norm.bias", ".bias")]
        product = self.product(value, name)
        return self.graph.op("SkipLayerNormalization", product, residual, *weights, epsilon=self.shape.epsilon)

    def attend(self, hidden: str, layer: int, attention: Attention) -> str:
        if not attention.is_plain or self.shape.has_long_rows:
            return super().attend(hidden, layer, attention)
        graph = self.graph
        lanes = Lanes(graph, self.shape)
        *projections, biases = self.projections_and_biases(hidden, layer, attention)
        by_slot = [graph.op("Gather", each, lanes.queries.token_of_slot) for each in projections]
        bias = graph.op("Unsqueeze", lanes.bias(), graph.ints(1))  # [lanes, 1, lane, lane]
        attended = graph.op(  # [lanes, lane, width]
            "MultiHeadAttention", *by_slot, biases, NO_INPUT, bias, num_heads=self.shape.heads, scale=attention.scale
        )
        in_a_line = graph.op("Reshape", attended, graph.ints(-1, self.shape.width))
        return graph.op("Gather", in_a_line, lanes.queries.slot_of_token)

    def product(self, value: str, name: str) -> str:
        """The linear layer `name` without its bias."""
        return self.graph.op("MatMul", value, self.weight(f"{name}.weight"))

    def projections_and_biases(self, hidden: str, layer: int, attention: Attention) -> list[str]:
        """A fused attention's first four inputs. The last holds the biases that are left to add, [3 * width]."""
        names = [f"{layer}.{part}" for part in ATTENTION_PARTS]
        if attention.rotation or not self.graph.has_weight(f"{names[0]}.bias"):
            return [*self.project(hidden, layer, attention), NO_INPUT]
        products = [self.product(hidden, name) for name in names]
        biases = [self.weight(f"{name}.bias") for name in names]
        return [*products, self.graph.op("Concat", *biases, axis=0)]
