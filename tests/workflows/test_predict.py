"""`whyword predict --input`."""

import csv
from pathlib import Path

import numpy as np
import pandas
import pytest

import whyword
from tests.batches import lines
from tests.workflows.reviews import count_cues, lexicon, pipeline, reviews
from whyword import workflows
from whyword_cli.main import main
from whyword_client import Client

FRAME = reviews(600)


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """Runs the command in a scratch folder that holds reviews.csv, and returns its status."""
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("reviews.csv", index=False)
    return lambda flags: main(["predict", "--model", "python:tests.workflows.reviews:pipeline", *flags.split()])


@pytest.mark.parametrize(("name", "read"), [("out.csv", pandas.read_csv), ("out.parquet", pandas.read_parquet)])
def test_a_table_holds_scikit_learns_own_probabilities(predict, name, read):
    assert predict(f"--input reviews.csv --output {name}") == 0

    table = read(name)
    np.testing.assert_allclose(table[["probability_0", "probability_1"]], pipeline.predict_proba(FRAME.text), atol=1e-6)
    assert list(table.prediction.astype(int)) == list(pipeline.predict(FRAME.text))
    assert list(table.gold.astype(int)) == list(FRAME.label)
    assert lines(Path("out.jsonl"))[0]["provenance"].items() >= {"verb": "predict", "format": 1}.items()


def test_rows_share_the_models_calls():
    call_sizes = []

    def classify(texts):
        call_sizes.append(len(texts))
        return count_cues(texts)

    workflows.predict([f"good {number}" for number in range(512)], model=whyword.wrap(classify, labels=["no", "yes"]))

    assert call_sizes == [64] * 8


def test_a_wrong_row_fails_alone(predict):
    rows = ['{"text": "good", "source": "web"}', "{oops", '{"text": " "}', '{"text": "a", "text_pair": "b"}', '"bad"']
    Path("rows.jsonl").write_text("\n".join(rows))

    assert predict("--input rows.jsonl --output out.jsonl") == 1

    outcomes = [line["error"]["code"] if "error" in line else line["text"] for line in lines(Path("out.jsonl"))]
    assert outcomes == ["good", "invalid_row", "blank_text", "invalid_input", "bad"]


def test_a_torn_output_is_resumed(predict, capsys):
    predict("--input reviews.csv --output out.jsonl")
    whole = lines(Path("out.jsonl"))
    Path("out.jsonl").write_bytes(Path("out.jsonl").read_bytes()[:20_000])

    assert predict("--input reviews.csv --output out.jsonl") == 0

    assert lines(Path("out.jsonl")) == whole
    assert "from earlier runs" in capsys.readouterr().err


def test_no_text_or_label_becomes_a_formula(tmp_path):
    model = whyword.wrap(count_cues, labels=["a;=bad", "=good"])

    workflows.predict(["=1+1 good"], tmp_path / "out.csv", model=model)

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["text"], row["prediction"]) == ("'=1+1 good", "'=good")
    assert "probability_a%3B=bad" in row


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--input reviews.csv --output reviews.csv", "is the input"),
        ("--input reviews.csv --output done.jsonl --long-text cut", "long_text (was the default)"),
        ("--input reviews.csv --output explained.jsonl", "its work (was to explain)"),
        ("--input reviews.csv --output mine.jsonl", "is in the way"),
        ("--input mine.jsonl --output out.jsonl", "no row has a text, only 'review'"),
        ("--input reviews.csv", "--input: give --output too"),
        ("--input reviews.csv --output out.jsonl good", "leave TEXT"),
        ("--output out.jsonl good", "go with --input"),
        ("--text-column review good", "go with --input"),
        ("", "give a TEXT, or --input"),
    ],
)
def test_wrong_use_is_refused_and_writes_nothing(predict, tmp_path, capsys, flags, cause):
    Path("mine.jsonl").write_text('{"review": "good"}\n')
    predict("--input reviews.csv --output done.jsonl")
    workflows.batch(["good"], "explained.jsonl", model=lexicon)

    def files():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.suffix != ".lock"}

    before = files()

    assert predict(flags) == 2

    assert cause in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize("address", ["url", "grpc_url"])
def test_a_service_gets_no_more_than_it_takes_and_gives_the_local_predictions(server, model, address):
    texts = [*FRAME.text[:300], "good " * 190_000]

    with Client(getattr(server, address)) as client:
        served = workflows.predict(texts, model=client).to_dataframe()

    local = [prediction.probabilities["positive"] for prediction in model.predict(texts[:300])]
    np.testing.assert_allclose(served.probability_positive[:300], local, atol=1e-4)
    assert served.error_code[300] == "too_large"
    assert served.error_message[300].startswith("the data, row 300: text: 950,000 characters")


def test_a_service_that_comes_back_with_other_weights_stops_the_run(server, tmp_path):
    class Redeployed(Client):
        fingerprint = "before"

        def models(self):
            return [info.model_copy(update={"fingerprint": self.fingerprint}) for info in super().models()]

        def predict_many(self, texts, **options):
            self.fingerprint = "after"
            return super().predict_many(texts, **options)

    with Redeployed(server.url) as client, pytest.raises(whyword.InvalidInput, match="changed during the batch"):
        workflows.predict(["good"], tmp_path / "out.jsonl", model=client)

    assert lines(tmp_path / "out.jsonl") == []
