"""Traces, as an OTLP receiver gets them from the real service."""

import os
import secrets
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
from opentelemetry import trace

import whyword
from tests.service.otlp import receiving_grpc, receiving_http
from tests.service.test_grpc import open_channel, stub
from tests.serving import HANG_SECONDS, serve, wait_until
from whyword_client import Client
from whyword_service import tracing

MODEL = "python:tests.service.user_code:count_good"
KEY = "sesame"
PRIVATE = "Zyzzyva"
CALLERS_SPAN = "00f067aa0ba902b7"
JOB_SPANS = ["whyword.method", "whyword.model", "whyword.queue"]


@pytest.fixture(scope="module")
def receiver():
    with receiving_http() as running:
        yield running


@pytest.fixture(scope="module")
def server(receiver):
    """BentoML's own tracing is asked for too, at the same receiver."""
    options = [
        "exporter_type=otlp",
        "sample_rate=1.0",
        "otlp.protocol=http",
        f'otlp.endpoint="{receiver.url}/v1/traces"',
    ]
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=blue",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
        "OTEL_BSP_SCHEDULE_DELAY": "10",
        "BENTOML_CONFIG_OPTIONS": " ".join(f"services.whyword.tracing.{option}" for option in options),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        with serve(MODEL, driven=True, api_key=KEY) as running:
            patch.undo()
            yield running


class Caller:
    """It sends requests within a trace of its own."""

    def __init__(self, server, receiver, *, flags="01"):
        self._server = server
        self._receiver = receiver
        self.trace_id = secrets.token_hex(16)
        self.headers = {"authorization": f"Bearer {KEY}", "traceparent": f"00-{self.trace_id}-{CALLERS_SPAN}-{flags}"}

    def post(self, path, fields):
        return httpx.post(self._server.url + path, json=fields, headers=self.headers, timeout=HANG_SECONDS)

    def call(self, name, fields):
        with open_channel(self._server) as channel:
            reply = stub(channel, name)(fields, metadata=list(self.headers.items()))
            return list(reply) if name == "ExplainStream" else reply

    def send(self, target, fields):
        return self.post(target, fields) if target.startswith("/") else self.call(target, fields)

    def spans(self, *, requests=1):
        """By name, once the spans of so many requests have arrived. A request's span is the last to end."""

        def own_spans():
            return [span for span in self._receiver.spans if span.trace_id == self.trace_id]

        wait_until(lambda: sum(span.parent_id == CALLERS_SPAN for span in own_spans()) >= requests)
        return sorted(own_spans(), key=lambda span: span.name)


@pytest.fixture
def caller(server, receiver):
    return Caller(server, receiver)


@pytest.fixture
def environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OTEL_"):
            monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)

    return set_variables


def new_text():
    """No cache has seen it."""
    return f"a good film by {PRIVATE} {secrets.token_hex(4)}"


@pytest.mark.parametrize("target", ["/v1/explain", "Explain"])
def test_a_request_continues_the_callers_trace(server, caller, target):
    rows_before = server.metric("whyword_rows_total")

    caller.send(target, {"text": new_text()})

    request, method, model, queue = caller.spans()
    assert [request.name, method.name, model.name, queue.name] == ["/v1/explain", *JOB_SPANS]
    assert [method.parent_id, queue.parent_id, model.parent_id] == [request.id, method.id, method.id]
    assert request.start <= method.start == queue.start <= queue.end == model.start <= model.end <= method.end
    assert method.end <= request.end
    assert method.attributes == {"whyword.verb": "explain", "whyword.method": "shapley"}
    assert model.attributes["whyword.model"] == "count_good"
    assert model.attributes["whyword.rows"] == server.metric("whyword_rows_total") - rows_before
    wait_until(lambda: request.attributes["whyword.request_id"] in server.log)


def test_the_python_client_passes_on_the_current_trace(server, caller):
    context = trace.SpanContext(int(caller.trace_id, 16), int(CALLERS_SPAN, 16), False, trace.TraceFlags(1))

    with trace.use_span(trace.NonRecordingSpan(context)):
        for url in (server.url, server.grpc_url):
            with Client(url, api_key=KEY) as client:
                client.explain(new_text())
                list(client.explain_many([new_text()]))

    assert len(caller.spans(requests=4)) == 16


