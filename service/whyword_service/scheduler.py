"""One thread that makes every model call, filling each from the rows of all waiting requests."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.engine import TOKEN_COST, Engine, GateGradient, GateQuery, GraphName, Trace
from whyword.backends.onnx.packing import Call, Row, count_tokens
from whyword.backends.onnx.runner import backward_budget
from whyword.errors import Error, Overloaded, Unavailable
from whyword.tasks.classifier import Classifier
from whyword_service.admission import LEEWAY, SPARE, URGENT_RESERVE, Claim, margin, shortfall
from whyword_service.metrics import Metrics

_FULL = "the queue is full; retry after the delay in Retry-After"


@dataclass(eq=False)
class _Order:
    """Rows for which a request's thread is waiting."""

    ticket: "Ticket"
    graph: GraphName
    rows: Sequence[Row]
    queries: Sequence[Any] = ()
    """For a backward graph, what is asked of each row."""
    results: list[Any] = field(default_factory=list)
    done: Future[list[Any]] = field(default_factory=Future)


@dataclass(eq=False)
class Ticket:
    """An admitted request. Its thread uses it as the `Runner`."""

    scheduler: "Scheduler"
    classifier: Classifier
    tokens_left: float
    urgent: bool
    due: float
    guarded: bool = True
    waiting_since: float | None = field(default_factory=time.monotonic)
    stopped: Error | None = None

    def logits(self, rows: Sequence[Row]) -> Floats:
        return np.array(self.scheduler.run(_Order(self, "forward", rows)))

    def traces(self, rows: Sequence[Row], labels: Sequence[int | None]) -> list[Trace]:
        return self.scheduler.run(_Order(self, "lrp", rows, labels))

    def gate_gradients(self, rows: Sequence[Row], queries: Sequence[GateQuery]) -> list[GateGradient]:
        return self.scheduler.run(_Order(self, "ig", rows, queries))

    def claim(self, now: float) -> Claim:
        work = max(self.tokens_left, 1) * self.classifier.engine.seconds_per_token()
        return Claim(work, self.due - now, self.urgent, self.guarded)


