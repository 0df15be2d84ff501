"""The gRPC server, as a program in any language sees it."""

import asyncio
import itertools
import json
import shutil
import socket
import subprocess

import grpc
import httpx
import pytest
import trustme
from google.protobuf import descriptor_pool, json_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import whyword
from tests.serving import HANG_SECONDS, free_port, serve, wait_until
from whyword.rpc import convert
from whyword.rpc.messages import POOL, SERVICE, message_class
from whyword.schema import BatchReply, Explanation
from whyword.schema.verbs import VERBS
from whyword_client import Client, retries
from whyword_service import grpc_server
from whyword_service.core import Core
from whyword_service.settings import ServiceSettings

TEXT = "En varm, sjov film."
KEY = [("authorization", "Bearer sesame")]
Status, Health = grpc.StatusCode, health_pb2.HealthCheckResponse
_seeds = itertools.count(7000)


def slow(samples=16_000):
    """Seconds of work, which no cache has seen."""
    return {
        "text": "A warm funny film but the plot is dull and bad " * 3,
        "method": "lime",
        "samples": samples,
        "seed": next(_seeds),
    }


def stub(channel, name):
    method = POOL.FindMethodByName(f"{SERVICE}.{name}")
    opener = channel.unary_stream if method.server_streaming else channel.unary_unary

    def serialize(fields):
        if isinstance(fields, bytes):
            return fields
        return json_format.ParseDict(fields, message_class(method.input_type.name)()).SerializeToString()

    return opener(f"/{SERVICE}/{name}", serialize)


def open_channel(server):
    return grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}")


def refusal(channel, name, fields, **options):
    with pytest.raises(grpc.RpcError) as caught:
        stub(channel, name)(fields, **options)
    return caught.value.code(), dict(caught.value.trailing_metadata()), caught.value.details()


@pytest.fixture(scope="module")
def server(driven):
    return driven


@pytest.fixture(scope="module")
def channel(server):
    with open_channel(server) as opened:
        yield opened


