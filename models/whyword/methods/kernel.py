"""How alike the model's log-odds are on two masks: the covariance of `shapley`'s surrogate.

It is a line plus a product over words, in which each word has a scale of its own: toggling a weak word changes little.
Each mask also has a roughness of its own, which may depend on its size, since a model is erratic on fragments.

A mask is given as its signs, [words + 1]: 1 for a word that is present, -1 for one that is absent, and a last 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Masks
from whyword.methods.algebra import blocks

Signs = NDArray[np.floating]
"""[masks, words + 1], in float32 or float64."""
Covariances = NDArray[np.floating]

_LEAST_NOISE = 1e-5  # A variance. It keeps the covariance far enough from singular for float32.
_PARITIES = 512
_WORDS_A_PARITY = 3
_MASKS_AT_ONCE = 256  # So many stay in the processor's cache from one step to the next.


class SharedParameters(NamedTuple):
    """The kernel's parameters that belong to no word. They are for log-odds that were scaled to a variance of 1."""

    log_product_variance: float
    log_line_variance: float
    log_roughness: float
    roughness_growth: float
    """How fast the log of the roughness grows with a mask's fullness."""


def signs_of(masks: Masks) -> Signs:
    """[masks, words] to [masks, words + 1], in float32."""
    signs = np.ones((len(masks), masks.shape[1] + 1), np.float32)
    signs[:, :-1] = 2 * masks.view(np.int8) - 1
    return signs


def fullness_of(signs: Signs) -> Floats:
    """[masks], from -1/2 for the empty mask to 1/2 for the full one."""
    words = signs.shape[1] - 1
    present_less_absent = signs[:, :-1] @ np.ones(words, signs.dtype)
    return np.asarray(present_less_absent.astype(np.float64) / (2 * words))


class Kernel:
    """Its `parameters`, [words + 4], are the log of each word's scale and then the `SharedParameters`."""

    def __init__(self, parameters: Floats) -> None:
        words = len(parameters) - len(SharedParameters._fields)
        shared = SharedParameters(*parameters[words:])
        line_variance = np.exp(shared.log_line_variance)
        self.parameters = parameters
        self.scales = np.exp(parameters[:words])
        self._product_variance = np.exp(shared.log_product_variance)
        self._roughness = np.exp(shared.log_roughness)
        self._roughness_growth = shared.roughness_growth
        # Both parts are functions of a weighted inner product of two masks' signs.
        self._product_weights = np.append(self.scales / 2, shared.log_product_variance - self.scales.sum() / 2)
        self._line_weights = line_variance * np.append(np.full(words, 1 / words), 1)
        self.variance = self._product_variance + 2 * line_variance
        """Of any mask, without its roughness."""

    def product(self, some: Signs, others: Signs) -> Covariances:
        """The part that falls by a factor for each word on which two masks differ, [some, others].

        It has the type of `others`, as has `line`.
        """
        exponents = (some * self._product_weights).astype(others.dtype) @ others.T
        return np.asarray(np.exp(exponents, out=exponents))

    def line(self, some: Signs, others: Signs) -> Covariances:
        """The part of words whose effects simply add up, [some, others]."""
        return np.asarray((some * self._line_weights).astype(others.dtype) @ others.T)

    def roughness(self, signs: Signs) -> Floats:
        """The variance that each mask shares with no other, [masks]."""
        return np.asarray(self._roughness * np.exp(self._roughness_growth * fullness_of(signs)))

    def own_variance(self, signs: Signs, noise: Floats) -> Floats:
        """Each mask's roughness, plus the square of the model's `noise` on it. Both are [masks]."""
        return self.roughness(signs) + noise**2 + _LEAST_NOISE

    def effects(self, weights: Floats, pairs: Signs, random: np.random.Generator) -> Floats:
        """What moves `weights @ values` before any mask has run, [sums, sources], as `uncertainty` takes it.

        `weights` is [sums, masks]. Rows 2i and 2i + 1 of `pairs` are complements.
        """
        of_the_line = weights @ pairs * np.sqrt(self._line_weights)
        of_the_roughness = weights * np.sqrt(self.roughness(pairs))
        return np.hstack([self._effects_of_the_product(weights, pairs, random), of_the_line, of_the_roughness])

    def _effects_of_the_product(self, weights: Floats, pairs: Signs, random: np.random.Generator) -> Floats:
        """The product is the mean of parities over random sets of words (Rahimi and Recht 2007); some are drawn."""
        odds = np.tanh(self.scales / 2)  # [words]. Of being in a set.
        # The rows leave the most doubt about large sets, which are rare, so those are drawn more and weighed less.
        boost = max(1, _WORDS_A_PARITY / odds.sum())
        chances = boost * odds / (1 + boost * odds)
        word_sets = random.random((len(odds), _PARITIES)) < chances[:, None]  # [words, sets]
        set_sizes = word_sets.sum(axis=0)
        set_weights = np.prod((1 + boost * odds) / (1 + odds)) * float(boost) ** -set_sizes / _PARITIES

        # A mask's complement has its parity on an even set, and the other on an odd one. So half of the masks will do.
        first_masks = pairs[::2, :-1] > 0
        first_weights = weights[:, ::2]
        complement_weights = weights[:, 1::2]
        is_even = set_sizes % 2 == 0
        sums = np.empty((len(weights), _PARITIES))
        sums[:, is_even] = _summed_parities(first_weights + complement_weights, first_masks, word_sets[:, is_even])
        sums[:, ~is_even] = _summed_parities(first_weights - complement_weights, first_masks, word_sets[:, ~is_even])
        return np.asarray(sums * np.sqrt(self._product_variance * set_weights))


def _summed_parities(weights: Floats, masks: Masks, word_sets: Masks) -> Floats:
    """[sums, sets]: `weights` times 1 where a mask holds an even number of a set's words, and else times -1.

    `weights` is [sums, masks], `masks` is [masks, words], and `word_sets` is [words, sets].
    """
    sums = np.repeat(weights.sum(axis=1, keepdims=True), word_sets.shape[1], axis=1)
    for block in blocks(0, len(masks), _MASKS_AT_ONCE):
        words_held = masks[block].astype(np.float32) @ word_sets.astype(np.float32)
        is_odd = words_held.astype(np.int16) & 1
        sums -= 2 * (weights[:, block].astype(np.float32) @ is_odd.astype(np.float32))
    return sums
