"""Clients that are silent, slow or many."""

import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import httpx
import psutil
import pytest
import trustme

from tests.serving import HANG_SECONDS, free_port, serve, wait_until
from whyword.rpc import convert
from whyword.rpc.messages import SERVICE
from whyword.schema import ExplainRequest
from whyword_client import Client

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they look at the server's files")

IDLE_SECONDS = 1000
"""On the driven clock. uvicorn and gRPC have timers of their own, which so long a time keeps out of the way."""
LARGE_REPLY = {"text": "." * 60_000, "method": "lrp"}


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=HANG_SECONDS)


def post(body):
    content = json.dumps(body).encode()
    return b"POST /v1/explain HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(content), content)


def read_to_the_end(client):
    received = bytearray()
    with suppress(ConnectionResetError):
        while chunk := client.recv(2**20):
            received += chunk
    return bytes(received)


def is_open(server, client):
    """Whether the service still has its end of the client's connection."""
    ends = psutil.Process(server.process.pid).net_connections()
    return any(end.raddr and end.raddr.port == client.getsockname()[1] for end in ends)


def open_grpc_connections(server):
    ends = psutil.Process(server.process.pid).net_connections()
    return sum(end.laddr.port == server.grpc_port and end.status != psutil.CONN_LISTEN for end in ends)


def catch_up(server):
    """Return once the service has dealt with all that was sent before, and with the timers that are due."""
    for _ in range(2):
        httpx.get(f"{server.url}/livez", timeout=HANG_SECONDS)


def pass_time(server, share_of_the_idle_time):
    catch_up(server)
    server.advance(share_of_the_idle_time * IDLE_SECONDS)
    catch_up(server)


@pytest.fixture(scope="module")
def served(checkpoints):
    settings = {"idle_seconds": IDLE_SECONDS, "timeout": 10 * IDLE_SECONDS, "max_body_bytes": 110_000}
    with serve(checkpoints(), driven=True, **settings) as server:
        yield server


@pytest.mark.parametrize(
    "sent", [b"", b"GET /livez HTTP/1.1\r\nHo", post({"text": "good"})[:-3], post({"text": "good"})]
)
def test_a_connection_that_falls_silent_is_closed(served, sent):
    with connect(served.port) as client:
        client.sendall(sent)
        if sent.endswith(b"}"):
            assert client.recv(12) == b"HTTP/1.1 200"

        pass_time(served, 0.99)
        assert is_open(served, client)
        pass_time(served, 0.02)
        assert not is_open(served, client)


def test_headers_that_trickle_in_do_not_keep_a_connection(served):
    with connect(served.port) as client:
        for piece in b"GET /livez HTTP/1.1\r\n", b"X-Slow: a", b"a":
            assert piece.startswith(b"GET") or is_open(served, client)
            client.sendall(piece)
            pass_time(served, 0.4)

        assert not is_open(served, client)


def test_headers_without_an_end_are_refused(served):
    with connect(served.port) as client:
        client.sendall(b"GET /livez HTTP/1.1\r\nX-Long: " + b"a" * 66_000)

        assert b"The headers are over the limit" in read_to_the_end(client)


def test_work_may_take_longer_than_a_client_may_be_silent(served):
    with ThreadPoolExecutor() as pool:
        with served.holding_calls():
            reply = pool.submit(httpx.post, f"{served.url}/v1/explain", json={"text": "slow"}, timeout=HANG_SECONDS)
            served.wait_for_held_call()
            pass_time(served, 2)

        assert reply.result().status_code == 200


def test_an_http_reply_that_is_not_read_is_dropped(served):
    with connect(served.port) as client:
        client.sendall(post(LARGE_REPLY))
        client.recv(1, socket.MSG_PEEK)

        pass_time(served, 1.01)

        assert not is_open(served, client)
        received = read_to_the_end(client)
        assert received.startswith(b"HTTP/1.1 200")
        assert b"provenance" not in received


def test_the_deadline_for_reading_is_for_the_whole_reply(served):
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        client.connect(("127.0.0.1", served.port))
        client.sendall(post(LARGE_REPLY | {"text": "." * 100_000}))

        received = client.recv(12, socket.MSG_WAITALL)
        pass_time(served, 0.6)
        received += client.recv(3 * 2**20, socket.MSG_WAITALL)  # Enough that the service can write again.
        assert is_open(served, client)
        pass_time(served, 0.6)

        assert not is_open(served, client)
        received += read_to_the_end(client)
    assert received.startswith(b"HTTP/1.1 200")
    assert b"provenance" not in received


def test_a_large_reply_comes_whole_and_its_connection_serves_on(served):
    with httpx.Client(base_url=served.url, timeout=HANG_SECONDS) as http:
        replies = [http.post("/v1/explain", json=LARGE_REPLY | {"seed": seed}) for seed in range(2)]

    assert [len(reply.json()["words"]) for reply in replies] == [60_000, 60_000]


def test_a_grpc_reply_that_is_not_read_is_dropped(served):
    with grpc.insecure_channel(f"127.0.0.1:{served.grpc_port}", [("grpc.http2.bdp_probe", 0)]) as channel:
        explain = channel.unary_stream(f"/{SERVICE}/Explain")
        with served.holding_calls():
            call = explain(convert.encode(ExplainRequest(**LARGE_REPLY)), metadata=[("x-request-id", "unread")])
            served.wait_for_held_call()
        wait_until(lambda: served.metric("whyword_queue_requests") == 0)
        assert open_grpc_connections(served) == 1

        pass_time(served, 1.01)

        wait_until(lambda: "unread grpc /v1/explain 504" in served.log)
        wait_until(lambda: open_grpc_connections(served) == 0)
        call.cancel()


def test_bodies_that_never_end_hold_only_so_much_memory(served):
    def status(text):
        return httpx.post(f"{served.url}/v1/predict", json={"texts": [text]}, timeout=HANG_SECONDS).status_code

    with ExitStack() as stack:
        unfinished = post({"text": "a" * 109_000})[:-10]
        for _ in range(32):
            stack.enter_context(connect(served.port)).sendall(unfinished)

        wait_until(lambda: status("good " * 15_000) == 429)
        assert status("good") == 200
    wait_until(lambda: status("good " * 15_000) == 200)


def test_on_the_real_clock_silent_connections_are_closed_and_an_idle_grpc_client_goes_on(checkpoints):
    """gRPC keeps its own time. A busy machine can only make the connections last longer."""
    with serve(checkpoints(), idle_seconds=2) as server, Client(server.grpc_url, retries=0) as client:
        began = time.monotonic()
        with connect(server.port) as silent_http, connect(server.grpc_port) as silent_grpc:
            client.predict("good")

            read_to_the_end(silent_http)
            assert time.monotonic() - began > 1.9
            read_to_the_end(silent_grpc)
        wait_until(lambda: open_grpc_connections(server) == 0)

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
    settings["idle_seconds"] = 2 * HANG_SECONDS  # So only the making of room can let the request in.

    with serve(checkpoints(), port=port, command=command, **settings) as server, ExitStack() as stack:
        for _ in range(430):
            stack.enter_context(connect(server.port))
            stack.enter_context(connect(server.grpc_port))

        reply = httpx.post(f"{server.url}/v1/predict", json={"texts": ["good"]}, verify=False, timeout=HANG_SECONDS)

        assert reply.status_code == 200
        assert "Too many open files" not in server.log
        assert "Traceback" not in server.log
        assert len(server.log) < 10_000
