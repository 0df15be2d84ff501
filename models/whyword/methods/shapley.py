"""Shapley values of the label's probability or log-odds, each with a standard error.

The values are a linear map of a large pool of masks. The model runs the masks that matter most to that map and are
least predictable, round by round, and a surrogate fills in the rest. With every mask run, the values are exact.
"""

import numpy as np

from whyword.arrays import Floats, Ints, Masks
from whyword.methods import blas
from whyword.methods.algebra import log_odds, sigmoid
from whyword.methods.coalitions import MOST_FITTED, MaskPool, most_refitted, pool_size
from whyword.methods.masked import DRAWS, Attribution, MaskedText, too_few_samples
from whyword.methods.method import Method, MethodCost, Workload, most_masks
from whyword.methods.surrogate import Surrogate
from whyword.methods.uncertainty import draw_scores, standard_errors
from whyword.schema import Importance, Stop

_GROWTH = 1.7
_FEWEST_FIRST_ROWS = 36
_SURE = 0.95

# Sharper powers explore too little, and flatter ones waste rows; docs/benchmarks.md has the tuning set.
_DOUBT_POWER, _INFLUENCE_POWER = 2.5, 1.8

# Gauss-Hermite quadrature on three points, in standard deviations.
_NODES, _NODE_WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


@blas.one_thread()
def shapley(
    text: MaskedText,
    *,
    samples: int,
    seed: int,
    tolerance: float | None = None,
    settle: bool = False,
    top_k: int = 5,
    importance: Importance = "absolute",
) -> Attribution:
    """`base_value`, the empty text's value, plus the scores is the whole text's.

    It stops before `samples` once no error is above `tolerance`, or with `settle` once it is sure which the
    `top_k` words are. The errors include the text's `noise`, so they stay above 0 even when every mask has run.
    """
    random, words = np.random.default_rng(seed), len(text)
    pool = MaskPool.draw(words, pool_size(words, samples), random)
    budget = min(samples, len(pool.masks))
    may_stop = tolerance is not None or settle
    runs_all_at_once = budget == len(pool.masks) and not may_stop
    game = _Game(text, pool, budget, random)

    stopped: Stop = "samples"
    for rows in [budget] if runs_all_at_once else _rounds(budget, words):
        game.run_until(rows)
        if rows < budget and not may_stop:
            continue
        scores, errors, draws = game.estimate()
        if rows < budget and tolerance is not None and errors.max() <= tolerance:
            stopped = "tolerance"
            break
        if rows < budget and settle and _is_settled(scores, draws, top_k, importance == "absolute"):
            stopped = "settled"
            break
    return Attribution(
        scores,
        float(game.values[0]),
        errors=errors,
        draws=draws,
        stopped="exact" if rows == 2**words else stopped,
        warnings=too_few_samples(words, samples),
    )


def _rounds(budget: int, words: int) -> list[int]:
    """The rows run after each round."""
    rounds = [budget]
    while rounds[0] / _GROWTH >= min(max(_FEWEST_FIRST_ROWS, 2 * words), MOST_FITTED / _GROWTH):
        rounds.insert(0, int(rounds[0] / _GROWTH))
    return rounds


def _is_settled(scores: Floats, draws: Floats, top_k: int, absolute: bool) -> bool:
    """Whether nearly every draw has the same top words, in whatever order."""
    every = np.r_[scores[None], draws]
    tops = np.sort(np.argsort(-(np.abs(every) if absolute else every), axis=1)[:, :top_k], axis=1)
    return bool((tops[1:] == tops[0]).all(axis=1).mean() >= _SURE)


