"""Clients that others wrote, unchanged."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from tests.service.skins.conftest import KEY

PYTHON = Path(sys.prefix, "outside-clients", "bin", "python")
QUERY = "a good film"
TEXTS = ["the plot is dull", "a warm funny film", "great music"]


def predictions(http, texts, model):
    return http.post("/v1/predict", json={"texts": texts, "model": model}).json()["predictions"]


@pytest.mark.parametrize("path", ["", "/predict"])
def test_hugging_faces_inference_client(skinned, http, path):
    (expected,) = predictions(http, [QUERY], "xlm-roberta")
    client = InferenceClient(skinned.url + path, token=KEY)

    best = client.text_classification(QUERY)  # It takes the reply's first entry, from TEI as from us.

    assert (best.label, best.score) == (expected["label"], max(expected["probabilities"].values()))
    with pytest.raises(HfHubHTTPError, match="2,001 characters is over the limit"):
        client.text_classification("a" * 2001)


@pytest.fixture(scope="module")
def answers(skinned):
    if not PYTHON.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("`make test` installs the outside clients")
    script = Path(__file__).with_name("outside_clients.py")
    command = [PYTHON, "-I", script, skinned.url, f"Bearer {KEY}", "xlm-roberta", QUERY, *TEXTS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_llamaindexs_tei_reranker(http, answers):
    pairs = [[QUERY, text] for text in TEXTS]
    scores = [prediction["probabilities"]["LABEL_0"] for prediction in predictions(http, pairs, "bert")]

    best_two = sorted(zip(scores, TEXTS, strict=True), reverse=True)[:2]

    assert answers["reranked"] == [[text, pytest.approx(score)] for score, text in best_two]


def test_kserves_rest_client(http, answers):
    assert answers["ready"] is True
    assert answers["predicted"] == {"predictions": predictions(http, TEXTS, "xlm-roberta")}
    assert [explanation["text"] for explanation in answers["explained"]["explanations"]] == TEXTS
    assert answers["refusal"].startswith("instances[0].text: the text is blank")
