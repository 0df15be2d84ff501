"""What docs/grpc.md tells other clients about large replies and keep-alive, held to plain grpcio and grpcurl."""

import json
import shutil
import subprocess
import time

import grpc
import pytest

from tests.service.test_grpc import refusal, stub
from tests.serving import serve, wait_until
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


def test_a_long_call_outlasts_the_idle_time_and_a_ping_a_second(server):
    pings = {"keepalive_time_ms": 1000, "http2.max_pings_without_data": 0}

    with open_channel(server) as quiet, open_channel(server, **pings) as pinging:
        with server.holding_calls():
            calls = [stub(channel, "Predict").future({"texts": ["good"]}) for channel in (quiet, pinging)]
            server.wait_for_held_call()
            time.sleep(6)  # gRPC's own rule ends a call at the fourth ping.

        assert all(call.result() for call in calls)


def test_an_idle_connection_is_closed_despite_pings_and_the_next_call_opens_another(server):
    states = []

    with open_channel(server, keepalive_time_ms=600, keepalive_permit_without_calls=1) as channel:
        stub(channel, "Models")({})
        channel.subscribe(states.append)
        wait_until(lambda: grpc.ChannelConnectivity.IDLE in states)
        channel.unsubscribe(states.append)

        assert stub(channel, "Models")({})
