"""Wrapped models and methods from other packages, served over HTTP and gRPC."""

import math
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

import whyword
from tests.service import user_code
from tests.service.test_grpc import open_channel, refusal
from tests.serving import HANG_SECONDS, serve, wait_until
from whyword.schema import PredictRequest
from whyword_client import Client
from whyword_service.catalogue import Catalogue
from whyword_service.settings import ServiceSettings

TEXT = "a good film with a bad plot and good music"
MODULE = "python:tests.service.user_code"


@pytest.fixture(params=["url", "grpc_url"], ids=["http", "grpc"])
def client(wrapped, request):
    with Client(getattr(wrapped, request.param), timeout=None, retries=0) as opened:
        yield opened


def scores(explanation):
    return [word.score for word in explanation.words]


def test_the_models_list_the_outside_methods_and_only_our_engine_has_gradients(client):
    function, pipeline, converted = client.models()

    assert (function.name, function.device, function.verbs) == ("count_good", "python", ["predict", "explain"])
    assert (pipeline.name, pipeline.labels) == ("pipeline", ["blame", "praise"])
    assert set(function.methods) == {"lime", "shap", "shapley", "leave-one-out", "two-words", "endless"}
    assert set(converted.methods) == {*function.methods, "ig", "lrp"}
    with pytest.raises(whyword.InvalidInput) as refusal:
        client.explain(TEXT, method="lrp")
    assert refusal.value.code == "unsupported_method"


def test_a_served_function_gets_its_exact_shapley_values(client):
    result = client.explain("good film bad good", label="LABEL_1")

    assert result.prediction.probabilities["LABEL_1"] == pytest.approx(1 / (1 + math.exp(-1)))
    assert scores(result) == pytest.approx([1, 0, -1, 1], abs=1e-6)  # Its log-odds are a sum over the words.


def test_a_served_pipeline_gives_its_own_probabilities_and_an_outside_method_its_scores(client):
    words = TEXT.split()
    without_each = [" ".join(words[:index] + words[index + 1 :]) for index in range(len(words))]
    whole, *parts = user_code.pipeline.predict_proba([TEXT, *without_each])[:, 1]

    [prediction] = client.predict(TEXT, model=f"{MODULE}:pipeline")
    result = client.explain(TEXT, model="pipeline", method="leave-one-out", label="praise")

    assert prediction.probabilities["praise"] == pytest.approx(whole)
    assert scores(result) == pytest.approx(whole - np.array(parts))
    assert (result.method, result.caption) == ("leave-one-out", "The <b>fall</b> in the probability without the word.")


def test_a_method_that_failed_on_the_warm_up_text_is_logged_and_served(wrapped, client):
    assert "two-words on count_good failed on the warm-up text" in wrapped.log
    assert len(client.explain("good film", method="two-words").words) == 2
    with pytest.raises(whyword.MethodFailed, match="two-words raised ValueError"):
        client.explain(TEXT, method="two-words")


def test_a_function_that_fails_on_the_warm_ups_empty_text_is_served(caplog):
    catalogue = Catalogue(ServiceSettings(models=[f"{MODULE}:needs_words"]))

    assert catalogue.classifier(PredictRequest(texts=[])).name == "needs_words"
    assert "a text is empty" in caplog.text


def test_a_text_that_breaks_the_function_fails_alone_and_only_its_sender_sees_it(wrapped, client):
    texts = [f"good {client.url}", "poison hemmelig", f"bad {client.url}"]
    with ThreadPoolExecutor() as pool:
        with wrapped.holding_calls():  # All three are then waiting when the next call is filled.
            first = pool.submit(client.predict, f"first {client.url}")
            wrapped.wait_for_held_call()
            before, poisoned, after = (pool.submit(client.predict, text) for text in texts)
            wait_until(lambda: wrapped.metric("whyword_queue_requests") == 4)

        assert [request.result()[0].label for request in (before, after)] == ["LABEL_1", "LABEL_0"]
        assert first.result()
        with pytest.raises(whyword.ModelFailed, match="cannot read poison hemmelig"):
            poisoned.result()

    wait_until(lambda: "500 model_failed" in wrapped.log)
    assert "hemmelig" not in wrapped.log + httpx.get(f"{wrapped.url}/metrics", timeout=HANG_SECONDS).text


