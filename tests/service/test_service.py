"""The real service over HTTP."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest

from tests.serving import HANG_SECONDS, free_port, serve, wait_until

LONG = {"text": "the plot is dull but a warm funny cast and great music " * 4, "method": "lime", "samples": 20_000}
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def server(driven):
    return driven


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, timeout=HANG_SECONDS) as client:
        yield client


def error_of(reply):
    assert set(reply.json()) == {"error"}
    assert set(reply.json()["error"]) == {"code", "message"}
    return reply.status_code, reply.json()["error"]["code"]


def test_the_routes_give_the_librarys_answers(http, model):
    request = {"text": "En varm, sjov film.", "rationale": {"span": ["varm", "sjov"], "rank": ["sjov", "varm"]}}

    explained = http.post("/v1/explain", json=request)
    predicted = http.post("/v1/predict", json={"texts": ["good", ["good", "bad"]]})

    assert explained.json() == json.loads(model.explain(**request).model_dump_json())
    assert predicted.json() == {"predictions": [p.model_dump() for p in model.predict(["good", ["good", "bad"]])]}
    assert http.get("/v1/models").json()["models"][0] == model.info().model_dump()
    assert [http.get(probe).status_code for probe in ("/livez", "/readyz")] == [200, 200]


def test_a_batch_keeps_its_order_and_a_wrong_item_fails_alone(http):
    items = [{"text": "good"}, {"text": "   "}, 7, {"text": "bad", "model": "bert"}, {"text": "x", "model": "gpt"}]

    results = http.post("/v1/explain/batch", json={"items": items}).json()["results"]

    outcomes = [result["error"]["code"] if "error" in result else result["provenance"]["model"] for result in results]
    assert outcomes == ["xlm-roberta", "blank_text", "invalid_input", "bert", "model_not_found"]


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("explain", b"", (400, "invalid_json")),
        ("explain", b'{"text": ', (400, "invalid_json")),
        ("explain", b'{"text": "d\xe5rlig"}', (400, "invalid_json")),
        pytest.param("explain", b"[" * 100_000, (400, "invalid_json"), id="nesting"),
        pytest.param("explain", b'{"text": "a", "seed": ' + b"9" * 9000 + b"}", (400, "invalid_json"), id="number"),
        ("explain", b"[]", (400, "invalid_input")),
        ("explain", b'{"text": "a\\ud800"}', (400, "invalid_input")),
        ("explain", b'{"text": "a", "\\ud800": 1}', (400, "invalid_input")),
        ("explain", b'{"text": "a", "rbo_p": NaN}', (400, "invalid_input")),
        ("explain", b'{"text": "a", "timeout": Infinity}', (400, "invalid_input")),
        ("explain", b'{"text": "a", "colour": 1}', (400, "invalid_input")),
        ("explain", b'{"text": 5}', (400, "invalid_input")),
        ("explain", b'{"text": " "}', (400, "blank_text")),
        ("explain", b'{"text": "a b c d e f g", "timeout": 1e-9}', (400, "too_slow")),
        ("explain", b'{"text": "a", "model": "mbert-sentiment"}', (404, "model_not_found")),
        pytest.param("explain", json.dumps({"text": "a" * 100_001}), (413, "too_large"), id="long-text"),
        pytest.param("predict", json.dumps({"texts": ["a"] * 257}), (413, "too_large"), id="many-texts"),
        pytest.param("explain/batch", json.dumps({"items": [{}] * 257}), (413, "too_large"), id="many-items"),
        pytest.param("predict", json.dumps({"texts": [["a", "b" * 100_001]]}), (413, "too_large"), id="long-pair"),
        pytest.param("probe", json.dumps({"statements": ["a" * 100_001]}), (413, "too_large"), id="long-statement"),
        pytest.param("explain", json.dumps({"text": "a", "words": ["a" * 300_001]}), (413, "too_large"), id="words"),
        ("predict", b'{"texts": [["a", "b", "c"]]}', (400, "invalid_input")),
        ("agreement", b'{"scores": [1], "rationale": {"span": ["a"]}}', (400, "invalid_rationale")),
        ("models", b"{}", (405, "method_not_allowed")),
        ("nothing", b"{}", (404, "route_not_found")),
    ],
)
def test_bad_input_gets_a_4xx_in_the_one_shape(http, path, body, expected):
    assert error_of(http.post(f"/v1/{path}", content=body, headers=JSON)) == expected


def test_only_json_is_read(http):
    pickle = {"content-type": "application/vnd.bentoml+pickle"}

    for reply in (http.post("/v1/explain", data={"text": "a"}), http.post("/v1/explain", content=b"x", headers=pickle)):
        assert error_of(reply) == (400, "unsupported_media_type")


@pytest.mark.parametrize("headers", [{}, {"content-length": str(200 * 2**20)}])
def test_a_200_mb_body_is_refused_and_not_kept(http, server, headers):
    before = server.metric("process_resident_memory_bytes")

    reply = http.post("/v1/explain", content=(b" " * 2**20 for _ in range(200)), headers=JSON | headers)

    assert error_of(reply) == (413, "too_large")
    assert server.metric("process_resident_memory_bytes") - before < 30e6


def test_the_log_has_a_requests_id_and_never_its_text(http, server):
    bodies = [{"text": "hemmelig"}, {"text": "hemmelig", "rationale": {"span": ["hemmeligt"]}}, {"hemmelig": 1}]
    for body in bodies:
        assert (
            http.post("/v1/explain", json=body, headers={"x-request-id": "mine-1"}).headers["x-request-id"] == "mine-1"
        )
    made = http.get("/hemmelig?text=hemmelig", headers={"x-request-id": "hemmelig tekst"}).headers["x-request-id"]

    wait_until(lambda: made in server.log)
    assert server.log.count("mine-1") == 3
    assert "hemmelig" not in server.log


def test_metrics_count_what_happened_and_no_request_adds_a_series(http, server):
    def act(word):
        http.get(f"/{word}")
        http.post("/v1/explain", json={"text": "a", "model": word})
        return http.post(
            "/v1/explain", json={"text": f"good {word}", "method": "lrp", "rationale": {"span": [0], "rank": [0]}}
        )

    names = [
        ("whyword_rows_total", {}),
        ("whyword_rbo_ext_count", {"method": "lrp"}),
        ("whyword_roc_auc_count", {"model": "xlm-roberta"}),
        ("whyword_batch_fill_count", {}),
        ("whyword_queue_wait_seconds_count", {"priority": "urgent"}),
        ("whyword_refusals_total", {"code": "model_not_found"}),
        ("whyword_request_seconds_count", {"route": "/v1/explain", "method": "lrp"}),
    ]
    act("one")
    series, before = len(http.get("/metrics").text.splitlines()), [server.metric(n, **labels) for n, labels in names]

    act("two")

    assert [server.metric(name, **labels) - 1 for name, labels in names] == before
    assert len(http.get("/metrics").text.splitlines()) == series


def assert_work_has_stopped(http, server, rows_before):
    """Work that went on would take turns with this request, and add rows of its own."""
    reply = http.post("/v1/explain", json=LONG | {"samples": 200, "seed": round(rows_before)}).json()

    assert server.metric("whyword_rows_total") == rows_before + reply["provenance"]["rows"]


def test_progress_is_reported_and_hanging_up_stops_the_work(http, server):
    hung_up = server.metric("whyword_requests_total", status="499")
    with ExitStack() as until_stopped:
        with http.stream("POST", "/v1/explain", json=LONG, headers={"accept": "application/x-ndjson"}) as reply:
            shares = (json.loads(line)["progress"] for line in reply.iter_lines())
            assert 0 < next(filter(None, shares)) < 1
            until_stopped.enter_context(server.holding_calls())
            server.wait_for_held_call()

        wait_until(lambda: server.metric("whyword_requests_total", status="499") == hung_up + 1)
        wait_until(lambda: server.metric("whyword_queue_requests") == 0)
        rows = server.metric("whyword_rows_total")

    assert_work_has_stopped(http, server, rows)


def test_a_plain_client_that_hangs_up_frees_the_queue(http, server):
    hung_up = server.metric("whyword_requests_total", status="499")
    with server.holding_calls():
        with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("POST", "/v1/explain", json.dumps(LONG), JSON)
            server.wait_for_held_call()

        wait_until(lambda: server.metric("whyword_requests_total", status="499") == hung_up + 1)
        wait_until(lambda: server.metric("whyword_queue_requests") == 0)
        rows = server.metric("whyword_rows_total")

    assert_work_has_stopped(http, server, rows)


def test_a_deadline_that_passes_gets_504(http, server):
    with ThreadPoolExecutor() as pool, server.holding_calls():
        reply = pool.submit(http.post, "/v1/predict", json={"texts": ["too late"], "timeout": 5})
        server.wait_for_held_call()

        server.advance(5.1)

        assert error_of(reply.result()) == (504, "deadline_exceeded")


def test_schemathesis_finds_the_openapi_document_accurate(server, tmp_path):
    # A request can fit the schema and still be wrong: a blank text, a rationale that is not in it.
    checks = ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    quick = ["--max-examples", "20", "--seed", "0", "--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    quick += ["--request-timeout", str(HANG_SECONDS)]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *checks, *quick]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout


def test_a_key_a_full_queue_and_sigterm(checkpoints):
    key = {"authorization": "Bearer sesame"}
    with serve(checkpoints(), driven=True, api_key="sesame", max_requests=1) as server, ThreadPoolExecutor() as pool:

        def post(body, headers=key):
            return httpx.post(f"{server.url}/v1/explain", json=body, headers=headers, timeout=HANG_SECONDS)

        for wrong in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Basic sesame"}):
            assert error_of(post({"text": "good"}, wrong)) == (401, "unauthenticated")
        assert httpx.get(f"{server.url}/v1/models", timeout=HANG_SECONDS).status_code == 401

        with server.holding_calls():
            running = pool.submit(post, {"text": "a good film"})
            server.wait_for_held_call()
            refused = post({"text": "good"})
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: "Finishing the requests in progress" in server.log)

            assert (error_of(refused), int(refused.headers["retry-after"]) > 0) == ((429, "overloaded"), True)
            assert not running.done()
        assert running.result().status_code == 200
        assert server.process.wait(HANG_SECONDS) == 0
        assert "sesame" not in server.log


def test_a_service_that_cannot_start_says_why_and_exits(checkpoints):
    def fails(*arguments, **environment):
        command = [sys.executable, "-m", "whyword_cli", "serve", *arguments]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False)
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in fails("--port", str(taken.getsockname()[1]))
    assert "no folder" in fails("--model", "./nowhere", "--port", str(free_port()))
    assert "WHYWORD_TIMEOUT" in fails(WHYWORD_TIMEOUT="soon")


def test_bentomls_own_defaults_are_loopback_and_no_tracking():
    script = """
from bentoml._internal.utils.analytics.usage_stats import do_not_track
before = do_not_track()  # As `bentoml serve` does, before it imports the service.
from bentoml._internal.configuration.containers import BentoMLContainer
from whyword_service.app import Whyword
Whyword.inject_config()
import os
print(before, do_not_track(), BentoMLContainer.http.host.get(), os.environ["ORT_DISABLE_TELEMETRY"])
"""
    environment = os.environ | {"BENTOML_DO_NOT_TRACK": "false", "ORT_DISABLE_TELEMETRY": "0"}

    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        == "False True 127.0.0.1 1\n"
    )
