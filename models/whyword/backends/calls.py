"""Rows into model calls, by a budget of tokens."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol


class Row(Protocol):
    """One input of a model. Only its backend knows what it holds. Equal rows get equal logits."""

    @property
    def size(self) -> int:
        """Its tokens, by which its cost goes."""

    def __hash__(self) -> int: ...


def count_tokens(rows: Iterable[Row]) -> int:
    """Of all the rows together."""
    return sum([row.size for row in rows])


@dataclass(frozen=True)
class Budget:
    """What one model call may hold. Its first row always fits."""

    tokens: int
    padded_to: int | None = None
    """If set, every row counts as long as the longest, rounded up to this multiple. Lanes take no more than that."""
    rows: int = sys.maxsize

    def padded_rows(self, longest: int) -> int:
        """How many rows fit, if they are padded."""
        assert self.padded_to is not None
        padding = -longest % self.padded_to
        return self.tokens // (longest + padding)


class ModelCall:
    """The rows of one model call, as they are added."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.rows: list[Row] = []
        self.tokens = 0
        self._longest = 0

    def add(self, row: Row) -> bool:
        """Add the row if the call then stays within its budget, and say whether it was added."""
        if self.rows and not self._has_room_for(row):
            return False
        self.rows.append(row)
        self.tokens += row.size
        self._longest = max(self._longest, row.size)
        return True

    def _has_room_for(self, row: Row) -> bool:
        if len(self.rows) >= self.budget.rows:
            return False
        if self.budget.padded_to:
            return len(self.rows) < self.budget.padded_rows(max(self._longest, row.size))
        return self.tokens + row.size <= self.budget.tokens


def split_calls(rows: Sequence[Row], budget: Budget) -> Iterator[list[int]]:
    """The rows' indices, call by call. Rows of like length go together, the longest first."""
    sizes = [row.size for row in rows]
    order = sorted(range(len(rows)), key=sizes.__getitem__, reverse=True)
    tokens_before = [0, *accumulate(sizes[index] for index in order)]
    first = 0
    while first < len(rows):
        if budget.padded_to:
            fitting = budget.padded_rows(sizes[order[first]])
        else:
            end = bisect_right(tokens_before, tokens_before[first] + budget.tokens) - 1
            fitting = end - first
        count = max(1, min(fitting, budget.rows))
        yield order[first : first + count]
        first += count
