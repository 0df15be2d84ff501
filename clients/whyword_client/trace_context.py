"""Passing the caller's OpenTelemetry trace on to the service."""

import sys


def trace_headers() -> dict[str, str]:
    """Those of the current span, and none without one. Baggage is left out, since it may hold anything."""
    if "opentelemetry.trace" not in sys.modules:  # Then there is no span, and a light install may lack the package.
        return {}
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return headers
