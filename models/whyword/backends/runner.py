"""How one request's rows reach a backend. The service puts its scheduler here."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.backends.backend import Backend
from whyword.backends.calls import Row, count_tokens, split_calls
from whyword.backends.graphs import GateGradient, GateQuery, GraphName, Trace
from whyword.errors import DeadlineExceeded
from whyword.schema import Precision

KnownLogits = dict[Precision | None, dict[Row, Floats]]


class Runner(ABC):
    """Runs any number of rows, in as many calls as they need, and blocks until they are done."""

    @abstractmethod
    def at(self, precision: Precision | None) -> "Runner":
        """A runner for the same request, whose calls have that precision."""

    @abstractmethod
    def run(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        """A result for each row, as from `Backend.call`."""

    @abstractmethod
    def checkpoint(self) -> None:
        """Call it between steps of long arithmetic. It raises if the request is over, and may let others go first."""

    def for_optional_work(self) -> "Runner":
        """A runner for work that the reply can do without. It raises `DeadlineExceeded` while a reply can still go."""
        return self

    def logits(self, rows: Sequence[Row]) -> Floats:
        """[rows, labels]."""
        return np.array(self.run("forward", rows))

    def traces(self, rows: Sequence[Row], labels: Sequence[int | None]) -> list[Trace]:
        """A label of None stands for the row's predicted one."""
        return self.run("lrp", rows, labels)

    def gate_gradients(self, rows: Sequence[Row], queries: Sequence[GateQuery]) -> list[GateGradient]:
        """One for each row and its query."""
        return self.run("ig", rows, queries)


@dataclass(frozen=True)
class DirectRunner(Runner):
    """Calls the backend from the caller's thread, and stops at the first call or checkpoint after `timeout` seconds."""

    backend: Backend
    timeout: float | None = None
    precision: Precision | None = None
    began: float = field(default_factory=time.monotonic)

    def at(self, precision: Precision | None) -> "DirectRunner":
        return replace(self, precision=precision)

    def run(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        results: dict[int, Any] = {}
        for indices in split_calls(rows, self.backend.budget(graph, self.precision)):
            self.checkpoint()
            own_rows = [rows[index] for index in indices]
            own_queries = [queries[index] for index in indices] if queries else []
            own_results = self.backend.call(graph, own_rows, own_queries, self.precision)
            results.update(zip(indices, own_results, strict=True))
        return [results[index] for index in range(len(rows))]

    def checkpoint(self) -> None:
        if self.timeout is not None and time.monotonic() - self.began > self.timeout:
            raise DeadlineExceeded(f"the work took more than {self.timeout:g} s; allow more time", field="timeout")


class CachingRunner(Runner):
    """Hands `runner` each distinct row once, and counts what it handed on. Runners may share `known_logits`."""

    def __init__(
        self, runner: Runner, known_logits: KnownLogits | None = None, precision: Precision | None = None
    ) -> None:
        self._runner = runner.at(precision)
        self._precision = precision
        self._known_logits = {} if known_logits is None else known_logits
        self._logits = self._known_logits.setdefault(precision, {})
        self._traces: dict[tuple[Row, int | None], Trace] = {}
        self.row_count = 0
        self.token_count = 0

    def at(self, precision: Precision | None) -> "CachingRunner":
        """It counts on its own."""
        return CachingRunner(self._runner, self._known_logits, precision)

    def for_optional_work(self) -> "CachingRunner":
        """It counts on its own."""
        return CachingRunner(self._runner.for_optional_work(), self._known_logits, self._precision)

    def run(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        self.checkpoint()  # A text that repeats itself can go a long way with no new row.
        if graph == "forward":
            return self._cached_logits(rows)
        if graph == "lrp":
            return self._cached_traces(rows, queries)
        return self._hand_on(graph, rows, queries)

    def checkpoint(self) -> None:
        self._runner.checkpoint()

    def adopt(self, rows: Sequence[Row], traces: Sequence[Trace]) -> None:
        """Take over traces of the rows' predicted labels. They hold the rows' logits too."""
        for row, trace in zip(rows, traces, strict=True):
            predicted_label = int(trace.logits.argmax())
            self._traces[row, None] = trace
            self._traces[row, predicted_label] = trace
            self._logits[row] = trace.logits
        self._count(list(dict.fromkeys(rows)))

    def forget_traced_logits(self) -> None:
        """Drop those that `adopt` took over, whose last digits may differ from the forward graph's."""
        for row, _ in self._traces:
            self._logits.pop(row, None)

    def assume(self, rows: Sequence[Row], logits: Floats) -> None:
        """Take these for the rows' logits, which another runner has counted."""
        self._logits.update(zip(rows, logits, strict=True))

    def _cached_logits(self, rows: Sequence[Row]) -> list[Floats]:
        new_rows = [row for row in dict.fromkeys(rows) if row not in self._logits]
        if new_rows:
            new_logits = self._hand_on("forward", new_rows)
            self._logits.update(zip(new_rows, new_logits, strict=True))
        return [self._logits[row] for row in rows]

    def _cached_traces(self, rows: Sequence[Row], labels: Sequence[int | None]) -> list[Trace]:
        keys = list(zip(rows, labels, strict=True))
        new_keys = [key for key in dict.fromkeys(keys) if key not in self._traces]
        if new_keys:
            new_rows, new_labels = zip(*new_keys, strict=True)
            new_traces = self._hand_on("lrp", new_rows, new_labels)
            self._traces.update(zip(new_keys, new_traces, strict=True))
        return [self._traces[key] for key in keys]

    def _hand_on(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        self._count(rows)
        return self._runner.run(graph, rows, queries)

    def _count(self, rows: Sequence[Row]) -> None:
        self.row_count += len(rows)
        self.token_count += count_tokens(rows)
