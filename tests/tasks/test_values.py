"""Regression models and rerankers, against transformers and exact values."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline

import whyword
from tests import tiny
from whyword.rpc import convert
from whyword.schema import ModelInfo
from whyword.tasks.windows import WindowedText
from whyword_service.warm_up import warm_up

QUERY = "A good film?"
PASSAGE = "The plot is dull and bad."
LONG = " ".join(tiny.SENTENCES[:4] * 3)
KINDS = {
    "reranker": {"labels": ("LABEL_0",)},
    "regression": {"labels": ("stars",), "problem_type": "regression"},
    "two targets": {"labels": ("valence", "arousal"), "problem_type": "regression"},
}
PRICES = {"gold": 5000.0, "silver": 300.0, "broken": -1200.0}


def price(texts):
    return [100 + sum(PRICES.get(word, 0) for word in text.split()) for text in texts]


def total(explanation):
    return explanation.base_value + sum(word.score for word in explanation.words)


@pytest.fixture(params=KINDS)
def folder(request, checkpoints):
    return checkpoints("bert", **KINDS[request.param])


@pytest.fixture(scope="module")
def reranker(checkpoints):
    return whyword.load(checkpoints("bert", **KINDS["reranker"]), device="cpu")


@pytest.fixture(scope="module")
def regression(checkpoints):
    return whyword.load(checkpoints("bert", **KINDS["two targets"]), device="cpu")


def test_values_are_the_outputs_of_transformers(folder):
    model = whyword.load(folder, device="cpu")
    expected = tiny.torch_logits(folder, [(PASSAGE,), (QUERY, PASSAGE)])

    predictions = model.predict([PASSAGE, [QUERY, PASSAGE]])

    assert np.array([list(each.values.values()) for each in predictions]) == pytest.approx(expected, abs=1e-4)
    assert [each.value for each in predictions] == pytest.approx(expected[:, 0], abs=1e-4)
    assert model.info().has_values


def test_a_regression_has_no_probability_and_a_reranker_keeps_its_sigmoid(regression, reranker):
    (of_regression,) = regression.predict(PASSAGE)
    (of_reranker,) = reranker.predict(PASSAGE)

    assert (of_regression.probabilities, of_regression.labels, of_regression.chosen_labels()) == ({}, None, [])
    assert "%" not in str(regression.explain(PASSAGE))
    assert of_reranker.probabilities == {"LABEL_0": pytest.approx(expit(of_reranker.value))}
    assert total(reranker.explain(PASSAGE, method="shap", scale="probability")) == pytest.approx(
        of_reranker.probabilities["LABEL_0"]
    )


def test_one_output_that_is_declared_multi_label_has_no_value(checkpoints):
    model = whyword.load(checkpoints("bert", labels=("toxic",), problem_type="multi_label_classification"))

    explanation = model.explain(PASSAGE, method="shap")

    assert explanation.settings.scale == "probability"
    assert explanation.prediction.model_dump().keys() == {"label", "probabilities", "labels"}


@pytest.mark.parametrize("method", ["auto", "shapley", "shap", "ig", "lrp"])
@pytest.mark.parametrize("passage", [PASSAGE, LONG], ids=["short", "long"])
def test_scores_add_up_to_the_value_of_the_target(folder, method, passage):
    model = whyword.load(folder, device="cpu")
    target = model.labels[-1]
    (prediction,) = model.predict([[QUERY, passage]])

    explanation = model.explain(QUERY, text_pair=passage, method=method, label=target, samples=64)

    assert explanation.prediction.value == pytest.approx(prediction.values[target], abs=1e-5)
    assert total(explanation) == pytest.approx(explanation.prediction.value, abs=1e-5)
    assert (explanation.settings.scale, explanation.caption) == ("value", "Each word's share of the value.")
    assert whyword.Explanation.model_validate_json(explanation.model_dump_json()) == explanation
    assert convert.decode_result(convert.encode_result(explanation)) == explanation


@pytest.mark.parametrize("method", ["ig", "lrp"])
@pytest.mark.parametrize("family", ["bert", "modernbert", "deberta-v2"])
def test_the_gradients_of_one_target_do_not_depend_on_the_others(checkpoints, tmp_path, family, method):
    source = checkpoints(family, **KINDS["two targets"])
    regression = whyword.load(source, device="cpu")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(source)
    with torch.no_grad():
        network.classifier.weight[0] *= -5
    network.save_pretrained(shutil.copytree(source, tmp_path / "changed"))
    changed = whyword.load(tmp_path / "changed", device="cpu")

    before, after = (model.explain(PASSAGE, method=method, label="arousal") for model in (regression, changed))

    assert [word.score for word in after.words] == pytest.approx([word.score for word in before.words], abs=1e-5)


def test_a_reranker_takes_its_best_window_and_a_regression_their_mean(reranker, regression, checkpoints):
    for model, kind, rule in [(reranker, "reranker", "max"), (regression, "two targets", "mean")]:
        explanation = model.explain(LONG, method="lrp")
        assert explanation.settings.long_text == rule

        windows = [window.texts for window in WindowedText(model.classifier, [LONG], "max").windows]
        by_window = tiny.torch_logits(checkpoints("bert", **KINDS[kind]), windows)
        (highest,) = model.predict(LONG, long_text="max")
        assert len(windows) > 1
        assert list(highest.values.values()) == pytest.approx(by_window.max(axis=0), abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "modernbert"])
def test_a_reranker_reads_all_of_a_long_passage_in_full_windows(checkpoints, family):
    model = whyword.load(checkpoints(family, **KINDS["reranker"]), device="cpu")
    words = LONG.split()

    for count in range(20, len(words)):
        passage = " ".join(words[:count])
        windows = WindowedText(model.classifier, [QUERY, passage], None).windows

        read = {place for window in windows for place in range(window.pieces[1].start, window.pieces[1].end)}
        assert read >= {place for place, character in enumerate(passage) if character != " "}
        if len(windows) > 1:
            assert all(tiny.WINDOW - 10 <= window.longest_row <= tiny.WINDOW for window in windows)
    assert len(windows) > 2


@pytest.mark.parametrize("method", ["ig", "lrp"])
def test_a_gradient_method_explains_the_sigmoid_in_its_log_odds_which_are_the_value(reranker, method):
    explanation = reranker.explain(QUERY, text_pair=PASSAGE, method=method, scale="probability")

    assert explanation.settings.scale == "logit"
    assert total(explanation) == pytest.approx(explanation.prediction.value, abs=1e-5)
    assert "LABEL_0" not in str(explanation)


def test_auto_explains_the_sigmoid_of_a_long_passage_on_request(reranker):
    explanation = reranker.explain(QUERY, text_pair=LONG, scale="probability")

    assert explanation.settings.scale == "probability"
    assert total(explanation) == pytest.approx(expit(explanation.prediction.value), abs=1e-5)
    assert "raise (+) and lower (-) sigmoid" in str(explanation)


def test_a_query_is_scored_against_the_best_window_alone(reranker):
    windows = [window.texts for window in WindowedText(reranker.classifier, [QUERY, LONG], None).windows]
    _, best = max(windows, key=lambda pair: reranker.predict([pair])[0].value)

    whole, alone = (reranker.explain(QUERY, text_pair=passage, method="lrp") for passage in (LONG, best))

    assert len(windows) > 2
    assert [word.score for word in whole.words[:4]] == pytest.approx([word.score for word in alone.words[:4]], abs=1e-5)


@pytest.mark.parametrize("method", ["auto", "shapley", "shap", "lime"])
@pytest.mark.parametrize("filler", [3, 20])
def test_a_wrapped_function_is_explained_in_its_own_unit(method, filler):
    model = whyword.wrap(price, labels=["price"], regression=True)

    explanation = model.explain("broken gold " + "ring " * filler, method=method, top_k=1, faithfulness=True)

    scores = [word.score for word in explanation.words]
    assert explanation.prediction.value == 3900
    assert scores == pytest.approx([-1200, 5000] + [0] * filler, abs=250 if method == "lime" else 10)
    assert explanation.faithfulness.top_words.comprehensiveness == 5000
    assert explanation.faithfulness.top_words.sufficiency == 1200


def test_a_function_that_takes_pairs_alone_is_never_sent_a_single_text():
    def overlap(pairs):
        return [len(set(query.split()) & set(passage.split())) for query, passage in pairs]

    model = whyword.wrap(overlap, regression=True, pairs=True)
    warm_up(model)

    explanation = model.explain("red wine", text_pair="cheap wine", timeout=60)
    assert [word.score for word in explanation.words] == pytest.approx([0, 0.5, 0, 0.5])


def test_a_cross_encoder_of_version_3_keeps_its_max_length(checkpoints, reranker):
    source = checkpoints("bert", **KINDS["reranker"])
    encoder = type("CrossEncoder", (), {"__module__": "sentence_transformers.cross_encoder"})()
    encoder.model = transformers.AutoModelForSequenceClassification.from_pretrained(source)
    encoder.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    encoder.max_length = 32

    model = whyword.wrap(encoder, device="cpu")

    assert model.info().window == 32
    assert model.predict([[QUERY, PASSAGE]]) == reranker.predict([[QUERY, PASSAGE]])


def test_a_regressor_of_scikit_learn_is_wrapped_without_options():
    texts = ["gold ring", "silver ring", "broken gold", "broken ring", "silver"]
    pipeline = make_pipeline(CountVectorizer(), Ridge()).fit(texts, price(texts))

    explanation = whyword.wrap(pipeline).explain("broken gold ring")

    weights = dict(zip(pipeline[0].get_feature_names_out(), pipeline[1].coef_, strict=True))
    assert {word.text: word.score for word in explanation.words} == pytest.approx(
        {word: weights[word] for word in ("broken", "gold", "ring")}
    )
    classifier = make_pipeline(CountVectorizer(), RidgeClassifier()).fit(texts, [0, 1, 2, 0, 1])
    with pytest.raises(whyword.InvalidInput, match="gives classes"):
        whyword.wrap(classifier, regression=True)


@pytest.mark.parametrize("on_the_engine", [True, False])
def test_a_torch_model_gives_what_its_folder_gives(folder, on_the_engine):
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    if not on_the_engine:
        network.classifier.register_forward_hook(lambda _, __, output: 2 * output)
    loaded = whyword.load(folder, device="cpu")

    model = whyword.wrap(network, tokenizer=transformers.AutoTokenizer.from_pretrained(folder), device="cpu")

    expected = loaded.predict(PASSAGE)[0].value * (1 if on_the_engine else 2)
    assert model.predict(PASSAGE)[0].value == pytest.approx(expected, abs=1e-4)
    assert model.info().is_regression == loaded.info().is_regression
    assert ("lrp" in model.info().methods) == on_the_engine


def test_a_regression_that_torch_exports_gives_values(checkpoints):
    source = checkpoints("electra", labels=("stars",), problem_type="regression", embedding_size=32)

    explanation = whyword.load(source, device="cpu").explain(PASSAGE)

    assert total(explanation) == pytest.approx(tiny.torch_logits(source, [(PASSAGE,)]).item(), abs=1e-4)
    assert explanation.prediction.probabilities == {}


def test_a_reranker_that_the_release_bundled_gains_its_value(reranker, tmp_path):
    reranker.save(tmp_path / "old")
    tiny.edit(tmp_path / "old" / "whyword.json", format=1, has_values=..., checksums=...)

    assert whyword.load(tmp_path / "old", device="cpu").predict(PASSAGE) == reranker.predict(PASSAGE)


def test_a_cross_encoder_with_a_prompt_is_refused(checkpoints, tmp_path):
    source = Path(shutil.copytree(checkpoints("bert", **KINDS["reranker"]), tmp_path / "prompted"))
    settings = {"model_type": "CrossEncoder", "default_prompt_name": "query", "prompts": {"query": "query: "}}
    (source / "config_sentence_transformers.json").write_text(json.dumps(settings))

    with pytest.raises(whyword.UnsupportedModel, match="prompt"):
        whyword.load(source)


def test_a_scale_that_the_model_lacks_is_refused(regression, model):
    with pytest.raises(whyword.InvalidInput, match="has no probability"):
        regression.explain(PASSAGE, scale="probability")
    with pytest.raises(whyword.InvalidInput, match="has no value"):
        model.explain(PASSAGE, scale="value")


def test_a_models_info_crosses_grpc(regression, reranker):
    for model in (regression, reranker):
        assert convert.decode(ModelInfo, convert.encode(model.info())) == model.info()
