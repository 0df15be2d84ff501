"""The inputs of a graph over packed rows, which `packing.pack` makes.

The tokens of all rows lie end to end, so no matrix product ever sees padding. Attention alone works on lanes, which
hold several rows each and keep them apart with a block-diagonal bias.
"""

from dataclasses import dataclass

from whyword.bundles.graphs.writer import Graph

_BIAS_BETWEEN_ROWS = -10_000.0  # Zero after a softmax.


@dataclass(frozen=True)
class PackedInputs:
    """The values that every graph over packed rows starts from."""

    embedded: str
    """[tokens, width]: the sum of each token's vectors for its id, its position and its type."""
    token_of_slot: str
    """[lanes, lane]. To gather by it takes tokens into lanes."""
    slot_of_token: str
    """[tokens], counted through all lanes. To gather by it takes lanes back to tokens."""
    read_token_of_row: str
    """[rows]: the token that the head reads, which is a row's first or its masked one."""
    attention_bias: str
    """[lanes, 1, lane, lane]: 0 between the slots of one row, and far below between those of two."""


def packed_inputs(graph: Graph) -> PackedInputs:
    """Declare the inputs, and derive the embeddings and the attention bias from them."""
    token_vectors = look_up(graph, "tokens", "token_ids")
    position_vectors = look_up(graph, "positions", "position_ids")
    type_vectors = look_up(graph, "types", "type_ids")
    position_and_type = graph.op("Add", position_vectors, type_vectors)

    # Empty slots all have the row -1, so they attend to each other and no softmax is left with nothing.
    row_of_slot = graph.input("owners", ["lanes", "lane"])
    row_of_query = graph.op("Unsqueeze", row_of_slot, graph.ints(1, 3))  # [lanes, 1, lane, 1]
    row_of_key = graph.op("Unsqueeze", row_of_slot, graph.ints(1, 2))  # [lanes, 1, 1, lane]
    is_same_row = graph.op("Equal", row_of_query, row_of_key)

    return PackedInputs(
        embedded=graph.op("Add", token_vectors, position_and_type),
        token_of_slot=graph.input("slots", ["lanes", "lane"]),
        slot_of_token=graph.input("places", ["tokens"]),
        read_token_of_row=graph.input("firsts", ["rows"]),
        attention_bias=graph.op("Where", is_same_row, graph.constant(0), graph.constant(_BIAS_BETWEEN_ROWS)),
    )


def look_up(graph: Graph, table: str, input_name: str) -> str:
    """Declare an input of ids, [tokens], and return their vectors in an embedding `table`, [tokens, width]."""
    return graph.op("Gather", graph.weight(table), graph.input(input_name, ["tokens"]))
