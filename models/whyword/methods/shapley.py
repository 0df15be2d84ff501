"""Shapley values of the label's probability or log-odds, each with a standard error.

The values are a linear map of a large pool of masks (`coalitions`). The model runs the masks that matter most to that
map and are least predictable, round by round (`estimator`), and a `surrogate` fills in the rest. With every mask run,
the values are exact.
"""

import numpy as np

from whyword.methods import blas
from whyword.methods.coalitions import MaskPool, pool_size
from whyword.methods.estimator import ScoreEstimate, ShapleyEstimator
from whyword.methods.masked import DRAWS, Attribution, MaskedText, too_few_samples
from whyword.methods.method import Method, MethodCost, Workload, most_masks
from whyword.methods.surrogate import MOST_FITTED, most_refitted
from whyword.schema import Importance, Stop

_GROWTH_A_ROUND = 1.7
_FEWEST_FIRST_ROWS = 36
_FEWEST_FIRST_ROWS_A_WORD = 2
_SETTLED_SHARE = 0.95
_ESTIMATES_IF_IT_MAY_STOP = 3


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
    words = len(text)
    random = np.random.default_rng(seed)
    pool = MaskPool.draw(words, pool_size(words, samples), random)
    budget = min(samples, len(pool.masks))
    estimator = ShapleyEstimator(text, pool, budget, random)

    def attribution(estimate: ScoreEstimate, stopped: Stop) -> Attribution:
        return Attribution(
            estimate.scores,
            estimator.empty_value,
            errors=estimate.errors,
            draws=estimate.draws,
            stopped=stopped,
            warnings=too_few_samples(words, samples),
        )

    may_stop = tolerance is not None or settle
    needs_rounds = may_stop or budget < len(pool.masks)
    earlier_rounds = _earlier_rounds(budget, words) if needs_rounds else []
    for row_count in earlier_rounds:
        estimator.run_until(row_count)
        if not may_stop:
            continue
        estimate = estimator.estimate()
        if tolerance is not None and estimate.errors.max() <= tolerance:
            return attribution(estimate, "tolerance")
        if settle and _is_settled(estimate, top_k, importance):
            return attribution(estimate, "settled")

    estimator.run_until(budget)
    return attribution(estimator.estimate(), "exact" if budget == 2**words else "samples")


def _earlier_rounds(budget: int, words: int) -> list[int]:
    """How many rows have run after each round but the last, which spends the whole budget."""
    fewest_rows = max(_FEWEST_FIRST_ROWS, _FEWEST_FIRST_ROWS_A_WORD * words)
    fewest_rows_that_fit = min(fewest_rows, MOST_FITTED / _GROWTH_A_ROUND)
    rounds: list[int] = []
    row_count = budget
    while row_count / _GROWTH_A_ROUND >= fewest_rows_that_fit:
        row_count = int(row_count / _GROWTH_A_ROUND)
        rounds.insert(0, row_count)
    return rounds


def _is_settled(estimate: ScoreEstimate, top_k: int, importance: Importance) -> bool:
    """Whether nearly every draw has the same top words as the scores, in whatever order."""
    scores_and_draws = np.vstack([estimate.scores, estimate.draws])
    if importance == "absolute":
        scores_and_draws = np.abs(scores_and_draws)
    top_words = np.sort(np.argsort(-scores_and_draws, axis=1)[:, :top_k], axis=1)
    draw_agrees = (top_words[1:] == top_words[0]).all(axis=1)
    return bool(draw_agrees.mean() >= _SETTLED_SHARE)


def _cost(work: Workload) -> MethodCost:
    """The pool's regression, and the surrogate's fit and its guesses for the masks that do not run."""
    words = work.words
    samples = work.samples
    pool_masks = min(pool_size(words, samples), most_masks(words))
    seconds = 2e-3 + pool_masks * words * (1.2e-7 + 2e-10 * words)
    memory = 50 * pool_masks * words
    needs_surrogate = work.may_stop or samples + 1 < pool_masks
    if needs_surrogate:
        fitted_rows = min(samples, pool_masks, MOST_FITTED)
        refitted_rows = min(fitted_rows, most_refitted(words, samples))
        estimates = _ESTIMATES_IF_IT_MAY_STOP if work.may_stop else 1
        seconds_to_fit = 6e-3 + 1.2e-9 * (refitted_rows**3 + words**3)
        seconds_to_guess = pool_masks * (2e-8 * fitted_rows + 1.6e-7 * words) * estimates
        seconds = seconds + seconds_to_fit + seconds_to_guess
        memory += pool_masks * (4 * fitted_rows + 15 * words) + 25 * fitted_rows**2
    return MethodCost(masks=min(samples, most_masks(words)), seconds=seconds, memory=memory, draws=DRAWS)


METHOD = Method(
    shapley, "Each word's share of the {scale}.", _cost, options=("tolerance", "settle", "top_k", "importance")
)
