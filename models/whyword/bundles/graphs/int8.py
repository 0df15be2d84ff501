"""Any graph on a stored model, with its layers' matrix products in int8. Embeddings and heads stay float32.

The graph is built twice. An `ObservingGraph` outputs what goes into each product, and an `Int8Graph` is fitted to that.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyword.arrays import Tensor
from whyword.bundles.graphs.quantise import LARGEST_LEVEL, Evening, quantise
from whyword.bundles.graphs.stored_model import StoredModel
from whyword.bundles.graphs.writer import Graph

ZERO_POINT = 128
_LEAST_SCALE = 1e-30  # A token's gradient can be zero throughout.


class Factor(NamedTuple):
    """A matrix, as a product uses it."""

    matrix: str
    transposed: bool

    @property
    def is_in_a_layer(self) -> bool:
        return self.matrix.partition(".")[0].isdecimal()

    def read(self, model: StoredModel) -> Tensor:
        """[inputs, outputs]."""
        tensor = model.tensor(self.matrix)
        return tensor.T if self.transposed else tensor


class ObservingGraph(Graph):
    """Each input of a layer's product is an output too, under its name in `factors`."""

    def __init__(self, model: StoredModel) -> None:
        super().__init__(model.weights)
        self.factors: dict[str, list[Factor]] = {}
        """The query, the key and the value share an input."""

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        factor, name = Factor(matrix, transposed), f"observed_{value}"
        if factor.is_in_a_layer:
            if name not in self.factors:
                self.output(name, value, None)
            self.factors.setdefault(name, []).append(factor)
        return super().product(value, matrix, bias, transposed=transposed)


def fit_evenings(model: StoredModel, observing: ObservingGraph, outputs: Mapping[str, Tensor]) -> dict[Factor, Evening]:
    """From the `outputs` of one call of `observing`. Factors that share an input get the same evening."""
    evenings: dict[Factor, Evening] = {}
    for name, factors in observing.factors.items():
        side_by_side = np.concatenate([factor.read(model) for factor in factors], axis=1)
        evenings |= dict.fromkeys(factors, Evening.fit(outputs[name], side_by_side))
    return evenings


@dataclass(frozen=True)
class _Int8Input:
    levels: str
    """uint8[tokens, inputs], around `ZERO_POINT`."""
    scales: str
    """[tokens, 1]."""
    outliers: str
    """[tokens, outliers + 1], in float32. The last column is all ones, and carries the bias."""


class Int8Graph(Graph):
    """It holds its int8 weights itself, and refers to the bundle for the others."""

    def __init__(self, model: StoredModel, evenings: Mapping[Factor, Evening], *, bound_pairs: bool) -> None:
        super().__init__(model.weights)
        self._model, self._evenings, self._bound_pairs = model, evenings, bound_pairs
        self._int8_inputs: dict[str, _Int8Input] = {}

    def product(self, value: str, matrix: str, bias: str | None = None, *, transposed: bool = False) -> str:
        factor = Factor(matrix, transposed)
        if factor not in self._evenings:
            return super().product(value, matrix, bias, transposed=transposed)
        evening = self._evenings[factor]
        if value not in self._int8_inputs:
            self._int8_inputs[value] = self._to_int8(value, evening)
        given = self._int8_inputs[value]
        weights = quantise(factor.read(self._model), evening, bound_pairs=self._bound_pairs)

        scaled_by_column = self.op(
            "MatMulIntegerToFloat",
            given.levels,
            self.constant(weights.levels, np.int8),
            self.constant(1),
            self.constant(weights.scales),
            self.constant(ZERO_POINT, np.uint8),
        )
        # Only a gradient has no bias, and its mean is too close to zero for the shift to matter.
        offset = weights.shift + self._model.tensor(bias) if bias else np.zeros_like(weights.shift)
        of_outliers = self.op("MatMul", given.outliers, self.constant(np.vstack([weights.outlier_rows, offset])))
        return self.op("Add", self.op("Mul", scaled_by_column, given.scales), of_outliers)

    def _even_out(self, value: str, evening: Evening) -> str:
        smoothed = self.op("Mul", value, self.constant(evening.gains))
        blocks = self.op("Reshape", smoothed, self.ints(-1, len(evening.rotation)))
        rotated = self.op("MatMul", blocks, self.constant(evening.rotation))
        return self.op("Reshape", rotated, self.ints(-1, len(evening.gains)))

    def _to_int8(self, value: str, evening: Evening) -> _Int8Input:
        """Each token has a scale of its own, so no row depends on the others in its call."""
        evened = self._even_out(value, evening)
        highest = self.op("ReduceMax", evened, axes=[1])
        lowest = self.op("ReduceMin", evened, axes=[1])
        largest = self.op("Max", highest, self.op("Neg", lowest), self.constant(_LEAST_SCALE))
        scales = self.op("Mul", largest, self.constant(1 / LARGEST_LEVEL))
        by_token = self.op("Reshape", scales, self.ints(-1))
        zero_points = self.op("Expand", self.constant(ZERO_POINT, np.uint8), self.op("Shape", by_token))
        levels = self.op("QuantizeLinear", evened, by_token, zero_points, axis=0)
        return _Int8Input(levels, scales, self._outliers_and_ones(value, evening))

    def _outliers_and_ones(self, value: str, evening: Evening) -> str:
        """A product picks them, since `Gather` copies single numbers slowly, and `Gemm` a wide bias on one thread."""
        count = len(evening.outliers)
        picker = np.zeros((len(evening.gains), count + 1))
        picker[evening.outliers, np.arange(count)] = 1
        return self.op("Gemm", value, self.constant(picker), self.constant(np.arange(count + 1) == count))
