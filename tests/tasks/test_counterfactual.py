"""Counterfactuals, against an exhaustive search that knows only `predict`."""

import itertools
import json
import random
import time

import numpy as np
import pytest

import whyword
from tests import tiny
from whyword.schema import ExplainRequest, Explanation
from whyword.tasks.explain import ExplainJob
from whyword.text.masking import delete
from whyword.text.words import Span

NAMES = [f"w{index}" for index in range(40)]


def game(seed, word_count, *, labels=2, bias=0.3, **options):
    """A text, and a model in which each of its words, and some pairs and triples, add to each label's logit."""
    rng = np.random.default_rng(seed)
    words = NAMES[:word_count]
    groups = [{word} for word in words]
    groups += [set(rng.choice(words, min(size, word_count), replace=False)) for size in [2, 3] * word_count]
    weights = rng.normal(size=(len(groups), labels)) * 0.5
    weights[:word_count, 0] += bias
    intercepts = rng.normal(size=labels) * 0.5

    def function(texts):
        present = [set(text.split()) for text in texts]
        logits = np.array([[group <= kept for group in groups] for kept in present]) @ weights + intercepts
        if options.get("multi_label"):
            return 1 / (1 + np.exp(-logits))
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)

    return " ".join(words), whyword.wrap(function, labels=list("abcde"[:labels]), fingerprint="game", **options)


def lexicon(weights, *, intercept, **options):
    """The log-odds of `yes` are the intercept, and a weight for each time that its string stands in the text."""

    def function(texts):
        joined = [text if isinstance(text, str) else " ".join(text) for text in texts]
        leads = np.array([sum(weight * text.count(key) for key, weight in weights.items()) for text in joined])
        yes = 1 / (1 + np.exp(-leads - intercept))
        return np.stack([1 - yes, yes], axis=1)

    return whyword.wrap(function, labels=["no", "yes"], **options)


def fewest(model, text, label, most=None):
    """The size of the smallest deletion that flips, among the words between blanks. None if there is none."""
    words = text.split()
    was_chosen = label in model.predict(text)[0].chosen_labels()
    for size in range(1, most or len(words)):
        texts = [" ".join(kept) for kept in itertools.combinations(words, len(words) - size)]
        if any((label in each.chosen_labels()) != was_chosen for each in model.predict(texts)):
            return size
    return None


def without(result, indices):
    spans = [Span(word.segment, word.start, word.end) for word in map(result.words.__getitem__, indices)]
    return list(delete([text for text in (result.text, result.text_pair) if text], spans))


def predicted(model, texts, **options):
    return model.predict([texts if len(texts) == 2 else texts[0]], **options)[0]


def assert_holds(model, result, **options):
    """It is what it says, it flips, and each of its words is needed."""
    found = result.counterfactual
    was_chosen = result.label in result.prediction.chosen_labels()
    texts = without(result, found.words)
    assert texts == [text for text in (found.text, found.text_pair) if text]
    assert found.prediction.probabilities == pytest.approx(predicted(model, texts, **options).probabilities, abs=1e-12)
    assert (result.label in found.prediction.chosen_labels()) != was_chosen
    for word in found.words:
        with_word = without(result, [other for other in found.words if other != word])
        assert (result.label in predicted(model, with_word, **options).chosen_labels()) == was_chosen


def size_of(result):
    return result.counterfactual and len(result.counterfactual.words)


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize(
    ("shape", "label"),
    [
        ({}, None),
        ({"bias": 1}, None),
        ({"labels": 5}, None),
        ({"labels": 5}, "d"),
        ({"labels": 3, "multi_label": True, "thresholds": {"a": 0.8, "b": 0.1}}, None),
        ({"labels": 3, "multi_label": True, "thresholds": {"a": 0.8, "b": 0.1}}, "b"),
    ],
    ids=["two classes", "stubborn", "five classes", "a named class", "multi-label", "a named label"],
)
def test_a_short_text_gets_the_fewest_deletions_that_there_are(shape, label):
    sizes = set()
    for seed in range(12):
        word_count = min(seed + 1, 9 if shape else 12)
        text, model = game(seed, word_count, **shape)
        method = ["auto", "lime", "shap"][seed % 3]
        result = model.explain(text, counterfactual=True, label=label, method=method, samples=30)

        assert size_of(result) == fewest(model, text, result.label)
        assert ("no_counterfactual" in codes(result)) == (result.counterfactual is None)
        if result.counterfactual:
            assert_holds(model, result)
        sizes.add(size_of(result))
    assert len(sizes) > 2


def test_the_one_deletion_in_4094_that_flips_is_found_though_no_score_points_to_it():
    def function(texts):
        return [[0.9, 0.1] if text == "w1 w2 w5 w8 w11" else [0.1, 0.9] for text in texts]

    result = whyword.wrap(function).explain(" ".join(NAMES[:12]), counterfactual=True)

    assert result.counterfactual.words == [0, 3, 4, 6, 7, 9, 10]


