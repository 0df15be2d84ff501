"""The default method, the scale of scores, and ties."""

import itertools
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from scipy.special import logit

import whyword
from tests import tiny
from tests.results import scores
from whyword.methods.by_sentence import by_sentence
from whyword.methods.masked import MaskedText
from whyword.methods.normalise import normalise, ranks
from whyword_training.export import export

SENTENCE = "the plot is dull but a warm funny cast and great music came today not good"
REVIEW = " ".join(tiny.SENTENCES[:4] * 3)


def log_odds(explanation):
    return logit(explanation.prediction.probabilities[explanation.label])


def test_a_short_text_gets_shapley_on_the_log_odds_with_a_budget_by_its_length(model):
    result = model.explain(SENTENCE)

    assert (result.method, result.settings.auto, result.settings.scale) == ("shapley", True, "logit")
    assert result.provenance.rows == result.settings.samples == 6 * 16
    assert result.base_value + scores(result).sum() == pytest.approx(log_odds(result), abs=1e-4)
    assert result.warnings == []


def test_a_long_text_gets_ig(model):
    result = model.explain(REVIEW)

    assert (result.method, result.settings.auto, result.settings.scale) == ("ig", True, "logit")
    assert result.words == model.explain(REVIEW, method="ig").words


@pytest.mark.parametrize("method", ["shap", "lime", "shapley"])
def test_a_named_method_keeps_its_own_defaults(model, method):
    settings = model.explain("a warm film", method=method).settings

    assert (settings.auto, settings.scale, settings.samples) == (False, "probability", 500)


def test_auto_follows_the_options_that_are_given(model):
    settings = model.explain(SENTENCE, samples=40, scale="probability").settings

    assert (settings.auto, settings.scale, settings.samples) == (True, "probability", 40)
    assert model.explain(SENTENCE, tolerance=0.5).provenance.stopped == "tolerance"


def test_the_choice_does_not_depend_on_the_time_that_is_left(model, monkeypatch):
    monkeypatch.setattr(model.classifier.backend, "idle_seconds_per_token", lambda: 0.01)

    with pytest.raises(whyword.InvalidInput, match=r"shapley on these 16 words .* method: lrp; method: ig") as refusal:
        model.explain(SENTENCE, timeout=5)

    assert refusal.value.code == "too_slow"


def test_on_the_logit_scale_shapley_gives_the_exact_values_of_torchs_log_odds(checkpoints):
    folder, words = checkpoints(labels=("a", "b", "c")), ["warm", "but", "dull", "film"]
    subsets = [subset for size in range(5) for subset in itertools.combinations(words, size)]
    logits = tiny.torch_logits(folder, [(" ".join(subset),) for subset in subsets])
    worth = dict(zip(map(frozenset, subsets), logits[:, 1] - np.logaddexp(logits[:, 0], logits[:, 2]), strict=True))
    exact = dict.fromkeys(words, 0.0)
    for order in itertools.permutations(words):
        for place, word in enumerate(order):
            exact[word] += (worth[frozenset(order[: place + 1])] - worth[frozenset(order[:place])]) / math.factorial(4)

    result = whyword.load(folder).explain(" ".join(words), label="b")

    np.testing.assert_allclose(scores(result), list(exact.values()), atol=1e-4)


@pytest.fixture(scope="module")
def confident(checkpoints, tmp_path_factory):
    """The usual tiny model, with 40 more for the logit of positive."""
    folder = shutil.copytree(checkpoints(), tmp_path_factory.mktemp("confident") / "model")
    weights = load_file(folder / "model.safetensors")
    weights["classifier.out_proj.bias"][1] += 40
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return whyword.load(folder)


@pytest.mark.parametrize(
    "options", [{}, {"method": "ig"}, *({"method": m, "scale": "logit"} for m in ("shap", "lime"))]
)
def test_in_logits_a_confident_models_words_differ_as_an_unsure_ones_do(model, confident, options):
    text = "a warm but dull film"

    sure = confident.explain(text, **options)

    assert sure.prediction.probabilities["positive"] == 1
    assert sorted(word.rank for word in sure.words) == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(scores(sure), scores(model.explain(text, label="positive", **options)), atol=1e-4)


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=12), st.integers(-12, 3))
def test_ranks_and_normalised_scores_do_not_depend_on_the_size_of_the_scores(values, exponent):
    scaled = np.array(values) * 10.0**exponent

    assert ranks(scaled).tolist() == [1 + sum(other > value for other in values) for value in values]
    np.testing.assert_allclose(normalise(scaled), normalise(np.array(values, float)), atol=1e-9)


def test_a_model_without_gradients_takes_a_long_text_by_sentence_in_bounded_rows(checkpoints, tmp_path):
    export(checkpoints("electra", embedding_size=16), tmp_path / "bundle")
    model = whyword.load(tmp_path / "bundle")

    short, long = (model.explain(" ".join([REVIEW] * copies)) for copies in (1, 5))

    for result in short, long:
        assert (result.method, result.settings.auto) == ("shapley", True)
        assert result.provenance.rows <= 500
        assert result.base_value + scores(result).sum() == pytest.approx(log_odds(result), abs=1e-4)


@pytest.mark.parametrize("deciding", [0, 137, 399])
def test_by_sentence_finds_the_one_word_that_matters_among_400(deciding):
    text = MaskedText(
        ["word"] * 400,
        lambda masks: 3.0 * masks[:, deciding],
        scale="logit",
        sentences=[word // 10 for word in range(400)],
    )

    attribution = by_sentence(text, samples=200, seed=0)

    assert text.masks_run <= 200
    assert attribution.scores[deciding] == pytest.approx(3, abs=0.3)
    assert attribution.scores.sum() == pytest.approx(3)
