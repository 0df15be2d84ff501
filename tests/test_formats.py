"""What users stored with an earlier release. Never write these samples again: add a folder for a new version."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import whyword
from tests.batches import assert_same, lines
from whyword.data.examples import read_examples
from whyword.evaluation.audit import Audit, audit
from whyword_cli.main import main
from whyword_training.experiments import recipes

SAMPLES = Path(__file__).parent / "formats" / "1"
T5 = "google-t5/t5-small"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The samples of the first release. The test runs in a copy of their folder."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "copy"))
    return SAMPLES


def assert_unchanged(stored, *names):
    for name in names:
        assert Path(name).read_bytes() == (stored / name).read_bytes()


def assert_holds(fresh, old):
    """Every value of the `old` JSON is still there."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(fresh[key], value)
    elif isinstance(old, list):
        for pair in zip(fresh, old, strict=True):
            assert_holds(*pair)
    else:
        assert fresh == pytest.approx(old)


def scores_of(line):
    return [word["score"] for word in line.get("words", [])]


def without_intervals(figures):
    """Format 1 gave a lone text an interval of no width, which an audit no longer does."""
    if isinstance(figures, dict):
        return {key: without_intervals(value) for key, value in figures.items() if key not in ("low", "high")}
    return list(map(without_intervals, figures)) if isinstance(figures, list) else figures


def test_a_bundle_and_its_calibrator_still_give_their_stored_results(stored):
    model = whyword.load("bundle")
    results = [whyword.Explanation.model_validate(line) for line in lines(stored / "results.jsonl")]

    assert len(results) > 1
    for result in results:
        fresh = model.explain(result.text, method=result.method, rationale=result.rationale.model_dump())
        assert fresh.provenance.fingerprint == result.provenance.fingerprint
        assert fresh.settings == result.settings
        assert fresh.agreement.roc_auc == pytest.approx(result.agreement.roc_auc)
        for field in ("score", "highlight", "keyword"):
            new, old = ([getattr(word, field) for word in each.words] for each in (fresh, result))
            assert new == pytest.approx(old, abs=1e-4)


def test_results_and_their_audit_open_whole(stored):
    for line in lines(stored / "results.jsonl"):
        explanation = {key: value for key, value in line.items() if key not in ("id", "language", "gold")}
        assert_holds(whyword.Explanation.model_validate(line).model_dump(mode="json"), explanation)
    figures = json.loads((stored / "audit.json").read_bytes())

    assert_holds(Audit.model_validate(figures).model_dump(mode="json"), figures)
    assert_holds(audit(["results.jsonl"]).model_dump(mode="json")["groups"], without_intervals(figures["groups"]))


def test_a_finished_batch_is_left_as_it_is(stored):
    assert main(["batch", "batch/texts.jsonl", "batch/finished.csv", "--model", "bundle"]) == 1, "one row failed"

    assert_unchanged(stored, "batch/finished.jsonl")
    fresh, old = (
        csv.DictReader((folder / "batch/finished.csv").read_text("utf-8-sig").splitlines())
        for folder in (Path(), stored)
    )
    assert_holds(list(fresh), list(old))


def test_a_half_finished_batch_goes_on_with_the_settings_that_it_began_with(stored):
    main(["batch", "batch/texts.jsonl", "batch/half.jsonl", "--model", "bundle"])

    assert Path("batch/half.jsonl").read_bytes().startswith((stored / "batch/half.jsonl").read_bytes())
    assert_same(Path("batch/half.jsonl"), stored / "batch/finished.jsonl")
    assert len(audit(["batch/half.jsonl"]).language_tests) == 1


def test_a_half_finished_batch_goes_on_with_the_checkpoint_that_its_bundle_came_from(stored, checkpoints, tmp_path):
    """The bundle was made of the usual tiny checkpoint, whose fingerprint has since grown longer."""
    checkpoint = shutil.copytree(checkpoints(), tmp_path / "bundle")

    main(["batch", "batch/texts.jsonl", "batch/half.jsonl", "--model", str(checkpoint)])

    assert_same(Path("batch/half.jsonl"), stored / "batch/finished.jsonl")
    assert len(audit(["batch/half.jsonl"]).language_tests) == 1


@pytest.mark.parametrize("table", ["own-columns.csv", "own-keys.json"])
def test_a_column_that_has_since_become_a_field_stays_the_tables_own(stored, table):
    output = Path("batch", table).with_suffix(".jsonl")
    output.write_bytes(output.read_bytes().splitlines(keepends=True)[0])

    results = whyword.workflows.batch(Path("batch", table), output, model="bundle")

    for fresh, old in zip(lines(output), lines(stored / output), strict=True):
        assert fresh.keys() - {"caption"} == old.keys()
        assert scores_of(fresh) == pytest.approx(scores_of(old), abs=1e-4)
    assert "counterfactual_text" not in results.to_dataframe()


def test_a_half_finished_batch_refuses_another_method(stored, capsys):
    assert main(["batch", "batch/texts.jsonl", "batch/half.jsonl", "--model", "bundle", "--method", "ig"]) == 2

    assert "method (was " in capsys.readouterr().err
    assert_unchanged(stored, "batch/half.jsonl", "batch/half.jsonl.run")


def test_an_evaluation_resumes_to_its_stored_figures(stored):
    predictions = Path("evaluation/predictions.jsonl")
    predictions.write_bytes(predictions.read_bytes().splitlines(keepends=True)[0])
    flags = ["--model", "choice-bundle", "--predictions", str(predictions), "--json", "figures.json"]

    assert main(["evaluate", "evaluation/questions.jsonl", *flags]) == 0

    assert_holds(
        *(json.loads(path.read_bytes()) for path in (Path("figures.json"), stored / "evaluation/evaluation.json"))
    )


def test_a_forward_study_gets_its_stored_score(stored):
    assert main(["forward", "score", "forward/key.json", "forward/answers.csv", "--json", "score.json"]) == 0

    assert_holds(*(json.loads(path.read_bytes()) for path in (Path("score.json"), stored / "forward/score.json")))


def test_a_recipe_is_read(stored):
    recipe = recipes.read(Path("recipe.toml"))

    assert (recipe.models, recipe.seeds, recipe.train.recipe(0).epochs) == (["xlmr"], [0, 1], 2)


def test_a_translation_is_finished_and_is_training_data(stored):
    assert main(["translate", "training/examples.jsonl", "translation/de.jsonl", "--to", "de", "--model", T5]) == 0

    assert_unchanged(stored, "translation/de.jsonl")
    assert [example.label for example in read_examples(Path("translation/de.jsonl"))] == ["up", "down"]


@pytest.mark.embedded
def test_a_training_run_is_known_as_finished(stored):
    record = json.loads((stored / "training/run/training.json").read_bytes())
    base = f"{record['base']}@{record['revision']}"

    assert main(["train", "training/examples.jsonl", "training/run", "--lora", "--base", base]) == 0

    assert_unchanged(stored, "training/run/training.json")
    assert len(list(Path("training/run").iterdir())) == 1


@pytest.mark.embedded
def test_a_corpus_is_built_again_from_its_work_files(stored):
    Path("corpus/built/mickey_de.jsonl").unlink()
    models = ["--translator", T5, "--masker", "FacebookAI/xlm-roberta-base"]
    flags = ["--to", "de", *models, "--distractors", "2", "--threshold", "-1"]

    assert main(["corpus", "corpus/truths.txt", "corpus/built", *flags]) == 0

    assert_unchanged(stored, "corpus/built/mickey_de.jsonl", "corpus/built/.work/de.jsonl")
