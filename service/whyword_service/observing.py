"""A request's id, its metrics, its trace and its line in the log, none of which ever holds a user's text."""

import asyncio
import logging
import re
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPStatus

from whyword.errors import Error
from whyword.rpc.status import REQUEST_ID
from whyword_service.clock import Clock
from whyword_service.metrics import Metrics
from whyword_service.spans import RequestTrace
from whyword_service.tracing import Tracing

log = logging.getLogger("whyword.service")

HUNG_UP = 499
"""The status that is logged for a caller who left before the reply, as nginx does."""
_SAFE_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")


@dataclass
class RequestLog:
    """What is known of a request while it is handled. Nothing in it is the caller's text."""

    id: str
    protocol: str
    route: str
    arrival: float
    """On the service's clock."""
    status: int = HTTPStatus.OK.value
    error_code: str = ""
    method: str = ""
    """The method of explanation. It becomes a metric's label, so it is set only once it is known to exist."""
    progress: Callable[[], float] | None = None
    """The share of the work that is done, once the request is admitted."""
    trace: RequestTrace | None = None


CURRENT_REQUEST: ContextVar[RequestLog | None] = ContextVar("request", default=None)
"""The request that the running task works for."""


@contextmanager
def observe(
    metrics: Metrics, clock: Clock, tracing: Tracing | None, *, protocol: str, route: str, headers: Mapping[str, str]
) -> Iterator[RequestLog]:
    """Count, trace and log the request that the block handles. `route` must come from a fixed set.

    `headers` are those of HTTP or the metadata of gRPC, by their names in small letters.
    An exception other than a `whyword.Error` is replaced by one that gives only the request's id.
    """
    request_id = headers.get(REQUEST_ID, "")
    if not _SAFE_ID.fullmatch(request_id):
        request_id = uuid.uuid4().hex
    request_log = RequestLog(request_id, protocol, route, clock.now())
    if tracing:
        request_log.trace = tracing.begin_request(protocol=protocol, route=route, headers=headers)
    reset_token = CURRENT_REQUEST.set(request_log)
    try:
        yield request_log
    except Error as error:
        request_log.status = error.status
        request_log.error_code = error.code
        raise
    except (asyncio.CancelledError, GeneratorExit):
        request_log.status = HUNG_UP
        raise
    except Exception as error:
        request_log.status = Error.status
        request_log.error_code = Error.code
        # An exception's message may quote the text, so only its type and place are logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s failed with %s\n%s", request_id, type(error).__name__, place)
        raise Error(f"the service failed; its log has the cause under the id {request_id}") from None
    finally:
        CURRENT_REQUEST.reset(reset_token)
        _record(request_log, metrics, seconds=clock.now() - request_log.arrival)


def _record(request: RequestLog, metrics: Metrics, *, seconds: float) -> None:
    metrics.requests.labels(request.protocol, request.route, request.status).inc()
    if request.error_code:
        metrics.refusals.labels(request.error_code).inc()
    elif request.status == HTTPStatus.OK:
        metrics.latency.labels(request.protocol, request.route, request.method).observe(seconds)
    if request.trace:
        request.trace.end(request_id=request.id, status=request.status, error_code=request.error_code)
    detail = request.error_code or request.method or "-"
    log.info(
        "%s %s %s %d %s %.1f ms", request.id, request.protocol, request.route, request.status, detail, seconds * 1e3
    )
