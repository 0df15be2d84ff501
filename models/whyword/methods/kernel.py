"""How alike the model's log-odds are on two masks: the covariance of `shapley`'s surrogate, and its fit.

It is a line plus a product over words, in which each word has a scale of its own: toggling a weak word changes little.
Each mask also has a roughness of its own, which may depend on its size, since a model is erratic on fragments.

A mask is given as its signs, [words + 1]: 1 for a word that is present, -1 for one that is absent, and a last 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Masks
from whyword.methods.algebra import whitener

Signs = NDArray[np.floating]

# The parameters are the log of each word's scale, and then these four, for targets of variance 1: the logs of the
# product's variance, the line's and the roughness, and how fast the last grows with a mask's size.
_SHARED_GUESS = np.array([0.0, -1.0, -3.5, 0.0])
_SHARED_SPREAD = np.array([2.0, 2.0, 2.0, 3.0])
_SCALE_SPREAD = 0.7  # How far the log of a word's scale may be expected to stray from its guess, beside the others.
_MEAN_SCALE_SPREAD = 2.0

_FIRST_STEPS, _LATER_STEPS = 3, 2
_DAMPING, _LONGEST_STEP = 0.3, 1.5
_LEAST_NOISE = 1e-5  # A variance. It keeps the covariance far enough from singular for float32.

_PARITIES, _WORDS_A_PARITY = 512, 3
_MASKS_AT_ONCE = 256  # So many stay in the processor's cache from one step to the next.


def signs_of(masks: Masks) -> Signs:
    """[masks, words] to [masks, words + 1], in float32."""
    signs = np.ones((len(masks), masks.shape[1] + 1), np.float32)
    signs[:, :-1] = 2 * masks.view(np.int8) - 1
    return signs


class Kernel:
    def __init__(self, parameters: Floats) -> None:
        self.parameters = parameters
        self.scales = np.exp(parameters[:-4])
        self._product_variance, line_variance, self._roughness = np.exp(parameters[-4:-1])
        self._roughness_growth = parameters[-1]
        words = len(self.scales)
        # Both parts are functions of a weighted inner product of two masks' signs.
        self._product_weights = np.append(self.scales / 2, parameters[-4] - self.scales.sum() / 2)
        self._line_weights = line_variance * np.append(np.full(words, 1 / words), 1)
        self.variance = self._product_variance + 2 * line_variance
        """Of any mask, without its roughness."""

    def product(self, some: Signs, others: Signs) -> Signs:
        """[some, others], in the type of `others`."""
        exponents = (some * self._product_weights).astype(others.dtype) @ others.T
        return np.asarray(np.exp(exponents, out=exponents))

    def line(self, some: Signs, others: Signs) -> Signs:
        """Likewise."""
        return np.asarray((some * self._line_weights).astype(others.dtype) @ others.T)

    def roughness(self, signs: Signs) -> Floats:
        """The variance that each mask shares with no other, [masks]."""
        return np.asarray(self._roughness * np.exp(self._roughness_growth * _fullness(signs)))

    def own_variance(self, signs: Signs, noise: Floats) -> Floats:
        """Its roughness, and the model's `noise`, which is a standard deviation."""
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
        # The rows leave the most doubt about large sets, which are rare, so those are drawn more and weighed less.
        odds = np.tanh(self.scales / 2)
        boost = max(1, _WORDS_A_PARITY / odds.sum())
        chances = boost * odds / (1 + boost * odds)
        sets = random.random((len(odds), _PARITIES)) < chances[:, None]
        sizes = sets.sum(axis=0)
        shares = np.prod((1 + boost * odds) / (1 + odds)) * float(boost) ** -sizes / _PARITIES

        # A mask's complement has its parity on an even set, and the other on an odd one.
        firsts, is_even = pairs[::2, :-1] > 0, sizes % 2 == 0
        sums = np.empty((len(weights), _PARITIES))
        sums[:, is_even] = _summed_parities(weights[:, ::2] + weights[:, 1::2], firsts, sets[:, is_even])
        sums[:, ~is_even] = _summed_parities(weights[:, ::2] - weights[:, 1::2], firsts, sets[:, ~is_even])
        return np.asarray(sums * np.sqrt(self._product_variance * shares))


