"""The routes of text-embeddings-inference, against transformers and against our own."""

import numpy as np
import pytest
import transformers
from scipy.special import expit, softmax

import whyword
from tests import tiny
from whyword.backends.runner import DirectRunner
from whyword_service.skins.tei_scoring import ScoringJob, ScoringRequest

LABELS = ["negative", "neutral", "positive"]
LONG = "good " * 70 + "bad " * 70
QUERY = "a good film"
PASSAGES = ["the plot is dull", "a warm funny film", "", "great music"]


def in_label_order(scores):
    assert [set(entry) for entry in scores] == [{"score", "label"}] * len(LABELS)
    assert scores == sorted(scores, key=lambda entry: -entry["score"])
    by_label = {entry["label"]: entry["score"] for entry in scores}
    return [by_label[label] for label in LABELS]


def ours(http, item, **fields):
    (prediction,) = http.post("/v1/predict", json={"texts": [item], **fields}).json()["predictions"]
    return list(prediction["probabilities"].values())


@pytest.mark.parametrize("path", ["/predict", "/"])
@pytest.mark.parametrize(
    ("inputs", "item"), [("a good film", "a good film"), (["good"], "good"), (["good", "bad"], ["good", "bad"])]
)
def test_a_flat_list_is_one_text_or_one_pair_and_gets_our_probabilities(http, path, inputs, item):
    reply = http.post(path, json={"inputs": inputs, "parameters": {}, "model": "passed over"})

    assert in_label_order(reply.json()) == ours(http, item)


@pytest.mark.parametrize("passages", [[["good"]], [["good"], ["bad", "dull plot"], ["good"], ["a warm cast"]]])
def test_a_batch_has_the_logits_and_the_softmax_of_transformers(http, classifier, passages):
    logits = tiny.torch_logits(classifier, passages)

    raw = http.post("/predict", json={"inputs": passages, "raw_scores": True}).json()
    probabilities = http.post("/predict", json={"inputs": passages}).json()

    np.testing.assert_allclose(list(map(in_label_order, raw)), logits, atol=1e-4)
    np.testing.assert_allclose(list(map(in_label_order, probabilities)), softmax(logits, axis=1), atol=1e-4)


def test_a_long_text_is_read_whole_unless_truncate_is_given(http):
    whole = http.post("/predict", json={"inputs": LONG, "truncate": None}).json()
    cut = http.post("/predict", json={"inputs": LONG, "truncate": True}).json()
    refused = http.post("/predict", json={"inputs": [["good"], [LONG]], "truncate": False})
    short = http.post("/predict", json={"inputs": "good", "truncate": False}).json()

    assert in_label_order(whole) == ours(http, LONG)
    assert in_label_order(cut) == ours(http, LONG, long_text="cut") != ours(http, LONG)
    assert (refused.status_code, refused.json()["error_type"]) == (413, "Validation")
    assert refused.json()["error"].startswith("inputs[1]: the model reads 64 tokens")
    assert in_label_order(short) == ours(http, "good")


@pytest.mark.parametrize("direction", ["Left", "left", "Right", "right"])
def test_each_direction_keeps_what_transformers_keeps(http, reranker, direction):
    letters = " ".join(np.random.default_rng(0).choice(list("abcdefg"), 100))  # A token each, so no word is cut.
    tokenizer = transformers.AutoTokenizer.from_pretrained(reranker, truncation_side=direction.lower())
    model = transformers.AutoModelForSequenceClassification.from_pretrained(reranker).eval()
    inputs = tokenizer(QUERY, letters, truncation=True, max_length=tiny.WINDOW, return_tensors="pt")
    flags = {"truncate": True, "truncation_direction": direction, "raw_scores": True}

    (rank,) = http.post("/rerank", json={"query": QUERY, "texts": [letters], **flags}).json()

    assert rank["score"] == pytest.approx(model(**inputs).logits.item(), abs=1e-4)


