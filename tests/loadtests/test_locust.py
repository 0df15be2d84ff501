"""The load test's command. It runs in a process of its own, since importing locust patches the standard library."""

import itertools
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from loadtests import traffic
from tests.serving import free_port

needs_locust = pytest.mark.skipif(not find_spec("locust"), reason="the load extra is not installed")


def locust(*flags):
    command = [sys.executable, "-m", "locust", "--config", "loadtests/locust.conf", *map(str, flags)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in done.stdout.splitlines()]
    return done, [dict(zip(rows[0], row, strict=True)) for row in rows[2:]]


def test_the_traffic_has_the_wanted_methods_in_their_shares_and_defeats_the_cache():
    drawn = list(itertools.islice(traffic.requests(0, ["predict", "auto", "lrp", "lime"]), 900))
    again = itertools.islice(traffic.requests(0, ["predict", "auto", "lrp", "lime"]), 900)

    counts = Counter(method for method, _ in drawn)

    assert counts == pytest.approx({"predict": 500, "auto": 200, "lrp": 150, "lime": 50}, abs=40)
    assert len({request.model_dump_json() for _, request in [*drawn, *again]}) > 1790


@needs_locust
def test_the_command_loads_both_protocols_and_reports(server, tmp_path):
    before = server.metric("whyword_requests_total", route="/v1/predict", protocol="grpc")
    flags = ["-t", "2s", "-r", 4, "--methods", "predict,auto,lrp", "--think", 0, "--html", tmp_path / "report.html"]

    done, rows = locust("--host", server.url, "--grpc-url", server.grpc_url, *flags)

    assert done.returncode == 0, done.stderr
    assert {row["Protocol"] for row in rows} == {"HTTP", "gRPC", "all"}
    assert {row["Method"] for row in rows} == {"predict", "auto", "lrp", "all"}
    assert {row["Failed"] for row in rows} == {"0"}
    [predictions] = [row for row in rows if (row["Method"], row["Protocol"]) == ("predict", "gRPC")]
    served = server.metric("whyword_requests_total", route="/v1/predict", protocol="grpc") - before
    assert int(predictions["Requests"]) == served
    assert '"name": "predict"' in (tmp_path / "report.html").read_text()


@needs_locust
def test_failed_requests_fail_the_command(server, tmp_path):
    nowhere = f"grpc://127.0.0.1:{free_port()}"

    done, rows = locust("--host", server.url, "--grpc-url", nowhere, "-t", "1s", "--html", tmp_path / "r", "GrpcPerson")

    assert done.returncode == 1
    assert rows[-1]["Failed"] == rows[-1]["Requests"] != "0"


@needs_locust
def test_a_missing_service_is_told_in_one_line():
    done, _ = locust("--host", f"http://127.0.0.1:{free_port()}")

    assert done.returncode == 2
    assert "Start `whyword serve`" in done.stderr
    assert "Traceback" not in done.stderr
