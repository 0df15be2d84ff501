import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import whyword
from whyword.evaluation import calibration
from whyword.schema import ResolvedRationale
from whyword_cli.main import main

MARKED, PLAIN = ["engaging", "dårlig", "boring", "nemmeno"], ["a", "is", "en", "the", ","]


def rows(count=40):
    """People who mark the long words, and rank the first of them."""
    generator = random.Random(0)
    for index in range(count):
        words = generator.sample(generator.sample(MARKED, 2) + generator.sample(PLAIN, 4), 6)
        span = [place for place, word in enumerate(words) if word in MARKED]
        yield {
            "id": index // 2,
            "language": "ab"[index % 2],
            "text": " ".join(words),
            "rationale": {"span": span, "rank": span[:1]},
        }


def write(path, content):
    path.write_text("".join(json.dumps(row) + "\n" for row in content))
    return str(path)


@pytest.fixture
def folder(checkpoints, tmp_path):
    return shutil.copytree(checkpoints(), tmp_path / "mine")


def test_calibrating_gives_every_method_highlights_and_leaves_the_rest_alone(folder, model, tmp_path, capsys):
    text, rationale = "the boring en , engaging", {"span": [0, 1], "rank": [0]}

    assert main(["calibrate", write(tmp_path / "rows.jsonl", rows()), "--model", str(folder)]) == 0

    assert "normalised, signed" in capsys.readouterr().out
    assert json.loads((folder / "calibrator.json").read_text())["format"] == 2
    calibrated = whyword.load(folder)
    for method in ("lrp", "shap", "lime", "shapley"):
        after, before = (each.explain(text, method=method, rationale=rationale) for each in (calibrated, model))
        assert [word.highlight > 0.5 for word in after.words] == [False, True, False, False, True]
        assert after.words[1].keyword > after.words[0].keyword
        assert before.words[0].highlight is None
        assert (after.agreement, after.provenance.rows) == (before.agreement, before.provenance.rows)
    assert calibrated.explain(text, unit="sentence").words[0].highlight is None


@pytest.fixture
def shipped(folder, tmp_path, monkeypatch):
    """The name of a model that is not the user's own, with a cache and a data folder to itself."""
    monkeypatch.setattr("whyword.bundles.store.EMBEDDED", tmp_path)
    monkeypatch.setattr("whyword.bundles.store.embedded_names", lambda: [folder.name])
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WHYWORD_DATA", str(tmp_path / "data"))
    return folder.name


def test_a_calibrator_outlives_the_cache_and_goes_along_with_its_model(shipped, tmp_path):
    assert main(["calibrate", write(tmp_path / "rows.jsonl", rows()), "--model", shipped]) == 0
    shutil.rmtree(tmp_path / "cache")
    model = whyword.load(shipped)
    expected = model.explain("the boring en")

    model.save(tmp_path / "saved")
    assert main(["export", shipped, str(tmp_path / "exported")]) == 0

    shutil.rmtree(tmp_path / "data")
    assert expected.provenance.calibrator == model.info().calibrator is not None
    for bundle in ("saved", "exported"):
        result = whyword.load(tmp_path / bundle).explain("the boring en")
        assert result.provenance.calibrator == expected.provenance.calibrator
        assert result.words[1].highlight == pytest.approx(expected.words[1].highlight, abs=1e-4)


def test_a_calibrator_that_the_first_release_left_in_the_cache_is_rescued(shipped, tmp_path):
    """The stored sample was fitted to this same tiny checkpoint."""
    (old_bundle := tmp_path / "cache" / "bundles" / "mine-0123").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "formats" / "1" / "bundle" / "calibrator.json", old_bundle)
    before = whyword.load(shipped).explain("good film").words[0].highlight

    shutil.rmtree(tmp_path / "cache")

    assert whyword.load(shipped).explain("good film").words[0].highlight == before is not None


def test_a_batch_does_not_go_on_with_another_calibrator(folder, tmp_path, capsys):
    data, output = write(tmp_path / "rows.jsonl", rows()), tmp_path / "out.jsonl"
    command = ["batch", data, str(output), "--model", str(folder), "--method", "lrp"]
    assert main(command) == 0
    output.write_bytes(output.read_bytes().splitlines(keepends=True)[0])
    assert main(["calibrate", data, "--model", str(folder)]) == 0

    assert main(command) == 2

    assert "the calibrator (was none)" in capsys.readouterr().err


def test_a_calibrator_of_other_weights_or_a_later_format_is_not_used(folder, tmp_path, caplog):
    content = {
        "format": 1,
        "fingerprint": "other",
        "method": "lrp",
        "texts": 9,
        "highlight": {"weights": [1], "bias": 0},
    }
    (folder / "calibrator.json").write_text(json.dumps(content))

    assert whyword.load(folder).explain("good").words[0].highlight is None
    assert "fitted to other weights" in caplog.text
    (folder / "calibrator.json").write_text(json.dumps(content | {"format": 99}))
    with pytest.raises(whyword.UnsupportedModel, match="format 99"):
        whyword.load(folder)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([*rows(4)], "at least 10 different texts"),
        ([*rows(), {"text": "good"}], "line 41: calibrating needs a rationale"),
        ([*rows(), {"text": "good", "span": ["bad"]}], "line 41: rationale.span[0]"),
        ([row | {"rationale": {"span": []}} for row in rows()], "nothing to learn"),
    ],
)
def test_data_that_cannot_calibrate_is_refused_with_its_cause(folder, tmp_path, capsys, content, cause):
    assert main(["calibrate", write(tmp_path / "rows.jsonl", content), "--model", str(folder)]) == 2

    assert cause in capsys.readouterr().err
    assert not (folder / "calibrator.json").exists()


def sample(group, language, scores, features, marked):
    span = np.flatnonzero(marked).tolist()
    return calibration.AnnotatedScores(group, language, "ab"[group % 2], scores, features, ResolvedRationale(span=span))


def test_translations_stay_in_one_fold_so_noise_cannot_be_learnt_from_them():
    generator = np.random.default_rng(0)
    texts = [
        (generator.normal(size=10), generator.normal(size=(10, 300)), generator.random(10) < 0.5) for _ in range(40)
    ]
    samples = [sample(group, language, *text) for group, text in enumerate(texts) for language in ("en", "da", "it")]

    assert calibration.measure(samples, seed=0)["da"].roc_auc < 0.6


def test_platt_scaling_reaches_the_best_accuracy_that_the_scores_allow():
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(250, 40))
    chances = expit(4 * np.abs(scores) - 4)
    samples = [sample(i, "en", s, s[:, None], generator.random(40) < chances[i]) for i, s in enumerate(scores)]

    platt = calibration.measure(samples, seed=0)["en"].platt

    assert platt["raw, absolute"] == pytest.approx(np.maximum(chances, 1 - chances).mean(), abs=0.02)
    assert platt["raw, signed"] < platt["raw, absolute"] - 0.1
    assert platt["marking nothing"] == pytest.approx(1 - chances.mean(), abs=0.03)
