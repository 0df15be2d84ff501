"""Wrapped functions and scikit-learn pipelines, against exact values and the lime and shap packages."""

import itertools
import math
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
import shap
from lime.lime_text import LimeTextExplainer
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import whyword
from tests.results import scores
from whyword.backends import backend
from whyword.backends.runner import DirectRunner
from whyword.tasks.explain import ExplainJob

TEXT = "the plot is dull but not cheap music"
TRAINING = {
    "great music and a warm cast": "good",
    "not dull and not cheap": "good",
    "the plot is great": "good",
    "the plot is dull": "bad",
    "cheap music but loud": "bad",
    "not warm but cheap": "bad",
}
LABELS = ["bad", "good"]


def fitted(classifier=None, labels=None):
    classifier = LogisticRegression(C=30) if classifier is None else classifier
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), classifier)
    return pipeline.fit(list(TRAINING), list(TRAINING.values()) if labels is None else labels)


def lexicon(texts):
    """Its words interact: `not` turns `cheap` round."""
    rows = []
    for words in map(str.split, texts):
        cheap = ("cheap" in words) * (1.5 if "not" in words else -1)
        good = expit(cheap - 2 * ("dull" in words) + 0.1 * len(words))
        rows.append([1 - good, good])
    return rows


@pytest.fixture(scope="module", params=["pipeline", "function"])
def wrapped(request):
    """A model, and the same as the stock packages call it."""
    pipeline = fitted()
    function = pipeline.predict_proba if request.param == "pipeline" else lexicon
    model = whyword.wrap(pipeline) if request.param == "pipeline" else whyword.wrap(lexicon, labels=LABELS)
    return model, lambda texts: np.array(function([text.replace("...", "") for text in texts]))


def exact_shapley(words, value):
    shares = np.zeros(len(words))
    for word in range(len(words)):
        others = [other for other in range(len(words)) if other != word]
        for size in range(len(words)):
            weight = 1 / (len(words) * math.comb(len(others), size))
            for context in itertools.combinations(others, size):
                without, within = (" ".join(words[i] for i in sorted(kept)) for kept in (context, (*context, word)))
                shares[word] += weight * (value[within] - value[without])
    return shares


@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_shapley_is_exact(wrapped, scale):
    model, classify = wrapped
    words = TEXT.split()
    texts = [" ".join(itertools.compress(words, mask)) for mask in itertools.product([0, 1], repeat=len(words))]
    good = classify(texts)[:, 1]
    value = dict(zip(texts, logit(good) if scale == "logit" else good, strict=True))

    result = model.explain(TEXT, method="shapley", label="good", scale=scale)

    assert np.ptp(scores(result)) > 0.1
    np.testing.assert_allclose(scores(result), exact_shapley(words, value), atol=1e-9)
    assert result.base_value == pytest.approx(value[""], abs=1e-9)


def test_lime_is_the_packages(wrapped):
    model, classify = wrapped
    stock = LimeTextExplainer(random_state=3).explain_instance(TEXT, classify, num_features=99, num_samples=500)

    result = model.explain(TEXT, method="lime", label="good", seed=3)

    np.testing.assert_allclose(scores(result), [dict(stock.as_list())[word] for word in TEXT.split()], atol=1e-9)


def test_shap_is_the_packages(wrapped):
    model, classify = wrapped
    stock = shap.Explainer(classify, shap.maskers.Text(r"\W+"))([TEXT], silent=True)[0, :, 1]

    result = model.explain(TEXT, method="shap", label="good")

    np.testing.assert_allclose(scores(result), stock.values, atol=1e-9)


def test_predictions_are_the_models_own_at_any_length(wrapped):
    model, classify = wrapped
    texts = [TEXT, "dull", "The music is warm. " * 40 + "It is dull."]

    predictions = model.predict(texts)

    assert model.labels == LABELS
    np.testing.assert_allclose([list(each.probabilities.values()) for each in predictions], classify(texts), atol=1e-12)


def test_it_has_all_that_needs_no_gradient(wrapped, tmp_path):
    model, _ = wrapped

    result = model.explain(TEXT, rationale={"span": ["dull"], "rank": ["dull"]}, faithfulness=True)
    result.save_html(tmp_path / "page.html")

    assert (result.method, result.provenance.precision, result.warnings) == ("shapley", None, [])
    assert result.agreement.roc_auc > 0.5
    assert result.faithfulness is not None
    assert len(result.to_dataframe()) == len(result.to_shap()) == 8
    assert model.info().methods == ["lime", "shap", "shapley"]
    assert [len(model.explain("Dull plot. Good cast.", unit=unit).words) for unit in ("subword", "sentence")] == [
        6,
        2,
    ]
    with pytest.raises(whyword.InvalidInput, match="needs gradients") as refusal:
        model.explain(TEXT, method="lrp")
    assert refusal.value.code == "unsupported_method"
    with pytest.raises(whyword.InvalidInput, match="no bundle to save"):
        model.save(tmp_path / "bundle")


