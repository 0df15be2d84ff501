"""Sending traces where OpenTelemetry's standard variables say. Without those, there are none."""

import logging
import os
import threading
from collections.abc import Mapping
from importlib.metadata import entry_points

from opentelemetry.propagators.textmap import TextMapPropagator
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

import whyword
from whyword.errors import InvalidInput
from whyword_service.spans import RequestTrace

log = logging.getLogger("whyword.service")

_EXPORTERS_BY_PROTOCOL = {"grpc": "otlp_proto_grpc", "http/protobuf": "otlp_proto_http"}
_PORT_OF_GRPC = 4317
_SECONDS_TO_FLUSH = 1
_LOGGERS_THAT_QUOTE_HEADERS = ("opentelemetry.baggage", "opentelemetry.trace.span")


class Tracing:
    """Its provider is not the process's global one, so that no other library's spans, with their texts, join ours."""

    def __init__(self, exporters: list[SpanExporter], propagator: TextMapPropagator) -> None:
        self._propagator = propagator
        for name in _LOGGERS_THAT_QUOTE_HEADERS:
            logging.getLogger(name).setLevel(logging.ERROR)

        default_resource = Resource.create({SERVICE_NAME: "whyword", SERVICE_VERSION: whyword.__version__})
        resource = default_resource.merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for exporter in exporters:
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("whyword", whyword.__version__)

    def begin_request(self, *, protocol: str, route: str, headers: Mapping[str, str]) -> RequestTrace:
        """It continues the caller's trace, if the headers name one."""
        return RequestTrace(self._tracer, self._propagator.extract(headers), protocol=protocol, route=route)

    def close(self) -> None:
        """Send the spans that are left. The SDK alone would wait 10 s or more for a receiver that is away."""
        flushing = threading.Thread(target=self._provider.shutdown, name="whyword-flush", daemon=True)
        flushing.start()
        flushing.join(_SECONDS_TO_FLUSH)


def start_tracing() -> Tracing | None:
    """None unless the environment asks for traces. A wrong variable is `InvalidInput`."""
    propagator = _propagator()  # BentoML loads it even without traces, and would fail with no word of the variable.
    names = _exporter_names()
    if not names:
        return None
    exporter_classes = [_exporter_class(name) for name in names]
    try:
        tracing = Tracing([exporter_class() for exporter_class in exporter_classes], propagator)
    except (ValueError, OSError) as error:
        raise InvalidInput(f"an OTEL_ variable is wrong: {error}") from None
    log.info("Sending traces with %s", ", ".join(names))
    return tracing


def _propagator() -> TextMapPropagator:
    try:
        from opentelemetry import propagate  # The import reads the variable.
    except ValueError as error:
        raise InvalidInput(str(error), field="OTEL_PROPAGATORS") from None
    return propagate.get_global_textmap()


def _exporter_names() -> list[str]:
    """Among the SDK's entry points. The SDK reads these variables only in a private function, which sets globals."""
    if _variable("OTEL_SDK_DISABLED").lower() == "true":
        return []
    endpoint = _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or _variable("OTEL_EXPORTER_OTLP_ENDPOINT")
    chosen = _variable("OTEL_TRACES_EXPORTER").lower() or ("otlp" if endpoint else "none")
    names = [name.strip() for name in chosen.split(",")]
    return [_otlp_exporter_name(endpoint) if name == "otlp" else name for name in names if name != "none"]


def _otlp_exporter_name(endpoint: str) -> str:
    """The specification's default is http/protobuf and the Python SDK's is grpc, so the endpoint's port decides."""
    is_port_of_grpc = endpoint.rstrip("/").endswith(f":{_PORT_OF_GRPC}")
    named_protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = named_protocol.lower() or ("grpc" if is_port_of_grpc else "http/protobuf")
    if protocol not in _EXPORTERS_BY_PROTOCOL:
        cause = f"{protocol!r} cannot be sent; use grpc or http/protobuf"
        raise InvalidInput(cause, field="OTEL_EXPORTER_OTLP_PROTOCOL")
    return _EXPORTERS_BY_PROTOCOL[protocol]


def _exporter_class(name: str) -> type[SpanExporter]:
    """An exporter reads its own endpoint, headers, certificates and timeout from the environment."""
    installed = entry_points(group="opentelemetry_traces_exporter")
    if name not in installed.names:
        cause = f"no exporter named {name!r} is installed; use otlp, console or none, or install its package"
        raise InvalidInput(cause, field="OTEL_TRACES_EXPORTER")
    exporter_class: type[SpanExporter] = installed[name].load()
    return exporter_class


def _variable(name: str) -> str:
    """To OpenTelemetry, an empty variable is an unset one."""
    return os.environ.get(name, "").strip()
