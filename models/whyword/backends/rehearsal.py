"""Letting many small jobs share model calls, so that a batch fills a GPU.

A job is rehearsed: it runs until it asks the model something new, and is stopped there. What all jobs asked is then
run together. When a job runs for real it asks the same, and gets the answers that were kept.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from whyword.arrays import Floats
from whyword.backends.graphs import GraphName
from whyword.backends.onnx.backend import GateGradient, GateQuery, OnnxBackend, Trace
from whyword.backends.onnx.packing import TokenRow, count_tokens
from whyword.backends.runner import DirectRunner, Runner
from whyword.schema import Precision


class Job(Protocol):
    def run(self, runner: Runner, /) -> object:
        """It may be called again, and then asks for the same rows."""


@dataclass(frozen=True)
class _Question:
    """What a job asks of its runner at once."""

    graph: GraphName
    precision: Precision | None
    rows: tuple[TokenRow, ...]
    query_keys: tuple[Hashable, ...] = ()
    queries: Sequence[Any] = field(default=(), compare=False)


class _UnansweredError(Exception):
    def __init__(self, question: _Question) -> None:
        self.question = question


@dataclass(frozen=True)
class PreparedRunner:
    """Gives the `answers` that it has, a result for each row, and hands every other question to `runner`."""

    answers: Mapping[_Question, list[Any]]
    runner: Runner | None = None
    """None in a rehearsal."""
    precision: Precision | None = None

    def backed_by(self, runner: Runner) -> Runner:
        return replace(self, runner=runner) if self.answers else runner

    def at(self, precision: Precision | None) -> "PreparedRunner":
        return replace(self, precision=precision)

    def logits(self, rows: Sequence[TokenRow]) -> Floats:
        return np.array(self._answer(_Question("forward", self.precision, tuple(rows))))

    def traces(self, rows: Sequence[TokenRow], labels: Sequence[int | None]) -> list[Trace]:
        return self._answer(_Question("lrp", self.precision, tuple(rows), tuple(labels), labels))

    def gate_gradients(self, rows: Sequence[TokenRow], queries: Sequence[GateQuery]) -> list[GateGradient]:
        keys = tuple((query.label, query.gates.tobytes()) for query in queries)
        return self._answer(_Question("ig", self.precision, tuple(rows), keys, queries))

    def checkpoint(self) -> None:
        if self.runner:
            self.runner.checkpoint()

    def _answer(self, question: _Question) -> list[Any]:
        if (results := self.answers.get(question)) is not None:
            return results
        if self.runner is None:
            raise _UnansweredError(question)
        return _ask(self.runner.at(question.precision), question.graph, question.rows, question.queries)


def rehearse(engine: OnnxBackend, questions_by_job: Mapping[Job, int]) -> PreparedRunner:
    """Answer the first so many questions of each job. One that fills a call by itself is left for the real run."""
    answers: dict[_Question, list[Any]] = {}
    for turn in range(max(questions_by_job.values(), default=0)):
        asked = [_next_question(job, answers) for job, count in questions_by_job.items() if count > turn]
        alike = defaultdict[tuple[GraphName, Precision | None], list[_Question]](list)
        for question in dict.fromkeys(asked):
            if question and count_tokens(question.rows) < engine.budget(question.graph, question.precision).tokens:
                alike[question.graph, question.precision].append(question)
        for (graph, precision), questions in alike.items():
            rows = [row for question in questions for row in question.rows]
            queries = [query for question in questions for query in question.queries]
            results = iter(_ask(DirectRunner(engine).at(precision), graph, rows, queries))
            answers |= {question: [next(results) for _ in question.rows] for question in questions}
    return PreparedRunner(answers)


def _next_question(job: Job, answers: Mapping[_Question, list[Any]]) -> _Question | None:
    try:
        job.run(PreparedRunner(answers))
    except _UnansweredError as unanswered:
        return unanswered.question
    return None


def _ask(runner: Runner, graph: GraphName, rows: Sequence[TokenRow], queries: Sequence[Any]) -> list[Any]:
    """A result for each row."""
    if graph == "lrp":
        return runner.traces(rows, queries)
    if graph == "ig":
        return runner.gate_gradients(rows, queries)
    return list(runner.logits(rows))
