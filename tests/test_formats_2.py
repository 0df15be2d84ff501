"""What the second release stores. Never write these samples again: add a folder for a new version.

Its commands wrote them, with tiny models. Paths were then taken out: the `base` of each training.json has `SAMPLES`
in place of this folder, and the padded graph has lost torch's notes on its nodes.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest
from safetensors.numpy import load_file

import whyword
from tests.batches import assert_same, lines
from tests.test_formats import assert_holds, assert_unchanged
from whyword.evaluation.audit import Audit, audit
from whyword.evaluation.debugging.report import DebugReport
from whyword.workflows.predicting import PredictedRow
from whyword_cli.main import main

SAMPLES = Path(__file__).parent / "formats" / "2"
TRAINING = ["--base", "training/base", "--epochs=2", "--batch-size=4", "--learning-rate=0.01", "--hold-out=0.2"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    copy = shutil.copytree(SAMPLES, tmp_path / "copy").resolve()
    monkeypatch.chdir(copy)
    for record in copy.rglob("training.json"):
        content = read(record)
        content["base"] = str(Path(content["base"].replace("SAMPLES", str(copy))))
        record.write_text(json.dumps(content))


def read(path):
    return json.loads(Path(path).read_bytes())


def assert_computed_again(fresh, old):
    """As `assert_holds`, for what a model has computed, and whatever version of whyword did it."""
    if isinstance(old, dict):
        for key in old.keys() - {"version"}:
            assert_computed_again(fresh[key], old[key])
    elif isinstance(old, list):
        for pair in zip(fresh, old, strict=True):
            assert_computed_again(*pair)
    else:
        assert fresh == pytest.approx(old, abs=1e-4)


def cut_after_first_line(name):
    Path(name).write_bytes(Path(name).read_bytes().splitlines(keepends=True)[0])


@pytest.mark.parametrize("name", ["bundle", "tags-bundle", "value-bundle", "padded-bundle"])
def test_a_bundle_gives_its_stored_results_and_those_open_whole(name):
    model = whyword.load(name, device="cpu")

    for line in lines(SAMPLES / "results" / f"{name}.jsonl"):
        old = {key: value for key, value in line.items() if key not in ("id", "language", "gold")}
        assert_holds(whyword.Explanation.model_validate(line).model_dump(mode="json"), old)

        settings = {key: value for key, value in old["settings"].items() if key != "auto"}
        asked = {key: old.get(key) for key in ("text_pair", "method", "rationale")}
        fresh = model.explain(old["text"], precision="float32", faithfulness="faithfulness" in old, **asked, **settings)
        fresh = fresh.model_dump(mode="json")
        for key in ("prediction", "base_value", "words", "agreement", "faithfulness", "counterfactual"):
            assert_computed_again(fresh.get(key), old.get(key))
        for key in ("fingerprint", "calibrator"):
            assert fresh["provenance"].get(key) == old["provenance"].get(key)


def test_a_bundle_has_its_calibrator_and_its_thresholds():
    assert whyword.load("bundle").explain("A dull plot").words[0].highlight is not None
    assert whyword.load("tags-bundle").thresholds == {"toxic": 0.3, "spam": 0.75, "rude": 0.5}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["batch", "batch/texts.csv", "batch/finished.csv", "--precision", "float32"], "batch/finished"),
        (["predict", "--input", "batch/texts.csv", "--output", "batch/predicted.csv"], "batch/predicted"),
    ],
)
def test_a_finished_batch_is_left_as_it_is(command, name):
    assert main([*command, "--model", "bundle"]) == 1, "one row failed"

    assert_unchanged(SAMPLES, f"{name}.jsonl")
    fresh, old = (
        csv.DictReader((folder / f"{name}.csv").read_text("utf-8-sig").splitlines()) for folder in (Path(), SAMPLES)
    )
    assert_holds(list(fresh), list(old))


def test_a_half_finished_batch_goes_on():
    assert main(["batch", "batch/texts.csv", "batch/half.jsonl", "--model", "bundle", "--precision", "float32"]) == 1

    assert lines(Path("batch/half.jsonl"))[:3] == lines(SAMPLES / "batch/finished.jsonl")[:3]
    assert_same(Path("batch/half.jsonl"), SAMPLES / "batch/finished.jsonl")


def test_half_finished_predictions_go_on_and_their_lines_open_whole():
    output = Path("batch/half-predicted.jsonl")
    stored = lines(SAMPLES / "batch/predicted.jsonl")

    assert main(["predict", "--input", "batch/texts.csv", "--output", str(output), "--model", "bundle"]) == 1

    assert_computed_again(lines(output), stored)
    assert_holds(PredictedRow.model_validate(stored[0]).model_dump(mode="json"), stored[0])


def test_an_audit_opens_whole_and_its_results_give_it_again():
    figures = read("audit.json")

    fresh = audit(["batch/finished.jsonl"], against=["batch/finished.jsonl"]).model_dump(mode="json")

    assert_holds(Audit.model_validate(figures).model_dump(mode="json"), figures)
    assert_computed_again(fresh, figures)


@pytest.mark.parametrize("name", ["bundle", "tags-bundle", "value-bundle"])
def test_an_evaluation_resumes_to_its_stored_figures(name):
    predictions = f"evaluation/{name}.jsonl"
    cut_after_first_line(predictions)
    flags = ["--model", name, "--predictions", predictions, "--json", "figures.json"]

    assert main(["evaluate", f"evaluation/{name}.rows.jsonl", *flags]) == 0

    assert_computed_again(read("figures.json"), read(SAMPLES / "evaluation" / f"{name}.json"))
    assert_computed_again(lines(Path(predictions)), lines(SAMPLES / predictions))


def test_a_debug_report_opens_whole_and_makes_its_page():
    stored = read("debug/report.json")

    report = DebugReport.model_validate(stored)
    report.save_html("report.html")

    assert_holds(report.model_dump(mode="json"), stored)
    assert report.relies_on[0].text in Path("report.html").read_text("utf-8")
    assert report.gate.verdict in str(report)


def test_a_finished_training_run_is_left_as_it_is():
    assert main(["train", "training/examples.jsonl", "training/finished", *TRAINING]) == 0

    assert_unchanged(SAMPLES, "training/finished/model.safetensors")


def test_a_half_finished_training_run_goes_on_to_the_stored_weights(capsys):
    assert main(["train", "training/examples.jsonl", "training/half", *TRAINING, "--device", "cpu"]) == 0

    progress = capsys.readouterr().err
    assert " 2/4 " in progress
    assert " 0/4 " not in progress
    assert read("training/half/training.json") == read("training/finished/training.json")
    resumed, whole = (load_file(f"training/{name}/model.safetensors") for name in ("half", "finished"))
    assert resumed["classifier.weight"] == pytest.approx(whole["classifier.weight"], abs=1e-4)


def test_a_finished_repair_is_left_as_it_is(capsys):
    flags = ["--model", "training/base", "--ignore", "cast", "--epochs", "1"]

    assert main(["repair", "training/examples.jsonl", "training/repaired", *flags]) == 0

    assert "is already repaired" in capsys.readouterr().err
    assert_unchanged(SAMPLES, "training/repaired/model.safetensors")
