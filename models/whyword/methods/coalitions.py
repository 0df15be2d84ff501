"""A pool of masks, and the linear map from their values to Shapley values.

A mask's size is the number of words that are present in it.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats, Ints, Masks
from whyword.methods.masked import keys_of

# The first two rows of every pool.
EMPTY_MASK = 0
FULL_MASK = 1

_MASKS_A_SAMPLE = 16
_USUAL_FEWEST_MASKS = 1024
_USUAL_MOST_MASKS = 6144
_FEWEST_MASKS_A_WORD = 8


def pool_size(words: int, samples: int) -> int:
    """The masks among which `shapley` chooses its rows, if the words have so many."""
    usual_size = int(np.clip(_MASKS_A_SAMPLE * samples, _USUAL_FEWEST_MASKS, _USUAL_MOST_MASKS))
    return max(usual_size, samples + 1, _FEWEST_MASKS_A_WORD * words)


@dataclass(frozen=True)
class MaskPool:
    """Masks in complementary pairs, equally many of each size (Musco and Witter 2025).

    With every mask in the pool the map is exact. Otherwise it is KernelSHAP's weighted regression.
    """

    masks: Masks
    """[masks, words]. Rows 2i and 2i + 1 are complements."""
    operator: Floats
    """[words, masks]. `operator @ values` are the Shapley values."""
    unsampled: Floats
    """[masks]. The share of the masks of this size that the pool leaves out."""

    @classmethod
    def draw(cls, words: int, most_masks: int, random: np.random.Generator) -> "MaskPool":
        """A pool of distinct masks."""
        one_of_each_pair = _draw_one_of_each_pair(words, most_masks // 2, random)
        masks = np.stack([one_of_each_pair, ~one_of_each_pair], axis=1).reshape(-1, words)
        sizes = masks.sum(axis=1)
        count_by_size = np.bincount(sizes, minlength=words + 1)
        return cls(masks, _shapley_operator(masks, sizes, count_by_size), _unsampled_shares(count_by_size)[sizes])

    def sampling_effects(self, values: Floats) -> Floats:
        """How far the luck of drawing each pair moves the scores of `values`, [masks]. It is [words, pairs]."""
        scores = self.operator @ values
        residuals = values - values[EMPTY_MASK] - self.masks @ scores
        effects = self.operator * (residuals * np.sqrt(self.unsampled))
        return np.asarray(effects[:, ::2] + effects[:, 1::2])


def _draw_one_of_each_pair(words: int, most_pairs: int, random: np.random.Generator) -> Masks:
    """[pairs, words]: the empty mask, and then an equal share of each size up to half of the words."""
    masks_by_size = [np.zeros((1, words), bool)]
    pairs_left = most_pairs - 1
    # The sizes with the fewest pairs go first, so that the others share what those cannot use.
    sizes = sorted(range(1, words // 2 + 1), key=lambda size: _pair_count(words, size))
    for sizes_done, size in enumerate(sizes):
        fair_share = pairs_left // (len(sizes) - sizes_done)
        count = min(_pair_count(words, size), fair_share)
        masks_by_size.append(_distinct_masks(words, size, count, random))
        pairs_left -= count
    return np.concatenate(masks_by_size)


def _shapley_operator(masks: Masks, sizes: Ints, count_by_size: Ints) -> Floats:
    """[words, masks]: the weighted regression whose scores add up to the full mask's value less the empty one's."""
    words = masks.shape[1]
    centred = masks - sizes[:, None] / words  # Zero for the empty mask and the full one.
    # Shapley's kernel gives all masks of one size together the weight 1 / (size * (words - size)).
    inverse_weights = count_by_size[sizes] * np.maximum(sizes * (words - sizes), 1)
    weighted = centred / inverse_weights[:, None]
    # Centred masks say nothing of the scores' sum. A constant fills that gap, and leaves the solution as it is.
    operator = np.linalg.inv(centred.T @ weighted + 1 / words**2) @ weighted.T

    # The regression sees only what is left when the whole effect is shared evenly, so the scores add up to it.
    of_the_full_mask = 1 / words - operator @ (sizes / words)
    operator[:, EMPTY_MASK] = -operator.sum(axis=1) - of_the_full_mask
    operator[:, FULL_MASK] = of_the_full_mask
    return np.asarray(operator)


def _unsampled_shares(count_by_size: Ints) -> Floats:
    """For each size from 0 to all words, the share of its masks that a pool with these counts leaves out."""
    words = len(count_by_size) - 1
    return np.array([1 - count / math.comb(words, size) for size, count in enumerate(count_by_size.tolist())])


def _pair_count(words: int, size: int) -> int:
    """How many complementary pairs have a mask of this size."""
    both_have_it = 2 * size == words
    return math.comb(words, size) // (2 if both_have_it else 1)


def _distinct_masks(words: int, size: int, count: int, random: np.random.Generator) -> Masks:
    """[count, words], each of that size. No two are equal or each other's complement."""
    if _pair_count(words, size) <= 2 * count:
        return _choose_among_all(words, size, count, random)
    return _draw_until_distinct(words, size, count, random)


def _choose_among_all(words: int, size: int, count: int, random: np.random.Generator) -> Masks:
    """For a size that has so few pairs that drawing would mostly repeat them."""
    pairs = _pair_count(words, size)
    # The combinations that hold word 0 come first, and at half of the words they are one of each pair.
    combinations = itertools.combinations(range(words), size)
    present_words = np.fromiter(itertools.chain.from_iterable(combinations), np.int64, pairs * size)
    chosen = random.permutation(pairs)[:count]
    masks = np.zeros((count, words), bool)
    np.put_along_axis(masks, present_words.reshape(pairs, size)[chosen], True, axis=1)
    return masks


def _draw_until_distinct(words: int, size: int, count: int, random: np.random.Generator) -> Masks:
    spare = count * count // _pair_count(words, size) + 2  # About twice as many as will be repeats.
    masks = np.zeros((0, words), bool)
    while len(masks) < count:
        unshuffled = np.tile(np.arange(words) < size, (count - len(masks) + spare, 1))
        masks = np.concatenate([masks, random.permuted(unshuffled, axis=1)])
        pair_keys = keys_of(masks ^ masks[:, :1])  # A mask and its complement get the same key.
        row_by_pair = dict(zip(pair_keys, range(len(masks)), strict=True))
        masks = masks[list(row_by_pair.values())]
    return masks[:count]
