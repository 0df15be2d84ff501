"""Shapley values of the label's probability or log-odds, each with a standard error.

The values are a linear map of a large pool of masks. The model runs the masks that matter most to that map and are
least predictable, round by round, and a surrogate fills in the rest. With every mask run, the values are exact.
"""

import numpy as np
from scipy.special import expit, logit

from whyword.arrays import Floats, Ints, Masks
from whyword.methods import blas
from whyword.methods.coalitions import MOST_FITTED, Pool, pool_size
from whyword.methods.masked import Attribution, MaskedText, too_few_samples
from whyword.methods.surrogate import Surrogate
from whyword.schema import Stop

_GROWTH = 1.6
_DRAWS = 200
_SURE = 0.95


@blas.one_thread()
def shapley(
    text: MaskedText,
    *,
    samples: int,
    seed: int,
    tolerance: float | None = None,
    top_k: int | None = None,
    absolute: bool = True,
) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's.

    It stops before `samples` once no error is above `tolerance`, or once it is sure which the `top_k` words are.
    """
    random, words = np.random.default_rng(seed), len(text)
    game = _Game(text, Pool.draw(words, pool_size(words, samples), random), random)
    budget, may_stop = min(samples, len(game.values)), tolerance is not None or top_k is not None
    if budget == len(game.values) and not may_stop:
        game.run(np.flatnonzero(~game.known))

    stopped: Stop = "samples"
    for rows in _rounds(budget, words):
        game.extend(rows)
        if rows == budget or may_stop:
            scores, deviations = game.estimate()
            if rows < budget and tolerance is not None and _errors(deviations).max() <= tolerance:
                stopped = "tolerance"
            elif rows < budget and top_k is not None and _is_settled(scores, deviations, top_k, absolute):
                stopped = "settled"
            else:
                continue
            break
    return Attribution(
        scores,
        float(game.values[0]),
        errors=_errors(deviations),
        draws=scores + deviations,
        stopped="exact" if game.known.sum() == 2**words else stopped,
        warnings=too_few_samples(words, samples),
    )


def _rounds(budget: int, words: int) -> list[int]:
    """The rows run after each round."""
    rounds = [budget]
    while rounds[0] / _GROWTH >= min(max(40, 2 * words), MOST_FITTED / _GROWTH):
        rounds.insert(0, int(rounds[0] / _GROWTH))
    return rounds


def _errors(deviations: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(deviations**2, axis=0)))


def _is_settled(scores: Floats, deviations: Floats, top_k: int, absolute: bool) -> bool:
    """Whether nearly every draw has the same top words, in whatever order."""
    every = np.r_[scores[None], scores + deviations]
    tops = np.sort(np.argsort(-(np.abs(every) if absolute else every), axis=1)[:, :top_k], axis=1)
    return bool((tops[1:] == tops[0]).all(axis=1).mean() >= _SURE)


class _Game:
    """The pool's values: the model's where `known`, and the surrogate's expectation elsewhere."""

    def __init__(self, text: MaskedText, pool: Pool, random: np.random.Generator) -> None:
        self._text, self._pool, self._random = text, pool, random
        self._points, self._influence = pool.masks.astype(float), np.linalg.norm(pool.operator, axis=0)
        self._surrogate: Surrogate | None = None
        self._logits, self._spread = np.zeros((2, len(pool.masks)))
        self.values: Floats = np.zeros(len(pool.masks))
        self.known: Masks = np.zeros(len(pool.masks), bool)

    def run(self, chosen: Ints) -> None:
        self.values[chosen], self.known[chosen] = self._text(self._pool.masks[chosen]), True

    def extend(self, rows: int) -> None:
        """Run masks until `rows` are known, and bring the guesses up to date."""
        if self.known.all():
            return
        self.run(self._choose(rows - int(self.known.sum())))
        if self.known.all() or (self._surrogate and rows > MOST_FITTED):
            return
        logits = self._to_logits(self.values[self.known])
        self._surrogate = Surrogate(self._points[self.known], logits, self._surrogate)
        self._logits, self._spread = self._surrogate.predict(self._points)
        # Gauss-Hermite quadrature on three points.
        low, middle, high = (self._to_values(self._logits + step * 3**0.5 * self._spread) for step in (-1, 0, 1))
        self.values = np.where(self.known, self.values, (low + 4 * middle + high) / 6)

    def estimate(self) -> tuple[Floats, Floats]:
        """The scores, [words], and draws of how far the truth may lie from them, [draws, words]."""
        # A generator of its own, so that looking at the estimate does not change which masks run next.
        random, pool, unknown = self._random.spawn(1)[0], self._pool, ~self.known
        deviations, plausible = np.zeros((_DRAWS, len(self._text))), self.values.copy()
        if self._surrogate and unknown.any():
            drawn = self._surrogate.deviations(self._points[unknown], _DRAWS, random)
            drawn += self._logits[unknown, None]  # In place, since a large pool's draws take 100 MB.
            drawn = self._to_values(drawn)
            plausible[unknown] = drawn[:, 0]
            drawn -= self.values[unknown, None]
            # The scales were fitted to the same rows, which flatters the surrogate when those are few.
            widen = max(0.25, 1 - 2 * len(self._text) / self.known.sum()) ** -0.5
            deviations += widen * (pool.operator[:, unknown] @ drawn).T
        return pool.operator @ self.values, deviations + pool.sampling_noise(plausible, _DRAWS, random)

    def _choose(self, count: int) -> Ints:
        """Draw without replacement (Efraimidis and Spirakis 2006), the empty mask and the full one first."""
        if self._surrogate is None:  # With nothing known, pairs cancel the most error.
            keys = np.repeat(self._random.exponential(size=len(self.known) // 2), 2) / (self._influence + 1e-30)
            keys[:2] = 0
        else:
            doubt = self._to_values(self._logits + self._spread) - self._to_values(self._logits - self._spread)
            # Sharper powers explore too little, and flatter ones waste rows; docs/benchmarks.md has the tuning set.
            keys = self._random.exponential(size=len(self.known)) / (doubt**3 * self._influence**1.5 + 1e-30)
        return np.argsort(np.where(self.known, np.inf, keys), kind="stable")[:count]

    def _to_logits(self, values: Floats) -> Floats:
        """The surrogate works in logits, whatever the text's scale."""
        return values if self._text.scale == "logit" else np.asarray(logit(values.clip(1e-15, 1 - 1e-15)))

    def _to_values(self, logits: Floats) -> Floats:
        return logits if self._text.scale == "logit" else np.asarray(expit(logits))
