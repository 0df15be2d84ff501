"""`shapley`'s estimate as it grows: which masks of a pool to run next, and the scores from those that have run."""

from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Ints, Masks
from whyword.methods.algebra import log_odds, sigmoid
from whyword.methods.coalitions import EMPTY_MASK, MaskPool
from whyword.methods.masked import MaskedText
from whyword.methods.surrogate import MOST_FITTED, Surrogate, most_refitted
from whyword.methods.uncertainty import draw_scores, standard_errors

# Sharper powers explore too little, and flatter ones waste rows; docs/benchmarks.md has the tuning set.
_DOUBT_POWER = 2.5
_INFLUENCE_POWER = 1.8

# Gauss-Hermite quadrature on three points, in standard deviations.
_QUADRATURE_POINTS = np.sqrt(3) * np.array([-1, 0, 1])
_QUADRATURE_WEIGHTS = np.array([1, 4, 1]) / 6

_ROWS_SPENT_ON_A_WORD = 2  # By the kernel's fit.
_LEAST_UNSPENT_SHARE = 0.25
_NEARLY_ZERO = 1e-30  # It keeps a divisor above 0.


class ScoreEstimate(NamedTuple):
    """Shapley values, and how sure they are."""

    scores: Floats
    """[words]."""
    errors: Floats
    """The standard errors, [words]."""
    draws: Floats
    """The scores as they might be, [draws, words]."""


class _Guesses(NamedTuple):
    """What the surrogate expects of each mask's value, on the text's scale. Each is [masks]."""

    means: Floats
    spreads: Floats
    slopes: Floats
    """How fast the value moves with its log-odds, over the range in which it may lie."""


