"""The client against the real service: the verbs, types and errors of `whyword.Model`, on both protocols."""

import asyncio
import inspect
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import whyword
from tests.serving import serve, wait_until
from whyword_client import AsyncClient, Client

TEXT = "En varm, sjov film."
LONG = "A warm funny film but the plot is dull and bad " * 3
REQUESTS = [
    {"text": TEXT, "rationale": {"span": ["varm", 3], "rank": ["sjov", [1, {"start": 14, "end": 18}]]}},
    {"text": "Un film lungo e noioso.", "method": "lime", "samples": 40, "seed": 2**32 - 1, "faithfulness": True},
    {"text": "这部电影很好看 👍🏽", "method": "lrp", "label": "negative", "importance": "signed"},
    {"text": TEXT, "text_pair": "Det var ikke sjovt.", "method": "shapley", "samples": 64, "top_k": 2},
    {"text": TEXT, "words": ["En varm", "sjov film"], "rationale": {"span": []}},
    {"text": LONG * 3, "method": "lrp"},
]
_seeds = itertools.count(9000)


def slow(samples=16_000):
    return {"text": LONG, "method": "lime", "samples": samples, "seed": next(_seeds)}


def near(content):
    """`content`, but with the tolerance of the CPU."""
    if isinstance(content, dict):
        return {name: near(value) for name, value in content.items()}
    if isinstance(content, list):
        return [near(value) for value in content]
    return pytest.approx(content, abs=1e-4) if isinstance(content, float) else content


def assert_same(got, expected):
    assert [result.model_dump() for result in got] == near([result.model_dump() for result in expected])


@pytest.fixture(scope="module")
def server(checkpoints):
    """Its clock stands still, so that no load on the machine makes it refuse a request."""
    with serve(checkpoints(), checkpoints("bert"), driven=True) as running:
        yield running


@pytest.fixture(params=["url", "grpc_url"], ids=["http", "grpc"])
def url(server, request):
    return getattr(server, request.param)


@pytest.fixture
def client(url):
    with Client(url) as opened:
        yield opened


def fresh(requests):
    """The same work under another cache key, so that each protocol's result is really computed."""
    return [request | {"rbo_p": 0.5 + next(_seeds) / 100_000} for request in requests]


def test_an_explanation_is_the_librarys(client, model):
    requests = fresh(REQUESTS)

    assert_same([client.explain(**fields) for fields in requests], [model.explain(**fields) for fields in requests])


def test_results_are_the_librarys_under_load_from_both_protocols(server, model):
    clients, requests = [Client(server.url), Client(server.grpc_url)], fresh(REQUESTS * 4)

    with closing(clients[0].explain_many([{"text": TEXT}, slow(3000)])) as others, ThreadPoolExecutor(12) as pool:
        next(others)
        results = list(pool.map(lambda index: clients[index // 6 % 2].explain(**requests[index]), range(24)))

    assert_same(results, [model.explain(**fields) for fields in requests])


def test_predictions_are_the_librarys(client, model):
    texts = [TEXT, ("Good start,", "bad ending"), LONG * 3]

    assert_same(client.predict(text for text in texts), model.predict(texts))
    assert_same(client.predict(TEXT), model.predict(TEXT))
    assert client.predict([]) == []


def test_models_are_listed_and_picked_by_name(client, model):
    first, second = client.models()

    assert first == model.info()
    assert client.explain(TEXT, model=second.name).provenance.fingerprint == second.fingerprint


def test_agreement_is_what_explain_would_have_said(client):
    explained = client.explain(LONG * 3, method="lrp", long_text="cut", rationale={"span": [1, 2], "rank": [2, [1, 3]]})
    scores = [word.score for word in explained.words]

    assert None in scores
    assert client.agreement(scores, {"span": [1, 2], "rank": [2, [1, 3]]}).agreement == explained.agreement


@pytest.mark.parametrize(
    "fields",
    [
        {"text": " "},
        {"text": "\ud800"},
        {"text": TEXT, "metod": "lime"},
        {"text": TEXT, "label": "neutral"},
        {"text": TEXT, "rationale": {"span": ["kedelig"]}},
        {"text": TEXT, "model": "other"},
    ],
)
def test_an_error_has_the_librarys_class_and_code(client, model, fields):
    with pytest.raises(whyword.Error) as expected:
        model.explain(**fields)
    with pytest.raises(whyword.Error) as got:
        client.explain(**fields)

    assert (got.type, got.value.code) == (expected.type, expected.value.code)


def test_the_clients_timeout_is_the_deadline_of_a_call_that_names_none(url):
    with pytest.raises(whyword.InvalidInput, match=r"the deadline is 0\.1 s"):
        Client(url, timeout=0.1).explain(**slow())


def test_explain_many_is_the_librarys(client, model):
    items = [TEXT, {"text": " "}, 7, whyword.ExplainRequest(text="fin film", method="shap"), {"txt": "a"}, "Good"] * 3

    assert_same(client.explain_many(items, method="lrp"), model.explain_many(items, method="lrp"))


def test_leaving_explain_many_early_stops_the_services_work(server, client):
    wait_until(lambda: server.metric("whyword_queue_requests") == 0)
    hung_up = server.metric("whyword_requests_total", status="499")
    for _ in client.explain_many([{"text": TEXT, "method": "lrp"}, slow()]):
        wait_until(lambda: server.metric("whyword_queue_requests") == 1)
        break

    wait_until(lambda: server.metric("whyword_requests_total", status="499") == hung_up + 1)
    wait_until(lambda: server.metric("whyword_queue_requests") == 0)


def test_the_async_client_has_the_same_verbs(url, model):
    async def texts():
        for text in (TEXT, " ", "fin film"):
            yield text

    async def work():
        async with AsyncClient(url) as client:
            single, predicted = await asyncio.gather(client.explain(TEXT), client.predict([TEXT]))
            return [single, *predicted, *[result async for result in client.explain_many(texts())]]

    expected = [model.explain(TEXT), *model.predict([TEXT]), *model.explain_many([TEXT, " ", "fin film"])]
    assert_same(asyncio.run(work()), expected)


@pytest.mark.parametrize(
    "verb", ["__init__", "predict", "predict_many", "choose", "probe", "explain", "explain_many", "agreement", "models"]
)
def test_the_clients_take_the_arguments_of_the_library(verb):
    def arguments(owner):
        return [(name, given.default) for name, given in inspect.signature(getattr(owner, verb)).parameters.items()]

    assert arguments(Client) == arguments(AsyncClient)
    if verb in ("predict", "predict_many", "choose", "probe", "explain", "explain_many"):
        assert arguments(Client) == arguments(whyword.Model)


def test_the_blocking_client_works_inside_a_running_loop(client):
    async def notebook_cell():
        return client.explain(TEXT)

    assert asyncio.run(notebook_cell()).text == TEXT


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_can_use_its_parents_http_client(server):
    program = f"""
import multiprocessing, whyword_client
client = whyword_client.Client({server.url!r})
def text(given): return client.explain(given).text
with multiprocessing.get_context("fork").Pool(2 if text("fin") else 0) as pool:
    print(*pool.map(text, ["god", "lang"]), text("film"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)

    assert (done.stdout, done.stderr) == ("god lang film\n", "")
