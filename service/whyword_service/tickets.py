"""A ticket is an admitted request, as its own thread and the scheduler's thread both see it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from whyword.backends.backend import Backend
from whyword.backends.calls import Row
from whyword.backends.graphs import Arithmetic, GraphName
from whyword.backends.runner import Runner
from whyword.errors import DeadlineExceeded, Unavailable
from whyword.schema import Precision
from whyword.tasks.cost import Cost
from whyword_service.admission import Claim
from whyword_service.turns import Turns

_SECONDS_WITHOUT_A_TURN = 0.02
"""A request with no more arithmetic than this does it at once."""
_LONGEST_ROW_TO_WAIT_FOR = 512
_SPARE_SHARE = 0.05
"""Of a request's time. Work is planned to end so long before the deadline."""
_SHARE_AFTER_OPTIONAL_WORK = 0.1
"""Of a request's time. It is left for making and sending the reply."""
_UNFORESEEN_SHARE = 0.05
"""Of a request's estimated tokens. Progress keeps room for so many more, so that it still moves past the estimate."""


@dataclass(eq=False)
class PendingRows:
    """Rows for which a request's thread is waiting. `results` grows call by call, and `done` gives all of them."""

    ticket: "Ticket"
    graph: GraphName
    rows: Sequence[Row]
    queries: Sequence[Any] = ()
    """For a backward graph, what is asked of each row."""
    precision: Precision | None = None
    is_optional: bool = False
    """Whether the reply can do without them."""
    results: list[Any] = field(default_factory=list)
    done: Future[list[Any]] = field(default_factory=Future)

    @cached_property
    def arithmetic(self) -> Arithmetic | None:
        """What the rows run in. Two precisions may come to the same."""
        return self.ticket.backend.arithmetic(self.graph, self.precision)

    @cached_property
    def token_cost(self) -> float:
        """What one of their tokens costs, in tokens of a prediction."""
        backend = self.ticket.backend
        return backend.token_cost(self.graph, self.precision) * backend.length_cost(self._longest_row, self.graph)

    @cached_property
    def has_slow_calls(self) -> bool:
        """Whether a row is so long that nothing quick should wait for it. A call holds at least one whole row."""
        return self.ticket.backend.shares_calls and self._longest_row > _LONGEST_ROW_TO_WAIT_FOR

    @cached_property
    def _longest_row(self) -> int:
        return max((row.size for row in self.rows), default=0)

    def can_share_a_call_with(self, other: "PendingRows") -> bool:
        """Whether both run through one graph of one model, in the same arithmetic."""
        if self.ticket.backend is not other.ticket.backend:
            return False
        return self.graph == other.graph and self.arithmetic == other.arithmetic


class Ticket:
    """What a request has left to do, and whether it is still wanted. `now` and `deadline` are the service's times."""

    def __init__(
        self, backend: Backend, cost: Cost, *, is_urgent: bool, now: float, deadline: float, turns: Turns
    ) -> None:
        self.backend = backend
        self.cost = cost
        self.is_urgent = is_urgent
        self.is_promised = True
        self.due = deadline - _SPARE_SHARE * (deadline - now)
        self.end_of_optional_work = deadline - _SHARE_AFTER_OPTIONAL_WORK * (deadline - now)
        self.is_optional_work_over = False
        self.share_left = 1.0
        """Of its work, from 1 down. It never grows, so the progress that a caller sees never steps back."""
        self._tokens_left = cost.tokens
        self.waiting_since: float | None = now
        """None once its first model call has begun."""
        self._arithmetic_seconds = cost.seconds(seconds_per_token=0)
        self._turns = turns
        self._turn: Future[None] | None = None
        self._is_stopped = False

    @property
    def tokens_left(self) -> float:
        """As estimated. It falls with each model call, and is raised if more rows come than were expected."""
        return self._tokens_left

    @tokens_left.setter
    def tokens_left(self, tokens: float) -> None:
        """The share that is left is spread over the tokens that are left, however many those turn out to be."""
        unforeseen = _UNFORESEEN_SHARE * max(self.cost.tokens, 1)
        if tokens < self._tokens_left:
            self.share_left *= (max(tokens, 0) + unforeseen) / (max(self._tokens_left, 0) + unforeseen)
        self._tokens_left = tokens

    def claim(self, now: float) -> Claim:
        """What it still needs. Its arithmetic is taken to shrink along with its tokens."""
        model_seconds = max(self.tokens_left, 1) * self.backend.seconds_per_token()
        work = model_seconds + self._arithmetic_seconds * self.share_left
        return Claim(work, self.due - now, self.is_urgent, self.is_promised)

    @contextmanager
    def working(self) -> Iterator[None]:
        """The request's thread does all of its work in this block, which holds a turn at arithmetic."""
        try:
            self.take_turn()
            yield
        finally:
            self.give_turn_back()

    def take_turn(self) -> None:
        """Wait for a turn at arithmetic. It raises if the request is stopped, before or meanwhile."""
        self.require_wanted()
        if self.cost.arithmetic > _SECONDS_WITHOUT_A_TURN:
            self._turn = self._turns.ask()
            with suppress(CancelledError):
                self._turn.result()
            self.require_wanted()

    def give_turn_back(self) -> None:
        """Let the next request do its arithmetic, if this one holds a turn."""
        turn = self._turn
        self._turn = None
        if turn and not turn.cancelled():
            self._turns.give_back()

    def stop(self) -> None:
        """Make the work end at its next model call or checkpoint. Any thread may call it."""
        self._is_stopped = True
        turn = self._turn
        if turn:
            turn.cancel()

    def require_wanted(self) -> None:
        """Raise if the request has been stopped."""
        if self._is_stopped:
            raise Unavailable("the request was stopped")


def no_time_for_optional_work() -> DeadlineExceeded:
    """What a job gets in the place of its optional rows, so that it answers with what it has."""
    return DeadlineExceeded("the deadline is near", field="timeout")


@dataclass(frozen=True)
class TicketRunner(Runner):
    """The `Runner` of an admitted request. While it waits for the model, another request gets its turn."""

    ticket: Ticket
    run_rows: Callable[[PendingRows], list[Any]]
    """The scheduler's `run`."""
    precision: Precision | None = None
    is_optional: bool = False

    def at(self, precision: Precision | None) -> "TicketRunner":
        return replace(self, precision=precision)

    def for_optional_work(self) -> "TicketRunner":
        return replace(self, is_optional=True)

    def run(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        self.ticket.give_turn_back()
        results = self.run_rows(PendingRows(self.ticket, graph, rows, queries, self.precision, self.is_optional))
        self.ticket.take_turn()
        return results

    def checkpoint(self) -> None:
        if self.is_optional and self.ticket.is_optional_work_over:
            raise no_time_for_optional_work()
        self.ticket.give_turn_back()
        self.ticket.take_turn()