class _Game:
    """The pool's masks, of which `budget` at most will run. `values` are the model's for those that have."""

    def __init__(self, text: MaskedText, pool: MaskPool, budget: int, random: np.random.Generator) -> None:
        self._text, self._pool, self._budget, self._random = text, pool, budget, random
        self._influence = np.linalg.norm(pool.operator, axis=0)
        self._noise = text.noise_in_log_odds(pool.masks)
        self._surrogate = Surrogate(pool.masks, self._noise, min(budget, MOST_FITTED))
        self._rows: Ints = np.zeros(0, np.int64)
        self._known: Masks = np.zeros(len(pool.masks), bool)
        self.values: Floats = np.zeros(len(pool.masks))

    def run_until(self, row_count: int) -> None:
        """Run masks until so many are known, and let the surrogate learn them."""
        chosen = self._choose(row_count - len(self._rows))
        self.values[chosen] = self._text(self._pool.masks[chosen])
        self._known[chosen] = True
        self._rows = np.append(self._rows, chosen)

        rows, learnt = self._rows[:MOST_FITTED], len(self._surrogate.rows)
        if self._known.all() or len(rows) == learnt:
            return
        logits = self.values[rows] if self._text.scale == "logit" else log_odds(self.values[rows])
        if learnt and len(rows) > most_refitted(len(self._text), self._budget):
            # After the last round no mask is chosen by its spread, and the estimate hardly depends on those.
            self._surrogate.extend(rows, logits, rough_spreads=row_count == self._budget)
        else:
            self._surrogate.fit(rows, logits)

    def estimate(self) -> tuple[Floats, Floats, Floats]:
        """The scores and their standard errors, each [words], and draws of the scores, [draws, words]."""
        # A generator of its own, so that looking at the estimate does not change which masks run next.
        random, operator, known = self._random.spawn(1)[0], self._pool.operator, self._known
        values = plausible_values = self.values
        # How each score moves with the log-odds of each mask that has run.
        shares = operator * (known * self._text.slopes(self.values))
        effects = []
        if not known.all():
            guesses, spreads, slopes = self._guess()
            values = np.where(known, self.values, guesses)
            plausible_values = values + ~known * spreads * random.standard_normal(len(values))
            weights = operator * (~known * slopes)
            shares_of_rows = self._surrogate.shares_of_rows(weights)
            shares[:, self._surrogate.rows] += shares_of_rows
            # The kernel was fitted to the same rows, which flatters the surrogate when those are few.
            widening = max(0.25, 1 - 2 * len(self._text) / len(self._rows)) ** -0.5
            effects.append(widening * self._surrogate.effects(weights, shares_of_rows, random))
        effects.append(shares[:, known] * self._noise[known])
        if self._text.noise:
            is_noisy = self._noise > 0
            effects.append(shares[:, is_noisy] @ self._pool.masks[is_noisy] * self._text.noise_of_words())
        effects.append(self._pool.sampling_effects(plausible_values))

        scores, all_effects = operator @ values, np.hstack(effects)
        return scores, standard_errors(all_effects), draw_scores(scores, all_effects, random)

    def _guess(self) -> tuple[Floats, Floats, Floats]:
        """Each value's mean and standard deviation, and how fast it moves with its log-odds over that range."""
        logits, logit_spreads = self._surrogate.predict()
        at_nodes = self._to_values(logits + _NODES[:, None] * logit_spreads)
        means = _NODE_WEIGHTS @ at_nodes
        spreads = np.sqrt(_NODE_WEIGHTS @ (at_nodes - means) ** 2)
        return means, spreads, spreads / (logit_spreads + 1e-30)

    def _choose(self, count: int) -> Ints:
        """Draw without replacement (Efraimidis and Spirakis 2006), the empty mask and the full one first.

        A mask's luck does not depend on the values, so a little noise in them changes few of the choices.
        """
        if len(self._rows):
            logits, spreads = self._surrogate.predict()
            doubt = self._to_values(logits + spreads) - self._to_values(logits - spreads)
            worth = doubt**_DOUBT_POWER * self._influence**_INFLUENCE_POWER
            keys = self._random.exponential(size=len(worth)) / (worth + 1e-30)
            keys[self._known] = np.inf
            return np.sort(np.argpartition(keys, count - 1)[:count])
        # With nothing known, pairs cancel the most error.
        worth = self._influence[::2]
        keys = self._random.exponential(size=len(worth)) / (worth + 1e-30)
        keys[0] = -1
        return (2 * np.argsort(keys)[:, None] + np.arange(2)).ravel()[:count]

    def _to_values(self, logits: Floats) -> Floats:
        """The surrogate works in log-odds, whatever the text's scale."""
        return logits if self._text.scale == "logit" else sigmoid(logits)


def _cost(work: Workload) -> MethodCost:
    """The pool's regression, and the surrogate's fit and its guesses for the masks that do not run."""
    words, samples = work.words, work.samples
    pool = min(pool_size(words, samples), most_masks(words))
    seconds = 2e-3 + pool * words * (1.2e-7 + 2e-10 * words)
    memory = 50 * pool * words
    needs_surrogate = work.may_stop or samples + 1 < pool
    if needs_surrogate:
        fitted_rows = min(samples, pool, MOST_FITTED)
        refitted_rows = min(fitted_rows, most_refitted(words, samples))
        estimates = 3 if work.may_stop else 1
        seconds += 6e-3 + 1.2e-9 * (refitted_rows**3 + words**3)
        seconds += pool * (2e-8 * fitted_rows + 1.6e-7 * words) * estimates
        memory += pool * (4 * fitted_rows + 15 * words) + 25 * fitted_rows**2
    return MethodCost(masks=min(samples, most_masks(words)), seconds=seconds, memory=memory, draws=DRAWS)


METHOD = Method(
    shapley, "Each word's share of the {scale}.", _cost, options=("tolerance", "settle", "top_k", "importance")
)