@pytest.mark.parametrize("sentences", [8, 30, 700])
def test_the_default_finds_the_one_word_that_matters_in_a_long_text(sentences):
    model = whyword.wrap(lambda texts: [[0.1, 0.9] if "prize" in text else [0.8, 0.2] for text in texts], labels=LABELS)
    filler = ["We met on the pier at noon."] * sentences
    filler.insert(sentences // 3, "You won a prize today.")

    result = model.explain(" ".join(filler))

    assert [word.text for word in result.words if word.rank == 1] == ["prize"]
    assert bool(result.warnings) == (len(result.words) > 1000)
    assert result.base_value + sum(scores(result)) == pytest.approx(logit(0.9))


def test_probabilities_of_zero_and_one_give_finite_scores():
    model = whyword.wrap(lambda texts: [[0, 1] if "dull" in text else [1, 0] for text in texts], labels=["no", "yes"])

    result = model.explain(TEXT)

    assert result.prediction.probabilities["yes"] == pytest.approx(1)
    assert [word.text for word in result.words if word.rank == 1] == ["dull"]


def test_one_versus_rest_on_flags_is_multi_label():
    flags = np.array([["music" in text, "plot" in text] for text in TRAINING], int)
    pipeline = fitted(OneVsRestClassifier(LogisticRegression(C=30)), flags)

    (prediction,) = whyword.wrap(pipeline, labels=["music", "plot"]).predict(TEXT)

    np.testing.assert_allclose(list(prediction.probabilities.values()), pipeline.predict_proba([TEXT])[0], atol=1e-12)
    assert prediction.labels is not None


def test_labels_come_from_the_model_or_are_counted():
    class LikeSetFit:
        labels = ("good", "bad")
        model_head = fitted()[-1]
        predict_proba = staticmethod(lexicon)

    assert whyword.wrap(fitted(labels=[1, 1, 1, 0, 0, 0])).labels == ["0", "1"]
    assert whyword.wrap(fitted().predict_proba).labels == LABELS
    assert whyword.wrap(LikeSetFit()).labels == LABELS
    assert whyword.wrap(lexicon).labels == ["LABEL_0", "LABEL_1"]
    assert whyword.wrap(lambda texts: [0.3] * len(texts), labels=["spam"]).info().multi_label


def test_pairs_reach_only_a_function_that_takes_them():
    def overlap(pairs):
        return [[0.2, 0.8] if set(first.split()) & set(second.split()) else [0.9, 0.1] for first, second in pairs]

    result = whyword.wrap(overlap, labels=LABELS, pairs=True).explain("a dull plot", text_pair="the plot")

    assert [(word.text, word.segment) for word in result.words if word.rank == 1] == [("plot", 0), ("plot", 1)]
    with pytest.raises(whyword.InvalidInput, match="pairs=True"):
        whyword.wrap(lexicon, labels=LABELS).explain("a dull plot", text_pair="the plot")


def test_a_function_gets_bounded_lists_of_distinct_texts_from_one_thread_at_a_time():
    calls, inside = [], threading.Lock()

    def record(texts):
        assert inside.acquire(blocking=False)
        calls.append(texts)
        probabilities = lexicon(texts * 20)[: len(texts)]
        inside.release()
        return probabilities

    model = whyword.wrap(record, labels=LABELS, batch_size=10)
    assert calls == []
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: model.explain(TEXT, method="shapley"), range(4)))

    assert {type(call) for call in calls} == {list}
    assert max(map(len, calls)) == 10
    assert sum(map(len, calls)) == 4 * 256 == 4 * results[0].provenance.rows


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: 1 / 0, "raised ZeroDivisionError: division by zero"),
        (lambda texts: [[0.5, 0.5] for text in texts if text[0]], "One of its texts was empty"),
        (lambda texts: None, "NoneType that is no table of numbers"),
        (lambda texts: ["good"] * len(texts), "list that is no table of numbers"),
        (lambda texts: [{"label": "good", "score": 1}] * len(texts), "no table of numbers"),
        (lambda texts: [0.5] * len(texts), r"shape \(1,\), and not \(1, 2\)"),
        (lambda texts: [[0.2, 0.3, 0.5]] * len(texts), r"shape \(1, 3\)"),
        (lambda texts: [[0.5, 0.5]], r"shape \(1, 2\), and not"),
        (lambda texts: [[math.nan, 1]] * len(texts), "NaN"),
        (lambda texts: [[-2.0, 3.0]] * len(texts), "cannot be probabilities; if they are logits"),
        (lambda texts: [[0.9, 0.8]] * len(texts), "add up to 1.7.*multi_label=True"),
    ],
)
def test_a_functions_fault_is_named(function, message):
    with pytest.raises(whyword.ModelFailed, match=message):
        whyword.wrap(function, labels=LABELS).explain(TEXT)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: whyword.load(lexicon), "whyword.wrap"),
        (lambda: whyword.load(fitted()), "whyword.wrap"),
        (lambda: whyword.wrap("xlmr-sentiment"), "whyword.load"),
        (lambda: whyword.wrap(whyword.wrap(fitted())), "already"),
        (lambda: whyword.wrap(fitted(LinearSVC())), "no predict_proba.*CalibratedClassifierCV"),
        (lambda: whyword.wrap(fitted(), labels=["good", "bad"]), "columns are 'bad', 'good'"),
        (lambda: whyword.wrap(fitted(), labels=["a", "b", "c"]), "a name for each"),
        (lambda: whyword.wrap(lexicon, labels={"a", "b"}), "in the order"),
        (lambda: whyword.wrap(lexicon, labels="ab"), "list of names"),
        (lambda: whyword.wrap(lexicon, labels=["a", "a"]), "a name of its own"),
        (lambda: whyword.wrap(lexicon, batch_size=0), "above 0"),
        (lambda: whyword.wrap(lexicon, tokenizer=str.split), "only a torch model"),
        (lambda: whyword.load("python:no_colon"), "package.module:name"),
    ],
)
def test_wrong_use_is_refused(call, message):
    with pytest.raises(whyword.InvalidInput, match=message):
        call()


