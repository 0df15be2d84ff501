"""LIME (Ribeiro, Singh and Guestrin 2016): a weighted ridge regression on random masks.

The samples, their weights and the fit are those of the lime package's `LimeTextExplainer`, written again because that
one spells out every sample as a text, and takes a second to import. The tests hold the two equal.
"""

import functools
import math

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.methods import blas
from whyword.methods.masked import DRAWS, Attribution, MaskedText, keys_of, too_few_samples
from whyword.methods.method import Method, MethodCost, Workload
from whyword.methods.uncertainty import draw_scores, standard_errors
from whyword.schema import Notice

# These two are the package's.
_RIDGE = 1.0
_KERNEL_WIDTH = 0.25  # In cosine distance.

_MOST_LEVERAGE = 0.99  # At 1, leaving a row out would move the fit without bound.
# Past these a size has so many masks that none is drawn twice, and counting them would only take time.
_LARGEST_COUNTED_SIZE = 20
_MOST_COUNTED_MASKS = 10**9


@blas.one_thread()
def lime(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """One weight for every position. `base_value` is the intercept."""
    masks = _draw_masks(len(text), samples, seed)
    values = text(masks)

    design = np.column_stack([masks, np.ones(samples)])  # [rows, words + 1]. The last column is the intercept's.
    operator = _ridge_operator(design, _closeness(masks))
    coefficients = operator @ values
    scores = coefficients[:-1]
    intercept = float(coefficients[-1])

    of_resampling = _resampling_effects(design, operator, values)
    of_shared_noise = _shared_noise_effects(text, masks, operator)
    effects = np.hstack([of_resampling, of_shared_noise])[:-1]  # [words, sources]
    return Attribution(
        scores,
        intercept,
        errors=standard_errors(effects),
        draws=draw_scores(scores, effects, np.random.default_rng(seed)),
        warnings=_warnings(len(text), samples),
    )


def _draw_masks(words: int, samples: int, seed: int) -> Masks:
    """[samples, words]: the whole text, and then masks that leave out 1 to all words, each number equally often."""
    random = np.random.RandomState(seed)
    absent_counts = random.randint(1, words + 1, samples - 1)
    # The package's `choice` without replacement shuffles all words, and takes the first.
    orders = np.tile(np.arange(words), (samples - 1, 1))
    for order in orders:
        random.shuffle(order)
    is_present_in_order = np.arange(words) >= absent_counts[:, None]
    masks = np.ones((samples, words), bool)
    np.put_along_axis(masks[1:], orders, is_present_in_order, axis=1)
    return masks


def _closeness(masks: Masks) -> Floats:
    """Each row's weight in the fit, [rows]. It falls with the cosine distance to the whole text."""
    distances = 1 - np.sqrt(masks.mean(axis=1))
    return np.asarray(np.exp(-((distances / _KERNEL_WIDTH) ** 2) / 2))


def _ridge_operator(design: Floats, row_weights: Floats) -> Floats:
    """The map from the rows' values to the coefficients, [words + 1, rows]. The intercept bears no penalty."""
    words = design.shape[1] - 1
    weighted = design.T * row_weights
    penalty = np.diag(np.append(np.full(words, _RIDGE), 0))
    return np.asarray(np.linalg.inv(weighted @ design + penalty) @ weighted)


def _resampling_effects(design: Floats, operator: Floats, values: Floats) -> Floats:
    """How the fit moves when its rows are drawn again, [words + 1, rows - 1].

    A bootstrap adds up each row's exact leave-one-out effect as often as it draws that row, so its spread is known
    without any refit. The first row is always the whole text, and is never redrawn.
    """
    leverage = np.minimum(np.einsum("ij,ji->i", design, operator), _MOST_LEVERAGE)
    residuals = values - design @ (operator @ values)
    effects = (operator * (residuals / (1 - leverage)))[:, 1:]
    return np.asarray(effects - effects.mean(axis=1, keepdims=True))


def _shared_noise_effects(text: MaskedText, masks: Masks, operator: Floats) -> Floats:
    """The part of the model's noise that the bootstrap misses, [words + 1, sources].

    Noise is in the residuals, so the bootstrap counts it, but as if each row had its own. The k rows of one mask share
    theirs, which gives k² times one row's variance in the place of k. And what all rows with a word share leaves no
    residual.
    """
    if not text.noise:
        return operator[:, :0]
    slopes = text.slopes(text(masks))
    is_noisy = ~masks.all(axis=1)
    of_words = (operator * (slopes * is_noisy)) @ masks * text.noise_of_words()

    _, first_rows, counts = np.unique(keys_of(masks), return_index=True, return_counts=True)
    repeated_rows = first_rows[counts > 1]
    repeats = counts[counts > 1]
    noise = text.noise_in_log_odds(masks[repeated_rows]) * slopes[repeated_rows]
    of_repeats = operator[:, repeated_rows] * noise * np.sqrt(repeats**2 - repeats)
    return np.hstack([of_repeats, of_words])


def _warnings(words: int, samples: int) -> tuple[Notice, ...]:
    if words == 1:
        message = "lime gives the empty text almost no weight, so it understates a lone word; use shap or shapley"
        return (Notice(code="understated_scores", message=message),)
    return too_few_samples(words, samples)


def _cost(work: Workload) -> MethodCost:
    """The regression has a row for each sample."""
    words = work.words
    samples = work.samples
    seconds_to_solve = 6e-4 + 4e-5 * words + 8e-11 * words**3
    seconds_a_sample = 3e-6 + 8e-8 * words + 2e-10 * words**2
    return MethodCost(
        masks=_expected_distinct_masks(words, samples),
        seconds=seconds_to_solve + samples * seconds_a_sample,
        memory=45 * samples * words + 24 * words**2,
        draws=DRAWS,
    )


@functools.lru_cache(4096)
def _expected_distinct_masks(words: int, samples: int) -> float:
    """Each number of words is drawn equally often, so the masks of the sizes that have few come again and again."""
    expected = 0.0
    for size in range(words):
        counted_size = min(size, words - size, _LARGEST_COUNTED_SIZE)
        masks_of_the_size = min(math.comb(words, counted_size), _MOST_COUNTED_MASKS)
        chance_of_being_missed = (1 - 1 / masks_of_the_size) ** (samples / words)
        expected += masks_of_the_size * (1 - chance_of_being_missed)
    return expected


METHOD = Method(lime, "Each word's weight in a linear fit to the {scale}.", _cost)