@dataclass(frozen=True)
class Evidence:
    """The masks that have run."""

    signs: Floats
    """[rows, words + 1]."""
    targets: Floats
    """[rows]. Their log-odds, with a mean of 0 and a variance of about 1."""
    noise: Floats
    """[rows]. The standard deviation of the model's error in each target."""

    def fit(self, earlier: Kernel | None) -> Kernel:
        """Nearly the likeliest kernel, by a few Newton steps from an `earlier` one or from a guess.

        The steps are fixed in number and smooth in the targets, so a little noise moves the kernel little.
        """
        guess = self._guess()
        prior_precision = _prior_precision(words=len(guess) - 4)
        damping = _DAMPING * np.eye(len(guess))
        kernel = earlier or Kernel(guess)
        for _ in range(_LATER_STEPS if earlier else _FIRST_STEPS):
            gradient, curvature = self.slope_and_curvature(kernel)
            gradient += prior_precision @ (kernel.parameters - guess)
            step = np.linalg.solve(curvature + prior_precision + damping, gradient)
            kernel = Kernel(kernel.parameters - _LONGEST_STEP * np.tanh(step / _LONGEST_STEP))
        return kernel

    def slope_and_curvature(self, kernel: Kernel) -> tuple[Floats, Floats]:
        """Of the targets' negative log likelihood, in the kernel's parameters.

        The curvature is the average information (Gilmour, Thompson and Cullis 1995), which costs no further inverse.
        """
        signs = self.signs
        product, line = kernel.product(signs, signs), kernel.line(signs, signs)
        roughness, fullness = kernel.roughness(signs), _fullness(signs)
        whiten = whitener(product + line + np.diag(kernel.own_variance(signs, self.noise)))
        precision = whiten.T @ whiten
        weights = precision @ self.targets

        # For each parameter, the covariance's derivative times `weights`, and its inner product with `precision`.
        # To the log of word i's scale, that derivative is product * scale * (sign * other sign - 1) / 2.
        by_sign = product @ (signs * weights[:, None]) * signs
        of_the_scales = (by_sign[:, :-1] - by_sign[:, -1:]) * kernel.scales / 2
        rough = roughness * weights
        moves = np.column_stack([of_the_scales, by_sign[:, -1], line @ weights, rough, rough * fullness])

        by_sign = ((precision * product) @ signs * signs).sum(axis=0)
        of_the_scales = (by_sign[:-1] - by_sign[-1]) * kernel.scales / 2
        rough = roughness * precision.diagonal()
        traces = np.append(of_the_scales, [by_sign[-1], np.vdot(precision, line), rough.sum(), rough @ fullness])

        whitened_moves = whiten @ moves
        return (traces - weights @ moves) / 2, whitened_moves.T @ whitened_moves / 2

    def _guess(self) -> Floats:
        """A word's scale follows its effect in a ridge regression."""
        words = self.signs[:, :-1]
        centred = (words - words.mean(axis=0)) / 2
        effects = np.abs(np.linalg.solve(centred.T @ centred + np.eye(words.shape[1]), centred.T @ self.targets))
        scales = effects / (effects.max() + 1e-12) + 0.1
        return np.append(np.log(scales / scales.sum()), _SHARED_GUESS)


def _prior_precision(words: int) -> Floats:
    """The scales may move together more freely than apart."""
    precision = np.diag(np.append(np.full(words, _SCALE_SPREAD), _SHARED_SPREAD) ** -2)
    precision[:words, :words] += 1 / (words * _MEAN_SCALE_SPREAD) ** 2 - 1 / (words * _SCALE_SPREAD**2)
    return precision


def _summed_parities(weights: Floats, masks: Masks, sets: Masks) -> Floats:
    """[sums, sets]: `weights` times 1 where a mask holds an even number of a set's words, and else times -1."""
    sums = np.repeat(weights.sum(axis=1, keepdims=True), sets.shape[1], axis=1)
    for first in range(0, len(masks), _MASKS_AT_ONCE):
        part = slice(first, first + _MASKS_AT_ONCE)
        held = masks[part].astype(np.float32) @ sets.astype(np.float32)
        is_odd = held.astype(np.int16) & 1
        sums -= 2 * (weights[:, part].astype(np.float32) @ is_odd.astype(np.float32))
    return sums


def _fullness(signs: Signs) -> Floats:
    """From -1/2 for the empty mask to 1/2 for the full one."""
    words = signs.shape[1] - 1
    present_less_absent = signs[:, :-1] @ np.ones(words, signs.dtype)
    return np.asarray(present_less_absent.astype(np.float64) / (2 * words))
