"""Fitting the kernel of `shapley`'s surrogate to the masks that have run."""

from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats
from whyword.methods.algebra import whitener
from whyword.methods.kernel import Kernel, SharedParameters, fullness_of

# The prior: where the parameters are expected, and their standard deviations about that.
_SHARED_GUESS = SharedParameters(
    log_product_variance=0.0, log_line_variance=-1.0, log_roughness=-3.5, roughness_growth=0.0
)
_SHARED_SPREAD = SharedParameters(
    log_product_variance=2.0, log_line_variance=2.0, log_roughness=2.0, roughness_growth=3.0
)
_SCALE_SPREAD = 0.7  # How far the log of a word's scale may be expected to stray from its guess, beside the others.
_MEAN_SCALE_SPREAD = 2.0
_LEAST_GUESSED_SCALE = 0.1  # Beside that of the strongest word.
_NEARLY_ZERO = 1e-12

_STEPS_FROM_A_GUESS = 3
_STEPS_FROM_AN_EARLIER_FIT = 2
_DAMPING = 0.3
_LONGEST_STEP = 1.5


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
        prior_precision = _prior_precision(words=self.signs.shape[1] - 1)
        damping = _DAMPING * np.eye(len(guess))
        kernel = earlier or Kernel(guess)
        for _ in range(_STEPS_FROM_AN_EARLIER_FIT if earlier else _STEPS_FROM_A_GUESS):
            gradient, curvature = self.gradient_and_curvature(kernel)
            gradient += prior_precision @ (kernel.parameters - guess)
            step = np.linalg.solve(curvature + prior_precision + damping, gradient)
            bounded_step = _LONGEST_STEP * np.tanh(step / _LONGEST_STEP)
            kernel = Kernel(kernel.parameters - bounded_step)
        return kernel

    def gradient_and_curvature(self, kernel: Kernel) -> tuple[Floats, Floats]:
        """Of the targets' negative log likelihood: [parameters] and [parameters, parameters].

        The curvature is the average information (Gilmour, Thompson and Cullis 1995), which costs no further inverse.
        """
        derivatives = _CovarianceDerivatives(kernel, self.signs)
        own_variances = np.diag(kernel.own_variance(self.signs, self.noise))
        whitening = whitener(derivatives.product + derivatives.line + own_variances)
        inverse_covariance = whitening.T @ whitening
        row_weights = inverse_covariance @ self.targets

        moves = derivatives.times(row_weights)
        gradient = (derivatives.traces_with(inverse_covariance) - row_weights @ moves) / 2
        whitened_moves = whitening @ moves
        return gradient, whitened_moves.T @ whitened_moves / 2

    def _guess(self) -> Floats:
        """Parameters in which a word's scale follows its effect in a ridge regression."""
        word_signs = self.signs[:, :-1]
        centred = (word_signs - word_signs.mean(axis=0)) / 2
        ridge = np.eye(word_signs.shape[1])
        effects = np.abs(np.linalg.solve(centred.T @ centred + ridge, centred.T @ self.targets))
        scales = effects / (effects.max() + _NEARLY_ZERO) + _LEAST_GUESSED_SCALE
        return np.append(np.log(scales / scales.sum()), _SHARED_GUESS)


class _CovarianceDerivatives:
    """The derivative of the rows' covariance, [rows, rows], to each of the kernel's parameters. None is built whole.

    To the log of word i's scale it is product * scale * (one row's sign of i * the other's - 1) / 2. To the shared
    parameters it is the product, the line, and on the diagonal the roughness and the roughness times the fullness.
    """

    def __init__(self, kernel: Kernel, signs: Floats) -> None:
        self.product = kernel.product(signs, signs)
        self.line = kernel.line(signs, signs)
        self._signs = signs
        self._scales = kernel.scales
        self._roughness = kernel.roughness(signs)
        self._fullness = fullness_of(signs)

    def times(self, row_weights: Floats) -> Floats:
        """Each derivative times a vector, [rows]. It is [rows, parameters]."""
        by_sign = self.product @ (self._signs * row_weights[:, None]) * self._signs
        of_the_product = by_sign[:, -1:]  # The last sign is always 1.
        of_the_scales = (by_sign[:, :-1] - of_the_product) * self._scales / 2
        of_the_line = self.line @ row_weights
        of_the_roughness = self._roughness * row_weights
        of_its_growth = of_the_roughness * self._fullness
        return np.column_stack([of_the_scales, of_the_product, of_the_line, of_the_roughness, of_its_growth])

    def traces_with(self, symmetric: Floats) -> Floats:
        """The trace of each derivative times a matrix, [rows, rows]. It is [parameters]."""
        by_sign = ((symmetric * self.product) @ self._signs * self._signs).sum(axis=0)
        of_the_product = by_sign[-1]
        of_the_scales = (by_sign[:-1] - of_the_product) * self._scales / 2
        of_the_line = np.vdot(symmetric, self.line)
        roughness_by_row = self._roughness * symmetric.diagonal()
        of_its_growth = roughness_by_row @ self._fullness
        return np.append(of_the_scales, [of_the_product, of_the_line, roughness_by_row.sum(), of_its_growth])


def _prior_precision(words: int) -> Floats:
    """The prior's inverse covariance, [parameters, parameters]. The scales may move together more freely than apart."""
    spreads = np.append(np.full(words, _SCALE_SPREAD), _SHARED_SPREAD)
    precision = np.diag(spreads**-2)
    precision[:words, :words] += 1 / (words * _MEAN_SCALE_SPREAD) ** 2 - 1 / (words * _SCALE_SPREAD**2)
    return precision
