"""A Gaussian process that guesses the model's logit for the masks that it has not run.

Its kernel is a line plus a product over words, in which each word has a scale of its own: toggling a weak word
changes little. Its noise may grow or shrink with the mask's size, since a model is erratic on fragments.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

from whyword.arrays import Floats, Masks

_SCALE_SPREAD = 0.7  # How far the log of a word's scale may be expected to stray from its first guess.
_STEPS = 10
_SETTLED_ROWS = 256  # With more, a step is dear, and the earlier fit is close already.
_FEATURES, _SET_SIZE = 1024, 3
_MASKS_AT_ONCE = 8192  # Each is compared with every fitted row, so a large pool would take gigabytes.


class Surrogate:
    """Fitted to `logits`, [rows], of `masks`, [rows, words] as 0 and 1. `earlier` gives its fit a head start."""

    def __init__(self, masks: Floats, logits: Floats, earlier: "Surrogate | None" = None) -> None:
        self._masks, self._mean = masks, logits.mean()
        self._targets = logits - self._mean
        words, variance = masks.shape[1], np.log(logits.var() + 1e-12)

        centred = masks - masks.mean(axis=0)
        effects = np.abs(np.linalg.solve(centred.T @ centred + np.eye(words), centred.T @ self._targets))
        guess = effects / (effects.max() + 1e-12) + 0.1
        self._guess = np.log(guess / guess.sum() * 1.5)
        start = earlier._parameters if earlier else np.r_[self._guess, variance, variance - 1, variance - 5, 0]
        bounds = [*[(-9, 2)] * words, *[(variance - 6, variance + 6)] * 2, (variance - 10, variance), (-6, 6)]
        steps = _STEPS // 2 if earlier and len(masks) > _SETTLED_ROWS else _STEPS
        fit = minimize(self._loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": steps})
        self._set(fit.x)

    def predict(self, masks: Floats) -> tuple[Floats, Floats]:
        """The mean and the deviation of the logit, each [masks]."""
        means, deviations = zip(*map(self._predict_few, _in_parts(masks)), strict=True)
        return np.concatenate(means), np.concatenate(deviations)

    def _predict_few(self, masks: Floats) -> tuple[Floats, Floats]:
        between = self._kernel(masks)
        explained = solve_triangular(self._factor, between.T, lower=True, check_finite=False)
        variance = self._amplitude + 2 * self._slope + self._noise(masks) - np.einsum("ij,ij->j", explained, explained)
        return self._mean + between @ self._solve(self._targets), np.sqrt(variance.clip(0))

    def deviations(self, masks: Floats, draws: int, random: np.random.Generator) -> Floats:
        """Joint draws of the logit less its mean, [masks, draws], by pathwise conditioning (Wilson et al. 2020).

        The product kernel is the mean of parities over random sets of words, which makes draws of its prior cheap.
        """
        both, words = np.r_[self._masks, masks], masks.shape[1]
        # The rows leave the most doubt about large sets, which are rare, so those are drawn more and weighed less.
        odds = np.tanh(self._scales / 2)
        boost = max(1, _SET_SIZE / odds.sum())
        sets = random.random((words, _FEATURES)) < 1 - 1 / (1 + boost * odds[:, None])
        shares = np.prod((1 + boost * odds) / (1 + odds)) * boost ** -sets.sum(axis=0, dtype=float) / _FEATURES
        weights = np.sqrt(self._amplitude * shares)[:, None] * random.standard_normal((_FEATURES, draws))
        line_weights = random.standard_normal((words + 1, draws))
        prior = np.empty((len(both), draws))
        for part, its_prior in zip(_in_parts(both), _in_parts(prior), strict=True):
            line = np.c_[(2 * part - 1) / np.sqrt(words), np.ones(len(part))]
            its_prior[:] = _parities(part, sets) @ weights.astype(np.float32)
            its_prior += np.sqrt(self._slope) * line @ line_weights
            its_prior += np.sqrt(self._noise(part))[:, None] * random.standard_normal(its_prior.shape)
        seen, unseen = np.split(prior, [len(self._masks)])
        pull = self._solve(seen)
        for part, its_deviations in zip(_in_parts(masks), _in_parts(unseen), strict=True):
            its_deviations -= self._kernel(part) @ pull
        return unseen

    def _set(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        self._parameters, self._scales = parameters, np.exp(parameters[:-4])
        self._amplitude, self._slope, self._noise_level = np.exp(parameters[-4:-1])
        product, line, noise = self._product(self._masks), self._line(self._masks), self._noise(self._masks)
        self._factor = cholesky(product + line + np.diag(noise), lower=True, check_finite=False)
        return product, line, noise

    def _loss(self, parameters: Floats) -> tuple[float, Floats]:
        """The negative log of the marginal likelihood and the scales' prior, and its gradient."""
        product, line, noise = self._set(parameters)
        masks, weights = self._masks, self._solve(self._targets)
        lower, _ = lapack.dpotri(self._factor, lower=True)
        slack = lower + np.tril(lower, -1).T - np.outer(weights, weights)
        through_product, through_noise = slack * product, np.diag(slack) * noise
        strays = parameters[:-4] - self._guess
        strays = (strays - strays.mean()) / _SCALE_SPREAD
        gradient = np.r_[
            strays / _SCALE_SPREAD - self._scales * (through_product @ (1 - masks) * masks).sum(axis=0),
            np.array(
                [through_product.sum(), np.vdot(slack, line), through_noise.sum(), through_noise @ _fullness(masks)]
            )
            / 2,
        ]
        return (self._targets @ weights + strays @ strays) / 2 + np.log(np.diag(self._factor)).sum(), gradient

    def _kernel(self, masks: Floats) -> Floats:
        return self._product(masks) + self._line(masks)

    def _product(self, masks: Floats) -> Floats:
        distances = (masks * self._scales) @ (1 - 2 * self._masks).T + self._masks @ self._scales
        return np.asarray(np.exp(np.log(self._amplitude) - distances, dtype=np.float64))

    def _line(self, masks: Floats) -> Floats:
        return np.asarray((2 * masks - 1) * (self._slope / masks.shape[1]) @ (2 * self._masks - 1).T + self._slope)

    def _noise(self, masks: Floats) -> Floats:
        return np.asarray(self._noise_level * np.exp(self._parameters[-1] * _fullness(masks)))

    def _solve(self, values: Floats) -> Floats:
        return np.asarray(cho_solve((self._factor, True), values, check_finite=False))


def _in_parts(rows: Floats) -> list[Floats]:
    """Views, through which the rows can be written."""
    return [rows[first : first + _MASKS_AT_ONCE] for first in range(0, len(rows), _MASKS_AT_ONCE)]


def _parities(masks: Floats, sets: Masks) -> NDArray[np.float32]:
    """[masks, sets]: 1 where a mask holds an even number of a set's words, and else -1."""
    odd = (masks.astype(np.float32) @ sets.astype(np.float32)).astype(np.int16) & 1
    return (1 - 2 * odd).astype(np.float32)


def _fullness(masks: Floats) -> Floats:
    return np.asarray(masks.mean(axis=1) - 0.5)
