"""A Gaussian process that guesses the model's log-odds for the masks of a pool that it has not run."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints, Masks
from whyword.methods.algebra import blocks, extended_whitener
from whyword.methods.kernel import Kernel, signs_of
from whyword.methods.kernel_fit import Evidence

MOST_FITTED = 768
"""The surrogate's time and memory grow quickly with its rows. Later rows only take the place of its guesses."""

_FEWEST_REFITTED = 256
_REFITTED_A_WORD = 14
_MASKS_AT_ONCE = 1024  # So many stay in the processor's cache from one step to the next.
_ROWS_AT_ONCE = 96  # The whitener is triangular, and narrow bands of it skip most of its zeros.
# Rows that are all equal would leave a variance and surprises of 0, which are divided by.
_LEAST_VARIANCE = 1e-12
_LEAST_SURPRISE = 0.1


def most_refitted(words: int, samples: int) -> int:
    """Past so many rows the surrogate keeps its kernel. They hardly change it, and a new fit costs their cube."""
    wanted = max(_FEWEST_REFITTED, _REFITTED_A_WORD * words, samples // 2)
    return min(wanted, samples, MOST_FITTED)


class Surrogate:
    """Of `masks`, [masks, words] in complementary pairs. Its rows are those that it has learnt, `most_rows` at most.

    `noise`, [masks], is the standard deviation of the model's error in each one's log-odds. What is as large as the
    pool is kept in float32, whose rounding is far below the surrogate's own doubt.
    """

    # `fit` sets these. The process works on targets: log-odds less `_centre`, and divided by `_unit`.
    _centre: float
    _unit: float
    _kernel: Kernel
    _whitener: Floats
    """Of the rows' covariance, [rows, rows]."""
    _means: NDArray[np.float32]
    """Of each mask's target, [masks]."""
    _variances: Floats
    """Of each mask's target without its roughness, [masks]."""
    _doubt: float
    """What turns a standard deviation of the process into one of log-odds."""

    def __init__(self, masks: Masks, noise: Floats, most_rows: int) -> None:
        self._signs = signs_of(masks)
        self._noise = noise
        self._most_rows = most_rows
        self.rows: Ints = np.zeros(0, np.int64)
        """Indices into `masks`."""

    def fit(self, rows: Ints, logits: Floats) -> None:
        """Fit the kernel to the log-odds of these masks, and learn them all afresh. Both arguments are [rows]."""
        self._centre = logits.mean()
        self._unit = np.sqrt(logits.var() + self._noise.max() ** 2 + _LEAST_VARIANCE)
        evidence = Evidence(self._signs[rows].astype(float), self._targets(logits), self._noise[rows] / self._unit)
        earlier_kernel = self._kernel if len(self.rows) else None
        self._kernel = evidence.fit(earlier_kernel)

        self._whitener = np.zeros((0, 0))
        self._variances = np.full(len(self._signs), self._kernel.variance)
        self.rows = np.zeros(0, np.int64)
        self.extend(rows, logits)

    def extend(self, rows: Ints, logits: Floats, *, rough_spreads: bool = False) -> None:
        """Keep the kernel, so that only the new masks cost time. `rows` begin with those that it has learnt.

        Most of that time goes into `predict`'s standard deviations. With `rough_spreads`, each mask's variance is
        only taken to fall in proportion to the rows.
        """
        learnt = len(self.rows)
        signs = self._signs[rows].astype(float)
        new_signs = signs[learnt:]
        new_noise = self._noise[rows[learnt:]] / self._unit
        covariances = self._kernel.product(new_signs, signs) + self._kernel.line(new_signs, signs)  # [new, rows]
        covariances[:, learnt:] += np.diag(self._kernel.own_variance(new_signs, new_noise))
        self._whitener = extended_whitener(self._whitener, covariances)

        # How far each row lies from what the rows before it foretold, in standard deviations.
        surprises = self._whitener @ self._targets(logits)
        self._doubt = self._unit
        if learnt:  # A kernel that was fitted to fewer rows may prove too sure of itself, or not sure enough.
            typical_surprise = np.sqrt(np.mean(surprises**2))
            self._doubt = self._unit * max(typical_surprise, _LEAST_SURPRISE)

        self._add_covariances(new_signs)
        row_weights = (surprises @ self._whitener).astype(np.float32)
        self._means = row_weights @ self._covariances[: len(rows)]
        if rough_spreads:
            self._variances *= learnt / len(rows)
        else:
            self._lower_variances()
        self.rows = rows

    def predict(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the log-odds without noise, each [masks]. Not for its rows."""
        means = self._centre + self._unit * self._means.astype(float)
        variances = self._variances.clip(0) + self._kernel.roughness(self._signs)
        return means, self._doubt * np.sqrt(variances)

    def shares_of_rows(self, weights: Floats) -> Floats:
        """How `weights @ means` moves with each row's log-odds: [sums, masks] to [sums, rows]."""
        covariances = weights.astype(np.float32) @ self._covariances[: len(self.rows)].T
        return np.asarray(covariances @ self._whitener.T @ self._whitener)

    def effects(self, weights: Floats, shares_of_rows: Floats, random: np.random.Generator) -> Floats:
        """What parts `weights @ means` from the truth, beside the rows' noise: [sums, sources] for `uncertainty`."""
        # That miss is itself a weighted sum of true log-odds, of the guessed masks and of the rows.
        weights_of_the_miss = -weights
        weights_of_the_miss[:, self.rows] += shares_of_rows
        return np.asarray(self._doubt * self._kernel.effects(weights_of_the_miss, self._signs, random))

    @cached_property
    def _covariances(self) -> NDArray[np.float32]:
        """[rows, masks], with room for the rows to come."""
        return np.empty((self._most_rows, len(self._signs)), np.float32)

    def _targets(self, logits: Floats) -> Floats:
        return np.asarray((logits - self._centre) / self._unit)

    def _add_covariances(self, new_signs: Floats) -> None:
        """Of the new rows with every mask."""
        new_rows = slice(len(self.rows), len(self._whitener))
        for block in blocks(0, len(self._signs), _MASKS_AT_ONCE):
            product = self._kernel.product(new_signs, self._signs[block])
            line = self._kernel.line(new_signs, self._signs[block])
            np.add(product, line, out=self._covariances[new_rows, block])

    def _lower_variances(self) -> None:
        """By what each new row says of a mask, beyond the rows before it."""
        whitener = self._whitener.astype(np.float32)
        for block in blocks(0, len(self._signs), _MASKS_AT_ONCE):
            for band in blocks(len(self.rows), len(whitener), _ROWS_AT_ONCE):
                whitened = whitener[band, : band.stop] @ self._covariances[: band.stop, block]
                self._variances[block] -= np.einsum("ij,ij->j", whitened, whitened)
