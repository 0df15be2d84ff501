"""A packed bundle's shape and weights, read back from its forward graph, so that other graphs can be built on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx.external_data_helper import ExternalDataInfo

from whyword.arrays import Tensor
from whyword.bundles import bundle
from whyword.bundles.graphs.backward import EncoderShape
from whyword.bundles.graphs.ig import build_ig
from whyword.bundles.graphs.writer import Graph


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    shape: EncoderShape
    weights: dict[str, TensorProto]
    """References into the bundle's file of weights."""

    @classmethod
    def read(cls, folder: Path, manifest: bundle.Manifest) -> "StoredModel":
        """From what `graph.build_forward` or `graph.build_mask` wrote."""
        forward = onnx.load(folder / bundle.GRAPH, load_external_data=False).graph
        weights = {each.name: each for each in forward.initializer if each.data_location == TensorProto.EXTERNAL}
        attentions = [node for node in forward.node if node.op_type == "MultiHeadAttention"]
        norm = next(node for node in forward.node if node.op_type == "LayerNormalization")
        has_relu = any(node.op_type == "Relu" for node in forward.node)
        shape = EncoderShape(
            layers=len(attentions),
            heads=helper.get_node_attr_value(attentions[0], "num_heads"),
            width=weights["tokens"].dims[1],
            epsilon=helper.get_node_attr_value(norm, "epsilon"),
            pool_activation="Relu" if has_relu else "Tanh",
            classes=len(manifest.labels) or 1,
            has_rivals=manifest.head == "classify" and not manifest.multi_label,
        )
        return cls(folder, shape, weights)

    def tensor(self, name: str) -> Tensor:
        reference = self.weights[name]
        place = ExternalDataInfo(reference)
        values = np.fromfile(self.folder / place.location, "<f4", np.prod(reference.dims), offset=place.offset or 0)
        return values.reshape(reference.dims)


def derive_ig(model: StoredModel) -> bytes:
    """It refers to the bundle's file of weights."""
    g = Graph(model.weights)
    build_ig(g, model.shape)
    return g.serialise("ig")
