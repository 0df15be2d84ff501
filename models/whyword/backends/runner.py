"""How one request's rows reach an engine. The service puts its scheduler here."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from whyword.arrays import Floats
from whyword.backends.graphs import GraphName
from whyword.backends.onnx.backend import GateGradient, GateQuery, OnnxBackend, Trace
from whyword.backends.onnx.packing import TokenRow, count_tokens, split_calls
from whyword.errors import DeadlineExceeded
from whyword.schema import Precision

T = TypeVar("T")


class Runner(Protocol):
    """Runs any number of rows, in as many calls as they need, and blocks until they are done."""

    def at(self, precision: Precision | None) -> "Runner":
        """A runner for the same request, whose calls have that precision."""

    def logits(self, rows: Sequence[TokenRow]) -> Floats: ...

    def traces(self, rows: Sequence[TokenRow], labels: Sequence[int | None]) -> list[Trace]: ...

    def gate_gradients(self, rows: Sequence[TokenRow], queries: Sequence[GateQuery]) -> list[GateGradient]: ...

    def checkpoint(self) -> None:
        """Call it between steps of long arithmetic. It raises if the request is over, and may let others go first."""


KnownLogits = dict[Precision | None, dict[TokenRow, Floats]]


class CachingRunner:
    """Hands `runner` each distinct row once, and counts what it handed on. Runners may share `known_logits`."""

    def __init__(
        self, runner: Runner, known_logits: KnownLogits | None = None, precision: Precision | None = None
    ) -> None:
        self._runner = runner.at(precision)
        self._known_logits = {} if known_logits is None else known_logits
        self._logits = self._known_logits.setdefault(precision, {})
        self._traces: dict[tuple[TokenRow, int | None], Trace] = {}
        self.row_count = self.token_count = 0

    def at(self, precision: Precision | None) -> "CachingRunner":
        """It counts on its own."""
        return CachingRunner(self._runner, self._known_logits, precision)

    def logits(self, rows: Sequence[TokenRow]) -> Floats:
        self.checkpoint()  # A text that repeats itself can go a long way with no new row.
        new_rows = [row for row in dict.fromkeys(rows) if row not in self._logits]
        if new_rows:
            self._logits.update(zip(new_rows, self._runner.logits(new_rows), strict=True))
            self._count(new_rows)
        return np.array([self._logits[row] for row in rows])

    def traces(self, rows: Sequence[TokenRow], labels: Sequence[int | None]) -> list[Trace]:
        self.checkpoint()
        keys = list(zip(rows, labels, strict=True))
        new_keys = [key for key in dict.fromkeys(keys) if key not in self._traces]
        if new_keys:
            new_rows, new_labels = zip(*new_keys, strict=True)
            self._traces.update(zip(new_keys, self._runner.traces(new_rows, new_labels), strict=True))
            self._count(new_rows)
        return [self._traces[key] for key in keys]

    def gate_gradients(self, rows: Sequence[TokenRow], queries: Sequence[GateQuery]) -> list[GateGradient]:
        self._count(rows)
        return self._runner.gate_gradients(rows, queries)

    def checkpoint(self) -> None:
        self._runner.checkpoint()

    def adopt(self, rows: Sequence[TokenRow], traces: Sequence[Trace]) -> None:
        """Take over traces of the rows' predicted labels. They hold the rows' logits too."""
        for row, trace in zip(rows, traces, strict=True):
            self._traces[row, None] = self._traces[row, int(trace.logits.argmax())] = trace
            self._logits[row] = trace.logits
        self._count(list(dict.fromkeys(rows)))

    def assume(self, rows: Sequence[TokenRow], logits: Floats) -> None:
        """Take these for the rows' logits, which another runner has counted."""
        self._logits.update(zip(rows, logits, strict=True))

    def _count(self, rows: Sequence[TokenRow]) -> None:
        self.row_count += len(rows)
        self.token_count += count_tokens(rows)


class DirectRunner:
    """Calls the engine from the caller's thread, and stops at the first call or checkpoint after `timeout` seconds."""

    def __init__(self, engine: OnnxBackend, timeout: float | None = None) -> None:
        self._engine, self._timeout = engine, timeout
        self._began = time.monotonic()
        self._precision: Precision | None = None

    def at(self, precision: Precision | None) -> "DirectRunner":
        twin = copy.copy(self)
        twin._precision = precision
        return twin

    def logits(self, rows: Sequence[TokenRow]) -> Floats:
        calls = list(self._calls("forward", rows))
        by_call = []
        for call in calls:
            self.checkpoint()
            by_call.append(self._engine.logits([rows[index] for index in call], self._precision))
        if not calls:
            return np.empty(0)
        return np.concatenate(by_call)[np.argsort(np.concatenate(calls))]

    def traces(self, rows: Sequence[TokenRow], labels: Sequence[int | None]) -> list[Trace]:
        def run(call: list[int]) -> list[Trace]:
            own_labels = [labels[index] for index in call]
            return self._engine.traces([rows[index] for index in call], own_labels, self._precision)

        return self._run("lrp", rows, run)

    def gate_gradients(self, rows: Sequence[TokenRow], queries: Sequence[GateQuery]) -> list[GateGradient]:
        def run(call: list[int]) -> list[GateGradient]:
            own_queries = [queries[index] for index in call]
            return self._engine.gate_gradients([rows[index] for index in call], own_queries, self._precision)

        return self._run("ig", rows, run)

    def checkpoint(self) -> None:
        if self._timeout is not None and time.monotonic() - self._began > self._timeout:
            raise DeadlineExceeded(f"the work took more than {self._timeout:g} s; allow more time", field="timeout")

    def _calls(self, graph: GraphName, rows: Sequence[TokenRow]) -> Iterator[list[int]]:
        return split_calls(rows, self._engine.budget(graph, self._precision))

    def _run(self, graph: GraphName, rows: Sequence[TokenRow], run: Callable[[list[int]], list[T]]) -> list[T]:
        results: dict[int, T] = {}
        for call in self._calls(graph, rows):
            self.checkpoint()
            results.update(zip(call, run(call), strict=True))
        return [results[index] for index in range(len(rows))]
