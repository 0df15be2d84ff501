"""An OTLP receiver on loopback, for both of its protocols, built on OpenTelemetry's own stubs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as stubs


@dataclass(frozen=True)
class Span:
    name: str
    trace_id: str
    id: str
    parent_id: str
    start: int
    end: int
    is_error: bool
    attributes: dict
    resource: dict


class Receiver(stubs.TraceServiceServicer):
    def __init__(self):
        self.url = None
        self.exports = []
        self.headers = {}
        """Of the last export."""

    def Export(self, request, context):
        self.keep(request, context.invocation_metadata())
        return messages.ExportTraceServiceResponse()

    def keep(self, export, headers):
        self.headers = {name.lower(): value for name, value in headers}
        self.exports.append(export)

    @property
    def raw(self):
        """Every byte that has arrived."""
        return b"".join(export.SerializeToString() for export in self.exports)

    @property
    def spans(self):
        return [
            _plain_span(span, group.resource)
            for export in self.exports
            for group in export.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]


def _plain_span(span, resource):
    return Span(
        name=span.name,
        trace_id=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
        is_error=span.status.code == span.status.STATUS_CODE_ERROR,
        attributes=_plain_attributes(span.attributes),
        resource=_plain_attributes(resource.attributes),
    )


def _plain_attributes(attributes):
    return {entry.key: getattr(entry.value, entry.value.WhichOneof("value")) for entry in attributes}


@contextmanager
def receiving_grpc():
    receiver = Receiver()
    server = grpc.server(ThreadPoolExecutor(1))
    stubs.add_TraceServiceServicer_to_server(receiver, server)
    receiver.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield receiver
    finally:
        server.stop(None)


@contextmanager
def receiving_http():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if self.path == "/v1/traces":
                receiver.keep(messages.ExportTraceServiceRequest.FromString(body), self.headers.items())
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
