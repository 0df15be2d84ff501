"""What docs/grpc.md tells other clients about large replies and keep-alive, held to plain grpcio and grpcurl."""

import json
import shutil
import subprocess
import time

import grpc
import pytest

from tests.service.test_grpc import refusal, stub
from tests.serving import HANG_SECONDS, serve, wait_until
from whyword.rpc.messages import SERVICE

IDLE_SECONDS = 1
DEFAULT_LIMIT = 4 * 2**20
LARGE_BATCH = {"items": [{"text": "a " * 2000, "method": "lrp"}] * 64}


@pytest.fixture(scope="module")
def server(checkpoints):
    """Its own clock stands still, but gRPC keeps the real time."""
    with serve(checkpoints(), driven=True, idle_seconds=IDLE_SECONDS) as running:
        yield running


def open_channel(server, **options):
    named = [(f"grpc.{name}", value) for name, value in ({"use_local_subchannel_pool": 1} | options).items()]
    return grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", named)


def test_a_reply_over_4_mib_needs_a_higher_limit_or_a_stream(server):
    with open_channel(server) as plain, open_channel(server, max_receive_message_length=-1) as unlimited:
        streamed = list(stub(plain, "ExplainStream")(LARGE_BATCH))
        status, trailers, message = refusal(plain, "ExplainBatch", LARGE_BATCH)
        whole = stub(unlimited, "ExplainBatch")(LARGE_BATCH)

    assert len(streamed) == len(LARGE_BATCH["items"])
    assert status == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert "larger than max" in message
    assert "error-code" not in trailers
    assert len(whole) > DEFAULT_LIMIT


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_takes_a_large_reply_with_its_flag(server):
    def call(*flags):
        command = ["grpcurl", "-plaintext", *flags, "-d", "@", f"127.0.0.1:{server.grpc_port}"]
        return subprocess.run(
            [*command, f"{SERVICE}/ExplainBatch"],
            input=json.dumps(LARGE_BATCH),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    assert "larger than max" in call().stderr
    assert call("-max-msg-sz", "1000000000").returncode == 0


def test_frequent_pings_end_a_long_call_and_without_pings_it_outlasts_the_idle_time(server):
    pings = {"keepalive_time_ms": 100, "http2.max_pings_without_data": 0}

    with open_channel(server) as quiet, open_channel(server, **pings) as pinging:
        with server.holding_calls():
            quiet_call = stub(quiet, "Predict").future({"texts": ["good"]})
            server.wait_for_held_call()
            began = time.monotonic()
            status, _, message = refusal(pinging, "Predict", {"texts": ["bad"]}, timeout=HANG_SECONDS)
            wait_until(lambda: time.monotonic() - began > 2 * IDLE_SECONDS)

        assert (status, message) == (grpc.StatusCode.UNAVAILABLE, "Too many pings")
        assert quiet_call.result()


def test_an_idle_connection_is_closed_and_the_next_call_opens_another(server):
    states = []

    with open_channel(server) as channel:
        stub(channel, "Models")({})
        channel.subscribe(states.append)
        wait_until(lambda: grpc.ChannelConnectivity.IDLE in states)
        channel.unsubscribe(states.append)

        assert stub(channel, "Models")({})
