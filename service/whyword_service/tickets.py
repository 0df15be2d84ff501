"""An admitted request, as its own thread and the scheduler's both see it."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from whyword.backends.calls import Row
from whyword.backends.graphs import Arithmetic, GraphName
from whyword.backends.runner import Runner
from whyword.errors import Unavailable
from whyword.schema import Precision
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost
from whyword_service.admission import Claim
from whyword_service.turns import Turns

_SECONDS_WITHOUT_A_TURN = 0.02


@dataclass(eq=False)
class Order:
    """Rows for which a request's thread is waiting."""

    ticket: "Ticket"
    graph: GraphName
    rows: Sequence[Row]
    queries: Sequence[Any] = ()
    """For a backward graph, what is asked of each row."""
    precision: Precision | None = None
    results: list[Any] = field(default_factory=list)
    done: Future[list[Any]] = field(default_factory=Future)

    @cached_property
    def arithmetic(self) -> Arithmetic | None:
        return self.ticket.classifier.backend.arithmetic(self.graph, self.precision)

    @cached_property
    def token_cost(self) -> float:
        return self.ticket.classifier.backend.token_cost(self.graph, self.precision)


class Ticket:
    """The request's thread runs its rows with a `TicketRunner`, within `working`."""

    def __init__(
        self,
        classifier: Classifier,
        cost: Cost,
        *,
        urgent: bool,
        due: float,
        run: Callable[[Order], list[Any]],
        turns: Turns,
    ) -> None:
        self.classifier, self.cost, self.urgent, self.due = classifier, cost, urgent, due
        self.tokens_left = cost.tokens
        self._arithmetic_seconds = cost.seconds(seconds_per_token=0)
        self.guarded = True
        self.waiting_since: float | None = time.monotonic()
        self._run, self._turns = run, turns
        self._turn: Future[None] | None = None
        self._is_stopped = False

    @property
    def share_left(self) -> float:
        return min(1, max(0, self.tokens_left / max(self.cost.tokens, 1)))

    def claim(self, now: float) -> Claim:
        """Its arithmetic is taken to go along with its tokens."""
        in_model = max(self.tokens_left, 1) * self.classifier.backend.seconds_per_token()
        return Claim(in_model + self._arithmetic_seconds * self.share_left, self.due - now, self.urgent, self.guarded)

    @contextmanager
    def working(self) -> Iterator[None]:
        """The thread holds a turn at arithmetic, except while it waits for the model."""
        try:
            self._take_turn()
            yield
        finally:
            self._give_turn()

    def wait_for(self, order: Order) -> list[Any]:
        """A result for each row."""
        self._give_turn()
        results = self._run(order)
        self._take_turn()
        return results

    def checkpoint(self) -> None:
        self._give_turn()
        self._take_turn()

    def stop(self) -> None:
        """From any thread."""
        self._is_stopped = True
        if turn := self._turn:
            turn.cancel()

    def require_wanted(self) -> None:
        if self._is_stopped:
            raise Unavailable("the request was stopped")

    def _take_turn(self) -> None:
        self.require_wanted()
        if self.cost.arithmetic > _SECONDS_WITHOUT_A_TURN:
            self._turn = self._turns.ask()
            with suppress(CancelledError):
                self._turn.result()
            self.require_wanted()

    def _give_turn(self) -> None:
        turn, self._turn = self._turn, None
        if turn and not turn.cancelled():
            self._turns.give_back()


@dataclass(frozen=True)
class TicketRunner(Runner):
    """The `Runner` of an admitted request."""

    ticket: Ticket
    precision: Precision | None = None

    def at(self, precision: Precision | None) -> "TicketRunner":
        return TicketRunner(self.ticket, precision)

    def run(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        return self.ticket.wait_for(Order(self.ticket, graph, rows, queries, self.precision))

    def checkpoint(self) -> None:
        self.ticket.checkpoint()
