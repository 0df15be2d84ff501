"""The search for the fewest deletions that flip a verdict. It knows words only by their indices."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats

Deletion = frozenset[int]
"""The indices of the words that are deleted."""

_GROWTH = 1.5  # From one run of the strongest words to the next.
_FEWEST_TRIES_A_SIZE = 8


class Outcome(NamedTuple):
    """What the model makes of the text after a deletion."""

    flips: bool
    resistance: float
    """Lower is nearer to a flip, or further past it. It is infinite if what is left does not count as a text."""


@dataclass(frozen=True)
class SearchBudget:
    """In deletions that are judged."""

    total: int
    exploring: float
    """For those that the scores do not point to. If it is infinite, the search is exhaustive."""
    at_once: int


class BudgetSpent(Exception):
    """The search has judged as many deletions as it may."""


class DeletionSearch:
    """`scores`, [words], are above zero for the words that stand in the way of a flip.

    `best` is always a deletion that `judge` has seen flip, so the search may be cut off at any point.
    """

    def __init__(
        self, judge: Callable[[Sequence[Deletion]], list[Outcome]], scores: Floats, budget: SearchBudget
    ) -> None:
        self.best: Deletion | None = None
        self._judge = judge
        self._budget = budget
        self._strongest_first: list[int] = np.argsort(-scores, kind="stable").tolist()
        self._resisting_count = int((scores > 0).sum())
        self._word_count = len(scores)
        self._outcomes: dict[Deletion, Outcome] = {}
        self._tried_by_size = defaultdict[int, list[Deletion]](list)

    @property
    def tried_count(self) -> int:
        """How many deletions have been judged."""
        return len(self._outcomes)

    def run(self, hints: Iterable[Deletion] = ()) -> None:
        """`hints` are deletions that are thought to flip. Raises `BudgetSpent`, and whatever `judge` raises."""
        self._delete_the_strongest()
        self._try_until_one_flips(sorted(hints, key=len))
        if self.best is None:
            self._keep_one_word()
        self._put_back()
        self._explore_by_rising_size()
        self._put_back()

    @property
    def _size_to_beat(self) -> int:
        return self._word_count + 1 if self.best is None else len(self.best)

    def _delete_the_strongest(self) -> None:
        """Ever more of them until the verdict flips, and then halve the last step."""
        powers = range(math.ceil(math.log(self._word_count, _GROWTH)))
        growing_sizes = {round(_GROWTH**power) for power in powers}
        sizes = sorted((growing_sizes | {self._resisting_count, self._word_count - 1, self._word_count}) - {0})
        self._try_until_one_flips(frozenset(self._strongest_first[:size]) for size in sizes)
        if self.best is None:
            return
        too_few = max((size for size in sizes if size < len(self.best)), default=0)
        while len(self.best) - too_few > 1:
            middle = (too_few + len(self.best)) // 2
            if not self._try_until_one_flips([frozenset(self._strongest_first[:middle])]):
                too_few = middle

    def _keep_one_word(self) -> None:
        """What a word does alone can differ from its score, and such texts are the cheapest to run."""
        all_words = frozenset(self._strongest_first)
        count = int(min(self._word_count, max(_FEWEST_TRIES_A_SIZE, self._budget.exploring)))
        weakest_first = self._strongest_first[::-1]
        self._try_until_one_flips(all_words - {word} for word in weakest_first[:count])

    def _put_back(self) -> None:
        """Until each word is needed. To put one back can make another needless, so a pass that gains is repeated."""
        size_before = None
        while self.best is not None and len(self.best) != size_before:
            size_before = len(self.best)
            doubtful = [word for word in reversed(self._strongest_first) if word in self.best]
            step = 1
            while doubtful:
                if self._try_until_one_flips([self.best.difference(doubtful[:step])]):
                    del doubtful[:step]
                    step *= 2
                elif step > 1:
                    step //= 2
                else:
                    del doubtful[0]

    def _explore_by_rising_size(self) -> None:
        """A beam search below the best size so far. With no bound on its width, it tries every deletion."""
        sizes = range(1, self._size_to_beat)
        tries_left = self._budget.exploring
        if self.best is not None and tries_left < _FEWEST_TRIES_A_SIZE * len(sizes):
            return
        for size in sizes:
            fair_share = max(_FEWEST_TRIES_A_SIZE, tries_left / (sizes.stop - size))
            # Single words tell which are worth combining, so they may take more than their share.
            width = min(tries_left, max(fair_share, tries_left / 2) if size == 1 else fair_share)
            tried_before = self.tried_count
            if self._try_until_one_flips(islice(self._untried(size), None if math.isinf(width) else int(width))):
                return
            tries_left -= self.tried_count - tried_before
            if tries_left < 1:
                return

    def _untried(self, size: int) -> Iterator[Deletion]:
        """Each is a tried deletion and one more word. They come by the product of the two's places in their orders."""
        smaller = self._tried_by_size[size - 1] if size > 1 else [frozenset()]
        parents = sorted(smaller, key=self._resistance) if size > 1 else smaller
        words = self._promising_words()
        queue = [(parent_place, parent_place, 1) for parent_place in range(1, len(parents) + 1)]
        offered = set()
        while queue:
            _, parent_place, word_place = heapq.heappop(queue)
            if word_place < len(words):
                heapq.heappush(queue, (parent_place * (word_place + 1), parent_place, word_place + 1))
            deletion = parents[parent_place - 1] | {words[word_place - 1]}
            if len(deletion) == size and deletion not in self._outcomes and deletion not in offered:
                offered.add(deletion)
                yield deletion

    def _promising_words(self) -> list[int]:
        """By turns, the next by its score and the next by what deleting it alone has done."""
        by_effect = [word for (word,) in sorted(self._tried_by_size[1], key=self._resistance)]
        in_turns = [word for pair in zip(self._strongest_first, by_effect, strict=False) for word in pair]
        return list(dict.fromkeys([*in_turns, *self._strongest_first]))

    def _resistance(self, deletion: Deletion) -> float:
        return self._outcomes[deletion].resistance

    def _try_until_one_flips(self, deletions: Iterable[Deletion]) -> bool:
        """Judge those that could beat `best`, a few at a time, and say whether one has."""
        new_and_smaller = (
            deletion
            for deletion in deletions
            if 0 < len(deletion) < self._size_to_beat and deletion not in self._outcomes
        )
        while group := list(islice(new_and_smaller, self._budget.at_once)):
            if self.tried_count >= self._budget.total:
                raise BudgetSpent
            for deletion, outcome in zip(group, self._judge(group), strict=True):
                self._outcomes[deletion] = outcome
                self._tried_by_size[len(deletion)].append(deletion)
            flipping = [deletion for deletion in group if self._outcomes[deletion].flips]
            if flipping:
                self.best = min(flipping, key=lambda deletion: (len(deletion), self._resistance(deletion)))
                return True
        return False