def test_the_standard_variables_name_the_service_and_reach_the_receiver(caller, receiver):
    caller.post("/v1/predict", {"texts": [new_text()]})

    resource = caller.spans()[0].resource
    assert (resource["service.name"], resource["service.version"]) == ("whyword", whyword.__version__)
    assert resource["deployment.environment.name"] == "test"
    assert receiver.headers["x-tenant"] == "blue"


def test_a_request_that_waits_for_another_spends_that_time_in_the_queue(server, receiver):
    first, second = Caller(server, receiver), Caller(server, receiver)

    with ThreadPoolExecutor() as pool, server.holding_calls():
        pool.submit(first.post, "/v1/predict", {"texts": [new_text()]})
        server.wait_for_held_call()
        pool.submit(second.post, "/v1/predict", {"texts": [new_text()]})
        wait_until(lambda: server.metric("whyword_queue_requests") == 2)

    _, _, held_call, _ = first.spans()
    _, _, _, queue = second.spans()
    assert held_call.start < queue.start < held_call.end <= queue.end


def test_many_model_calls_make_one_span(server, caller):
    calls_before = server.metric("whyword_batch_requests_count")

    caller.post("/v1/explain", {"text": new_text() * 4, "method": "lime", "samples": 2000})

    _, _, model, _ = caller.spans()
    assert model.attributes["whyword.calls"] == server.metric("whyword_batch_requests_count") - calls_before > 1
    assert 0 < model.attributes["whyword.busy_seconds"] < (model.end - model.start) / 1e9


@pytest.mark.parametrize("target", ["/v1/explain/batch", "ExplainBatch", "ExplainStream"])
def test_only_a_batchs_first_items_get_spans(caller, target):
    caller.send(target, {"items": [{"text": f"good {secrets.token_hex(4)}"} for _ in range(20)]})

    request, *others = caller.spans()
    assert request.attributes["whyword.jobs"] == 20
    assert Counter(span.name for span in others) == dict.fromkeys(JOB_SPANS, 16)
    assert {span.parent_id for span in others if span.name == "whyword.method"} == {request.id}


def test_a_cached_reply_has_only_the_requests_span(server, receiver, caller):
    fields = {"text": new_text()}
    for _ in range(2):
        Caller(server, receiver).post("/v1/explain", fields)

    caller.post("/v1/explain", fields)

    [request] = caller.spans()
    assert (request.attributes["whyword.cached_replies"], request.attributes["whyword.jobs"]) == (1, 0)


def test_a_request_that_is_stopped_in_a_model_call_has_all_its_spans(server, caller):
    with ThreadPoolExecutor() as pool, server.holding_calls():
        pool.submit(caller.post, "/v1/explain", {"text": new_text(), "timeout": 5})
        server.wait_for_held_call()
        server.advance(6)
        request, method, model, _ = caller.spans()

    assert request.is_error
    assert request.attributes["error.type"] == method.attributes["error.type"] == "deadline_exceeded"
    assert model.attributes["whyword.busy_seconds"] == pytest.approx((model.end - model.start) / 1e9)


def test_a_trace_is_new_without_a_parent_and_is_dropped_if_the_caller_drops_it(server, receiver):
    unsampled = Caller(server, receiver, flags="00")
    orphan = Caller(server, receiver)
    orphan.headers |= {"traceparent": "nonsense", "x-request-id": "orphan"}

    unsampled.post("/v1/explain", {"text": new_text()})
    orphan.post("/v1/explain", {"text": new_text()})

    def orphans():
        return [span for span in receiver.spans if span.attributes.get("whyword.request_id") == "orphan"]

    wait_until(orphans)
    assert [span.parent_id for span in orphans()] == [""]
    assert unsampled.trace_id not in {span.trace_id for span in receiver.spans}


def test_nothing_of_the_callers_reaches_the_receiver_or_the_log(server, receiver, caller):
    caller.headers |= {"baggage": f"text={PRIVATE},{PRIVATE}", "tracestate": PRIVATE, "user-agent": PRIVATE}
    wrong_fields = [
        {"text": f"poison {PRIVATE}"},
        {"text": new_text(), "method": PRIVATE},
        {"text": new_text(), "model": PRIVATE},
        {"text": new_text(), "label": PRIVATE},
    ]

    caller.post(f"/v1/explain?text={PRIVATE}", {"text": new_text()})
    caller.post(f"/{PRIVATE}", {})
    caller.post("/v1/explain", {PRIVATE: PRIVATE})
    caller.post("/v1/explain/batch", {"items": wrong_fields})
    for fields in wrong_fields:
        assert caller.post("/v1/explain", fields).is_error
        with pytest.raises(grpc.RpcError):
            caller.call("Explain", fields)
    caller.headers["authorization"] = f"Bearer {PRIVATE}"
    caller.post("/v1/explain", {"text": new_text()})

    spans = caller.spans(requests=13)
    assert {span.attributes["error.type"] for span in spans if span.is_error} == {"model_failed"}
    assert {"route_not_found", "unauthenticated"} < {span.attributes.get("error.type") for span in spans}
    for secret in (PRIVATE, KEY):
        assert secret.encode() not in receiver.raw
        assert secret not in server.log
    assert "BentoML's own tracing is not used" in server.log


