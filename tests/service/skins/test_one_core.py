"""Both skins have the key, the queue, the metrics and the log of our own routes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from tests.serving import serve, wait_until

ROUTES = [
    ("/predict", "/predict", {"inputs": "a secret"}),
    ("/", "/", {"inputs": "a secret"}),
    ("/rerank", "/rerank", {"query": "a secret", "texts": ["good"]}),
    ("/info", "/info", None),
    ("/v1/models/bert:predict", "/v1/models/{name}:predict", {"instances": ["a secret"]}),
    ("/v1/models/bert:explain", "/v1/models/{name}:explain", {"instances": ["a secret"]}),
    ("/v1/models/bert", "/v1/models/{name}", None),
]


@pytest.mark.parametrize(("path", "label", "body"), ROUTES)
def test_each_route_needs_the_key_and_is_counted_without_its_text(skinned, http, path, label, body):
    method = "POST" if body else "GET"

    def counts():
        return [skinned.metric("whyword_requests_total", route=label, status=status) for status in ("200", "401")]

    answered, refused = counts()

    assert httpx.request(method, skinned.url + path, json=body).status_code == 401
    assert http.request(method, path, json=body).status_code == 200
    wait_until(lambda: counts() == [answered + 1, refused + 1], 20)
    assert "secret" not in skinned.log


def test_a_name_in_the_path_reaches_no_metric_or_log(skinned, http):
    assert http.post("/v1/models/private-name:predict", json={"instances": []}).status_code == 404
    assert http.get("/v1/models/private-name:predict").headers["allow"] == "POST"

    assert "private-name" not in http.get("/metrics").text + skinned.log


def test_the_root_is_still_the_page_and_health_needs_no_key(skinned):
    assert httpx.get(skinned.url).headers["content-type"].startswith("text/html")
    assert httpx.get(f"{skinned.url}/health").status_code == 200


def test_a_full_queue_refuses_each_skin_in_its_own_shape(skinned, http):
    with ThreadPoolExecutor() as pool, skinned.holding_calls():
        first = pool.submit(http.post, "/predict", json={"inputs": "it holds the one place"})
        skinned.wait_for_held_call()

        of_ours = http.post("/v1/predict", json={"texts": ["no room"]})
        of_tei = http.post("/rerank", json={"query": "no", "texts": ["room"]})
        of_kserve = http.post("/v1/models/bert:explain", json={"instances": ["no room"]})

    assert first.result().status_code == 200
    for reply in of_ours, of_tei, of_kserve:
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
    assert of_tei.json()["error_type"] == "Overloaded"
    assert of_kserve.json() == {"error": of_ours.json()["error"]["message"]}


@pytest.mark.parametrize(
    ("path", "body"), [("/predict", {"inputs": "hung up"}), ("/v1/models/bert:explain", {"instances": ["hung up"]})]
)
def test_a_caller_that_hangs_up_gives_its_place_back(skinned, http, path, body):
    hang_ups = skinned.metric("whyword_requests_total", status="499")
    with skinned.holding_calls():
        with closing(HTTPConnection("127.0.0.1", skinned.port)) as connection:
            connection.request("POST", path, json.dumps(body), {"authorization": http.headers["authorization"]})
            skinned.wait_for_held_call()

        wait_until(lambda: skinned.metric("whyword_requests_total", status="499") == hang_ups + 1, 20)

    wait_until(lambda: skinned.metric("whyword_queue_requests") == 0, 20)


def test_without_a_reranker_a_key_or_a_working_model():
    with serve("python:tests.service.user_code:count_good") as server, httpx.Client(base_url=server.url) as http:
        no_reranker = http.post("/rerank", json={"query": "a", "texts": ["b"]})
        failed = http.post("/predict", json={"inputs": "poison"})
        certain = http.post("/predict", json={"inputs": "good " * 800, "raw_scores": True, "truncate": False})
        foreign = http.post("/predict", json={"inputs": "good"}, headers={"origin": "https://example.com"})

    for reply in no_reranker, failed:
        assert (reply.status_code, reply.json()["error_type"]) == (424, "Backend")
    assert certain.json()[0]["score"] > certain.json()[1]["score"]
    assert foreign.status_code == 403


def test_auto_truncate_cuts_long_texts_on_the_skins_alone(classifier):
    text = "good " * 70 + "bad " * 70
    with serve(classifier, auto_truncate=True) as server, httpx.Client(base_url=server.url) as http:
        whole = http.post("/v1/predict", json={"texts": [text]}).json()["predictions"]
        cut = http.post("/v1/predict", json={"texts": [text], "long_text": "cut"}).json()["predictions"]
        of_tei = http.post("/predict", json={"inputs": text}).json()
        of_kserve = http.post("/v1/models/xlm-roberta:predict", json={"instances": [text]}).json()
        explained = http.post("/v1/models/xlm-roberta:explain", json={"instances": [text]}).json()

        assert http.get("/info").json()["auto_truncate"] is True

    assert of_kserve["predictions"] == cut != whole
    assert {entry["label"]: entry["score"] for entry in of_tei} == cut[0]["probabilities"]
    assert explained["explanations"][0]["settings"]["long_text"] == "cut"
