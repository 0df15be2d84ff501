"""One thread that makes every model call, filling each from the rows of all waiting requests."""

import math
import threading
import time
from collections import deque
from typing import Any

from whyword.backends.calls import ModelCall, count_tokens
from whyword.backends.onnx.devices import thread_count
from whyword.backends.pace import RECENT_SECONDS
from whyword.errors import Overloaded, Unavailable
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost
from whyword_service.admission import LEEWAY, SMALL_BYTES, SPARE, URGENT_RESERVE, Claim, margin, shortfall
from whyword_service.metrics import Metrics
from whyword_service.tickets import Order, Ticket
from whyword_service.turns import Turns

_MOST_TURNS = 4


class Scheduler:
    """Urgent requests go first. Long ones take turns, except that one close to its deadline goes ahead."""

    def __init__(self, metrics: Metrics, *, max_requests: int, max_seconds: float | None, max_bytes: int) -> None:
        self._metrics, self._max_requests, self._max_seconds = metrics, max_requests, max_seconds or math.inf
        self._max_bytes = max_bytes
        self._turns = Turns(min(_MOST_TURNS, math.ceil(thread_count() / 4)))
        self._changed = threading.Condition()
        self._tickets: set[Ticket] = set()
        self._orders: deque[Order] = deque()
        self._closed = False
        metrics.queue_requests.set_function(lambda: len(self._tickets))
        metrics.queue_seconds.set_function(lambda: sum(claim.work for claim in self._claims()))
        self._thread = threading.Thread(target=self._serve, name="whyword-scheduler", daemon=True)
        self._thread.start()

    @property
    def is_empty(self) -> bool:
        return not self._tickets

    @property
    def is_full(self) -> bool:
        return len(self._tickets) >= self._max_requests

    def require_place(self) -> None:
        if self.is_full:
            raise _overloaded(seconds=1)

    def admit(self, classifier: Classifier, cost: Cost, *, urgent: bool, timeout: float) -> Ticket:
        """Take on a request, or raise `Overloaded`. `release` must follow."""
        now = time.monotonic()
        due = now + timeout * (1 - SPARE)
        ticket = Ticket(classifier, cost, urgent=urgent, due=due, run=self._run, turns=self._turns)
        with self._changed:
            self.require_place()
            self._require_memory(cost)
            self._require_time(ticket, now)
            self._tickets.add(ticket)
        return ticket

    def release(self, ticket: Ticket) -> None:
        """Give up the ticket's place. Work that it still has stops at its next model call or checkpoint."""
        with self._changed:
            self._tickets.discard(ticket)
            ticket.stop()
            for order in [order for order in self._orders if order.ticket is ticket]:
                self._finish(order, Unavailable("the request was stopped"))

    def _require_memory(self, cost: Cost) -> None:
        if cost.memory <= SMALL_BYTES:
            return
        held_bytes = sum(ticket.cost.memory for ticket in self._tickets)
        if held_bytes + cost.memory > self._max_bytes:
            raise _overloaded(seconds=1)

    def _require_time(self, ticket: Ticket, now: float) -> None:
        claims, new, factor = self._claims(), ticket.claim(now), margin(len(self._tickets))
        ahead = [claim for claim in claims if claim.urgent or not new.urgent]
        backlog = new.work + sum(claim.work for claim in ahead)
        reserved = new.urgent and backlog <= URGENT_RESERVE
        others = ahead if reserved else claims
        late = max(shortfall([*others, new], factor), backlog - self._max_seconds)
        if not ahead and (shortfall([new], factor) > 0 or new.work > self._max_seconds):
            idle_work = ticket.cost.seconds(ticket.classifier.backend.idle_seconds_per_token())
            if idle_work * factor <= new.time_left < new.work:  # It would fit but for the load on the machine.
                raise _overloaded(seconds=RECENT_SECONDS)
            # Waiting cannot help a request that is late by itself, so with nothing ahead it runs at its own risk.
            ticket.guarded = False
            late = shortfall([*others, ticket.claim(now)], factor)
        if late > 0:
            raise _overloaded(seconds=min(late, sum(claim.work for claim in claims)))

    def _run(self, order: Order) -> list[Any]:
        tokens = count_tokens(order.rows) * order.token_cost
        with self._changed:
            order.ticket.require_wanted()
            if not order.rows:
                return []
            order.ticket.tokens_left = max(order.ticket.tokens_left, tokens)  # The estimate may have been too low.
            self._orders.append(order)
            self._changed.notify()
        return order.done.result()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for ticket in list(self._tickets):
                self.release(ticket)
            self._changed.notify()
        self._thread.join()

    def _claims(self) -> list[Claim]:
        with self._changed:
            now = time.monotonic()
            return [ticket.claim(now) for ticket in self._tickets]

    def _serve(self) -> None:
        while self._serve_one_call():
            pass

    def _serve_one_call(self) -> bool:
        """False once it is closed. With a frame for each call, no request's rows are kept while the thread waits."""
        with self._changed:
            self._changed.wait_for(lambda: self._orders or self._closed)
            if self._closed:
                return False
            call, shares = self._fill()
        self._call(call, shares)
        return True

    def _fill(self) -> tuple[ModelCall, dict[Order, int]]:
        """The next call, and how many of its rows each order has."""
        orders = sorted(self._orders, key=lambda order: not order.ticket.urgent)
        # Long requests stop taking turns when time is short, and pass even urgent ones when they would else be late.
        factor = margin(len(self._tickets)) - (LEEWAY if orders[0].ticket.urgent else 0)
        if not orders[-1].ticket.urgent and shortfall(self._claims(), factor) > 0:
            orders.sort(key=lambda order: (not order.ticket.guarded, order.ticket.due))
        first = orders[0]
        engine = first.ticket.classifier.backend
        # Everything that arrives waits for the call in progress, so only many urgent requests together get a large one.
        call = ModelCall(engine.budget(first.graph, first.precision, shared=not first.ticket.urgent))
        share_of_each = engine.budget(first.graph, first.precision, shared=True).tokens
        shares: dict[Order, int] = {}
        for order in orders if engine.shares_calls else [first]:
            same_graph = order.ticket.classifier.backend is engine and order.graph == first.graph
            alike = same_graph and order.arithmetic == first.arithmetic
            if not alike or (order.ticket.urgent != first.ticket.urgent and not engine.rows_ride_free):
                continue
            limit, rows = call.tokens + share_of_each, len(call.rows)
            for index in range(len(order.results), len(order.rows)):
                row = order.rows[index]
                if (len(call.rows) > rows and call.tokens + row.size > limit) or not call.add(row):
                    break
            if len(call.rows) > rows:
                shares[order] = len(call.rows) - rows
        self._orders.remove(first)
        self._orders.append(first)
        return call, shares

    def _call(self, call: ModelCall, shares: dict[Order, int]) -> None:
        leader = next(iter(shares))
        classifier = leader.ticket.classifier
        self._record(classifier.name, call, shares)
        queries = [
            query
            for order, count in shares.items()
            for query in order.queries[len(order.results) : len(order.results) + count]
        ]
        try:
            results = classifier.backend.call(leader.graph, call.rows, queries, leader.precision)
        except Exception as error:  # It belongs to the requests, and the scheduler must outlive it.
            with self._changed:
                for order in shares:
                    self._finish(order, error)
            return
        with self._changed:
            first = 0
            for order, count in shares.items():
                tokens = count_tokens(call.rows[first : first + count])
                order.ticket.tokens_left -= tokens * order.token_cost
                order.results += results[first : first + count]
                first += count
                if len(order.results) == len(order.rows):
                    self._finish(order)

    def _finish(self, order: Order, error: Exception | None = None) -> None:
        if not order.done.done():
            self._orders.remove(order)
            if error:
                order.done.set_exception(error)
            else:
                order.done.set_result(order.results)

    def _record(self, model: str, call: ModelCall, shares: dict[Order, int]) -> None:
        metrics = self._metrics
        metrics.rows.labels(model).inc(len(call.rows))
        metrics.tokens.labels(model).inc(call.tokens)
        metrics.fill.labels(model).observe(min(1, call.tokens / call.budget.tokens))
        metrics.sharing.labels(model).observe(len(shares))
        for ticket in (order.ticket for order in shares):
            if ticket.waiting_since is not None:
                priority = "urgent" if ticket.urgent else "long"
                metrics.wait.labels(priority).observe(time.monotonic() - ticket.waiting_since)
                ticket.waiting_since = None


def _overloaded(*, seconds: float) -> Overloaded:
    error = Overloaded("the queue is full; retry after the delay in Retry-After")
    error.retry_after = max(1, math.ceil(seconds))
    return error
