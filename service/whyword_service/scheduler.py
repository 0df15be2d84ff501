"""The queue of admitted requests, and the threads that make every model call for them."""

import math
import threading
from collections import deque
from typing import Any

from whyword.backends.backend import Backend
from whyword.backends.calls import count_tokens
from whyword.backends.onnx.devices import thread_count
from whyword.errors import ModelFailed, Unavailable
from whyword.tasks.cost import Cost
from whyword_service.admission import Claim, admit_claim, margin_for, queue_is_full, shortfall, total_work
from whyword_service.clock import Clock
from whyword_service.metrics import Metrics
from whyword_service.shared_calls import SharedCall
from whyword_service.spans import JobTrace
from whyword_service.tickets import PendingRows, Ticket, no_time_for_optional_work
from whyword_service.turns import Turns

_CORES_A_TURN = 4
_MOST_TURNS = 4
_SMALL_BYTES = 2**20
"""A request that needs no more memory is never kept out by the memory of others."""
_LEEWAY = 0.1
"""How far urgent work may eat into the margin before long work goes ahead of it."""
_SECONDS_FOR_THE_LAST_CALL = 5
"""How long `close` waits for a call in progress. A wrapped function may never return."""


class Scheduler:
    """Urgent requests go first. Long ones take turns, except that one close to its deadline goes ahead.

    One thread makes the slow calls, of very long rows, and another all the rest.
    """

    def __init__(
        self, metrics: Metrics, clock: Clock, *, max_requests: int, max_seconds: float | None, max_bytes: int
    ) -> None:
        self._metrics = metrics
        self._clock = clock
        self._max_requests = max_requests
        self._max_seconds = max_seconds or math.inf
        self._max_bytes = max_bytes
        self._turns = Turns(min(_MOST_TURNS, math.ceil(thread_count() / _CORES_A_TURN)))
        self._changed = threading.Condition()
        self._tickets: set[Ticket] = set()
        self._traces: dict[Ticket, JobTrace] = {}
        self._waiting: deque[PendingRows] = deque()
        self._is_closed = False
        metrics.queue_requests.set_function(lambda: len(self._tickets))
        metrics.queue_seconds.set_function(lambda: total_work(self._claims()))
        self._threads = [
            threading.Thread(target=self._serve, args=[slow_calls], name="whyword-scheduler", daemon=True)
            for slow_calls in (False, True)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def is_empty(self) -> bool:
        """Whether no request is admitted."""
        return not self._tickets

    @property
    def is_full(self) -> bool:
        """Whether as many requests are admitted as may be."""
        return len(self._tickets) >= self._max_requests

    def require_place(self) -> None:
        """Raise `Overloaded` if the queue is full."""
        if self.is_full:
            raise queue_is_full()

    def admit(self, backend: Backend, cost: Cost, *, is_urgent: bool, deadline: float) -> Ticket:
        """Take on a request, or raise `Overloaded`. `release` must follow."""
        now = self._clock.now()
        ticket = Ticket(backend, cost, is_urgent=is_urgent, now=now, deadline=deadline, turns=self._turns)
        idle_work = cost.seconds(backend.idle_seconds_per_token())
        with self._changed:
            self.require_place()
            self._require_memory(cost)
            claim = admit_claim(ticket.claim(now), self._claims(), idle_work=idle_work, max_backlog=self._max_seconds)
            ticket.is_promised = claim.is_promised
            self._tickets.add(ticket)
        return ticket

    def report_calls(self, ticket: Ticket, trace: JobTrace) -> None:
        """Tell `trace` of each model call with the ticket's rows, until the ticket is released."""
        with self._changed:
            self._traces[ticket] = trace

    def run(self, pending: PendingRows) -> list[Any]:
        """Block a request's thread until there is a result for each of its rows."""
        ticket = pending.ticket
        tokens = count_tokens(pending.rows) * pending.token_cost
        with self._changed:
            ticket.require_wanted()
            if not pending.rows:
                return []
            if pending.is_optional and ticket.is_optional_work_over:
                raise no_time_for_optional_work()
            if pending.is_optional and tokens > ticket.tokens_left:
                ticket.is_promised = False  # It has had what it was admitted with, and may not make another late.
            ticket.tokens_left = max(ticket.tokens_left, tokens)  # The estimate may have been too low.
            self._waiting.append(pending)
            self._changed.notify_all()
        return pending.done.result()

    def end_optional_work(self, ticket: Ticket) -> None:
        """Have the request answer without the rest of it, even if a call with its rows is in progress."""
        with self._changed:
            ticket.is_optional_work_over = True
            needless = [pending for pending in self._waiting if pending.ticket is ticket and pending.is_optional]
            for pending in needless:
                self._finish(pending, no_time_for_optional_work())

    def release(self, ticket: Ticket) -> None:
        """Give up the ticket's place. Work that it still has stops at its next model call or checkpoint."""
        with self._changed:
            self._tickets.discard(ticket)
            self._traces.pop(ticket, None)
            ticket.stop()
            abandoned = [pending for pending in self._waiting if pending.ticket is ticket]
            for pending in abandoned:
                self._finish(pending, Unavailable("the request was stopped"))

    def close(self) -> None:
        """Stop every request, and the threads."""
        with self._changed:
            self._is_closed = True
            for ticket in list(self._tickets):
                self.release(ticket)
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(_SECONDS_FOR_THE_LAST_CALL)

    def _require_memory(self, cost: Cost) -> None:
        if cost.memory <= _SMALL_BYTES:
            return
        held_bytes = sum(ticket.cost.memory for ticket in self._tickets)
        if held_bytes + cost.memory > self._max_bytes:
            raise queue_is_full()

    def _claims(self) -> list[Claim]:
        with self._changed:
            now = self._clock.now()
            return [ticket.claim(now) for ticket in self._tickets]

    def _serve(self, slow_calls: bool) -> None:
        while self._serve_one_call(slow_calls):
            pass

    def _serve_one_call(self, slow_calls: bool) -> bool:
        """False once it is closed. Each call has its own frame, so that no rows are kept while the thread waits."""

        def for_this_thread() -> list[PendingRows]:
            return [pending for pending in self._waiting if pending.has_slow_calls == slow_calls]

        with self._changed:
            self._changed.wait_for(lambda: for_this_thread() or self._is_closed)
            if self._is_closed:
                return False
            in_order = self._by_priority(for_this_thread())
            shared = SharedCall(in_order)
            # The leader goes to the back, so that requests of one priority take turns.
            self._waiting.remove(in_order[0])
            self._waiting.append(in_order[0])
        self._record(shared)
        try:
            results = self._run_traced(shared)
        except BaseException as error:  # It belongs to the requests, and the scheduler must outlive it.
            self._fail(shared, error)
        else:
            self._hand_out(shared, results)
        return True

    def _run_traced(self, shared: SharedCall) -> list[Any]:
        traces = []
        for pending, place in shared.parts:
            if trace := self._traces.get(pending.ticket):
                rows = shared.call.rows[place]
                trace.begin_call(rows=len(rows), tokens=count_tokens(rows))
                traces.append(trace)
        try:
            return shared.run()
        finally:
            for trace in traces:
                trace.end_call()

    def _by_priority(self, waiting: list[PendingRows]) -> list[PendingRows]:
        """Urgent rows first. But if that order or taking turns could make a request late, the nearest deadline."""
        waiting = sorted(waiting, key=lambda pending: not pending.ticket.is_urgent)
        has_urgent_work = waiting[0].ticket.is_urgent
        has_long_work = not waiting[-1].ticket.is_urgent
        margin = margin_for(len(self._tickets))
        if has_urgent_work:
            margin -= _LEEWAY
        if has_long_work and shortfall(self._claims(), margin) > 0:
            waiting.sort(key=lambda pending: (not pending.ticket.is_promised, pending.ticket.due))
        return waiting

    def _hand_out(self, shared: SharedCall, results: list[Any]) -> None:
        with self._changed:
            for pending, place in shared.parts:
                pending.ticket.tokens_left -= count_tokens(shared.call.rows[place]) * pending.token_cost
                pending.results += results[place]
                if len(pending.results) == len(pending.rows):
                    self._finish(pending)

    def _fail(self, shared: SharedCall, error: BaseException) -> None:
        if not isinstance(error, Exception):  # Such as a wrapped function's `sys.exit`, which would end the service.
            error = ModelFailed(f"{shared.backend.description.name} raised {type(error).__name__}")
        with self._changed:
            for part in shared.parts:
                self._finish(part.pending, error)

    def _finish(self, pending: PendingRows, error: Exception | None = None) -> None:
        if pending.done.done():  # Its request was stopped during the call.
            return
        self._waiting.remove(pending)
        if error is None:
            pending.done.set_result(pending.results)
        else:
            pending.done.set_exception(error)

    def _record(self, shared: SharedCall) -> None:
        metrics = self._metrics
        call = shared.call
        model_name = shared.backend.description.name
        metrics.rows.labels(model_name).inc(len(call.rows))
        metrics.tokens.labels(model_name).inc(call.tokens)
        metrics.fill.labels(model_name).observe(min(1, call.tokens / call.budget.tokens))
        metrics.sharing.labels(model_name).observe(len(shared.parts))
        for part in shared.parts:
            ticket = part.pending.ticket
            if ticket.waiting_since is not None:
                priority = "urgent" if ticket.is_urgent else "long"
                metrics.wait.labels(priority).observe(self._clock.now() - ticket.waiting_since)
                ticket.waiting_since = None