@pytest.mark.parametrize("path", ["/rerank", "/"])
def test_rerank_puts_the_best_text_first_and_scores_an_empty_one(http, reranker, path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(reranker)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(reranker).eval()
    inputs = tokenizer([QUERY] * len(PASSAGES), PASSAGES, padding=True, return_tensors="pt")
    logits = model(**inputs).logits.detach().numpy()[:, 0]
    order = np.argsort(-logits)
    body = {"query": QUERY, "texts": PASSAGES}

    plain = http.post(path, json=body).json()
    raw = http.post(path, json={**body, "raw_scores": True, "return_text": True}).json()

    assert plain == [{"index": index, "score": pytest.approx(expit(logits[index]), abs=1e-4)} for index in order]
    assert raw == [
        {"index": index, "text": PASSAGES[index], "score": pytest.approx(logits[index], abs=1e-4)} for index in order
    ]


def test_rerank_has_our_probability_for_a_long_text_too(http):
    (rank,) = http.post("/rerank", json={"query": QUERY, "texts": [LONG]}).json()

    assert [rank["score"]] == pytest.approx(ours(http, [QUERY, LONG], model="bert"), abs=1e-12)


@pytest.mark.parametrize(
    ("options", "transform"),
    [
        ({"labels": ("a", "b"), "problem_type": "multi_label_classification"}, expit),
        ({"labels": ("a", "b"), "problem_type": "regression"}, np.asarray),
        ({"labels": ("a",), "problem_type": "regression"}, expit),
    ],
)
def test_outputs_that_are_no_rivals_share_no_softmax(checkpoints, options, transform):
    folder = checkpoints("bert", **options)
    classifier = whyword.load(folder, device="cpu").head()
    flags = {"raw_scores": False, "truncate": None, "cuts_start": False}
    request = ScoringRequest.model_construct(texts=[["a good film"]], shape="labels", **flags)

    reply = ScoringJob(classifier, request, None).run(DirectRunner(classifier.backend))

    expected = dict(zip(options["labels"], transform(tiny.torch_logits(folder, [["a good film"]])[0]), strict=True))
    assert {entry.label: entry.score for entry in reply.root} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("path", "body", "status", "error_type", "start"),
    [
        ("/predict", {}, 422, "Validation", "inputs: this field is required"),
        ("/predict", {"inputs": []}, 422, "Validation", "inputs: must be a text"),
        ("/predict", {"inputs": ["a", "b", "c"]}, 422, "Validation", "inputs: must be a text"),
        ("/predict", {"inputs": [["a"], "b"]}, 422, "Validation", "inputs: must be a text"),
        ("/predict", {"inputs": [["a", "b", "c"]]}, 422, "Validation", "inputs: must be a text"),
        ("/predict", {"inputs": "a", "truncate": "yes"}, 422, "Validation", "truncate:"),
        ("/predict", {"inputs": "a", "truncation_direction": "up"}, 422, "Validation", "truncation_direction:"),
        ("/predict", {"inputs": ""}, 400, "Empty", "inputs: the text is empty"),
        ("/predict", {"inputs": [["a"], ["", ""]]}, 400, "Empty", "inputs[1]: the text is empty"),
        ("/predict", {"inputs": [["a"]] * 9}, 413, "Validation", "inputs: 9 items is over the limit of 8"),
        ("/predict", {"inputs": [["a", "b" * 2001]]}, 413, "Validation", "inputs[0]: 2,001 characters"),
        ("/predict", {"inputs": "b" * 12_000}, 413, "Validation", "the body is over the limit"),
        ("/rerank", {"query": "a", "texts": []}, 400, "Empty", "texts:"),
        ("/rerank", {"query": "a", "texts": ["b"] * 9}, 413, "Validation", "texts: 9 items"),
        ("/rerank", {"query": "a" * 2000, "texts": ["b"] * 8}, 413, "Validation", "read with each text"),
        ("/rerank", {"texts": ["b"]}, 422, "Validation", "query: this field is required"),
        ("/", [], 422, "Validation", "the request: must be an object"),
    ],
)
def test_an_error_has_teis_status_and_shape(http, path, body, status, error_type, start):
    reply = http.post(path, json=body)

    assert (reply.status_code, set(reply.json())) == (status, {"error", "error_type"})
    assert reply.json()["error_type"] == error_type
    assert reply.json()["error"].startswith(start)


def test_a_body_that_is_no_json_is_refused_as_tei_does(http):
    broken = http.post("/predict", content=b'{"inputs": ', headers={"content-type": "application/json"})
    surrogate = http.post("/predict", content=b'{"inputs": "a\\ud800"}')
    form = http.post("/predict", data={"inputs": "good"})

    assert [broken.status_code, surrogate.status_code, form.status_code] == [400, 422, 415]


def test_info_describes_the_model_that_predicts_and_the_real_limits(http):
    info = http.get("/info").json()

    assert info["model_id"] == "xlm-roberta"
    assert info["model_type"] == {
        "classifier": {
            "id2label": {"0": "negative", "1": "neutral", "2": "positive"},
            "label2id": {"negative": 0, "neutral": 1, "positive": 2},
        }
    }
    assert (info["max_input_length"], info["max_client_batch_size"], info["max_concurrent_requests"]) == (64, 8, 1)
