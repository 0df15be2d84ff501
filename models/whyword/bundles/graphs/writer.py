"""Writing ONNX graphs whose weights lie in one file that they all share."""

import hashlib
import itertools
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from whyword.bundles.graphs.weights_file import WeightReferences

NO_INPUT = ""
"""ONNX's name for an optional input that is left out."""

_IR_VERSION = 8
_OPSET = 17
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {
    "BiasGelu",
    "Gelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "PackedMultiHeadAttention",
    "RotaryEmbedding",
    "SkipLayerNormalization",
}
_MOST_NUMBERS_OF_AN_INNER_CONSTANT = 8

Axes = Sequence[int | str]
"""The size of each axis, or its name if the size changes from call to call."""


@dataclass
class _Scope:
    """The graph itself, a branch in it, or the body of a loop."""

    outputs_by_step: ChainMap[Hashable, list[str]] = field(default_factory=ChainMap)
    """Of its own nodes, and of those around it."""
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: dict[Hashable, TensorProto] = field(default_factory=dict)

    def as_graph(
        self, name: str, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """Without the nodes that no output needs. ONNX Runtime would run those too."""
        needed = {output.name for output in outputs}
        needed_nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed_nodes.append(node)
                needed |= _names_read_by(node)
        initializers = [tensor for tensor in self.initializers.values() if tensor.name in needed]
        return helper.make_graph(needed_nodes[::-1], name, inputs, outputs, initializers)


class Graph:
    """Collects the nodes of one graph. A method that adds a value returns its name, which later nodes take.

    To ask twice for the same input, constant or node gives the same value, so no caller has to keep one for later.
    """

    def __init__(self, weights: WeightReferences) -> None:
        self._weights = weights
        self._outermost = _Scope()
        self._scope = self._outermost
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._outputs: list[onnx.ValueInfoProto] = []
        self._numbers = itertools.count()

    def input(self, name: str, axes: Axes, element_type: int = TensorProto.INT64) -> str:
        if name not in self._inputs:
            self._inputs[name] = helper.make_tensor_value_info(name, element_type, axes)
        return name

    def output(self, name: str, value: str, axes: Axes | None) -> None:
        """Return the float32 `value` to the caller under `name`."""
        self._outermost.nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, axes))

    def has_weight(self, name: str) -> bool:
        return name in self._weights

    def weight_shape(self, name: str) -> Sequence[int]:
        return list(self._weights[name].dims)

    def weight(self, name: str) -> str:
        """A tensor in the file of weights. A graph refers only to those that it asks for."""
        self._outermost.initializers[name] = self._weights[name]
        return name

    def constant(self, numbers: Any, dtype: type[np.generic] = np.float32) -> str:
        """A number or an array that the graph holds itself.

        Branches share a large one. A small one, such as a shape, stays beside its nodes, and so on their device.
        """
        array = np.asarray(numbers, dtype)
        scope = self._scope if array.size <= _MOST_NUMBERS_OF_AN_INNER_CONSTANT else self._outermost
        content = (array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).digest())
        if content not in scope.initializers:
            scope.initializers[content] = numpy_helper.from_array(array, self._new_name("constant"))
        return scope.initializers[content].name

    def ints(self, *numbers: int) -> str:
        """A constant int64 vector, which is how operators take axes and shapes."""
        return self.constant(numbers, np.int64)

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node of an ONNX operator, and return its first output."""
        (output,) = self.op_with_outputs(1, operator, *inputs, **attributes)
        return output

    def op_with_outputs(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node of an ONNX operator, and return its first `count` outputs."""
        step = (count, operator, inputs, repr(attributes))
        if step not in self._scope.outputs_by_step:
            self._scope.outputs_by_step[step] = self._add_node(count, operator, *inputs, **attributes)
        return self._scope.outputs_by_step[step]

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        """`value`, [tokens, inputs], times the weight named `matrix`, plus the one named `bias`.

        The graphs in `int8` override this, and so turn any builder's products into int8.
        """
        weights = [self.weight(matrix)]
        if bias:
            weights.append(self.weight(bias))
        attributes = {"transB": 1} if transposed else {}
        return self.op("Gemm", value, *weights, **attributes)

    def either(
        self, condition: str, *, when_true: Callable[[], list[str]], when_false: Callable[[], list[str]]
    ) -> list[str]:
        """The float32 values of one of two builders. Only the nodes of that one run."""
        then_branch = self._inner_graph("branch", when_true, 0, TensorProto.FLOAT)
        else_branch = self._inner_graph("branch", when_false, 0, TensorProto.FLOAT)
        count = len(then_branch.output)
        return self._add_node(count, "If", condition, then_branch=then_branch, else_branch=else_branch)

    def scan(self, step: Callable[..., list[str]], values: Sequence[str], *, element_type: int) -> list[str]:
        """Apply `step` to the `values` at each place on their first axis in turn, and stack its results."""
        body = self._inner_graph("body", step, len(values), element_type)
        return self._add_node(len(body.output), "Scan", *values, body=body, num_scan_inputs=len(values))

    @contextmanager
    def outside_of_branches(self) -> Iterator[None]:
        """Add nodes to the graph itself, even while a branch is being built. They read no value of that branch.

        An input that holds a shape must be read there. CUDA would copy it to the device for a branch, and back within.
        """
        inner = self._scope
        self._scope = self._outermost
        yield
        self._scope = inner

    def save(self, path: Path) -> None:
        path.write_bytes(self.serialise(path.stem))

    def serialise(self, name: str) -> bytes:
        """The content of an ONNX file."""
        return serialise(self._outermost.as_graph(name, list(self._inputs.values()), self._outputs))

    def _add_node(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        name = self._new_name(operator)
        outputs = [f"{name}_{index}" for index in range(count)]
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._scope.nodes.append(helper.make_node(operator, inputs, outputs, name=name, domain=domain, **attributes))
        return outputs

    def _inner_graph(
        self, name: str, build: Callable[..., list[str]], input_count: int, element_type: int
    ) -> onnx.GraphProto:
        def described(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
            return [helper.make_tensor_value_info(each, element_type, None) for each in names]

        outer = self._scope
        inner = _Scope(outer.outputs_by_step.new_child())
        inputs = [self._new_name("slice") for _ in range(input_count)]
        self._scope = inner
        outputs = build(*inputs)
        self._scope = outer
        return inner.as_graph(name, described(inputs), described(outputs))

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"


def _names_read_by(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and those of the nodes within it."""
    names = set(node.input)
    for attribute in node.attribute:
        for inner_node in attribute.g.node:
            names |= _names_read_by(inner_node)
    return names


def serialise(graph: onnx.GraphProto) -> bytes:
    """The content of an ONNX file that holds `graph`."""
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="whyword")
    return bytes(model.SerializeToString())