def test_a_longer_text_mostly_gets_the_fewest_too():
    are_fewest = []
    for seed in range(12):
        text, model = game(seed, 20)
        result = model.explain(text, counterfactual=True)
        assert_holds(model, result)
        are_fewest.append(size_of(result) == 1 or fewest(model, text, result.label, min(size_of(result), 4)) is None)

    assert sum(are_fewest) >= 11


def test_the_empty_text_does_not_count_and_json_has_a_null_only_on_request():
    model = lexicon({"good": 2, "fine": 2}, intercept=-1)

    result = model.explain("good fine", counterfactual=True)

    assert result.counterfactual is None
    assert result.warnings[-1].message == "no deletion that leaves a text stops the model from predicting 'yes'"
    assert json.loads(result.model_dump_json())["counterfactual"] is None
    assert Explanation.model_validate_json(result.model_dump_json()) == result
    assert "counterfactual" not in model.explain("good fine").model_dump_json()
    assert "counterfactual" in Explanation.model_json_schema(mode="serialization")["properties"]


def test_neither_text_of_a_pair_is_emptied():
    model = lexicon({"good": 3, "fine": 1.5}, intercept=-3.5, pairs=True)

    result = model.explain("good", text_pair="a fine film, fine cast", counterfactual=True)

    assert result.counterfactual.words == [2, 5]
    assert (result.counterfactual.text, result.counterfactual.text_pair) == ("good", "a film, cast")


@pytest.mark.parametrize(
    ("text", "options", "words", "left"),
    [
        ("我喜欢这部电影", {}, ["喜欢"], "我这部电影"),
        ("It is long. It is good. So there.", {"unit": "sentence"}, ["It is good."], "It is long. So there."),
        ("a very good film", {"words": ["a", "truly", "very good", "film"]}, ["very good"], "a film"),
        ("good!", {"words": ["good"]}, ["good"], "!"),
    ],
)
def test_it_deletes_the_requests_units(text, options, words, left):
    result = lexicon({"good": 2, "喜欢": 2}, intercept=-1).explain(text, counterfactual=True, **options)

    assert [result.words[index].text for index in result.counterfactual.words] == words
    assert result.counterfactual.text == left


def test_a_long_text_loses_only_the_words_that_matter():
    words = random.Random(0).choices(NAMES, k=600)
    planted = list(range(20, 600, 50))
    for index in planted:
        words[index] = "good"

    result = lexicon({"good": 1}, intercept=-0.5).explain(" ".join(words), counterfactual=True)

    assert result.counterfactual.words == planted
    assert "counterfactual_stopped" not in codes(result)


def test_the_search_of_a_long_text_is_bounded_and_says_that_it_proves_nothing():
    model = lexicon({"good": 0.01}, intercept=1)
    text = "good film " * 20 + " ".join(NAMES)

    result = model.explain(text, counterfactual=True)

    assert result.counterfactual is None
    assert result.warnings[-1].message.endswith("another may")
    assert result.provenance.rows - model.explain(text).provenance.rows < 3500


def test_a_spent_budget_gives_what_was_found(monkeypatch):
    monkeypatch.setattr("whyword.tasks.counterfactual_cost._MOST_TOKENS", 1)

    result = lexicon({"good": 0.1}, intercept=-0.05).explain("good film " * 80, counterfactual=True, samples=1000)

    assert result.counterfactual.prediction.label == "no"
    assert result.warnings[-1].message.startswith("its budget ended the search")


def test_a_deadline_gives_the_explanation_with_what_was_found(monkeypatch):
    model = lexicon({"good": 1}, intercept=-0.5)
    text = "good a good b good c good d good e good f"
    backend = model.classifier.backend
    rows_left = [model.explain(text).provenance.rows + 50]
    real_logits, real_clock = backend.logits, time.monotonic

    def logits(rows, precision):
        rows_left[0] -= len(rows)
        return real_logits(rows, precision)

    monkeypatch.setattr(backend, "idle_seconds_per_token", lambda: 1e-9)
    monkeypatch.setattr(backend, "logits", logits)
    monkeypatch.setattr(time, "monotonic", lambda: real_clock() + (1000 if rows_left[0] < 0 else 0))
    result = model.explain(text, counterfactual=True, timeout=500)

    assert result.counterfactual.text == "a b c d e f"
    assert codes(result) == ["counterfactual_stopped"]
    assert result.warnings[0].message.startswith("the deadline ended the search")


def test_the_rows_of_the_method_do_not_run_again():
    model = lexicon({"good": 1}, intercept=5)

    result = model.explain("a good film with music", method="shapley", counterfactual=True)

    assert (result.counterfactual, result.provenance.rows) == (None, 2**5)


