"""One model call, filled from the rows of several requests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from whyword.backends.calls import ModelCall
from whyword_service.tickets import PendingRows


class CallPart(NamedTuple):
    """One request's rows in a call."""

    pending: PendingRows
    place: slice
    """Among the call's rows and results."""


class SharedCall:
    """The next rows of `waiting[0]`, and of as many later entries as may go with them and fit."""

    def __init__(self, waiting: Sequence[PendingRows]) -> None:
        self._leader = leader = waiting[0]
        self.backend = leader.ticket.backend
        # Whatever arrives must wait for the call in progress, so only urgent requests get a large one.
        budget = self.backend.budget(leader.graph, leader.precision, shared=not leader.ticket.is_urgent)
        self.call = ModelCall(budget)
        self.parts: list[CallPart] = []
        self._queries: list[Any] = []
        self._tokens_a_part = self.backend.budget(leader.graph, leader.precision, shared=True).tokens

        self._add(leader)
        if self.backend.shares_calls:
            for pending in waiting[1:]:
                if self._may_join(pending):
                    self._add(pending)

    def run(self) -> list[Any]:
        """Call the model. There is a result for each row."""
        return self.backend.call(self._leader.graph, self.call.rows, self._queries, self._leader.precision)

    def _may_join(self, pending: PendingRows) -> bool:
        """Long work would lengthen an urgent call, unless rows cost next to nothing on this device."""
        has_same_priority = pending.ticket.is_urgent == self._leader.ticket.is_urgent
        return pending.can_share_a_call_with(self._leader) and (has_same_priority or self.backend.rows_ride_free)

    def _add(self, pending: PendingRows) -> None:
        """Take its next rows, up to one request's share of a call. The first of them may be larger than that."""
        start = len(self.call.rows)
        token_limit = self.call.tokens + self._tokens_a_part
        next_row = len(pending.results)
        for index in range(next_row, len(pending.rows)):
            row = pending.rows[index]
            if index > next_row and self.call.tokens + row.size > token_limit:
                break
            if not self.call.add(row):
                break
        row_count = len(self.call.rows) - start
        if row_count:
            self.parts.append(CallPart(pending, slice(start, start + row_count)))
            self._queries += pending.queries[next_row : next_row + row_count]
