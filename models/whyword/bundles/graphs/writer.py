"""Writing ONNX graphs whose weights lie in one file that they all share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from whyword.arrays import Tensor

_PAGE = 65_536  # ONNX Runtime maps a tensor, and does not copy it, when it starts on a page. Windows' are this large.
_FUSED = {
    "BiasGelu",
    "Gelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "PackedMultiHeadAttention",
    "SkipLayerNormalization",
}

Shape = Sequence[int | str]


def write_weights(tensors: Iterable[tuple[str, Tensor]], path: Path) -> dict[str, TensorProto]:
    """Write the tensors one at a time, and return the references by which a graph finds them."""
    references = {}
    with path.open("wb") as file:
        for name, tensor in tensors:
            reference = TensorProto(
                name=name, data_type=TensorProto.FLOAT, dims=tensor.shape, data_location=TensorProto.EXTERNAL
            )
            offset = file.seek(-file.tell() % _PAGE if tensor.nbytes >= _PAGE else 0, 1)
            for key, value in {"location": path.name, "offset": offset, "length": tensor.nbytes}.items():
                reference.external_data.add(key=key, value=str(value))
            file.write(np.ascontiguousarray(tensor, dtype="<f4").data)
            references[name] = reference
    return references


class Graph:
    """Collects nodes. A value is its name."""

    def __init__(self, weights: dict[str, TensorProto]) -> None:
        self._weights = weights
        self._initializers: dict[str, TensorProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Shape, kind: int = TensorProto.INT64) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, shape: Shape | None) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def weight(self, name: str) -> str:
        self._initializers[name] = self._weights[name]
        return name

    def constant(self, value: Any, dtype: type[np.generic] = np.float32) -> str:
        name = f"constant_{len(self._initializers)}"
        self._initializers[name] = numpy_helper.from_array(np.asarray(value, dtype), name)
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        """`value`, [rows, inputs], times the weight named `matrix`, plus the one named `bias`."""
        weights = [self.weight(name) for name in (matrix, bias) if name]
        return self.op("Gemm", value, *weights, **({"transB": 1} if transposed else {}))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.op_with(1, kind, *inputs, **attributes)[0]

    def op_with(self, outputs: int, kind: str, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node that has several outputs."""
        names = [f"{kind}_{len(self._nodes)}_{index}" for index in range(outputs)]
        domain = "com.microsoft" if kind in _FUSED else ""
        self._nodes.append(helper.make_node(kind, inputs, names, name=names[0], domain=domain, **attributes))
        return names

    def save(self, path: Path) -> None:
        path.write_bytes(self.serialise(path.stem))

    def serialise(self, name: str) -> bytes:
        initializers = [*self._initializers.values()]
        return serialise(helper.make_graph(self._nodes, name, self._inputs, self._outputs, initializers))


def serialise(graph: onnx.GraphProto) -> bytes:
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="whyword")
    return bytes(model.SerializeToString())
