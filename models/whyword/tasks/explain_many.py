"""Many explanations in order, with the model calls that they can share."""

from collections.abc import Iterator, Sequence
from itertools import islice

from whyword.backends.backend import Backend
from whyword.backends.graphs import Trace
from whyword.backends.rehearsal import rehearse
from whyword.backends.runner import CachingRunner, DirectRunner, KnownLogits, Runner
from whyword.errors import DeadlineExceeded
from whyword.schema import Explanation, Failure
from whyword.schema.requests import MOST_SAMPLES
from whyword.tasks.explain import ExplainJob
from whyword.text.words import Passage


def explain_in_order(backend: Backend, entries: Iterator[ExplainJob | Failure]) -> Iterator[Explanation | Failure]:
    """Run each job, reading ahead as far as the backend gains by it. A failure stays in its place."""
    neighbours = _NeighboursLogits()
    while chunk := list(islice(entries, backend.read_ahead)):
        jobs = [entry for entry in chunk if isinstance(entry, ExplainJob)]
        traces = trace_together(DirectRunner(backend), [job for job in jobs if job.is_one_pass])
        prepared = rehearse(backend, [job for job in jobs if not job.is_one_pass])
        for entry in chunk:
            if isinstance(entry, Failure):
                yield entry
                continue
            runner = prepared.backed_by(DirectRunner(backend, entry.request.timeout))
            known_logits = neighbours.known_of(entry.text.passage)
            try:
                yield entry.run(CachingRunner(runner, known_logits), traces.get(entry))
            except DeadlineExceeded as error:
                yield Failure.of(error)


def trace_together(runner: Runner, jobs: Sequence[ExplainJob]) -> dict[ExplainJob, list[Trace]]:
    """The jobs' passes through the LRP graph, in model calls that they share."""
    rows = [row for job in jobs for row in job.text.windowed.rows]
    traces = iter(CachingRunner(runner).traces(rows, [None] * len(rows)))
    return {job: list(islice(traces, len(job.text.windowed.rows))) for job in jobs}


class _NeighboursLogits:
    """The masked rows that have run since the text last changed."""

    def __init__(self) -> None:
        self._passage: Passage = ()
        self._known_logits: KnownLogits = {}

    def known_of(self, passage: Passage) -> KnownLogits:
        row_count = sum(map(len, self._known_logits.values()))
        if passage != self._passage or row_count > MOST_SAMPLES:
            self._passage = passage
            self._known_logits = {}
        return self._known_logits
