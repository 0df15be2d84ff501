"""The spans of a request. They hold numbers, the request's id and names from fixed sets, and never a caller's text.

No span is made the current one or used in a `with` block, where the SDK would record an exception with its message.
"""

import asyncio
import time
from http import HTTPStatus

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from whyword.errors import Error
from whyword.schema import ExplainRequest, Explanation, ModelRequest
from whyword.schema.verbs import verb_of

_MOST_TRACED_JOBS = 16
"""Of one request. A batch has a job for each item."""


class JobTrace:
    """The span of an admitted job's method, and within it one for the queue and one for all of its model calls.

    A method may make thousands of calls, so the scheduler's threads only add them up, and `end` makes the spans.
    """

    def __init__(self, tracer: Tracer, parent: Span, request: ModelRequest, model_name: str) -> None:
        self._tracer = tracer
        self._model_name = model_name
        self._admitted_ns = time.time_ns()
        self._span = tracer.start_span("whyword.method", set_span_in_context(parent), start_time=self._admitted_ns)
        self._span.set_attribute("whyword.verb", verb_of(request).name)
        self._method = request.method if isinstance(request, ExplainRequest) else None
        self._first_call_ns: int | None = None
        self._latest_call_ns = 0
        self._end_of_calls_ns: int | None = None
        """None while a call is in progress."""
        self._busy_ns = 0
        self._call_count = 0
        self._row_count = 0
        self._token_count = 0

    def begin_call(self, *, rows: int, tokens: int) -> None:
        """`rows` and `tokens` are the job's own, in a call that it may share with others."""
        self._latest_call_ns = time.time_ns()
        self._end_of_calls_ns = None
        self._first_call_ns = self._first_call_ns or self._latest_call_ns
        self._call_count += 1
        self._row_count += rows
        self._token_count += tokens

    def end_call(self) -> None:
        """Whether the call succeeded or not."""
        self._end_of_calls_ns = time.time_ns()
        self._busy_ns += self._end_of_calls_ns - self._latest_call_ns

    def record_explanation(self, explanation: Explanation) -> None:
        """Name the method that ran, which `auto` does not tell."""
        self._method = explanation.method

    def end(self, reply: asyncio.Future[bytes]) -> None:
        """Once the job's reply is made, has failed or is cancelled."""
        within_method = set_span_in_context(self._span)
        queue_span = self._tracer.start_span("whyword.queue", within_method, start_time=self._admitted_ns)
        queue_span.end(self._first_call_ns)
        if self._first_call_ns is not None:
            self._make_model_span(within_method)

        if self._method:
            self._span.set_attribute("whyword.method", self._method)
        if reply.cancelled():
            self._span.set_attribute("error.type", "cancelled")
        elif error := reply.exception():
            known_error = error if isinstance(error, Error) else Error
            _mark_failure(self._span, known_error.code, known_error.status)
        self._span.end()

    def _make_model_span(self, context: Context) -> None:
        end_ns = self._end_of_calls_ns
        busy_ns = self._busy_ns
        if end_ns is None:  # The job was stopped in the middle of a call.
            end_ns = time.time_ns()
            busy_ns += end_ns - self._latest_call_ns
        span = self._tracer.start_span("whyword.model", context, start_time=self._first_call_ns)
        span.set_attributes(
            {
                "whyword.model": self._model_name,
                "whyword.calls": self._call_count,
                "whyword.rows": self._row_count,
                "whyword.tokens": self._token_count,
                "whyword.busy_seconds": busy_ns / 1e9,
            }
        )
        span.end(end_ns)


class RequestTrace:
    """The span of a whole request, as a child of the caller's span in `context`, if there is one."""

    def __init__(self, tracer: Tracer, context: Context, *, protocol: str, route: str) -> None:
        self._tracer = tracer
        self._is_http = protocol == "http"
        attributes = {"http.route": route} if self._is_http else {"rpc.system": protocol}
        self._span = tracer.start_span(route, context, SpanKind.SERVER, attributes)
        self._job_count = 0
        self._cached_reply_count = 0

    def count_cached_reply(self) -> None:
        """Such a reply has no job, and so no spans of its own."""
        self._cached_reply_count += 1

    def begin_job(self, request: ModelRequest, model_name: str) -> JobTrace | None:
        """For a request that is admitted, so that its method is known to exist. None if the job gets no spans."""
        self._job_count += 1
        if self._job_count > _MOST_TRACED_JOBS or not self._span.is_recording():
            return None
        return JobTrace(self._tracer, self._span, request, model_name)

    def end(self, *, request_id: str, status: int, error_code: str) -> None:
        """`status` is that of HTTP, or its equal."""
        self._span.set_attributes(
            {
                "http.response.status_code" if self._is_http else "whyword.status": status,
                "whyword.request_id": request_id,
                "whyword.jobs": self._job_count,
                "whyword.cached_replies": self._cached_reply_count,
            }
        )
        if error_code:
            _mark_failure(self._span, error_code, status)
        self._span.end()


def _mark_failure(span: Span, error_code: str, status: int) -> None:
    """By OpenTelemetry's conventions, a caller's mistake is no error of the server's span."""
    span.set_attribute("error.type", error_code)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        span.set_status(StatusCode.ERROR)
