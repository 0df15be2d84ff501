"""Requests within the limits that are made to be costly. None may hold up the probes, other callers or a shutdown."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from loadtests.limits import Outcome, send, summarise
from loadtests.shapes import SHAPES
from tests.serving import serve, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they look at the server's memory and threads")

MB = 2**20
STATUSES = {
    "text of marks on one letter": 200,
    "text beside a pair of blanks": 413,
    "samples for shapley on many units": (400, 413),  # Too slow on some machines, and too large on all.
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


@pytest.fixture(scope="module")
def served(checkpoints, heads):
    with serve(checkpoints(), heads("choice"), heads("mask"), reply_cache_mb=0, drain_seconds=1) as server:
        httpx.post(f"{server.url}/v1/explain", json={"text": "warm up", "method": "shap"}, timeout=60)
        yield server


def send_shape(server, name, size=None):
    shape = SHAPES[name]
    return send(server.url, psutil.Process(server.process.pid), shape.route, shape.body(size or shape.limit))


@pytest.mark.parametrize(("name", "status"), STATUSES.items())
def test_a_field_at_its_limit_is_answered_soon_and_so_is_livez(served, name, status):
    outcome = send_shape(served, name)

    assert outcome.status in (status if isinstance(status, tuple) else [status])
    assert outcome.seconds < 15
    assert outcome.slowest_probe < 2


def test_a_word_that_nearly_matches_all_along_a_long_pair_is_aligned_soon():
    """It is found only where the second text starts, and the model reads the pair in 3,104 windows."""
    text = "a" * 90_000
    body = {"text": text, "text_pair": text + " b", "words": [text + "b"], "method": "lrp"}
    with serve(Path(__file__).parents[1] / "formats" / "1" / "bundle") as server:
        outcome = send(server.url, psutil.Process(server.process.pid), "explain", body)

    assert outcome.status == 200
    assert outcome.seconds < 15
    assert outcome.slowest_probe < 2


def test_one_bad_run_of_three_counts_except_for_the_time():
    quick = Outcome(1, 500, "internal", slowest_probe=0.1, peak_bytes=9)
    middling = Outcome(2, 200, "", slowest_probe=0.1, peak_bytes=1)
    slow = Outcome(60, 504, "deadline_exceeded", slowest_probe=3, peak_bytes=1)

    assert summarise([slow, quick, middling]) == Outcome(2, 500, "internal", slowest_probe=3, peak_bytes=9)


def test_a_batch_of_many_words_holds_few_of_them_at_once(served):
    level = psutil.Process(served.process.pid).memory_info().rss

    outcome = send_shape(served, "batch: ten texts of full stops", 40_000)

    assert outcome.status == 200
    assert outcome.peak_bytes - level < 400 * MB


def test_the_memory_of_a_burst_goes_back(served):
    process = psutil.Process(served.process.pid)
    time.sleep(2.5)
    level = process.memory_info().rss

    def explain(seed):
        body = {"text": "🙂" * 150, "method": "shapley", "seed": seed}
        return httpx.post(f"{served.url}/v1/explain", json=body, timeout=60).status_code

    with ThreadPoolExecutor(6) as pool:  # Each takes about 80 MB of the queue's 600.
        assert set(pool.map(explain, range(6))) == {200}

    wait_until(lambda: process.memory_info().rss - level < 40 * MB, 15)


def test_the_models_threads_give_way_to_the_event_loop(served):
    process = psutil.Process(served.process.pid)

    priorities = {thread.id: os.getpriority(os.PRIO_PROCESS, thread.id) for thread in process.threads()}

    assert priorities[process.pid] == os.getpriority(os.PRIO_PROCESS, 0)
    assert max(priorities.values()) > priorities[process.pid]


def test_a_review_does_not_wait_for_the_reading_of_a_huge_request(served):
    with ThreadPoolExecutor() as pool:
        huge = pool.submit(send_shape, served, "agreement: a long span")
        time.sleep(0.3)

        review = httpx.post(f"{served.url}/v1/predict", json={"texts": ["good film " * 400]})

        assert review.status_code == 200
        assert not huge.done()


def test_sigterm_does_not_wait_for_a_long_step_of_arithmetic(served):
    """It ends the server, so it comes last."""
    items = [{"text": "🙂" * 2048, "method": "lime", "samples": 2000, "seed": seed} for seed in range(16)]
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(httpx.post, f"{served.url}/v1/explain/batch", json={"items": items}, timeout=30)
        wait_until(lambda: served.metric("whyword_queue_requests") > 0)

        served.process.terminate()

        assert served.process.wait(8) == 0
    assert (reply.result().status_code, reply.result().json()["error"]["code"]) == (503, "unavailable")
    assert "Traceback" not in served.log
