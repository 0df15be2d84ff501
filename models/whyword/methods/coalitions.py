"""A pool of masks, and the linear map from their values to Shapley values."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.methods.masked import keys_of

MOST_FITTED = 768
"""The surrogate's time and memory grow quickly with its rows. Later rows only take the place of its guesses."""

_POOL_A_ROW, _POOL = 16, (1024, 6144)
_REFITTED_A_WORD, _REFITTED = 14, 256


def pool_size(words: int, samples: int) -> int:
    """The masks among which `shapley` chooses its rows, if the words have so many."""
    return max(int(np.clip(_POOL_A_ROW * samples, *_POOL)), samples + 1, 8 * words)


def most_refitted(words: int, samples: int) -> int:
    """Past so many rows the surrogate keeps its kernel. They hardly change it, and a new fit costs their cube."""
    return min(max(_REFITTED, _REFITTED_A_WORD * words, samples // 2), samples, MOST_FITTED)


@dataclass(frozen=True)
class MaskPool:
    """Masks in complementary pairs, equally many of each size (Musco and Witter 2025). The first is the empty one.

    With every mask in the pool the map is exact. Otherwise it is KernelSHAP's weighted regression.
    """

    masks: Masks
    """[masks, words]. Rows 2i and 2i + 1 are complements."""
    operator: Floats
    """[words, masks]. `operator @ values` are the Shapley values."""
    unsampled: Floats
    """[masks]. The share of the masks of this size that the pool leaves out."""

    @classmethod
    def draw(cls, words: int, size: int, random: np.random.Generator) -> "MaskPool":
        """At most `size` masks, all distinct."""
        halves, left = [np.zeros((1, words), bool)], size // 2 - 1
        for present in sorted(range(1, words // 2 + 1), key=lambda present: _pairs(words, present)):
            count = min(_pairs(words, present), left // (words // 2 + 1 - len(halves)))
            halves.append(_distinct(words, present, count, random))
            left -= count
        half = np.concatenate(halves)
        masks = np.stack([half, ~half], axis=1).reshape(-1, words)

        sizes = masks.sum(axis=1)
        counts = np.bincount(sizes, minlength=words + 1)
        centred = masks - sizes[:, None] / words  # Zero for the empty mask and the full one.
        weighted = centred / (counts[sizes] * np.maximum(sizes * (words - sizes), 1))[:, None]
        # Centred masks say nothing of the scores' sum. A constant fills that gap, and leaves the solution as it is.
        operator = np.linalg.inv(centred.T @ weighted + 1 / words**2) @ weighted.T
        # The regression sees only what is left when the whole effect is shared evenly, so the scores add up to it.
        even = 1 / words - operator @ (sizes / words)
        operator[:, 0], operator[:, 1] = -operator.sum(axis=1) - even, even
        unsampled = np.array([1 - int(count) / math.comb(words, present) for present, count in enumerate(counts)])
        return cls(masks, operator, unsampled[sizes])

    def sampling_effects(self, values: Floats) -> Floats:
        """How far the luck of drawing each pair moves the scores of these values, [words, pairs]."""
        residuals = values - values[0] - self.masks @ (self.operator @ values)
        effects = self.operator * (residuals * np.sqrt(self.unsampled))
        return np.asarray(effects[:, ::2] + effects[:, 1::2])


def _pairs(words: int, present: int) -> int:
    return math.comb(words, present) // (2 if 2 * present == words else 1)


def _distinct(words: int, present: int, count: int, random: np.random.Generator) -> Masks:
    """`count` masks of `present` words. No two are equal or each other's complement."""
    if (pairs := _pairs(words, present)) <= 2 * count:
        # The combinations that hold word 0 come first, and at half of the words they are one of each pair.
        members = itertools.chain.from_iterable(itertools.combinations(range(words), present))
        every = np.fromiter(members, np.int64, pairs * present).reshape(pairs, present)
        masks = np.zeros((count, words), bool)
        np.put_along_axis(masks, every[random.permutation(pairs)[:count]], True, axis=1)
        return masks
    masks = np.zeros((0, words), bool)
    while len(masks) < count:
        spare = count * count // pairs + 2  # About twice as many as will be repeats.
        ordered = np.tile(np.arange(words) < present, (count - len(masks) + spare, 1))
        masks = np.concatenate([masks, random.permuted(ordered, axis=1)])
        pair_keys = keys_of(masks ^ masks[:, :1])
        masks = masks[list(dict(zip(pair_keys, range(len(masks)), strict=True)).values())]
    return masks[:count]