def test_in_a_batch_the_item_that_breaks_the_function_fails_alone(wrapped):
    body = {"items": [{"text": "good"}, {"text": "poison hemmelig"}, {"text": "bad"}]}

    reply = httpx.post(f"{wrapped.url}/v1/explain/batch", json=body, timeout=HANG_SECONDS)

    first, poisoned, last = reply.json()["results"]
    assert (first["text"], poisoned["error"]["code"], last["text"]) == ("good", "model_failed", "bad")
    assert "hemmelig" not in wrapped.log


@pytest.mark.parametrize("name", ["python:canary:model", "canary:model", "canary", f"{MODULE}:slow"])
def test_no_request_makes_the_service_import_anything(wrapped, client, name):
    with pytest.raises(whyword.ModelNotFound):
        client.predict("good", model=name)
    with pytest.raises(whyword.InvalidInput):
        client.explain("good", method=name)

    assert "canary was imported" not in wrapped.log


def test_the_canary_would_tell_of_its_import(outside_package):
    with serve("python:canary:model", python_path=[outside_package]) as server:
        assert "canary was imported" in server.log


@pytest.mark.parametrize("method", ["hemmelig", "hemmelig\n", "hemmelig\nforged line", "\x1b[2Jhemmelig"])
def test_an_unknown_method_is_in_no_log_and_no_metric(wrapped, method):
    body = {"text": "good", "method": method}
    with httpx.Client(base_url=wrapped.url, timeout=HANG_SECONDS) as http, open_channel(wrapped) as channel:
        single = http.post("/v1/explain", json=body)
        batch = http.post("/v1/explain/batch", json={"items": [body]})
        _, trailers, _ = refusal(channel, "Explain", body)
        metrics = http.get("/metrics").text

    codes = [single.json()["error"]["code"], batch.json()["results"][0]["error"]["code"], trailers["error-code"]]
    assert codes == ["invalid_input"] * 3
    assert "hemmelig" not in wrapped.log + metrics


def test_a_known_outside_method_is_a_label(wrapped, client):
    before = wrapped.metric("whyword_request_seconds_count", method="leave-one-out")

    client.explain("good", method="leave-one-out")

    wait_until(lambda: wrapped.metric("whyword_request_seconds_count", method="leave-one-out") == before + 1)


def test_a_slow_function_gets_too_slow_and_one_that_never_returns_holds_up_no_deadline_and_no_exit():
    """On the real clock. A busy machine only makes the function slower still."""
    with serve(f"{MODULE}:slow", drain_seconds=1) as server, Client(server.url, retries=0) as client:
        with pytest.raises(whyword.InvalidInput, match="would fit") as refusal:
            client.explain(f"{TEXT} " * 4, method="lime", samples=round(60 / user_code.SECONDS_A_TEXT), timeout=10)
        assert refusal.value.code == "too_slow"

        with pytest.raises(whyword.DeadlineExceeded):
            client.predict("forever", timeout=2)
        server.process.terminate()

        assert server.process.wait(HANG_SECONDS) == 0
        assert "Traceback" not in server.log


def test_sigterm_does_not_wait_for_a_long_step_of_arithmetic(outside_package):
    with (
        serve(f"{MODULE}:count_good", python_path=[outside_package], driven=True, drain_seconds=1) as server,
        ThreadPoolExecutor() as pool,
    ):
        body = {"items": [{"text": "good", "method": "endless"}]}
        reply = pool.submit(httpx.post, f"{server.url}/v1/explain/batch", json=body, timeout=HANG_SECONDS)
        wait_until(lambda: "endless has begun" in server.log)

        server.process.terminate()

        assert server.process.wait(HANG_SECONDS) == 0
        assert (reply.result().status_code, reply.result().json()["error"]["code"]) == (503, "unavailable")
        assert "Traceback" not in server.log


@pytest.mark.parametrize(("text", "words"), [("a good film", [1]), ("good good", None)])
def test_a_served_counterfactual_is_the_local_one(client, text, words):
    local = whyword.wrap(user_code.count_good).explain(text, counterfactual=True)

    served = client.explain(text, counterfactual=True)
    [in_a_batch] = client.explain_many([text], counterfactual=True)

    assert (served.counterfactual and served.counterfactual.words) == words
    assert served.counterfactual == in_a_batch.counterfactual == local.counterfactual
    assert served.warnings == local.warnings


def test_json_has_a_null_counterfactual_only_if_one_was_asked_for(wrapped):
    asked, unasked = (
        httpx.post(f"{wrapped.url}/v1/explain", json={"text": "good", **fields}, timeout=HANG_SECONDS).json()
        for fields in ({"counterfactual": True}, {})
    )

    assert asked["counterfactual"] is None
    assert "counterfactual" not in unasked
