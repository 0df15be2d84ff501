"""The arithmetic that the methods share, in numpy alone, since scipy takes longer to import than a request to run."""

import numpy as np

from whyword.arrays import Floats

_SMALLEST_BLOCK = 32


def sigmoid(logits: Floats) -> Floats:
    # Past this the result is 0 to 300 digits, and the exponential would overflow.
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -700))))


def log_odds(probabilities: Floats) -> Floats:
    """The sigmoid's inverse, kept finite at 0 and 1."""
    inside = probabilities.clip(1e-15, 1 - 1e-15)
    return np.asarray(np.log(inside / (1 - inside)))


def log_odds_among_rivals(logits: Floats, label: int) -> Floats:
    """log(p / (1 - p)) of one label, [...], where p is its share of a softmax over `logits`, [..., labels]."""
    rivals = np.delete(logits, label, axis=-1)
    return np.asarray(logits[..., label] - np.logaddexp.reduce(rivals, axis=-1))


def whitener(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor: the lower triangular W for which `W @ covariance @ W.T` is the identity.

    It goes by halves, so that matrix products do the work. numpy has no triangular solver, and its `inv` is slow.
    """
    if len(covariance) <= _SMALLEST_BLOCK:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)), np.float64)
    half = len(covariance) // 2
    return extended_whitener(whitener(covariance[:half, :half]), covariance[half:])


def extended_whitener(earlier: Floats, new_rows: Floats) -> Floats:
    """The whitener of a covariance that has grown by `new_rows`, [new, old + new]. `earlier` is that of the old."""
    old, total = len(earlier), new_rows.shape[1]
    shared = new_rows[:, :old] @ earlier.T
    own = whitener(new_rows[:, old:] - shared @ shared.T)
    whole = np.zeros((total, total))
    whole[:old, :old] = earlier
    whole[old:, old:] = own
    whole[old:, :old] = -(own @ shared) @ earlier
    return whole
