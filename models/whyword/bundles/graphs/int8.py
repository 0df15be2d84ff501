"""Any graph on a stored model, with its layers' matrix products in int8. Embeddings and heads stay float32.

The graph is built twice. An `ObservingGraph` outputs what goes into each product, and an `Int8Graph` is fitted to that.
`quantise` has the arithmetic.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyword.arrays import Tensor
from whyword.bundles.graphs.quantise import LARGEST_LEVEL, Equaliser, Int8Matrix, quantise
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph

ZERO_POINT = 128
_LEAST_MAGNITUDE = 1e-30  # A token's gradient can be zero throughout.


class Factor(NamedTuple):
    """The weight in a matrix product. A backward pass uses the forward pass's weights, transposed."""

    matrix: str
    transposed: bool

    @property
    def is_in_a_layer(self) -> bool:
        """The name of such a weight starts with the layer's number."""
        return self.matrix.partition(".")[0].isdecimal()

    def read(self, model: StoredModel) -> Tensor:
        """Load it as [inputs, outputs]."""
        tensor = model.tensor(self.matrix)
        return tensor.T if self.transposed else tensor


class ObservingGraph(Graph):
    """A float32 graph that also outputs the input of each product in a layer."""

    def __init__(self, model: StoredModel) -> None:
        super().__init__(model.weights)
        self.factors: dict[str, list[Factor]] = {}
        """By the name of such an output, what it is multiplied by. The query, the key and the value share one."""

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        factor = Factor(matrix, transposed)
        if factor.is_in_a_layer:
            output_name = f"observed_{value}"
            if output_name not in self.factors:
                self.output(output_name, value, None)
                self.factors[output_name] = []
            self.factors[output_name].append(factor)
        return super().product(value, matrix, bias, transposed=transposed)

    def either(
        self, condition: str, *, when_true: Callable[[], list[str]], when_false: Callable[[], list[str]]
    ) -> list[str]:
        """Nothing within a branch can be an output. Both have the same products, so one stands for both."""
        return when_false()


def fit_equalisers(
    model: StoredModel, observing: ObservingGraph, outputs: Mapping[str, Tensor]
) -> dict[Factor, Equaliser]:
    """From the `outputs` of one call of `observing`. Factors that share an input get the same equaliser."""
    equalisers: dict[Factor, Equaliser] = {}
    for output_name, factors in observing.factors.items():
        side_by_side = np.concatenate([factor.read(model) for factor in factors], axis=1)
        equaliser = Equaliser.fit(outputs[output_name], side_by_side)
        equalisers |= dict.fromkeys(factors, equaliser)
    return equalisers


@dataclass(frozen=True)
class _Int8Input:
    """The input of a product, once it is equalised and rounded."""

    levels: str
    """uint8[tokens, inputs], around `ZERO_POINT`."""
    scales: str
    """[tokens, 1]."""
    outliers: str
    """[tokens, outliers + 1], in float32. The last column is all ones, and carries the bias."""


class Int8Graph(Graph):
    """A graph that multiplies in int8 by each factor that has an equaliser.

    It holds its int8 weights itself, and refers to the bundle for the others. `bound_pairs` is as in `quantise`.
    """

    def __init__(self, model: StoredModel, equalisers: Mapping[Factor, Equaliser], *, bound_pairs: bool) -> None:
        super().__init__(model.weights)
        self._model = model
        self._equalisers = equalisers
        self._bound_pairs = bound_pairs
        self._int8_matrices: dict[Factor, Int8Matrix] = {}

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        factor = Factor(matrix, transposed)
        if factor not in self._equalisers:
            return super().product(value, matrix, bias, transposed=transposed)
        equaliser = self._equalisers[factor]
        int8_input = self._to_int8(value, equaliser)
        if factor not in self._int8_matrices:
            self._int8_matrices[factor] = quantise(factor.read(self._model), equaliser, bound_pairs=self._bound_pairs)
        int8_matrix = self._int8_matrices[factor]

        scaled_by_column = self.op(  # [tokens, outputs]
            "MatMulIntegerToFloat",
            int8_input.levels,
            self.constant(int8_matrix.levels, np.int8),
            self.constant(1),  # The input's scale. Those of its tokens are applied below.
            self.constant(int8_matrix.scales),
            self.constant(ZERO_POINT, np.uint8),
        )
        # A gradient's mean is too close to zero for the shift to matter.
        bias_row = np.zeros_like(int8_matrix.shift) if transposed else int8_matrix.shift
        if bias:
            bias_row = bias_row + self._model.tensor(bias)
        float_rows = np.vstack([int8_matrix.outlier_rows, bias_row])  # [outliers + 1, outputs]
        float_part = self.op("MatMul", int8_input.outliers, self.constant(float_rows))
        int8_part = self.op("Mul", scaled_by_column, int8_input.scales)
        return self.op("Add", int8_part, float_part)

    def _to_int8(self, value: str, equaliser: Equaliser) -> _Int8Input:
        """Each token has a scale of its own, so no row depends on the others in its call."""
        equalised = self._equalise(value, equaliser)
        highest = self.op("ReduceMax", equalised, axes=[1])  # [tokens, 1]
        lowest = self.op("ReduceMin", equalised, axes=[1])
        magnitude = self.op("Max", highest, self.op("Neg", lowest), self.constant(_LEAST_MAGNITUDE))
        scales = self.op("Mul", magnitude, self.constant(1 / LARGEST_LEVEL))
        flat_scales = self.op("Reshape", scales, self.ints(-1))  # [tokens]
        zero_points = self.op("Expand", self.constant(ZERO_POINT, np.uint8), self.op("Shape", flat_scales))
        levels = self.op("QuantizeLinear", equalised, flat_scales, zero_points, axis=0)
        return _Int8Input(levels, scales, self._outliers_and_ones(value, equaliser))

    def _equalise(self, value: str, equaliser: Equaliser) -> str:
        """`Equaliser.apply` as nodes: [tokens, inputs] to the same shape."""
        smoothed = self.op("Mul", value, self.constant(equaliser.gains))
        blocks = self.op("Reshape", smoothed, self.ints(-1, equaliser.block_size))
        rotated = self.op("MatMul", blocks, self.constant(equaliser.rotation))
        return self.op("Reshape", rotated, self.ints(-1, equaliser.channels))

    def _outliers_and_ones(self, value: str, equaliser: Equaliser) -> str:
        """A product picks them, since `Gather` copies single numbers slowly, and `Gemm` a wide bias on one thread."""
        count = len(equaliser.outliers)
        picker = np.zeros((equaliser.channels, count + 1))
        picker[equaliser.outliers, np.arange(count)] = 1
        one_in_last_column = np.zeros(count + 1)
        one_in_last_column[-1] = 1
        return self.op("Gemm", value, self.constant(picker), self.constant(one_in_last_column))