class Scheduler:
    """Urgent requests go first. Long ones take turns, except that one close to its deadline goes ahead."""

    def __init__(self, metrics: Metrics, *, max_requests: int, max_seconds: float | None = None) -> None:
        self._metrics, self._max_requests, self._max_seconds = metrics, max_requests, max_seconds or math.inf
        self._changed = threading.Condition()
        self._tickets: set[Ticket] = set()
        self._orders: deque[_Order] = deque()
        self._closed = False
        metrics.queue_requests.set_function(lambda: len(self._tickets))
        metrics.queue_seconds.set_function(lambda: sum(claim.work for claim in self._claims()))
        self._thread = threading.Thread(target=self._serve, name="whyword-scheduler", daemon=True)
        self._thread.start()

    def admit(self, classifier: Classifier, tokens: float, *, urgent: bool, timeout: float) -> Ticket:
        """Take on a request, or raise `Overloaded`. `release` must follow."""
        now = time.monotonic()
        ticket = Ticket(self, classifier, tokens, urgent, due=now + timeout * (1 - SPARE))
        with self._changed:
            if len(self._tickets) >= self._max_requests:
                raise Overloaded(_FULL)
            claims, new, factor = self._claims(), ticket.claim(now), margin(len(self._tickets))
            ahead = [claim for claim in claims if claim.urgent or not urgent]
            backlog = new.work + sum(claim.work for claim in ahead)
            reserved = urgent and backlog <= URGENT_RESERVE
            others = ahead if reserved else claims
            late = max(shortfall([*others, new], factor), backlog - self._max_seconds)
            # Waiting cannot help a request that is late by itself, so with nothing ahead it runs at its own risk.
            if not ahead and (shortfall([new], factor) > 0 or new.work > self._max_seconds):
                ticket.guarded = False
                late = shortfall([*others, ticket.claim(now)], factor)
            if late > 0:
                error = Overloaded(_FULL)
                error.retry_after = max(1, math.ceil(min(late, sum(claim.work for claim in claims))))
                raise error
            self._tickets.add(ticket)
        return ticket

    def release(self, ticket: Ticket) -> None:
        """Give up the ticket's place. Work that it still has stops after the current model call."""
        with self._changed:
            self._tickets.discard(ticket)
            ticket.stopped = Unavailable("the request was stopped")
            for order in [order for order in self._orders if order.ticket is ticket]:
                self._finish(order, ticket.stopped)

    def run(self, order: _Order) -> list[Any]:
        tokens = count_tokens(order.rows) * TOKEN_COST[order.graph]
        with self._changed:
            if order.ticket.stopped:
                raise order.ticket.stopped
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
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._orders or self._closed)
                if self._closed:
                    return
                call, shares = self._fill()
            self._call(call, shares)

    def _fill(self) -> tuple[Call, dict[_Order, int]]:
        """The next call, and how many of its rows each order has."""
        orders = sorted(self._orders, key=lambda order: not order.ticket.urgent)
        # Long requests stop taking turns when time is short, and pass even urgent ones when they would else be late.
        factor = margin(len(self._tickets)) - (LEEWAY if orders[0].ticket.urgent else 0)
        if not orders[-1].ticket.urgent and shortfall(self._claims(), factor) > 0:
            orders.sort(key=lambda order: (not order.ticket.guarded, order.ticket.due))
        first = orders[0]
        engine = first.ticket.classifier.engine
        device = engine.device
        # Everything that arrives waits for the call in progress, so only many urgent requests together get a large one.
        budget = device.budget if first.ticket.urgent else device.shared_budget
        if first.graph != "forward":
            budget = min(budget, backward_budget(device))
        call = Call(budget, padded=engine.padded)
        shares: dict[_Order, int] = {}
        for order in orders:
            alike = order.ticket.classifier.engine is engine and order.graph == first.graph
            if not alike or (order.ticket.urgent != first.ticket.urgent and not device.rows_ride_free):
                continue
            limit, rows = call.tokens + device.shared_budget, len(call.rows)
            for index in range(len(order.results), len(order.rows)):
                row = order.rows[index]
                if (len(call.rows) > rows and call.tokens + len(row.ids) > limit) or not call.add(row):
                    break
            if len(call.rows) > rows:
                shares[order] = len(call.rows) - rows
        self._orders.remove(first)
        self._orders.append(first)
        return call, shares

    def _call(self, call: Call, shares: dict[_Order, int]) -> None:
        leader = next(iter(shares))
        classifier = leader.ticket.classifier
        self._record(classifier.name, call, shares)
        queries = [
            query
            for order, count in shares.items()
            for query in order.queries[len(order.results) : len(order.results) + count]
        ]
        try:
            results = _run_graph(classifier.engine, leader.graph, call.rows, queries)
        except Exception as error:  # It belongs to the requests, and the scheduler must outlive it.
            with self._changed:
                for order in shares:
                    self._finish(order, error)
            return
        with self._changed:
            first = 0
            for order, count in shares.items():
                tokens = count_tokens(call.rows[first : first + count])
                order.ticket.tokens_left -= tokens * TOKEN_COST[order.graph]
                order.results += results[first : first + count]
                first += count
                if len(order.results) == len(order.rows):
                    self._finish(order)

    def _finish(self, order: _Order, error: Exception | None = None) -> None:
        if not order.done.done():
            self._orders.remove(order)
            if error:
                order.done.set_exception(error)
            else:
                order.done.set_result(order.results)

    def _record(self, model: str, call: Call, shares: dict[_Order, int]) -> None:
        metrics = self._metrics
        metrics.rows.labels(model).inc(len(call.rows))
        metrics.tokens.labels(model).inc(call.tokens)
        metrics.fill.labels(model).observe(min(1, call.tokens / call.budget))
        metrics.sharing.labels(model).observe(len(shares))
        for ticket in (order.ticket for order in shares):
            if ticket.waiting_since is not None:
                priority = "urgent" if ticket.urgent else "long"
                metrics.wait.labels(priority).observe(time.monotonic() - ticket.waiting_since)
                ticket.waiting_since = None


def _run_graph(engine: Engine, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any]) -> list[Any]:
    """A result for each row."""
    if graph == "lrp":
        return engine.traces(rows, queries)
    if graph == "ig":
        return engine.gate_gradients(rows, queries)
    return list(engine.logits(rows))
