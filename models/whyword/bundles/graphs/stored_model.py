"""A packed bundle's shape and weights, read back from its forward graph, so that other graphs can be built on them."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx.external_data_helper import ExternalDataInfo

from whyword.arrays import Tensor
from whyword.bundles import bundle
from whyword.bundles.graphs.ig import build_ig
from whyword.bundles.graphs.shape import EncoderShape
from whyword.bundles.graphs.writer import STORED_DTYPE, Graph, WeightReferences, is_reference


@dataclass(frozen=True)
class StoredModel:
    """All that is needed to build another graph for the bundle in `folder`."""

    folder: Path
    shape: EncoderShape
    weights: WeightReferences

    @classmethod
    def read(cls, folder: Path, manifest: bundle.Manifest) -> "StoredModel":
        """From the graph that `forward.build_forward` wrote. No weight is loaded."""
        forward = onnx.load(folder / bundle.GRAPH, load_external_data=False).graph
        weights = {tensor.name: tensor for tensor in forward.initializer if is_reference(tensor)}
        attention_nodes = [node for node in forward.node if node.op_type == "MultiHeadAttention"]
        norm_node = next(node for node in forward.node if node.op_type == "LayerNormalization")
        has_relu = any(node.op_type == "Relu" for node in forward.node)
        shape = EncoderShape(
            layers=len(attention_nodes),
            heads=helper.get_node_attr_value(attention_nodes[0], "num_heads"),
            width=weights["tokens"].dims[1],
            epsilon=helper.get_node_attr_value(norm_node, "epsilon"),
            pool_activation="Relu" if has_relu else "Tanh",
            classes=manifest.logits_per_row,
            has_rivals=manifest.has_softmax,
        )
        return cls(folder, shape, weights)

    def tensor(self, name: str) -> Tensor:
        """Load one weight from the bundle's file."""
        reference = self.weights[name]
        stored_at = ExternalDataInfo(reference)
        file = self.folder / stored_at.location
        numbers = np.fromfile(file, STORED_DTYPE, count=math.prod(reference.dims), offset=stored_at.offset or 0)
        return numbers.reshape(reference.dims)


def derive_ig(model: StoredModel) -> bytes:
    """The serialised ig graph, which refers to the bundle's file of weights."""
    graph = Graph(model.weights)
    build_ig(graph, model.shape)
    return graph.serialise("ig")
