"""The arithmetic of taking a product `xW` to int8.

Plain quantisation fails on these models, because a few channels of `x` are tens of times as large as the rest. So the
largest stay in float32, the others are brought to like sizes, and `W` gets the inverse. `int8` then rounds each token.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Ints, Tensor

LARGEST_LEVEL = 127

# With the column for the bias, the outliers fill a vector register.
_OUTLIERS = 7
_OUTLIERS_OF_WIDE_INPUTS = 15
_BLOCK = 64
_BLOCK_OF_WIDE_INPUTS = 32  # It halves the dearest rotation, and the error stays the same.
_CHANNELS_OF_WIDE_INPUTS = 2048


@dataclass(frozen=True)
class Equaliser:
    """Brings the channels of a product's input to like sizes, so that rounding loses little of any.

    It sets the outliers aside (Dettmers et al. 2022), and smooths (Xiao et al. 2023) and rotates (Ashkboos et al. 2024)
    the rest.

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

    @property
    def channels(self) -> int:
        return len(self.gains)

    @property
    def block_size(self) -> int:
        return len(self.rotation)

    @classmethod
    def fit(cls, sample: Tensor, matrix: Tensor) -> "Equaliser":
        """To a `sample` of inputs, [tokens, inputs], and the `matrix`, [inputs, outputs], that they will meet."""
        inputs = len(matrix)
        is_wide = inputs >= _CHANNELS_OF_WIDE_INPUTS
        row_sizes = _floored(_root_mean_square(matrix, axis=1))
        channel_sizes = _floored(_root_mean_square(sample, axis=0))
        gains = np.sqrt(row_sizes / channel_sizes)

        # The fourth power finds a channel that is huge for a few tokens only, such as full stops.
        peak_sizes = np.sqrt(_root_mean_square(np.square(sample, dtype=np.float64), axis=0))
        channels_by_effect = np.argsort(-peak_sizes * row_sizes, kind="stable")
        outlier_count = _OUTLIERS_OF_WIDE_INPUTS if is_wide else _OUTLIERS
        outliers = np.sort(channels_by_effect[:outlier_count])
        gains[outliers] = 0

        block_size = math.gcd(inputs, _BLOCK_OF_WIDE_INPUTS if is_wide else _BLOCK)
        return cls(outliers, gains, _hadamard(block_size), sample.mean(axis=0))

    def apply(self, values: Tensor) -> Tensor:
        """Equalise `values`, [..., inputs]. The result has the same shape."""
        blocks = (values * self.gains).reshape(-1, self.block_size)
        return (blocks @ self.rotation).reshape(values.shape)

    def compensate(self, matrix: Tensor) -> Tensor:
        """The matrix for equalised inputs: `apply(x) @ compensate(W)` is `x @ W` without the outliers' part."""
        inverse_gains = np.divide(1, self.gains, out=np.zeros_like(self.gains), where=self.gains > 0)
        blocks = (matrix * inverse_gains[:, None]).reshape(-1, self.block_size, matrix.shape[1])
        return (self.rotation.T @ blocks).reshape(matrix.shape)


@dataclass(frozen=True)
class Int8Matrix:
    """`xW` is close to `equaliser.apply(x) @ levels * scales + x[equaliser.outliers] @ outlier_rows + shift`."""

    levels: NDArray[np.int8]
    """[inputs, outputs]."""
    scales: Tensor
    """[outputs]."""
    outlier_rows: Tensor
    """[outliers, outputs]."""
    shift: Tensor
    """[outputs]. It undoes the rounding of the matrix for the sample's mean."""


def quantise(matrix: Tensor, equaliser: Equaliser, *, bound_pairs: bool) -> Int8Matrix:
    """Round a `matrix`, [inputs, outputs], for inputs that pass through `equaliser`.

    `bound_pairs` is for x86 without VNNI, which adds the products of rows 2i and 2i + 1 in 16 bits. An input
    is at most 255, so that sum cannot saturate if the two rows add up to 128 at most.
    """
    compensated = equaliser.compensate(matrix)
    largest = np.abs(compensated).max(axis=0)
    if bound_pairs:
        pair_sums = compensated[:-1:2] + compensated[1::2]
        largest = np.maximum(largest, np.abs(pair_sums).max(axis=0))
    scales = np.where(largest > 0, largest / LARGEST_LEVEL, 1).astype(np.float32)
    levels = np.rint(compensated / scales)
    rounding_error = compensated - levels * scales
    shift = equaliser.apply(equaliser.mean) @ rounding_error
    return Int8Matrix(levels.astype(np.int8), scales, matrix[equaliser.outliers], shift)


def _root_mean_square(values: NDArray[np.floating], *, axis: int) -> Tensor:
    return np.asarray(np.sqrt(np.square(values).mean(axis=axis)))


def _floored(sizes: Tensor) -> Tensor:
    """Raise sizes that are far below the median: a channel that was silent on the sample may not be on other texts."""
    floor = np.median(sizes) or sizes.max() or 1
    return np.asarray(np.hypot(sizes, floor), np.float32)


def _hadamard(size: int) -> Tensor:
    """Sylvester's orthogonal matrix. Its rows get fixed random signs, or equal channels would become one large one."""
    indices = np.arange(size)
    shared_bits = np.bitwise_count(indices[:, None] & indices)
    signs = np.where(shared_bits % 2, -1, 1)
    row_signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(signs * row_signs / math.sqrt(size), np.float32)
