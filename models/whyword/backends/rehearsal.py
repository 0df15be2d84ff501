"""Letting many small jobs share model calls, so that a batch fills a GPU.

A job is rehearsed: it runs until it asks the model something new, and is stopped there. What all jobs asked is then
run together. When a job runs for real it asks the same, and gets the answers that were kept.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Protocol

from whyword.backends.backend import Backend
from whyword.backends.calls import Row, count_tokens
from whyword.backends.graphs import GateQuery, GraphName
from whyword.backends.runner import DirectRunner, Runner
from whyword.schema import Precision


class Rehearsable(Protocol):
    """A job that may be run again, and then asks for the same rows."""

    @property
    def small_questions(self) -> int:
        """How many of the first things that it asks of its runner may be too small to fill a call."""

    def run(self, runner: Runner, /) -> object: ...


@dataclass(frozen=True)
class _Question:
    """What a job asks of its runner at once."""

    graph: GraphName
    precision: Precision | None
    rows: tuple[Row, ...]
    query_keys: tuple[Hashable, ...]
    queries: Sequence[Any] = field(compare=False)


_Answers = dict[_Question, list[Any]]


class _Unanswered(BaseException):
    """It stops a job in a rehearsal. It is no `Exception`, so that no method takes it for a fault."""

    def __init__(self, question: _Question) -> None:
        self.question = question


@dataclass(frozen=True)
class PreparedRunner(Runner):
    """Gives the `answers` that it has, a result for each row, and hands every other question to `runner`."""

    answers: Mapping[_Question, list[Any]]
    runner: Runner | None = None
    """None in a rehearsal."""
    precision: Precision | None = None

    def backed_by(self, runner: Runner) -> Runner:
        """A runner for a job's real run."""
        return replace(self, runner=runner) if self.answers else runner

    def at(self, precision: Precision | None) -> "PreparedRunner":
        return replace(self, precision=precision)

    def run(self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any] = ()) -> list[Any]:
        question = _Question(graph, self.precision, tuple(rows), tuple(map(_key_of, queries)), queries)
        results = self.answers.get(question)
        if results is not None:
            return results
        if self.runner is None:
            raise _Unanswered(question)
        return self.runner.at(self.precision).run(graph, rows, queries)

    def checkpoint(self) -> None:
        if self.runner:
            self.runner.checkpoint()


def rehearse(backend: Backend, jobs: Sequence[Rehearsable]) -> PreparedRunner:
    """Answer the jobs' small questions together. On the CPU a job fills its own calls, so there nothing is done."""
    answers: _Answers = {}
    turns = max((job.small_questions for job in jobs), default=0) if backend.rows_ride_free else 0
    for turn in range(turns):
        questions = [_next_question(job, answers) for job in jobs if job.small_questions > turn]
        answers |= _answer_together(backend, filter(None, dict.fromkeys(questions)))
    return PreparedRunner(answers)


def _next_question(job: Rehearsable, answers: _Answers) -> _Question | None:
    try:
        job.run(PreparedRunner(answers))
    except _Unanswered as unanswered:
        return unanswered.question
    return None


def _answer_together(backend: Backend, questions: Iterable[_Question]) -> _Answers:
    """A question that fills a call by itself is left for the real run."""
    by_kind = defaultdict[tuple[GraphName, Precision | None], list[_Question]](list)
    for question in questions:
        budget = backend.budget(question.graph, question.precision)
        if count_tokens(question.rows) < budget.tokens:
            by_kind[question.graph, question.precision].append(question)

    answers = {}
    for (graph, precision), alike in by_kind.items():
        rows = [row for question in alike for row in question.rows]
        queries = [query for question in alike for query in question.queries]
        results = iter(DirectRunner(backend).at(precision).run(graph, rows, queries))
        for question in alike:
            answers[question] = list(islice(results, len(question.rows)))
    return answers


def _key_of(query: GateQuery | int | None) -> Hashable:
    if isinstance(query, GateQuery):
        return query.label, query.gates.tobytes()
    return query
