"""A Gaussian process that guesses the model's log-odds for the masks of a pool that it has not run."""

import numpy as np

from whyword.arrays import Floats, Ints, Masks
from whyword.methods.algebra import extended_whitener
from whyword.methods.kernel import Evidence, Kernel, signs_of

_MASKS_AT_ONCE = 1024  # So many stay in the processor's cache from one step to the next.
_ROWS_AT_ONCE = 96  # The whitener is triangular, and narrow bands of it skip most of its zeros.


class Surrogate:
    """Of `masks`, [masks, words] in complementary pairs. Its rows are those that it has learnt, `most_rows` at most.

    `noise`, [masks], is the standard deviation of the model's error in each one's log-odds. What is as large as the
    pool is kept in float32, whose rounding is far below the surrogate's own doubt.
    """

    def __init__(self, masks: Masks, noise: Floats, most_rows: int) -> None:
        self._signs, self._noise = signs_of(masks), noise
        self._covariances = np.empty((most_rows, len(masks)), np.float32)
        self.rows: Ints = np.zeros(0, np.int64)

    def fit(self, rows: Ints, logits: Floats) -> None:
        """Fit the kernel to the log-odds of these masks, and learn them all afresh."""
        self._centre = logits.mean()
        self._unit = np.sqrt(logits.var() + self._noise.max() ** 2 + 1e-12)
        evidence = Evidence(self._signs[rows].astype(float), self._targets(logits), self._noise[rows] / self._unit)
        self._kernel: Kernel = evidence.fit(self._kernel if len(self.rows) else None)
        self._whitener: Floats = np.zeros((0, 0))
        self._means, self._explained_variances = np.zeros((2, len(self._signs)))
        self.rows = rows[:0]
        self.extend(rows, logits)

    def extend(self, rows: Ints, logits: Floats) -> None:
        """Keep the kernel, so that only the new masks cost time. `rows` begin with those that it has learnt."""
        kernel, learnt = self._kernel, len(self.rows)
        signs = self._signs[rows].astype(float)
        new_signs, new_noise = signs[learnt:], self._noise[rows[learnt:]] / self._unit
        covariances = kernel.product(new_signs, signs) + kernel.line(new_signs, signs)
        covariances[:, learnt:] += np.diag(kernel.own_variance(new_signs, new_noise))
        self._whitener = extended_whitener(self._whitener, covariances)
        # How far each row lies from what the rows before it foretold, in standard deviations.
        surprises = self._whitener @ self._targets(logits)
        # A kernel that was fitted to fewer rows may prove too sure of itself, or not sure enough.
        self._doubt = self._unit * (np.sqrt(np.mean(surprises**2)) if learnt else 1)
        self._update_pool(new_signs, surprises)
        self.rows = rows

    def predict(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the log-odds without noise, each [masks]. Not for its rows."""
        variances = (self._kernel.variance - self._explained_variances).clip(0) + self._kernel.roughness(self._signs)
        return self._centre + self._unit * self._means, self._doubt * np.sqrt(variances)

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

    def _targets(self, logits: Floats) -> Floats:
        return np.asarray((logits - self._centre) / self._unit)

    def _update_pool(self, new_signs: Floats, surprises: Floats) -> None:
        """Each new row moves a mask's mean by its surprise, and explains a part of that mask's variance."""
        kernel, learnt, total = self._kernel, len(self.rows), len(surprises)
        whitener, short_surprises = self._whitener.astype(np.float32), surprises.astype(np.float32)
        for first in range(0, len(self._signs), _MASKS_AT_ONCE):
            part = slice(first, first + _MASKS_AT_ONCE)
            signs, covariances = self._signs[part], self._covariances[:, part]
            np.add(kernel.product(new_signs, signs), kernel.line(new_signs, signs), out=covariances[learnt:total])
            for start in range(learnt, total, _ROWS_AT_ONCE):
                end = min(start + _ROWS_AT_ONCE, total)
                whitened = whitener[start:end, :end] @ covariances[:end]
                self._means[part] += short_surprises[start:end] @ whitened
                self._explained_variances[part] += np.einsum("ij,ij->j", whitened, whitened)
