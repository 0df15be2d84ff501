"""A multi-label model's thresholds: how they are set, where they are kept, and what they decide."""

import json
import shutil

import numpy as np
import peft
import pytest

import whyword
from tests import tiny
from whyword import workflows
from whyword.bundles.hub import THRESHOLDS
from whyword_training.export import export

TEXT = "The plot is dull and bad."
LABELS = ("toxic", "spam", "threat")


def constant(texts):
    return np.tile([0.4, 0.6, 0.1], (len(texts), 1))


def tagger(**options):
    return whyword.wrap(constant, labels=LABELS, multi_label=True, **options)


@pytest.fixture
def folder(checkpoints, tmp_path):
    source = checkpoints("bert", labels=LABELS, problem_type="multi_label_classification")
    return shutil.copytree(source, tmp_path / "tagger")


def test_each_label_is_predicted_from_its_own_threshold():
    model = tagger(thresholds={"toxic": 0.3, "spam": np.float32(0.75)})

    explanation = model.explain(TEXT)

    assert model.thresholds == model.info().thresholds == {"toxic": 0.3, "spam": 0.75, "threat": 0.5}
    assert explanation.prediction.labels == ["toxic"]
    assert explanation.label == explanation.prediction.label == "toxic"


def test_print_names_the_thresholds_that_are_not_the_usual_one():
    (usual,) = tagger().predict(TEXT)
    (unusual,) = tagger(thresholds={"toxic": 0.3, "spam": 0.75}).predict(TEXT)

    assert str(usual) == "spam 60.0% (toxic 40.0%, threat 10.0%)"
    assert "thresholds" not in usual.model_dump()
    assert str(unusual) == "toxic 40.0% (spam 60.0%, threat 10.0%); thresholds: toxic 30%, spam 75%"


def test_with_thresholds_leaves_the_first_model_as_it_is():
    model = tagger()

    strict = model.with_thresholds({"spam": 0.9})

    assert (model.predict(TEXT)[0].labels, strict.predict(TEXT)[0].labels) == (["spam"], [])
    assert strict.explain(TEXT).provenance.fingerprint == strict.info().fingerprint != model.info().fingerprint
    assert strict.with_thresholds({"spam": 0.5}).info() == model.info()


def test_a_file_in_the_folder_counts_at_the_next_load_and_builds_no_bundle(folder):
    before = whyword.load(folder, device="cpu")
    unlikeliest = min(LABELS, key=before.predict(TEXT)[0].probabilities.get)
    (folder / THRESHOLDS).write_text(json.dumps(dict.fromkeys(LABELS, 1) | {unlikeliest: 0}))

    after = whyword.load(folder, device="cpu")

    assert after.location.bundle == before.location.bundle
    assert after.predict(TEXT)[0].labels == [unlikeliest]
    (explained,) = after.explain_many([TEXT], method="lrp")
    assert explained.words == before.explain(TEXT, method="lrp", label=unlikeliest).words


def test_an_adapter_has_its_own(folder, tmp_path):
    adapter = tiny.adapter(tmp_path / "adapter", folder, peft.LoraConfig(task_type="SEQ_CLS", r=2))
    (folder / THRESHOLDS).write_text('{"toxic": 0.1}')
    (adapter / THRESHOLDS).write_text('{"spam": 0.2}')

    assert whyword.load(adapter, device="cpu").thresholds == {"toxic": 0.5, "spam": 0.2, "threat": 0.5}


def test_export_keeps_them(folder, tmp_path):
    (folder / THRESHOLDS).write_text('{"toxic": 0.2}')

    export(folder, tmp_path / "bundle")

    assert whyword.load(tmp_path / "bundle", device="cpu").thresholds == {"toxic": 0.2, "spam": 0.5, "threat": 0.5}


def test_save_keeps_them(folder, tmp_path):
    model = whyword.load(folder, device="cpu").with_thresholds({"toxic": 0.2})
    model.save(tmp_path / "first")
    saved = whyword.load(tmp_path / "first", device="cpu")
    saved.with_thresholds({"spam": 0.7}).save(tmp_path / "second")

    assert saved.info().fingerprint == model.info().fingerprint
    assert whyword.load(tmp_path / "second", device="cpu").thresholds == {"toxic": 0.2, "spam": 0.7, "threat": 0.5}


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"toxik": 0.3}, "no 'toxik'; its labels are 'toxic'"),
        ({"toxic": 30}, "from 0 to 1, and not 30"),
        ({"toxic": -0.1}, "from 0 to 1"),
        ({"toxic": float("nan")}, "from 0 to 1"),
        ({"toxic": "0.3"}, "from 0 to 1"),
        ({"toxic": True}, "from 0 to 1"),
        ([0.1, 0.2, 0.3], "must map labels|must hold a JSON object"),
    ],
)
def test_wrong_ones_are_refused(folder, wrong, cause):
    (folder / THRESHOLDS).write_text(json.dumps(wrong))

    with pytest.raises(whyword.InvalidInput, match=cause):
        tagger(thresholds=wrong)
    with pytest.raises(whyword.UnsupportedModel, match=f"{THRESHOLDS}.*({cause})"):
        whyword.load(folder, device="cpu")


def test_a_model_with_one_label_a_text_has_none(model):
    assert model.thresholds == {}
    with pytest.raises(whyword.InvalidInput, match="only a multi-label model"):
        model.with_thresholds({"positive": 0.7})


@pytest.mark.parametrize("workflow", [workflows.batch, workflows.predict])
def test_a_run_does_not_resume_under_other_thresholds(workflow, tmp_path):
    output = tmp_path / "results.jsonl"
    texts = [TEXT, "A warm film."]
    workflow(texts, output, model=tagger(thresholds={"toxic": 0.3}))
    output.write_text(output.read_text().splitlines(keepends=True)[0])

    with pytest.raises(whyword.InvalidInput, match=r"the threshold of toxic \(was 0.3\)"):
        workflow(texts, output, model=tagger())
    assert workflow(texts, output, model=tagger(thresholds={"toxic": 0.3})).earlier == 1


def test_evaluate_counts_at_the_thresholds():
    rows = [{"text": TEXT, "gold": ["toxic", "spam"]}]

    assert workflows.evaluate(rows, model=tagger()).figures.overall.accuracy.mean == 0
    assert workflows.evaluate(rows, model=tagger(thresholds={"toxic": 0.3})).figures.overall.accuracy.mean == 1


def test_a_calibrator_outlasts_a_change_of_thresholds(folder):
    rows = [{"text": f"{TEXT} {number}", "rationale": {"span": [3]}} for number in range(10)]
    model = whyword.load(folder, device="cpu").with_thresholds({"toxic": 0.2})
    calibration = workflows.calibrate(rows, model=model, install=True)
    (folder / THRESHOLDS).write_text('{"spam": 0.9}')

    assert whyword.load(folder, device="cpu").info().calibrator == calibration.calibrator.digest
