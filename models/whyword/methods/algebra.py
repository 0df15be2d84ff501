"""The arithmetic that the methods share, in numpy alone, since scipy takes longer to import than a request to run."""

import numpy as np

from whyword.arrays import Floats

_LOWEST_LOGIT = -700  # Below it the sigmoid is 0 to 300 digits, and the exponential would overflow.
_LEAST_PROBABILITY = 1e-15
_SMALLEST_BLOCK = 32


def sigmoid(logits: Floats) -> Floats:
    """Log-odds to probabilities, in any shape and without overflow."""
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, _LOWEST_LOGIT))))


def log_odds(probabilities: Floats) -> Floats:
    """The sigmoid's inverse, kept finite at 0 and 1."""
    inside = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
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


def extended_whitener(old_whitener: Floats, new_rows: Floats) -> Floats:
    """The whitener, [old + new, old + new], of a covariance that has grown by `new_rows`, [new, old + new]."""
    old_size = len(old_whitener)
    size = new_rows.shape[1]
    shared = new_rows[:, :old_size] @ old_whitener.T  # [new, old]
    unexplained_covariance = new_rows[:, old_size:] - shared @ shared.T
    new_whitener = whitener(unexplained_covariance)

    extended = np.zeros((size, size))
    extended[:old_size, :old_size] = old_whitener
    extended[old_size:, old_size:] = new_whitener
    extended[old_size:, :old_size] = -(new_whitener @ shared) @ old_whitener
    return extended


def blocks(start: int, end: int, size: int) -> list[slice]:
    """The range from `start` up to `end`, in slices of at most `size`."""
    return [slice(first, min(first + size, end)) for first in range(start, end, size)]
