"""A request's id, its metrics and its line in the log, which never holds a user's text."""

import asyncio
import logging
import re
import time
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from whyword.errors import Error
from whyword_service.metrics import Metrics

log = logging.getLogger("whyword.service")

HUNG_UP = 499


@dataclass
class RequestLog:
    id: str
    status: int = 200
    method: str = ""
    progress: Callable[[], float] | None = None
    """The share of the work that is done, once the request is admitted."""
    arrived: float = field(default_factory=time.monotonic)


CURRENT: ContextVar[RequestLog | None] = ContextVar("seen", default=None)
"""The request that the running task works for."""


@contextmanager
def observe(metrics: Metrics, *, protocol: str, route: str, request_id: str | None) -> Iterator[RequestLog]:
    """`route` must come from a fixed set. Any exception but a `whyword.Error` leaves as one with the request's id."""
    seen = RequestLog(
        request_id if request_id and re.fullmatch(r"[A-Za-z0-9_.:-]{1,64}", request_id) else uuid.uuid4().hex
    )
    code = ""
    outer = CURRENT.set(seen)
    try:
        yield seen
    except Error as error:
        seen.status, code = error.status, error.code
        raise
    except (asyncio.CancelledError, GeneratorExit):
        seen.status = HUNG_UP
        raise
    except Exception as error:
        seen.status, code = Error.status, Error.code
        # An exception's message may quote the text, so only its type and place are logged.
        log.error(
            "%s failed with %s\n%s", seen.id, type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        )
        raise Error(f"the service failed; its log has the cause under the id {seen.id}") from None
    finally:
        CURRENT.reset(outer)
        seconds = time.monotonic() - seen.arrived
        metrics.requests.labels(protocol, route, seen.status).inc()
        if code:
            metrics.refusals.labels(code).inc()
        elif seen.status == 200:
            metrics.latency.labels(protocol, route, seen.method).observe(seconds)
        log.info(
            "%s %s %s %d %s %.1f ms", seen.id, protocol, route, seen.status, code or seen.method or "-", seconds * 1e3
        )
