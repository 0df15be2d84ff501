"""The arithmetic of taking a product `xW` to int8.

Plain quantisation fails on these models, because a few channels of `x` are tens of times as large as the rest. So the
largest stay in float32, the others are evened out, and `W` gets the inverse. `int8_graph` then rounds each token.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Ints, Tensor

LARGEST_LEVEL = 127

_OUTLIERS, _OUTLIERS_OF_WIDE_INPUTS = 7, 15  # With the column for the bias, they fill a vector register.
_BLOCK = 64
_BLOCK_OF_WIDE_INPUTS = 32  # It halves the dearest rotation, and the error stays the same.
_WIDE = 2048


@dataclass(frozen=True)
class Evening:
    """Set the outliers aside (Dettmers et al. 2022), then smooth (Xiao et al. 2023) and rotate (Ashkboos et al. 2024).

    To centre the channels too would cost a pass over the values, and with `Int8Matrix.shift` it gains nothing.
    """

    outliers: Ints
    """The channels that stay in float32."""
    gains: Tensor
    """[inputs]. What each channel is multiplied by: 0 for an outlier."""
    rotation: Tensor
    """[block, block], orthogonal. It multiplies each block of channels."""
    mean: Tensor
    """[inputs], of the sample."""

    @classmethod
    def fit(cls, sample: Tensor, matrix: Tensor) -> "Evening":
        """To a `sample` of inputs, [tokens, inputs], and the `matrix`, [inputs, outputs], that they will meet."""
        inputs = len(matrix)
        is_wide = inputs >= _WIDE
        row_sizes = _floored(_root_mean_square(matrix, axis=1))
        channel_sizes = _floored(_root_mean_square(sample, axis=0))
        gains = np.sqrt(row_sizes / channel_sizes)

        # The fourth power finds a channel that is huge for a few tokens only, such as full stops.
        peak_sizes = np.sqrt(_root_mean_square(np.square(sample, dtype=np.float64), axis=0))
        by_effect = np.argsort(-peak_sizes * row_sizes, kind="stable")
        outliers = np.sort(by_effect[: _OUTLIERS_OF_WIDE_INPUTS if is_wide else _OUTLIERS])
        gains[outliers] = 0

        block = math.gcd(inputs, _BLOCK_OF_WIDE_INPUTS if is_wide else _BLOCK)
        return cls(outliers, gains, _hadamard(block), sample.mean(axis=0))

    def apply(self, values: Tensor) -> Tensor:
        """[..., inputs] to the same shape."""
        blocks = (values * self.gains).reshape(-1, len(self.rotation))
        return (blocks @ self.rotation).reshape(values.shape)

    def compensate(self, matrix: Tensor) -> Tensor:
        """The matrix that makes of evened inputs what `matrix` makes of the plain ones, without the outliers."""
        inverse_gains = np.divide(1, self.gains, out=np.zeros_like(self.gains), where=self.gains > 0)
        blocks = (matrix * inverse_gains[:, None]).reshape(-1, len(self.rotation), matrix.shape[1])
        return (self.rotation.T @ blocks).reshape(matrix.shape)


@dataclass(frozen=True)
class Int8Matrix:
    """`xW` is close to `evening.apply(x) @ levels * scales + x[evening.outliers] @ outlier_rows + shift`."""

    levels: NDArray[np.int8]
    """[inputs, outputs]."""
    scales: Tensor
    """[outputs]."""
    outlier_rows: Tensor
    """[outliers, outputs]."""
    shift: Tensor
    """[outputs]. It undoes the rounding of the matrix for the sample's mean."""


def quantise(matrix: Tensor, evening: Evening, *, bound_pairs: bool) -> Int8Matrix:
    """`bound_pairs` is for x86 without VNNI, which adds the products of rows 2i and 2i + 1 in 16 bits.

    An input is at most 255, so that sum cannot saturate if the two rows add up to 128 at most.
    """
    compensated = evening.compensate(matrix)
    largest = np.abs(compensated).max(axis=0)
    if bound_pairs:
        pair_sums = compensated[:-1:2] + compensated[1::2]
        largest = np.maximum(largest, np.abs(pair_sums).max(axis=0))
    scales = np.where(largest > 0, largest / LARGEST_LEVEL, 1).astype(np.float32)
    levels = np.rint(compensated / scales)
    shift = evening.apply(evening.mean) @ (compensated - levels * scales)
    return Int8Matrix(levels.astype(np.int8), scales, matrix[evening.outliers], shift)


def _root_mean_square(values: NDArray[np.floating], *, axis: int) -> Tensor:
    return np.asarray(np.sqrt(np.square(values).mean(axis=axis)))


def _floored(sizes: Tensor) -> Tensor:
    """None far below the median, since a channel that was silent on the sample may not be on a user's text."""
    floor = np.median(sizes) or sizes.max() or 1
    return np.asarray(np.hypot(sizes, floor), np.float32)


def _hadamard(size: int) -> Tensor:
    """Sylvester's, with fixed random signs, or else an input of equal channels would become one large channel."""
    indices = np.arange(size)
    signs = np.where(np.bitwise_count(indices[:, None] & indices) % 2, -1, 1)
    row_signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(signs * row_signs / math.sqrt(size), np.float32)