@pytest.fixture(scope="module")
def guarded(checkpoints, tmp_path_factory):
    """A service with TLS, a key, small limits and room for one request; a channel to it; and its authority."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    settings = {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem", "api_key": "sesame"}
    credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes())
    with (
        serve(checkpoints(), driven=True, max_body_bytes=5000, max_requests=1, **settings) as running,
        grpc.secure_channel(f"127.0.0.1:{running.grpc_port}", credentials) as opened,
    ):
        yield running, opened, folder / "ca.pem"


def test_a_batch_and_its_stream_are_those_of_http(server, channel):
    body = {"items": [{"text": TEXT, "rationale": {"span": ["varm"]}}, {"text": " "}, {}, {"text": "fin"}]}
    expected = BatchReply.model_validate(httpx.post(f"{server.url}/v1/explain/batch", json=body, timeout=60).json())

    assert [type(result) for result in expected.results] == [Explanation, whyword.Failure, whyword.Failure, Explanation]
    assert convert.decode(BatchReply, stub(channel, "ExplainBatch")(body)) == expected
    assert [convert.decode_result(data) for data in stub(channel, "ExplainStream")(body)] == expected.results


def test_a_stream_sends_a_result_before_the_next_is_ready_and_stops_when_cancelled(server, channel):
    hung_up = server.metric("whyword_requests_total", status="499")
    stream = stub(channel, "ExplainStream")({"items": [{"text": TEXT, "method": "lrp"}, slow()]})

    assert convert.decode_result(next(stream)).text == TEXT
    assert server.metric("whyword_queue_requests") == 1
    stream.cancel()
    wait_until(lambda: server.metric("whyword_requests_total", status="499") == hung_up + 1)
    wait_until(lambda: server.metric("whyword_queue_requests") == 0)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"text": " "}, Status.INVALID_ARGUMENT),
        ({}, Status.INVALID_ARGUMENT),
        ({"text": TEXT, "method": "guess"}, Status.INVALID_ARGUMENT),
        ({"text": TEXT, "samples": 0}, Status.INVALID_ARGUMENT),
        ({"text": TEXT, "rationale": {"span": ["kedelig"]}}, Status.INVALID_ARGUMENT),
        ({"text": TEXT, "rationale": {"span": [1.5]}}, Status.INVALID_ARGUMENT),
        ({"text": TEXT, "model": "other"}, Status.NOT_FOUND),
        ({"text": "a" * 100_001}, Status.RESOURCE_EXHAUSTED),
    ],
)
def test_an_error_has_the_code_and_message_of_http(server, channel, fields, status):
    expected = httpx.post(f"{server.url}/v1/explain", json=fields, timeout=60).json()["error"]

    got, trailers, message = refusal(channel, "Explain", fields)

    assert (got, trailers["error-code"], message) == (status, expected["code"], expected["message"])
    assert "retry-after" not in trailers


@pytest.mark.parametrize("data", [b"\xff\xff\xff", b"\x0a\x03\xed\xa0\x80"], ids=["damaged", "surrogate"])
def test_bytes_that_are_no_request_are_refused(channel, data):
    status, trailers, _ = refusal(channel, "Explain", data)

    assert (status, trailers["error-code"]) == (Status.INVALID_ARGUMENT, "invalid_input")


def test_a_message_that_quotes_a_long_value_still_arrives(channel):
    status, trailers, _ = refusal(channel, "Explain", {"text": TEXT, "label": "好" * 30_000})

    assert status == Status.INVALID_ARGUMENT
    assert "error-code" in trailers


def test_a_request_id_is_echoed_or_made_and_the_text_is_not_logged(server, channel):
    explain = stub(channel, "Explain")

    _, given = explain.with_call({"text": "hemmelig film"}, metadata=[("x-request-id", "order-17")])
    _, made = explain.with_call({"text": TEXT})
    _, failed, _ = refusal(channel, "Explain", {"text": "hemmelig", "label": "x"}, metadata=[("x-request-id", "o-18")])

    assert dict(given.trailing_metadata())["x-request-id"] == "order-17"
    assert f"{dict(made.trailing_metadata())['x-request-id']} grpc /v1/explain 200 auto" in server.log
    assert failed["x-request-id"] == "o-18"
    assert "hemmelig" not in server.log


def test_the_calls_deadline_is_the_requests_timeout(channel):
    status, trailers, _ = refusal(channel, "Explain", slow(65_536) | {"text": "good film " * 25}, timeout=10)

    assert (status, trailers["error-code"]) == (Status.INVALID_ARGUMENT, "too_slow")


def test_reflection_describes_every_service(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = descriptor_pool.DescriptorPool(database)

    services = {name: pool.FindServiceByName(name) for name in database.get_services()}

    assert "Explain" in services[SERVICE].methods_by_name
    assert "Check" in services["grpc.health.v1.Health"].methods_by_name


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_sends_and_prints_the_json_of_http(server):
    body = {"text": TEXT, "top_k": 2, "rationale": {"span": ["varm", 3], "rank": [["sjov", {"start": 3, "end": 7}]]}}
    command = ["grpcurl", "-plaintext", "-emit-defaults", "-d", json.dumps(body), f"127.0.0.1:{server.grpc_port}"]

    printed = subprocess.run([*command, f"{SERVICE}/Explain"], capture_output=True, check=True).stdout

    expected = httpx.post(f"{server.url}/v1/explain", json=body, timeout=60).content
    assert Explanation.model_validate_json(printed) == Explanation.model_validate_json(expected)


@pytest.mark.parametrize("metadata", [[], [("authorization", "Bearer guess")]])
@pytest.mark.parametrize("name", [*(verb.rpc for verb in VERBS), "ExplainStream"])
def test_every_call_needs_the_key(guarded, name, metadata):
    with pytest.raises(grpc.RpcError) as caught:
        list(stub(guarded[1], name)({}, metadata=metadata))

    assert caught.value.code() == Status.UNAUTHENTICATED


@pytest.mark.parametrize("service", ["", SERVICE])
def test_a_health_check_needs_no_key(guarded, service):
    reply = health_pb2_grpc.HealthStub(guarded[1]).Check(health_pb2.HealthCheckRequest(service=service))

    assert reply.status == Health.SERVING


def test_the_trailers_tell_a_full_queue_from_a_large_request(guarded):
    running, channel, _ = guarded
    large = refusal(channel, "Explain", {"text": "a " * 3000}, metadata=KEY)
    with running.holding_calls():
        busy = stub(channel, "Explain").future(slow(), metadata=KEY)
        running.wait_for_held_call()
        full = refusal(channel, "Explain", slow(), metadata=KEY)
        busy.cancel()
        wait_until(lambda: running.metric("whyword_requests_total", protocol="grpc", status="499") == 1)

    assert large[0] == full[0] == Status.RESOURCE_EXHAUSTED
    assert (large[1]["error-code"], large[1].get("retry-after")) == ("too_large", None)
    assert full[1]["error-code"] == "overloaded"
    assert int(full[1]["retry-after"]) >= 1


@pytest.mark.parametrize("protocol", ["url", "grpc_url"])
def test_the_client_brings_its_key_and_authority(guarded, protocol, monkeypatch):
    url, ca = getattr(guarded[0], protocol), guarded[2]

    with pytest.raises(whyword.Unavailable, match=r"(?i)certificate"):
        Client(url, api_key="sesame", retries=0).models()
    with pytest.raises(whyword.Unauthenticated):
        list(Client(url, ca=ca).explain_many([TEXT]))
    monkeypatch.setenv("WHYWORD_API_KEY", "sesame")
    monkeypatch.setenv("WHYWORD_CA", str(ca))
    assert Client(url).explain(TEXT).text == TEXT


@pytest.mark.parametrize("protocol", ["url", "grpc_url"])
@pytest.mark.parametrize("size", [6000, 8_000_000])
def test_the_client_never_repeats_an_oversize_request(guarded, protocol, size, monkeypatch):
    client = Client(getattr(guarded[0], protocol), api_key="sesame", ca=guarded[2], retries=10)
    monkeypatch.setattr(retries, "pause", lambda *_: pytest.fail("the client meant to try again"))

    with pytest.raises(whyword.TooLarge) as caught:
        client.explain("a" * size)

    assert caught.value.code == "too_large"


@pytest.mark.parametrize("protocol", ["url", "grpc_url"])
def test_explain_many_gets_through_a_queue_smaller_than_its_window(guarded, protocol):
    running, _, ca = guarded
    items = [slow(300) for _ in range(3)]
    before = running.metric("whyword_refusals_total", code="overloaded")

    results = list(Client(getattr(running, protocol), api_key="sesame", ca=ca, retries=0).explain_many(items))

    assert [result.provenance.seed for result in results] == [item["seed"] for item in items]
    assert running.metric("whyword_refusals_total", code="overloaded") > before


@pytest.fixture
def core(checkpoints):
    opened = Core(ServiceSettings(models=[checkpoints()], device="cpu", grpc_port=free_port()))
    yield opened
    opened.close()


def test_a_taken_port_is_an_error_even_if_its_owner_would_share_it(core):
    address = "127.0.0.1", core.settings.grpc_port
    with socket.create_server(address, reuse_port=True), pytest.raises(whyword.Error, match=r"in use.*--grpc-port"):
        asyncio.run(grpc_server.start(core))


def test_a_drain_tells_watchers_and_finishes_its_calls_but_does_not_wait_for_watchers(checkpoints):
    with serve(checkpoints(), driven=True, drain_seconds=2 * HANG_SECONDS) as running, open_channel(running) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(service=SERVICE))
        assert next(watch).status == Health.SERVING
        with running.holding_calls():
            call = stub(channel, "Explain").future(slow(300))
            running.wait_for_held_call()

            running.process.terminate()

            assert next(watch).status == Health.NOT_SERVING
        assert convert.decode(Explanation, call.result()).method == "lime"
        assert running.process.wait(HANG_SECONDS) == 0
        assert "Traceback" not in running.log
