"""Writing ONNX graphs whose weights lie in one file that they all share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from whyword.arrays import Tensor

STORED_DTYPE = "<f4"

_PAGE = 65_536  # ONNX Runtime maps a tensor, and does not copy it, when it starts on a page. Windows' are this large.
_IR_VERSION = 8
_OPSET = 17
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {
    "BiasGelu",
    "Gelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "PackedMultiHeadAttention",
    "SkipLayerNormalization",
}

Axes = Sequence[int | str]
"""The size of each axis, or its name if the size changes from call to call."""

WeightReferences = Mapping[str, TensorProto]
"""By each weight's name, its shape and its place in the file of weights."""


def write_weights(tensors: Iterable[tuple[str, Tensor]], path: Path) -> WeightReferences:
    """Write the named tensors one at a time, and return the references by which a graph finds them."""
    references = {}
    with path.open("wb") as file:
        for name, tensor in tensors:
            if tensor.nbytes >= _PAGE:
                to_next_page = -file.tell() % _PAGE
                file.seek(to_next_page, os.SEEK_CUR)
            references[name] = _reference(name, tensor, file_name=path.name, offset=file.tell())
            file.write(np.ascontiguousarray(tensor, dtype=STORED_DTYPE).data)
    return references


def _reference(name: str, tensor: Tensor, *, file_name: str, offset: int) -> TensorProto:
    reference = TensorProto(
        name=name, data_type=TensorProto.FLOAT, dims=tensor.shape, data_location=TensorProto.EXTERNAL
    )
    reference.external_data.add(key="location", value=file_name)
    reference.external_data.add(key="offset", value=str(offset))
    reference.external_data.add(key="length", value=str(tensor.nbytes))
    return reference


def is_reference(tensor: TensorProto) -> bool:
    """Whether its numbers lie in the file of weights, and not in the graph."""
    return tensor.data_location == TensorProto.EXTERNAL


class Graph:
    """Collects the nodes of one graph. A method that adds a value returns its name, which later nodes take."""

    def __init__(self, weights: WeightReferences) -> None:
        self._weights = weights
        self._initializers: dict[str, TensorProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, axes: Axes, element_type: int = TensorProto.INT64) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, axes))
        return name

    def output(self, name: str, value: str, axes: Axes | None) -> None:
        """Return the float32 `value` to the caller under `name`."""
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, axes))

    def has_weight(self, name: str) -> bool:
        return name in self._weights

    def weight(self, name: str) -> str:
        """A tensor in the file of weights. A graph refers only to those that it asks for."""
        self._initializers[name] = self._weights[name]
        return name

    def constant(self, numbers: Any, dtype: type[np.generic] = np.float32) -> str:
        """A number or an array that the graph holds itself."""
        name = f"constant_{len(self._initializers)}"
        self._initializers[name] = numpy_helper.from_array(np.asarray(numbers, dtype), name)
        return name

    def ints(self, *numbers: int) -> str:
        """A constant int64 vector, which is how operators take axes and shapes."""
        return self.constant(numbers, np.int64)

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node of an ONNX operator, and return its first output."""
        (output,) = self.op_with_outputs(1, operator, *inputs, **attributes)
        return output

    def op_with_outputs(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node of an ONNX operator, and return its first `count` outputs."""
        outputs = [f"{operator}_{len(self._nodes)}_{index}" for index in range(count)]
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, outputs, name=outputs[0], domain=domain, **attributes))
        return outputs

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        """`value`, [tokens, inputs], times the weight named `matrix`, plus the one named `bias`.

        The graphs in `int8` override this, and so turn any builder's products into int8.
        """
        weights = [self.weight(matrix)]
        if bias:
            weights.append(self.weight(bias))
        attributes = {"transB": 1} if transposed else {}
        return self.op("Gemm", value, *weights, **attributes)

    def linear(self, value: str, name: str) -> str:
        """The linear layer `name`, from [tokens, inputs] to [tokens, outputs]."""
        return self.product(value, f"{name}.weight", f"{name}.bias")

    def layer_norm(self, value: str, name: str, epsilon: float) -> str:
        """The layer norm `name`, over the last axis."""
        scale = self.weight(f"{name}.weight")
        shift = self.weight(f"{name}.bias")
        return self.op("LayerNormalization", value, scale, shift, epsilon=epsilon)

    def save(self, path: Path) -> None:
        path.write_bytes(self.serialise(path.stem))

    def serialise(self, name: str) -> bytes:
        """The content of an ONNX file."""
        initializers = list(self._initializers.values())
        return serialise(helper.make_graph(self._nodes, name, self._inputs, self._outputs, initializers))


def serialise(graph: onnx.GraphProto) -> bytes:
    """The content of an ONNX file that holds `graph`."""
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="whyword")
    return bytes(model.SerializeToString())
