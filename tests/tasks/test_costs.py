"""A request's estimated cost, against what it really takes."""

import functools
import gc
import random
import time
import tracemalloc
from types import SimpleNamespace

import pytest

import whyword
from whyword.backends.runner import DirectRunner
from whyword.schema import ExplainRequest
from whyword.tasks import cost
from whyword.tasks.explain import ExplainJob

SENTENCE = "the plot is dull but a warm funny cast and great music"


def words(count):
    return " ".join(random.Random(0).choices(SENTENCE.split(), k=count))


REQUESTS = {
    "lrp on many words": {"text": words(20_000), "method": "lrp"},
    "ig on many windows": {"text": words(5000), "method": "ig"},
    "shap on many units of one token": {"text": "🙂" * 900, "method": "shap"},
    "lime with many samples": {"text": words(30), "method": "lime", "samples": 20_000},
    "lime on many units of one token": {"text": "🙂" * 400, "method": "lime", "samples": 2000},
    "shapley on many units of one token": {"text": "🙂" * 500, "method": "shapley"},
    "shapley on many windows": {"text": words(600), "method": "shapley", "samples": 100},
    "a long ranking for each draw": {
        "text": words(1000),
        "method": "lime",
        "samples": 20,
        "rationale": {"rank": list(range(1000))},
    },
}


@pytest.fixture(autouse=True)
def slowness_by_cpu_time(monkeypatch):
    """The estimates are scaled to this machine by CPU time, as the work is measured, so its load plays no part."""
    monkeypatch.setattr(cost, "time", SimpleNamespace(perf_counter=time.thread_time))
    monkeypatch.setattr(cost, "_slowness", functools.cache(cost._slowness.__wrapped__))


def job_of(model, name):
    model.explain("warm up", method=REQUESTS[name]["method"])
    return ExplainJob(model.classifier, ExplainRequest(**REQUESTS[name]), None)


@pytest.mark.parametrize("name", REQUESTS)
def test_the_arithmetic_is_known_within_a_factor_of_four(model, name, monkeypatch):
    job = job_of(model, name)
    backend = model.classifier.backend
    in_model = []

    def timed(*arguments, run=backend._run):
        began = time.thread_time()
        outputs = run(*arguments)
        in_model.append(time.thread_time() - began)
        return outputs

    monkeypatch.setattr(backend, "_run", timed)
    gc.collect()
    began = time.thread_time()
    job.run(DirectRunner(backend))
    spent = time.thread_time() - began - sum(in_model)

    assert spent / 4 < job.cost.seconds(0) < spent * 4


@pytest.mark.parametrize("name", ["lrp on many words", "lime with many samples", "shapley on many units of one token"])
def test_the_memory_is_known_within_a_factor_of_two(model, name):
    job = job_of(model, name)

    tracemalloc.start()
    job.run(DirectRunner(model.classifier.backend))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak / 2 < job.cost.memory < peak * 2


def test_arithmetic_alone_makes_a_request_too_slow(model, monkeypatch):
    monkeypatch.setattr(model.classifier.backend, "idle_seconds_per_token", lambda: 1e-12)

    with pytest.raises(whyword.InvalidInput, match="these would fit: method: lrp") as refusal:
        model.explain("🙂" * 2048, method="shapley", samples=65_536, timeout=3)

    assert refusal.value.code == "too_slow"
