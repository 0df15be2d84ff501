"""Requests within the limits that are made to be costly. None may hold up the probes or keep its memory.

These tests count the service's CPU time. `python -m loadtests.limits` times the same requests by the wall clock.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
import pytest

from loadtests.limits import Outcome, summarise
from loadtests.shapes import SHAPES
from tests.serving import HANG_SECONDS, serve, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they look at the server's memory and threads")

MB = 2**20
MOST_CPU_SECONDS = 15
MOST_CPU_SECONDS_OF_A_PROBE = 2
STATUSES = {
    "text of marks on one letter": 200,
    "text beside a pair of blanks": 413,
    "samples for shapley on many units": 400,
    "words that differ": 200,
    "words that nearly match": 400,
    "span of wrong marks": 400,
    "span of overlapping ranges": 200,
    "span of words within words": 400,
    "span of half the text": 400,
    "unknown fields": 400,
    "predict: wrong texts": 400,
    "agreement: tied scores": 200,
    "agreement: a long span": 200,
    "choose: question of blanks": 413,
    "probe: a long statement": 400,
}


class Work(NamedTuple):
    status: int
    cpu_seconds: float
    cpu_seconds_of_a_probe: float
    """The most that the service spent while one call of /livez waited."""
    peak_bytes: int


@pytest.fixture(scope="module")
def served(checkpoints, heads):
    with serve(checkpoints(), heads("choice"), heads("mask"), driven=True, reply_cache_mb=0) as server:
        yield server


def send(server, route, body):
    process = psutil.Process(server.process.pid)

    def cpu_seconds():
        times = process.cpu_times()
        return times.user + times.system

    content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    probes, sizes = [0], [0]
    with httpx.Client(base_url=server.url, timeout=HANG_SECONDS) as http, ThreadPoolExecutor(1) as pool:
        began = cpu_seconds()
        reply = pool.submit(http.post, f"/v1/{route}", content=content)
        while not reply.done():
            probe_began = cpu_seconds()
            http.get("/livez").raise_for_status()
            probes.append(cpu_seconds() - probe_began)
            sizes.append(process.memory_info().rss)
            time.sleep(0.05)
    return Work(reply.result().status_code, cpu_seconds() - began, max(probes), max(sizes))


def send_shape(server, name, size=None):
    shape = SHAPES[name]
    return send(server, shape.route, shape.body(size or shape.limit))


def test_the_memory_of_a_burst_goes_back(served):
    """It comes first, so that no earlier request has raised the level."""
    process = psutil.Process(served.process.pid)
    level = process.memory_info().rss

    def explain(seed):
        return send(served, "explain", {"text": "🙂" * 150, "method": "shapley", "seed": seed})

    with ThreadPoolExecutor(6) as pool:  # Each takes about 80 MB of the queue's 600.
        burst = list(pool.map(explain, range(6)))

    assert {work.status for work in burst} == {200}
    assert max(work.peak_bytes for work in burst) - level > 40 * MB
    wait_until(lambda: process.memory_info().rss - level < 40 * MB)


@pytest.mark.parametrize(("name", "status"), STATUSES.items())
def test_a_field_at_its_limit_takes_little_work_and_does_not_hold_up_livez(served, name, status):
    work = send_shape(served, name)

    assert work.status == status
    assert work.cpu_seconds < MOST_CPU_SECONDS
    assert work.cpu_seconds_of_a_probe < MOST_CPU_SECONDS_OF_A_PROBE


def test_a_word_that_nearly_matches_all_along_a_long_pair_is_aligned_soon():
    """It is found only where the second text starts, and the model reads the pair in 3,104 windows."""
    text = "a" * 90_000
    body = {"text": text, "text_pair": text + " b", "words": [text + "b"], "method": "lrp"}
    with serve(Path(__file__).parents[1] / "formats" / "1" / "bundle", driven=True) as server:
        work = send(server, "explain", body)

    assert work.status == 200
    assert work.cpu_seconds < MOST_CPU_SECONDS
    assert work.cpu_seconds_of_a_probe < MOST_CPU_SECONDS_OF_A_PROBE


def test_one_bad_run_of_three_counts_except_for_the_time():
    quick = Outcome(1, 500, "internal", slowest_probe=0.1, peak_bytes=9)
    middling = Outcome(2, 200, "", slowest_probe=0.1, peak_bytes=1)
    slow = Outcome(60, 504, "deadline_exceeded", slowest_probe=3, peak_bytes=1)

    assert summarise([slow, quick, middling]) == Outcome(2, 500, "internal", slowest_probe=3, peak_bytes=9)


def test_a_batch_of_many_words_holds_few_of_them_at_once(served):
    level = psutil.Process(served.process.pid).memory_info().rss

    work = send_shape(served, "batch: ten texts of full stops", 40_000)

    assert work.status == 200
    assert work.peak_bytes - level < 400 * MB


def test_the_models_threads_give_way_to_the_event_loop(served):
    process = psutil.Process(served.process.pid)

    priorities = {thread.id: os.getpriority(os.PRIO_PROCESS, thread.id) for thread in process.threads()}

    assert priorities[process.pid] == os.getpriority(os.PRIO_PROCESS, 0)
    assert max(priorities.values()) > priorities[process.pid]
