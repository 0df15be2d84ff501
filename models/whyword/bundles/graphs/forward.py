"""The packed graph: rows of any lengths in, their logits out.

The tokens of all rows lie end to end, so no matrix product ever sees padding. Attention alone works on lanes, which
hold several rows each and keep them apart with a block-diagonal bias. `packing.pack` makes the inputs.
"""

from dataclasses import dataclass

from whyword.bundles.architectures.bert import Encoder
from whyword.bundles.graphs.writer import Graph

_APART = -10_000.0  # Zero after a softmax.


@dataclass(frozen=True)
class Packed:
    """The values that every graph over packed rows starts from."""

    embedded: str
    """The sum of token, position and type vectors, [tokens, width]."""
    slots: str
    places: str
    firsts: str
    bias: str
    """[lanes, 1, lane, lane]."""


def packed_inputs(g: Graph) -> Packed:
    def look_up(table: str, name: str) -> str:
        return g.op("Gather", g.weight(table), g.input(name, ["tokens"]))

    tokens = look_up("tokens", "token_ids")
    others = g.op("Add", look_up("positions", "position_ids"), look_up("types", "type_ids"))
    owners = g.input("owners", ["lanes", "lane"])
    # Empty slots share an owner, so they attend to each other and no softmax is left with nothing.
    together = g.op("Equal", g.op("Unsqueeze", owners, g.ints(1, 3)), g.op("Unsqueeze", owners, g.ints(1, 2)))
    return Packed(
        embedded=g.op("Add", tokens, others),
        slots=g.input("slots", ["lanes", "lane"]),
        places=g.input("places", ["tokens"]),
        firsts=g.input("firsts", ["rows"]),
        bias=g.op("Where", together, g.constant(0), g.constant(_APART)),
    )


def linear(g: Graph, value: str, name: str) -> str:
    return g.product(value, f"{name}.weight", f"{name}.bias")


def build_forward(g: Graph, encoder: Encoder, classes: int) -> None:
    output_classes(g, _encode(g, encoder), activation=encoder.family.pool_activation, classes=classes)


def build_mask(g: Graph, encoder: Encoder) -> None:
    output_masked_token(g, _encode(g, encoder), epsilon=encoder.epsilon, tied=encoder.tied)


def output_classes(g: Graph, hidden: str, *, activation: str, classes: int) -> None:
    """Output `logits`, [rows, classes], from the last layer's `hidden`, [rows, width]."""
    pooled = g.op(activation, linear(g, hidden, "pool"))
    g.output("logits", linear(g, pooled, "classify"), ["rows", classes])


def output_masked_token(g: Graph, hidden: str, *, epsilon: float, tied: bool) -> None:
    """Output `logits`, [rows, 1]: the log-probability of the token `wanted` at the place that `firsts` names.

    No other place reaches the vocabulary, whose projection costs XLM-R twice as much as all of its layers.
    """
    inner = g.op("BiasGelu", g.op("MatMul", hidden, g.weight("pool.weight")), g.weight("pool.bias"))
    norm = g.weight("pool_norm.weight"), g.weight("pool_norm.bias")
    normed = g.op("LayerNormalization", inner, *norm, epsilon=epsilon)
    table = g.weight("tokens" if tied else "vocabulary.weight")
    every = g.op("LogSoftmax", g.op("Gemm", normed, table, g.weight("vocabulary.bias"), transB=1), axis=-1)
    wanted = g.op("Unsqueeze", g.input("wanted", ["rows"]), g.ints(1))
    g.output("logits", g.op("GatherElements", every, wanted, axis=1), ["rows", 1])


def _encode(g: Graph, encoder: Encoder) -> str:
    """The last layer's vector for one token of each row, [rows, width]."""

    def project(value: str, name: str) -> str:
        return g.op("MatMul", value, g.weight(f"{name}.weight"))

    def add_and_norm(value: str, skip: str, name: str) -> str:
        parameters = map(g.weight, (f"{name}_norm.weight", f"{name}_norm.bias", f"{name}.bias"))
        return g.op("SkipLayerNormalization", project(value, name), skip, *parameters, epsilon=encoder.epsilon)

    packed = packed_inputs(g)
    places = packed.places
    norm = g.weight("embed_norm.weight"), g.weight("embed_norm.bias")
    hidden = g.op("LayerNormalization", packed.embedded, *norm, epsilon=encoder.epsilon)
    for layer in range(encoder.layers):
        names = [f"{layer}.{part}" for part in ("query", "key", "value")]
        lanes = [g.op("Gather", project(hidden, name), packed.slots) for name in names]
        biases = g.op("Concat", *(g.weight(f"{name}.bias") for name in names), axis=0)
        attended = g.op("MultiHeadAttention", *lanes, biases, "", packed.bias, num_heads=encoder.heads)
        if layer == encoder.layers - 1:  # From here on, only one token of each row reaches the head.
            hidden, places = (g.op("Gather", value, packed.firsts) for value in (hidden, places))
        attended = g.op("Gather", g.op("Reshape", attended, g.ints(-1, encoder.width)), places)
        hidden = add_and_norm(attended, hidden, f"{layer}.mix")
        inner = g.op("BiasGelu", project(hidden, f"{layer}.up"), g.weight(f"{layer}.up.bias"))
        hidden = add_and_norm(inner, hidden, f"{layer}.down")
    return hidden