def test_a_receiver_that_never_answers_holds_up_neither_requests_nor_the_exit(environment):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment(
            EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}",
            EXPORTER_OTLP_PROTOCOL="grpc",
            EXPORTER_OTLP_TIMEOUT=str(HANG_SECONDS),
            BSP_SCHEDULE_DELAY="10",
        )
        with serve(MODEL, driven=True) as running:
            for _ in range(3):
                httpx.post(f"{running.url}/v1/explain", json={"text": new_text()}).raise_for_status()

    assert running.process.returncode == 0


def test_closing_sends_what_is_left_by_the_variables_for_traces(environment):
    with receiving_grpc() as receiver:
        environment(
            EXPORTER_OTLP_TRACES_ENDPOINT=receiver.url,
            EXPORTER_OTLP_PROTOCOL="http/protobuf",
            EXPORTER_OTLP_TRACES_PROTOCOL="grpc",
            EXPORTER_OTLP_HEADERS="x-tenant=green",
            SERVICE_NAME="explainer",
            TRACES_SAMPLER="always_on",
            BSP_SCHEDULE_DELAY=str(2000 * HANG_SECONDS),
        )
        started = tracing.start_tracing()
        unsampled = {"traceparent": f"00-{'1' * 32}-{CALLERS_SPAN}-00"}
        request_trace = started.begin_request(protocol="grpc", route="/v1/predict", headers=unsampled)
        request_trace.end(request_id="last", status=200, error_code="")

        started.close()

        wait_until(lambda: receiver.spans)
    assert [span.resource["service.name"] for span in receiver.spans] == ["explainer"]
    assert receiver.headers["x-tenant"] == "green"


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"SERVICE_NAME": "explainer", "EXPORTER_OTLP_ENDPOINT": ""},
        {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "TRACES_EXPORTER": "none"},
        {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "SDK_DISABLED": "TRUE"},
    ],
)
def test_tracing_is_off_unless_it_is_asked_for(environment, variables):
    environment(**variables)

    assert tracing.start_tracing() is None


@pytest.mark.parametrize(
    ("variables", "exporters"),
    [
        ({"EXPORTER_OTLP_ENDPOINT": "http://collector:4317/"}, ["otlp_proto_grpc"]),
        ({"EXPORTER_OTLP_ENDPOINT": "http://collector:4318"}, ["otlp_proto_http"]),
        ({"EXPORTER_OTLP_ENDPOINT": "https://collector", "EXPORTER_OTLP_PROTOCOL": "grpc"}, ["otlp_proto_grpc"]),
        ({"TRACES_EXPORTER": "console, otlp"}, ["console", "otlp_proto_http"]),
    ],
)
def test_the_port_decides_the_protocol_unless_one_is_named(environment, variables, exporters):
    environment(**variables)

    assert tracing._exporter_names() == exporters


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TRACES_EXPORTER": "jaeger"}, "OTEL_TRACES_EXPORTER: no exporter named 'jaeger'"),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_PROTOCOL": "http/json"}, "use grpc or http/protobuf"),
        ({"TRACES_EXPORTER": "console", "BSP_MAX_QUEUE_SIZE": "-1"}, "an OTEL_ variable is wrong: max_queue_size"),
    ],
)
def test_a_wrong_variable_is_named(environment, variables, message):
    environment(**variables)

    with pytest.raises(whyword.InvalidInput, match=message):
        tracing.start_tracing()


def test_the_service_names_a_propagator_that_is_not_installed(environment):
    environment(PROPAGATORS="tracecontext,pigeon")
    command = [sys.executable, "-m", "whyword_cli", "serve", "--model", MODEL, "--port", "0", "--grpc-port", "0"]

    finished = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS)

    assert "OTEL_PROPAGATORS: Propagator pigeon not found" in finished.stderr
    assert "Traceback" not in finished.stderr
