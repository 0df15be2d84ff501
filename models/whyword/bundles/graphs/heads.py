"""The end of a forward graph: from one vector a row to the output `logits`."""

from whyword.bundles.graphs.shape import EncoderShape
from whyword.bundles.graphs.writer import Graph


def output_logits(graph: Graph, hidden: str, shape: EncoderShape) -> None:
    """Add the head whose weights the model has, on the last layer's `hidden`, [rows, width]."""
    if graph.has_weight("vocabulary.bias"):
        _output_masked_token(graph, hidden, shape)
    else:
        _output_classes(graph, hidden, shape)


def _output_classes(graph: Graph, hidden: str, shape: EncoderShape) -> None:
    """`logits` is [rows, classes]."""
    pooled = graph.op(shape.pool_activation, graph.linear(hidden, "pool"))
    graph.output("logits", graph.linear(pooled, "classify"), ["rows", shape.classes])


def _output_masked_token(graph: Graph, hidden: str, shape: EncoderShape) -> None:
    """`logits` is [rows, 1]: the log-probability that the masked token is the one in the input `wanted`, [rows].

    No other token reaches the vocabulary, whose projection costs XLM-R twice as much as all of its layers.
    """
    projected = graph.op("MatMul", hidden, graph.weight("pool.weight"))
    activated = graph.op("BiasGelu", projected, graph.weight("pool.bias"))
    normed = graph.layer_norm(activated, "pool_norm", shape.epsilon)

    # A model with tied weights predicts with its table of token embeddings.
    table = graph.weight("vocabulary.weight" if graph.has_weight("vocabulary.weight") else "tokens")
    scores = graph.op("Gemm", normed, table, graph.weight("vocabulary.bias"), transB=1)  # [rows, vocabulary]
    log_probabilities = graph.op("LogSoftmax", scores, axis=-1)
    wanted_ids = graph.op("Unsqueeze", graph.input("wanted", ["rows"]), graph.ints(1))  # [rows, 1]
    graph.output("logits", graph.op("GatherElements", log_probabilities, wanted_ids, axis=1), ["rows", 1])
