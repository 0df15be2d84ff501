"""Reading a packed bundle's network back, so that further graphs can be built on its weights."""

from pathlib import Path

import onnx
from onnx import helper

from whyword.bundles import bundle
from whyword.bundles.architectures import architectures
from whyword.bundles.architectures.bert import BertNetwork
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.weights_file import WeightReferences, is_reference
from whyword.errors import UnsupportedModel


def read_stored_model(folder: Path, manifest: bundle.Manifest) -> StoredModel:
    """The forward graph refers to every weight. None is loaded."""
    forward = onnx.load(folder / bundle.GRAPH, load_external_data=False).graph
    weights = {tensor.name: tensor for tensor in forward.initializer if is_reference(tensor)}
    network = _network_of(manifest, folder) if manifest.network else _network_in_graph(forward, weights, manifest)
    return StoredModel(folder, network, weights, classes=manifest.logits_per_row, has_rivals=manifest.has_softmax)


def _network_of(manifest: bundle.Manifest, folder: Path) -> Network:
    try:
        return architectures()[manifest.architecture].network_class(**manifest.network)
    except (KeyError, TypeError):
        raise UnsupportedModel(
            f"{folder} holds a {manifest.architecture} network that this whyword does not know; upgrade whyword"
        ) from None


def _network_in_graph(forward: onnx.GraphProto, weights: WeightReferences, manifest: bundle.Manifest) -> Network:
    """A bundle of format 1 has no settings in its manifest, and is of the BERT block."""
    assert manifest.head is not None
    attention_nodes = [node for node in forward.node if node.op_type == "MultiHeadAttention"]
    norm_node = next(node for node in forward.node if node.op_type == "LayerNormalization")
    has_relu = any(node.op_type == "Relu" for node in forward.node)
    window, width = weights["positions"].dims
    return BertNetwork(
        layers=len(attention_nodes),
        heads=helper.get_node_attr_value(attention_nodes[0], "num_heads"),
        width=width,
        window=window,
        epsilon=helper.get_node_attr_value(norm_node, "epsilon"),
        head=manifest.head,
        pool_activation="gelu" if manifest.head == "mask" else "relu" if has_relu else "tanh",
    )
