"""Integrated gradients over attention gates, against torch's autograd on the transformers model."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from scipy.special import logit

import whyword
from tests import tiny
from tests.results import scores
from whyword.bundles.checkpoint import Checkpoint
from whyword_training.loading import load_torch

TEXT = "the plot is dull but a warm funny cast and great music"
STEPS = (np.arange(4) + 0.5) / 4


def autograd_ig(model, encoding, label, *, gated_segments=(0, 1)):
    """The gradient to each word's gate at t², integrated over t. All rows of `encoding` share the first's words."""
    places = [list(zip(row.sequence_ids, row.word_ids, strict=True)) for row in encoding.encodings]
    words = [word for word in dict.fromkeys(places[0]) if word[0] in gated_segments]
    membership = torch.tensor([[[place == word for word in words] for place in row] for row in places]).float()
    gates = None

    def gated_attention(module, query, key, value, attention_mask, **_):
        token_gates = (1 - membership @ (1 - gates)) * encoding["attention_mask"]
        held = (query @ key.transpose(2, 3) / query.shape[-1] ** 0.5).detach()
        weights = held.softmax(-1) * token_gates[:, None, None, :]
        weights = weights / weights.sum(-1, keepdim=True)
        return (weights @ value).transpose(1, 2).contiguous(), weights

    transformers.AttentionInterface.register("gated", gated_attention)
    model.eval().set_attn_implementation("gated")
    is_choice = "MultipleChoice" in type(model).__name__
    inputs = {name: values[None] if is_choice else values for name, values in encoding.items()}
    integral = np.zeros(len(words))
    for step in STEPS:
        gates = torch.full([len(words)], step**2, requires_grad=True)
        logits = model(**inputs).logits[0]
        log_odds = logits[label]
        if model.config.problem_type != "multi_label_classification":
            log_odds = log_odds - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0)
        (gradient,) = torch.autograd.grad(log_odds, gates)
        integral += gradient.numpy() * 2 * step / len(STEPS)
    return integral


def classifier_ig(folder, passage, label):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    encoding = transformers.AutoTokenizer.from_pretrained(folder)(*passage, return_tensors="pt")
    return autograd_ig(model, encoding, label)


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


def test_ig_of_a_choice_gates_the_question_in_every_options_row(heads):
    folder, options = heads("choice"), ["bad", "a warm film", "good music"]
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