def test_a_regression_model_is_refused():
    model = whyword.wrap(lambda texts: [[len(text)] for text in texts], regression=True)

    with pytest.raises(whyword.InvalidInput, match="has no label to change") as refusal:
        model.explain("a film", counterfactual=True)

    assert refusal.value.field == "counterfactual"


@pytest.fixture(scope="module")
def balanced(checkpoints):
    """A tiny multi-label XLM-R, and a way to put its threshold where deletions can cross it."""
    loaded = whyword.load(checkpoints(problem_type="multi_label_classification"), device="cpu")

    def near(text, **options):
        words = text.split()
        halves = [" ".join(words[::2]), " ".join(words[1::2])]
        whole, *parts = [each.probabilities["positive"] for each in loaded.predict([text, *halves], **options)]
        farthest = max(parts, key=lambda part: abs(part - whole))
        return loaded.with_thresholds({"positive": (whole + farthest) / 2})

    return near


@pytest.mark.parametrize("method", ["auto", "shapley", "shap", "lime", "lrp", "ig"])
def test_every_method_gives_the_fewest_and_the_very_prediction_of_predict(balanced, method):
    text = "the plot is dull but warm and funny"
    model = balanced(text)

    result = model.explain(text, method=method, label="positive", samples=20, counterfactual=True)

    assert size_of(result) == fewest(model, text, "positive")
    assert result.counterfactual.prediction == model.predict(result.counterfactual.text)[0]
    assert result.words == model.explain(text, method=method, label="positive", samples=20).words
    assert list(model.explain_many([text], method=method, label="positive", samples=20, counterfactual=True)) == [
        result
    ]


@pytest.mark.parametrize("method", ["auto", "lrp"])
@pytest.mark.parametrize("long_text", ["mean", "max", "cut"])
def test_a_text_past_the_window_is_judged_as_predict_reads_it(balanced, long_text, method):
    text = " ".join(tiny.SENTENCES[:4] * 2)
    model = balanced(text, long_text=long_text)

    result = model.explain(text, method=method, label="positive", long_text=long_text, counterfactual=True)

    assert result.settings.long_text == long_text
    assert result.counterfactual.prediction == model.predict(result.counterfactual.text, long_text=long_text)[0]
    assert_holds(model, result, long_text=long_text)


def test_subwords_are_deleted(balanced):
    model = balanced("warmly funniest dullness")

    result = model.explain("warmly funniest dullness", unit="subword", label="positive", counterfactual=True)

    assert len(result.words) > 3
    assert_holds(model, result)


def test_a_question_loses_the_fewest_words_that_change_its_answer(heads):
    model = whyword.load(heads("choice"), device="cpu")
    words, options = ["the", "plot", "is", "dull", "but", "warm"], ["a film", "music", "the cast"]
    answers = {
        kept: model.choose(" ".join(kept), options).index
        for size in range(1, len(words) + 1)
        for kept in itertools.combinations(words, size)
    }
    own_answer = answers[tuple(words)]
    assert len(set(answers.values())) > 1

    for index, option in enumerate(options):
        result = model.explain(" ".join(words), options=options, label=option, counterfactual=True)

        sizes = [len(words) - len(kept) for kept in answers if (answers[kept] == index) != (own_answer == index)]
        assert size_of(result) == min(sizes, default=None)
        if found := result.counterfactual:
            assert list(found.prediction.probabilities.values()) == model.choose(found.text, options).probabilities


@pytest.mark.parametrize("error", [-30, 30])
def test_the_error_of_fast_rows_neither_loses_a_flip_nor_makes_one_up(monkeypatch, error):
    text, model = game(4, 7)
    backend = model.classifier.backend
    real_logits = backend.logits

    def logits(rows, precision):
        return real_logits(rows) + np.array([error if precision == "fast" else 0, 0])

    monkeypatch.setattr(backend, "arithmetic", lambda graph, precision: "int8" if precision == "fast" else "float32")
    monkeypatch.setattr(backend, "logits", logits)
    result = model.explain(text, counterfactual=True)

    assert result.provenance.precision == "int8"
    assert size_of(result) == fewest(model, text, result.label)
    assert_holds(model, result)


def test_the_estimate_counts_the_search_and_a_refusal_offers_to_leave_it_out(model, monkeypatch):
    text = "the plot is dull but warm and funny"
    plain, searching = (
        ExplainJob(model.classifier, ExplainRequest(text=text, method="lrp", counterfactual=asked), None)
        for asked in (False, True)
    )
    monkeypatch.setattr(model.classifier.backend, "idle_seconds_per_token", lambda: 1.0)

    assert (plain.is_urgent, searching.is_urgent) == (True, False)
    assert searching.cost.memory > plain.cost.memory
    with pytest.raises(whyword.InvalidInput, match="these would fit: counterfactual: false"):
        model.explain(text, method="lrp", counterfactual=True, timeout=1.1 * plain.cost.tokens)
