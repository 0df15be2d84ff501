"""Clients that are silent, slow or many."""

import json
import socket
import sys
import time
from contextlib import ExitStack, suppress

import grpc
import httpx
import psutil
import pytest
import trustme

from tests.serving import free_port, serve, wait_until
from whyword.rpc import convert
from whyword.rpc.messages import SERVICE
from whyword.schema import ExplainRequest
from whyword_client import Client

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they look at the server's files")

IDLE_SECONDS = 1
LARGE_REPLY = {"text": "." * 60_000, "method": "lrp"}


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def post(body):
    content = json.dumps(body).encode()
    return b"POST /v1/explain HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(content), content)


def read_to_the_end(client):
    received = bytearray()
    with suppress(ConnectionResetError):
        while chunk := client.recv(2**20):
            received += chunk
    return bytes(received)


def open_connections(server, port):
    own = psutil.Process(server.process.pid).net_connections()
    return sum(connection.laddr.port == port and connection.status != psutil.CONN_LISTEN for connection in own)


@pytest.fixture(scope="module")
def impatient(checkpoints):
    with serve(checkpoints(), idle_seconds=IDLE_SECONDS) as server:
        yield server


@pytest.mark.parametrize(
    "sent", [b"", b"GET /livez HTTP/1.1\r\nHo", post({"text": "good"})[:-3], post({"text": "good"})]
)
def test_a_connection_that_falls_silent_is_closed(impatient, sent):
    with connect(impatient.port) as client:
        client.sendall(sent)
        began = time.monotonic()

        read_to_the_end(client)

    assert IDLE_SECONDS - 0.5 < time.monotonic() - began < IDLE_SECONDS + 5


def test_headers_that_trickle_in_do_not_keep_a_connection(impatient):
    def trickle(client):
        for byte in b"GET /livez HTTP/1.1\r\nX-Slow: ".ljust(60, b"a"):
            client.sendall(bytes([byte]))
            time.sleep(0.1)

    with connect(impatient.port) as client, pytest.raises(ConnectionError):
        trickle(client)


def test_headers_without_an_end_are_refused(impatient):
    with connect(impatient.port) as client:
        client.sendall(b"GET /livez HTTP/1.1\r\nX-Long: " + b"a" * 66_000)

        assert b"The headers are over the limit" in read_to_the_end(client)


def test_work_may_take_longer_than_a_client_may_be_silent(impatient):
    slow = {"text": "the plot is dull but a warm funny cast " * 6, "method": "lime", "samples": 10_000}

    reply = httpx.post(f"{impatient.url}/v1/explain", json=slow, timeout=60)

    assert reply.status_code == 200
    assert reply.elapsed.total_seconds() > IDLE_SECONDS


def test_an_http_reply_that_is_not_read_is_dropped(impatient):
    with connect(impatient.port) as client:
        client.sendall(post(LARGE_REPLY))
        client.recv(1, socket.MSG_PEEK)

        wait_until(lambda: open_connections(impatient, impatient.port) == 0, 10)

        received = read_to_the_end(client)
        assert received.startswith(b"HTTP/1.1 200")
        assert b"provenance" not in received


def test_the_deadline_for_reading_is_for_the_whole_reply(impatient):
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        client.connect(("127.0.0.1", impatient.port))
        client.sendall(post(LARGE_REPLY | {"text": "." * 100_000}))
        received = bytearray()

        with suppress(ConnectionResetError):
            while b"provenance" not in received[-1000:] and (chunk := client.recv(2**16)):
                received += chunk
                time.sleep(len(chunk) / 3e6)

    assert received.startswith(b"HTTP/1.1 200")
    assert b"provenance" not in received


def test_a_large_reply_comes_whole_and_its_connection_serves_on(impatient):
    with httpx.Client(base_url=impatient.url, timeout=60) as http:
        replies = [http.post("/v1/explain", json=LARGE_REPLY | {"seed": seed}) for seed in range(2)]

    assert [len(reply.json()["words"]) for reply in replies] == [60_000, 60_000]


def test_a_grpc_reply_that_is_not_read_is_dropped(impatient):
    with grpc.insecure_channel(f"127.0.0.1:{impatient.grpc_port}", [("grpc.http2.bdp_probe", 0)]) as channel:
        explain = channel.unary_stream(f"/{SERVICE}/Explain")
        call = explain(convert.encode(ExplainRequest(**LARGE_REPLY)), metadata=[("x-request-id", "unread")])

        wait_until(lambda: "unread grpc /v1/explain 504" in impatient.log, 60)
        wait_until(lambda: open_connections(impatient, impatient.grpc_port) == 0, 30)

        call.cancel()


def test_a_silent_grpc_connection_is_closed_and_an_idle_client_goes_on(impatient):
    with Client(impatient.grpc_url, retries=0) as client, connect(impatient.grpc_port) as silent:
        client.predict("good")

        read_to_the_end(silent)
        wait_until(lambda: open_connections(impatient, impatient.grpc_port) == 0, 30)

        assert client.predict("bad")


def with_tls(folder):
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    return {"tls_cert": folder / "both.pem", "tls_key": folder / "both.pem"}


@pytest.mark.parametrize("how", ["whyword serve", "with TLS", "bentoml serve"])
def test_more_connections_than_files_neither_shut_others_out_nor_fill_the_log(checkpoints, tmp_path, how):
    port = free_port()
    program = ["whyword_cli", "serve"]
    if how == "bentoml serve":
        program = ["bentoml", "serve", "whyword_service.app:Whyword", "--host", "127.0.0.1", "--port", str(port)]
    command = ["sh", "-c", 'ulimit -n 400 && exec "$@"', "sh", sys.executable, "-m", *program]
    settings = with_tls(tmp_path) if how == "with TLS" else {}

    with serve(checkpoints(), port=port, command=command, **settings) as server, ExitStack() as stack:
        for _ in range(430):
            stack.enter_context(connect(server.port))
            stack.enter_context(connect(server.grpc_port))

        reply = httpx.post(f"{server.url}/v1/predict", json={"texts": ["good"]}, verify=False, timeout=10)

        assert reply.status_code == 200
        assert "Too many open files" not in server.log
        assert "Traceback" not in server.log
        assert len(server.log) < 10_000


def test_bodies_that_never_end_hold_only_so_much_memory(checkpoints):
    with serve(checkpoints(), max_body_bytes=100_000) as server, ExitStack() as stack:
        unfinished = post({"text": "a" * 99_000})[:-10]
        for _ in range(33):
            stack.enter_context(connect(server.port)).sendall(unfinished)

        def status(text):
            return httpx.post(f"{server.url}/v1/predict", json={"texts": [text]}).status_code

        wait_until(lambda: status("good " * 15_000) == 429, 10)
        assert status("good") == 200
        stack.close()
        wait_until(lambda: status("good " * 15_000) == 200, 10)
