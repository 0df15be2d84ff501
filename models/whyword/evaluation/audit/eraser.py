"""ERASER's token F1 and AUPRC (DeYoung et al. 2020), for all the results of a group at once.

Token F1 cannot be had sooner: how many top words it takes depends on the whole group.
"""

import functools
from array import array

import numpy as np

from whyword.arrays import Floats
from whyword.evaluation.agreement import TextAgreement


class MarkedPlaces:
    """Where one scoring puts the words that people marked. A metric is NaN for a result that has no ROC AUC."""

    def __init__(self) -> None:
        self._marked_counts = array("i")
        self._tie_starts = array("i")
        self._tie_ends = array("i")

    def add(self, agreement: TextAgreement) -> None:
        """Note the next result."""
        self._marked_counts.append(len(agreement.tie_starts))
        self._tie_starts.fromlist(agreement.tie_starts)
        self._tie_ends.fromlist(agreement.tie_ends)

    def mean_marked_count(self) -> float | None:
        """The mean length of a span, or None if no result has one."""
        counts = [count for count in self._marked_counts if count]
        return sum(counts) / len(counts) if counts else None

    def token_f1(self, top_counts: Floats) -> Floats:
        """F1, [results], between each result's span and its `top_counts` strongest words.

        Of a tie that crosses the last place, each word counts by its chance to lie within it.
        """
        starts = np.asarray(self._tie_starts)
        ends = np.asarray(self._tie_ends)
        chances_in_top = np.clip((self._for_each_word(top_counts) - starts) / (ends - starts), 0, 1)
        recalls = self._mean_by_result(chances_in_top)
        marked_counts = np.asarray(self._marked_counts)
        true_positives = recalls * marked_counts
        f1: Floats = 2 * true_positives / (top_counts + marked_counts)
        return f1

    def auprc(self) -> Floats:
        """The area, [results], under precision over recall. It is by trapezoids from a precision of 1, as ERASER's."""
        starts = np.asarray(self._tie_starts)
        ends = np.asarray(self._tie_ends)
        # With each result's places set past those of the one before, one sort orders the marked words of all.
        result_offsets = self._for_each_word(np.arange(len(self._marked_counts), dtype=float) * ends.max(initial=0))
        ordered_starts = np.sort(result_offsets + starts)
        in_earlier_results = ordered_starts.searchsorted(result_offsets)
        marked_above_tie = ordered_starts.searchsorted(result_offsets + starts) - in_earlier_results
        marked_through_tie = ordered_starts.searchsorted(result_offsets + ends) - in_earlier_results

        precision_before = np.divide(marked_above_tie, starts, out=np.ones(len(starts)), where=starts > 0)
        precision_after = marked_through_tie / ends
        return self._mean_by_result((precision_before + precision_after) / 2)

    def auprc_at_random(self, word_counts: Floats) -> Floats:
        """The exact mean of `auprc`, [results], over all orders of each result's words."""
        counts = zip(map(int, word_counts), self._marked_counts, strict=True)
        return np.array([_mean_auprc(words, marked) if marked else np.nan for words, marked in counts])

    def _for_each_word(self, by_result: Floats) -> Floats:
        """From [results] to [marked words]."""
        return np.repeat(by_result, self._marked_counts)

    def _mean_by_result(self, by_word: Floats) -> Floats:
        """From [marked words] to [results]."""
        counts = np.asarray(self._marked_counts)
        result_of_word = np.repeat(np.arange(len(counts)), counts)
        sums = np.bincount(result_of_word, by_word, minlength=len(counts))
        means: Floats = np.divide(sums, counts, out=np.full(len(counts), np.nan), where=counts > 0)
        return means


@functools.lru_cache(maxsize=50_000)
def _mean_auprc(word_count: int, marked_count: int) -> float:
    """The mean height of a marked word's trapezoid. At any rank, each word above it is marked with the same chance."""
    chance = (marked_count - 1) / (word_count - 1)
    total = 0.0
    for rank in range(1, word_count + 1):
        precision_before = chance if rank > 1 else 1
        precision_after = (1 + (rank - 1) * chance) / rank
        total += (precision_before + precision_after) / 2
    return total / word_count
