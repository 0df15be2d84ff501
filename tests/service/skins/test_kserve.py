"""The routes of KServe's V1 protocol, against our own."""

import re

import httpx
import numpy as np
import pytest

from tests import tiny
from tests.serving import serve

MODEL = "/v1/models/xlm-roberta"
INSTANCES = ["a good film", ["good", "bad"], {"text": "dull", "text_pair": "plot"}]
LONG = "good " * 70 + "bad " * 70


@pytest.mark.parametrize("name", ["xlm-roberta", "bert"])
@pytest.mark.parametrize("key", ["instances", "inputs"])
def test_predictions_are_those_of_our_own_route(http, name, key):
    texts = ["a good film", ["good", "bad"], ["dull", "plot"]]

    reply = http.post(f"/v1/models/{name}:predict", json={key: INSTANCES})

    assert reply.json() == http.post("/v1/predict", json={"texts": texts, "model": name}).json()


def test_predict_takes_long_text_and_passes_over_what_it_does_not_need(http):
    body = {"instances": [{"id": 7, "text": LONG}], "parameters": {"long_text": "cut", "method": "lrp"}, "id": "x"}

    reply = http.post(f"{MODEL}:predict", json=body)

    assert reply.json() == http.post("/v1/predict", json={"texts": [LONG], "long_text": "cut"}).json()


def test_explain_gives_a_prediction_and_an_explanation_for_each_instance(http):
    marked = {"text": "dull\nplot", "method": "lime", "samples": 20, "rationale": {"span": ["dull"]}, "model": "bert"}
    requests = [
        {"text": "a good film", "method": "lrp"},
        {"text": "good", "text_pair": "bad", "method": "lrp"},
        {**marked, "model": "xlm-roberta"},
    ]
    body = {"instances": ["a good film", ["good", "bad"], marked], "parameters": {"method": "lrp"}}

    reply = http.post(f"{MODEL}:explain", json=body).json()

    explanations = [http.post("/v1/explain", json=request).json() for request in requests]
    assert reply == {"predictions": [each["prediction"] for each in explanations], "explanations": explanations}


def test_one_body_with_keys_of_its_own_serves_both_routes(http):
    body = {"instances": [{"id": 7, "text": "good"}], "parameters": None}

    predicted, explained = (http.post(f"{MODEL}:{verb}", json=body).json() for verb in ("predict", "explain"))

    assert predicted["predictions"][0]["label"] == explained["explanations"][0]["label"]


def test_a_blank_instance_is_predicted_as_by_transformers(http, classifier):
    reply = http.post(f"{MODEL}:predict", json={"instances": ["good", ""]}).json()

    probabilities = [list(prediction["probabilities"].values()) for prediction in reply["predictions"]]
    np.testing.assert_allclose(probabilities, tiny.stock_probabilities(classifier, [["good"], [""]]), atol=1e-4)


def test_explain_refuses_a_blank_or_too_much_work_before_any_of_it(skinned, http):
    texts = [f"a warm funny film with {count} dull scenes in it" for count in range(8)]
    rows = skinned.metric("whyword_rows_total")
    refusal = http.post("/v1/explain", json={"text": texts[0], "method": "lime", "timeout": 1e-6}).json()
    seconds_for_one = float(re.search(r"about ([\d.e-]+) s", refusal["error"]["message"])[1])
    parameters = {"method": "lime", "timeout": 3 * seconds_for_one}

    blank = http.post(f"{MODEL}:explain", json={"instances": [*texts[:7], " "]})
    slow = http.post(f"{MODEL}:explain", json={"instances": texts, "parameters": parameters})

    assert (blank.status_code, slow.status_code) == (400, 400)
    assert blank.json()["error"].startswith("instances[7].text: the text is blank")
    assert slow.json()["error"].startswith("timeout: these first ")
    assert skinned.metric("whyword_rows_total") == rows


def test_no_instances_get_no_answers(http):
    assert http.post(f"{MODEL}:predict", json={"instances": []}).json() == {"predictions": []}
    assert http.post(f"{MODEL}:explain", json={"instances": []}).json() == {"predictions": [], "explanations": []}


def test_a_model_is_ready_under_its_name_and_its_source_and_the_list_stays_ours(http, classifier):
    assert http.get(MODEL).json() == {"name": "xlm-roberta", "ready": True}
    assert http.get(f"/v1/models/{classifier}").json()["ready"]
    assert http.get("/v1/models/gpt").status_code == 404
    assert http.get("/v1/models").json()["models"][0]["name"] == "xlm-roberta"


@pytest.mark.parametrize("verb", ["predict", "explain"])
@pytest.mark.parametrize(
    ("name", "body", "status", "start"),
    [
        ("gpt", {"instances": []}, 404, "model: 'gpt' is not served"),
        ("bert", {}, 400, "instances: this field is required"),
        ("bert", {"instances": "good"}, 400, "instances: must be a valid list"),
        ("bert", {"instances": [[1.5, 2.5]]}, 400, "instances[0]: must be a text"),
        ("bert", {"instances": ["good", {"txt": "a"}]}, 400, "instances[1].text: this field is required"),
        ("bert", {"instances": ["good", "a" * 2001]}, 413, "instances[1]"),
        ("bert", {"instances": ["good"] * 9}, 413, "instances: 9 items"),
        ("count_good", {"instances": ["good", "poison"]}, 500, ""),
    ],
)
def test_one_wrong_instance_fails_the_request_in_kserves_shape(http, verb, name, body, status, start):
    reply = http.post(f"/v1/models/{name}:{verb}", json=body)

    assert (reply.status_code, set(reply.json())) == (status, {"error"})
    assert reply.json()["error"].startswith(start)


def test_parameters_count_once_for_each_instance(http):
    body = {"instances": ["good"] * 8, "parameters": {"text_pair": "bad " * 400}}

    reply = http.post(f"{MODEL}:explain", json=body)

    assert reply.status_code == 413
    assert reply.json()["error"].startswith("parameters: repeated for each instance")


def test_an_option_that_would_be_lost_is_refused(http):
    misspelt = http.post(f"{MODEL}:explain", json={"instances": ["good"], "parameters": {"metod": "lrp"}})
    misplaced = http.post(f"{MODEL}:predict", json={"instances": [{"text": LONG, "long_text": "cut"}]})

    assert misspelt.json() == {"error": "parameters.metod: unknown field; did you mean method?"}
    assert "give long_text in `parameters`" in misplaced.json()["error"]


@pytest.mark.parametrize(
    ("form", "expected"), [("index", [1, 0]), ("probabilities", [{"0": 0.269, "1": 0.731}, {"0": 0.731, "1": 0.269}])]
)
def test_a_setting_gives_the_predictions_of_kserves_hugging_face_runtime(form, expected):
    with serve("python:tests.service.user_code:count_good", kserve_predictions=form) as server:
        for verb in "predict", "explain":
            reply = httpx.post(f"{server.url}/v1/models/count_good:{verb}", json={"instances": ["good", "bad"]})

            assert reply.json()["predictions"] == [pytest.approx(each, abs=1e-3) for each in expected]
