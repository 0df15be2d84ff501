"""A Gaussian process that guesses the model's log-odds for the masks of a pool that it has not run."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints, Masks
from whyword.methods.algebra import extended_whitener
from whyword.methods.kernel import Evidence, Kernel, signs_of

_MASKS_AT_ONCE = 1024  # So many stay in the processor's cache from one step to the next.
_ROWS_AT_ONCE = 96  # The whitener is triangular, and narrow bands of it skip most of its zeros.
_LEAST_SURPRISE = 0.1  # Rows that are all equal would leave spreads of 0, which are divided by.


class Surrogate:
    """Of `masks`, [masks, words] in complementary pairs. Its rows are those that it has learnt, `most_rows` at most.

    `noise`, [masks], is the standard deviation of the model's error in each one's log-odds. What is as large as the
    pool is kept in float32, whose rounding is far below the surrogate's own doubt.
    """

    def __init__(self, masks: Masks, noise: Floats, most_rows: int) -> None:
        self._signs, self._noise, self._most_rows = signs_of(masks), noise, most_rows
        self.rows: Ints = np.zeros(0, np.int64)

    def fit(self, rows: Ints, logits: Floats) -> None:
        """Fit the kernel to the log-odds of these masks, and learn them all afresh."""
        self._centre = logits.mean()
        self._unit = np.sqrt(logits.var() + self._noise.max() ** 2 + 1e-12)
        evidence = Evidence(self._signs[rows].astype(float), self._targets(logits), self._noise[rows] / self._unit)
        self._kernel: Kernel = evidence.fit(self._kernel if len(self.rows) else None)
        self._whitener: Floats = np.zeros((0, 0))
        self._variances = np.full(len(self._signs), self._kernel.variance)
        self.rows = rows[:0]
        self.extend(rows, logits)

    def extend(self, rows: Ints, logits: Floats, *, rough_spreads: bool = False) -> None:
        """Keep the kernel, so that only the new masks cost time. `rows` begin with those that it has learnt.

        Most of that time goes into `predict`'s standard deviations. With `rough_spreads`, each mask's variance is
        only taken to fall in proportion to the rows.
        """
        kernel, learnt = self._kernel, len(self.rows)
        signs = self._signs[rows].astype(float)
        new_signs, new_noise = signs[learnt:], self._noise[rows[learnt:]] / self._unit
        covariances = kernel.product(new_signs, signs) + kernel.line(new_signs, signs)
        covariances[:, learnt:] += np.diag(kernel.own_variance(new_signs, new_noise))
        self._whitener = extended_whitener(self._whitener, covariances)
        # How far each row lies from what the rows before it foretold, in standard deviations.
        surprises = self._whitener @ self._targets(logits)
        # A kernel that was fitted to fewer rows may prove too sure of itself, or not sure enough.
        mean_surprise = max(np.sqrt(np.mean(surprises**2)), _LEAST_SURPRISE) if learnt else 1
        self._doubt = self._unit * mean_surprise

        self._add_covariances(new_signs)
        self._means = (surprises @ self._whitener).astype(np.float32) @ self._covariances[: len(rows)]
        if rough_spreads:
            self._variances *= learnt / len(rows)
        else:
            self._lower_variances()
        self.rows = rows

    def predict(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the log-odds without noise, each [masks]. Not for its rows."""
        variances = self._variances.clip(0) + self._kernel.roughness(self._signs)
        return self._centre + self._unit * self._means.astype(float), self._doubt * np.sqrt(variances)

    def shares_of_rows(self, weights: Floats) -> Floats:
        """How `weights @ means` moves with each row's log-odds: [sums, masks] to [sums, rows]."""
        covariances = weights.astype(np.float32) @ self._covariances[: len(self.rows)].T
        return np.asarray(covariances @ self._whitener.T @ self._whitener)

    def effects(self, weights: Floats, shares_of_rows: Floats, random: np.random.Generator) -> Floats:
        """What parts `weights @ means` from the truth, beside the rows' noise: [sums, sources] for `uncertainty`."""
        # That miss is itself a weighted sum of true log-odds, of the guessed masks and of the rows.
        miss = -weights
        miss[:, self.rows] += shares_of_rows
        return np.asarray(self._doubt * self._kernel.effects(miss, self._signs, random))

    @cached_property
    def _covariances(self) -> NDArray[np.float32]:
        """[rows, masks], with room for the rows to come."""
        return np.empty((self._most_rows, len(self._signs)), np.float32)

    def _targets(self, logits: Floats) -> Floats:
        return np.asarray((logits - self._centre) / self._unit)

    def _add_covariances(self, new_signs: Floats) -> None:
        """Of the new rows with every mask."""
        kernel, new_rows = self._kernel, slice(len(self.rows), len(self._whitener))
        for part in _parts(0, len(self._signs), _MASKS_AT_ONCE):
            signs, covariances = self._signs[part], self._covariances[new_rows, part]
            np.add(kernel.product(new_signs, signs), kernel.line(new_signs, signs), out=covariances)

    def _lower_variances(self) -> None:
        """By what each new row says of a mask, beyond the rows before it."""
        whitener = self._whitener.astype(np.float32)
        for part in _parts(0, len(self._signs), _MASKS_AT_ONCE):
            for band in _parts(len(self.rows), len(whitener), _ROWS_AT_ONCE):
                whitened = whitener[band, : band.stop] @ self._covariances[: band.stop, part]
                self._variances[part] -= np.einsum("ij,ij->j", whitened, whitened)


def _parts(start: int, end: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, end)) for first in range(start, end, size)]