def test_python_names_an_object_in_the_working_folder(tmp_path, monkeypatch):
    source = """
        import whyword
        def plain(texts):
            return [[0.25, 0.75] for text in texts]
        model = whyword.wrap(plain, labels=["ham", "spam"], name="filter")
    """
    (tmp_path / "own_filter.py").write_text(textwrap.dedent(source))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    assert whyword.load("python:own_filter:model").predict("a")[0].label == "spam"
    assert whyword.load("python:own_filter:plain").name == "plain"
    with pytest.raises(whyword.ModelNotFound, match=r"AttributeError.*other"):
        whyword.load("python:own_filter:other")


FINGERPRINTS = """
import sys, threading, whyword
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

def fit(classifier, labels):
    pipeline = make_pipeline(TfidfVectorizer(stop_words=["the"]), classifier)
    return pipeline.fit(["the warm film", "a dull plot", "cheap music"], labels)

def closing_over(pipeline):
    lock = threading.Lock()
    return lambda texts: lock and pipeline.predict_proba(texts)

def by_lexicon(texts):
    return [[WEIGHTS.get(text, 0.5) * (text not in STOPS)] for text in texts]

class Rules:
    def predict_proba(self, texts):
        return by_lexicon(texts)

STOPS = {"a", "the", "of", "and"}
for labels, WEIGHTS in ([0, 1, 1], {"warm": 0.9, "dull": 0.1}), ([0, 1, 0], {"warm": 0.1, "dull": 0.9}):
    linear = fit(LogisticRegression(), labels)
    forest = fit(RandomForestClassifier(3, random_state=0), labels)
    for model in linear, closing_over(linear), forest, by_lexicon, Rules():
        print(whyword.wrap(model, labels=["x", "y"]).info().fingerprint)
"""