class ShapleyEstimator:
    """Runs at most `budget` of the pool's masks, and has a surrogate guess the values of the rest."""

    def __init__(self, text: MaskedText, pool: MaskPool, budget: int, random: np.random.Generator) -> None:
        self._text = text
        self._pool = pool
        self._budget = budget
        self._random = random
        # Each of these four is [masks].
        self._influence = np.linalg.norm(pool.operator, axis=0)
        self._noise = text.noise_in_log_odds(pool.masks)
        self._has_run: Masks = np.zeros(len(pool.masks), bool)
        self._values: Floats = np.zeros(len(pool.masks))
        self._rows: Ints = np.zeros(0, np.int64)  # The masks that have run, in that order.
        self._surrogate = Surrogate(pool.masks, self._noise, min(budget, MOST_FITTED))

    @property
    def empty_value(self) -> float:
        """The value of the text without any word, which runs first."""
        return float(self._values[EMPTY_MASK])

    def run_until(self, row_count: int) -> None:
        """Run masks until so many have run, and let the surrogate learn them."""
        count = row_count - len(self._rows)
        chosen = self._choose_by_doubt(count) if len(self._rows) else self._choose_first_pairs(count)
        self._values[chosen] = self._text(self._pool.masks[chosen])
        self._has_run[chosen] = True
        self._rows = np.append(self._rows, chosen)
        if not self._has_run.all():
            self._teach_surrogate()

    def estimate(self) -> ScoreEstimate:
        """From the masks that have run so far. Asking does not change which masks run next."""
        (random,) = self._random.spawn(1)
        operator = self._pool.operator
        # How each score moves with the log-odds of each mask that has run, [words, masks].
        shares = operator * (self._has_run * self._text.slopes(self._values))
        values = self._values
        plausible_values = self._values
        effects = []
        if not self._has_run.all():
            is_guessed = ~self._has_run
            guesses = self._guess()
            values = np.where(is_guessed, guesses.means, self._values)
            plausible_values = values + is_guessed * guesses.spreads * random.standard_normal(len(values))

            shares_of_guesses = operator * (is_guessed * guesses.slopes)
            shares_through_guesses = self._surrogate.shares_of_rows(shares_of_guesses)
            shares[:, self._surrogate.rows] += shares_through_guesses
            of_the_guesses = self._surrogate.effects(shares_of_guesses, shares_through_guesses, random)
            effects.append(self._widening() * of_the_guesses)
        effects += self._noise_effects(shares)
        effects.append(self._pool.sampling_effects(plausible_values))

        scores = operator @ values
        all_effects = np.hstack(effects)
        return ScoreEstimate(scores, standard_errors(all_effects), draw_scores(scores, all_effects, random))

    def _choose_first_pairs(self, count: int) -> Ints:
        """With nothing known, complementary pairs cancel the most error. The empty and the full mask come first."""
        turns = self._draw_turns(worth=self._influence[::2])
        turns[0] = -1
        pairs = np.argsort(turns)
        masks_of_the_pairs = 2 * pairs[:, None] + np.arange(2)
        return masks_of_the_pairs.ravel()[:count]

    def _choose_by_doubt(self, count: int) -> Ints:
        """Favour the masks that the surrogate is least sure of, and that move the scores most."""
        logits, spreads = self._surrogate.predict()
        doubt = self._to_values(logits + spreads) - self._to_values(logits - spreads)
        turns = self._draw_turns(worth=doubt**_DOUBT_POWER * self._influence**_INFLUENCE_POWER)
        turns[self._has_run] = np.inf
        return np.sort(np.argpartition(turns, count - 1)[:count])

    def _draw_turns(self, worth: Floats) -> Floats:
        """The lowest turns are a draw without replacement, in proportion to `worth` (Efraimidis and Spirakis 2006).

        A mask's luck does not depend on the values, so a little noise in them changes few of the choices.
        """
        luck = self._random.exponential(size=len(worth))
        return luck / (worth + _NEARLY_ZERO)

    def _teach_surrogate(self) -> None:
        rows = self._rows[:MOST_FITTED]
        learnt = len(self._surrogate.rows)
        if len(rows) == learnt:
            return
        logits = self._to_logits(self._values[rows])
        if learnt and len(rows) > most_refitted(len(self._text), self._budget):
            # After the last round no mask is chosen by its spread, and the estimate hardly depends on those.
            is_last_round = len(self._rows) == self._budget
            self._surrogate.extend(rows, logits, rough_spreads=is_last_round)
        else:
            self._surrogate.fit(rows, logits)

    def _guess(self) -> _Guesses:
        logits, logit_spreads = self._surrogate.predict()
        at_points = self._to_values(logits + _QUADRATURE_POINTS[:, None] * logit_spreads)  # [points, masks]
        means = _QUADRATURE_WEIGHTS @ at_points
        spreads = np.sqrt(_QUADRATURE_WEIGHTS @ (at_points - means) ** 2)
        return _Guesses(means, spreads, slopes=spreads / (logit_spreads + _NEARLY_ZERO))

    def _widening(self) -> float:
        """A factor on the surrogate's doubt. Its kernel was fitted to its own rows, which flatters it on few."""
        unspent_share = 1 - _ROWS_SPENT_ON_A_WORD * len(self._text) / len(self._rows)
        return float(max(_LEAST_UNSPENT_SHARE, unspent_share) ** -0.5)

    def _noise_effects(self, shares: Floats) -> list[Floats]:
        """Of the model's noise, each [words, sources]: what each mask has alone, and what all with one word share."""
        of_masks = shares[:, self._has_run] * self._noise[self._has_run]
        if not self._text.noise:
            return [of_masks]
        is_noisy = self._noise > 0
        of_words = shares[:, is_noisy] @ self._pool.masks[is_noisy] * self._text.noise_of_words()
        return [of_masks, of_words]

    def _to_logits(self, values: Floats) -> Floats:
        """The surrogate works on an unbounded scale, so probabilities become log-odds."""
        return log_odds(values) if self._text.scale == "probability" else values

    def _to_values(self, logits: Floats) -> Floats:
        return sigmoid(logits) if self._text.scale == "probability" else logits
