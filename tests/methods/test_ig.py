"""Integrated gradients over attention gates, against torch's autograd on the transformers model."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers
from scipy.special import logit

import whyword
from tests import tiny
from tests.autograd import autograd_ig, classifier_and_encoding
from tests.results import scores
from whyword.bundles.checkpoint import Checkpoint
from whyword_training.loading import load_torch

TEXT = "the plot is dull but a warm funny cast and great music"


def classifier_ig(folder, passage, label):
    return autograd_ig(*classifier_and_encoding(folder, passage), label)


def assert_matches(explanation, expected):
    largest = np.abs(expected).max()
    assert largest > 0.01
    np.testing.assert_allclose(scores(explanation), expected, atol=1e-3 * min(largest, 1))
    log_odds = logit(explanation.prediction.probabilities[explanation.label])
    assert explanation.base_value + scores(explanation).sum() == pytest.approx(log_odds, abs=1e-3)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("passage", [(TEXT,), ("an engaging film", "a boring plot")])
def test_ig_is_torch_autograds(checkpoints, family, passage):
    folder = checkpoints(family, labels=("a", "b", "c"))
    for index, label in enumerate("abc"):
        ours = whyword.load(folder).explain(passage[0], text_pair=(*passage, None)[1], method="ig", label=label)

        assert_matches(ours, classifier_ig(folder, passage, index))


def test_ig_covers_a_full_window_of_a_multi_label_model(checkpoints):
    folder = checkpoints("bert", window=512, problem_type="multi_label_classification")
    text = "good dull film " * 170

    ours = whyword.load(folder).explain(text, label="negative")

    assert (ours.method, ours.provenance.windows) == ("ig", None)
    assert_matches(ours, classifier_ig(folder, (text,), 0))


@pytest.mark.parametrize("family", ["xlm-roberta", "modernbert", "deberta-v2"])
def test_ig_of_a_choice_gates_the_question_in_every_options_row(heads, family):
    folder, options = heads("choice", family), ["bad", "a warm film", "good music"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    encoding = tokenizer([TEXT] * len(options), options, padding=True, return_tensors="pt")
    model = transformers.AutoModelForMultipleChoice.from_pretrained(folder)

    ours = whyword.load(folder).explain(TEXT, options=options, method="ig", label=options[1])

    assert_matches(ours, autograd_ig(model, encoding, 1, gated_segments=[0]))


@pytest.mark.embedded
def test_ig_of_the_real_model_is_torch_autograds(embedded):
    text = "En varm sjov men alt for langtrukken film"
    model, tokenizer = load_torch(Checkpoint.at(embedded().location.source), "xlmr-sentiment")

    ours = embedded().explain(text, method="ig", label="positive")

    assert_matches(ours, autograd_ig(model, tokenizer(text, return_tensors="pt"), 1))


def test_a_bundle_of_the_first_release_gains_ig_and_is_not_written_to(tmp_path):
    bundle = shutil.copytree(Path(__file__).parents[1] / "formats" / "1" / "bundle", tmp_path / "bundle")
    bundle.chmod(0o555)
    # Root may write to a read-only folder, so the stamps say whether anything did.
    stamps = {path: path.stat().st_mtime_ns for path in (bundle, *bundle.iterdir())}

    explanation = whyword.load(bundle).explain(TEXT, method="ig")

    assert len(set(scores(explanation))) == len(TEXT.split())
    assert {path: path.stat().st_mtime_ns for path in (bundle, *bundle.iterdir())} == stamps