def test_a_fingerprint_is_the_same_in_every_process_and_follows_the_weights():
    def fingerprints(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", FINGERPRINTS], env=environment, text=True).split()

    first = fingerprints("1")

    assert first == fingerprints("2")
    assert len(set(first)) == 10


def test_a_given_fingerprint_takes_the_place_of_the_weights():
    def fingerprint(model, version):
        return whyword.wrap(model, labels=LABELS, fingerprint=version).info().fingerprint

    assert fingerprint(lexicon, "../v1") == fingerprint(fitted(), "../v1") != fingerprint(lexicon, "v2")
    assert fingerprint(lexicon, "../v1").isalnum()


def test_a_batch_stops_at_a_functions_fault_and_resumes(tmp_path):
    outages = [ConnectionError("away")]

    def remote(texts):
        if "cheap" in texts and outages:
            raise outages.pop()
        return lexicon(texts)

    model, texts = whyword.wrap(remote, labels=LABELS), ["dull", "warm", "cheap"]

    with pytest.raises(whyword.ModelFailed, match="stopped before row 2, since remote raised ConnectionError") as stop:
        whyword.workflows.batch(texts, tmp_path / "results.jsonl", model=model)
    results = whyword.workflows.batch(texts, tmp_path / "results.jsonl", model=model)

    assert isinstance(stop.value.__cause__, ConnectionError)
    assert (results.earlier, results.failed, [result.text for result in results]) == (2, 0, texts)


@pytest.mark.parametrize("text", ["a dull plot with music", "the plot is dull but not cheap and the music " * 3])
@pytest.mark.parametrize(
    "seconds_of", [lambda text: 0.01, lambda text: 0.001 * len(text.split())], ids=["text", "word"]
)
def test_a_functions_time_is_estimated_whether_it_goes_by_texts_or_by_words(text, seconds_of, monkeypatch):
    spent = [0.0]

    def function(texts):
        spent[0] += sum(map(seconds_of, texts))
        return lexicon(texts)

    monkeypatch.setattr(backend, "time", SimpleNamespace(perf_counter=lambda: spent[0]))
    classifier = whyword.wrap(function, labels=LABELS).classifier
    job = ExplainJob(classifier, whyword.ExplainRequest(text=text, method="lime"), None)
    estimate = job.cost.tokens * classifier.backend.idle_seconds_per_token()
    spent[0] = 0

    job.run(DirectRunner(classifier.backend))

    assert spent[0] / 2 < estimate < spent[0] * 4


@pytest.mark.parametrize("workflow", ["batch", "predict", "evaluate"])
def test_a_run_does_not_resume_with_a_model_that_was_trained_again_behind_its_wrapper(workflow, tmp_path):
    pipeline = fitted()
    rows = [{"text": text, "label": label} for text, label in TRAINING.items()]
    run = partial(getattr(whyword.workflows, workflow), rows, tmp_path / "results.jsonl", model=whyword.wrap(pipeline))
    run()
    assert run().earlier == len(rows)

    pipeline.fit(list(TRAINING), list(TRAINING.values())[::-1])
    with pytest.raises(whyword.InvalidInput, match="now gives other probabilities"):
        run()
    pipeline.fit(list(TRAINING), ["up"] * 3 + ["down"] * 3)
    with pytest.raises(whyword.ModelFailed, match="classes have changed"):
        run()


def test_a_model_that_the_user_vouches_for_resumes_whatever_it_answers(tmp_path):
    chance = np.random.default_rng(0)
    model = whyword.wrap(lambda texts: chance.dirichlet([1, 1], len(texts)), labels=LABELS, fingerprint="v1")

    earlier = [whyword.workflows.predict([TEXT], tmp_path / "out.jsonl", model=model).earlier for _ in range(2)]

    assert earlier == [0, 1]


@pytest.mark.parametrize("classifier", [MultiOutputClassifier(LogisticRegression()), RandomForestClassifier(9)])
def test_many_outputs_of_zero_and_one_are_multi_label(classifier):
    pipeline = fitted(classifier, np.array([["music" in text, "plot" in text] for text in TRAINING], int))

    (prediction,) = whyword.wrap(pipeline, labels=["music", "plot"]).predict(TEXT)

    expected = [output[0, 1] for output in pipeline.predict_proba([TEXT])]
    np.testing.assert_allclose(list(prediction.probabilities.values()), expected, atol=1e-12)


def test_a_data_frames_columns_count_by_their_names():
    def frame(texts):
        return pandas.DataFrame([{"spam": 0.9, "ham": 0.1} for _ in texts])

    assert whyword.wrap(frame, labels=["ham", "spam"]).predict(TEXT)[0].label == "spam"
    assert whyword.wrap(frame).predict(TEXT)[0].label == "spam"
    with pytest.raises(whyword.ModelFailed, match="gave the columns 'spam', 'ham'"):
        whyword.wrap(frame, labels=["fine", "spam"]).predict(TEXT)


@pytest.mark.parametrize("workflow", ["batch", "predict", "evaluate", "calibrate"])
def test_a_model_in_the_place_of_an_output_is_refused(workflow):
    with pytest.raises(whyword.InvalidInput, match="give a model as model="):
        getattr(whyword.workflows, workflow)([TEXT], whyword.wrap(fitted()))
