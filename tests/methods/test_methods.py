import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shap as shap_package
import threadpoolctl
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from lime.lime_text import LimeTextExplainer
from scipy.special import expit
from shap.maskers._text import partition_tree

import whyword
from tests import tiny
from tests.autograd import autograd_lrp, classifier_and_encoding
from tests.noise import with_noise
from tests.results import scores
from whyword.methods.lime import lime
from whyword.methods.masked import MaskedText
from whyword.methods.shap import BATCH, shap
from whyword.methods.shapley import shapley
from whyword.methods.word_tree import Node, word_tree

SHORT = "the plot is dull but a warm funny cast and great music"
LONG = f"{SHORT} came today not good start bad ending truly engaging film looks bored en varm sjov fin lang"


@pytest.fixture(scope="module")
def classify(checkpoints):
    """The tiny model on torch, for the stock packages."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoints()).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoints())

    @torch.no_grad()
    def run(texts):
        deleted = [" ".join(text.replace("...", "").split()) for text in texts]
        return model(**tokenizer(deleted, padding=True, return_tensors="pt")).logits.double().softmax(-1).numpy()

    return run


@pytest.mark.parametrize("seed", [0, 7])
def test_lime_is_the_packages(model, classify, seed):
    stock = LimeTextExplainer(random_state=seed).explain_instance(SHORT, classify, num_features=99, num_samples=500)

    ours = model.explain(SHORT, method="lime", label="positive", seed=seed)

    assert np.ptp(scores(ours)) > 0.01
    np.testing.assert_allclose(scores(ours), [dict(stock.as_list())[word] for word in SHORT.split()], atol=1e-5)
    assert ours.base_value == pytest.approx(stock.intercept[1], abs=1e-5)


@pytest.mark.parametrize(("text", "samples", "batch"), [(SHORT, 500, "auto"), (LONG, 500, BATCH), (LONG, 40, BATCH)])
def test_shap_is_the_packages_within_its_budget_and_past_it(model, classify, text, samples, batch):
    explainer = shap_package.Explainer(classify, shap_package.maskers.Text(r"\W+"))
    stock = explainer([text], max_evals=samples, batch_size=batch, silent=True)[0, :, 1]

    ours = model.explain(text, method="shap", label="positive", samples=samples)

    np.testing.assert_allclose(scores(ours), stock.values, atol=1e-5)
    assert ours.base_value == pytest.approx(stock.base_values, abs=1e-5)
    assert ours.provenance.rows <= samples


@pytest.mark.parametrize(("words", "samples"), [(1, 20), (2, 2), (40, 30), (70, 900)])
def test_lime_is_the_packages_at_any_length_and_budget(words, samples):
    def value(masks):
        return expit(np.sin(masks @ np.arange(1, words + 1)) + masks[:, 0])

    def classify(texts):
        return value(np.array([np.isin(np.arange(words), list(map(int, text.split()))) for text in texts]))[:, None]

    explainer = LimeTextExplainer(feature_selection="none", random_state=2**32 - 1)
    stock = explainer.explain_instance(" ".join(map(str, range(words))), classify, (0,), num_samples=samples)

    ours = lime(MaskedText(["w"] * words, value), samples=samples, seed=2**32 - 1)

    np.testing.assert_allclose(ours.scores, [weight for _, weight in sorted(stock.local_exp[0])], atol=1e-10)
    assert ours.base_value == pytest.approx(stock.intercept[0], abs=1e-10)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"ab(),.?!'st", "and", "but", "or", "##x", "[X]", "["]), min_size=1, max_size=30))
def test_the_tree_of_words_is_the_shap_packages(words):
    nodes = [Node(index, index + 1) for index in range(len(words))]
    for left, right, *_ in partition_tree(words, []).astype(int):
        nodes.append(Node(nodes[left].start, nodes[right].end, (nodes[left], nodes[right])))

    assert word_tree(words, [False] * len(words)) == nodes[-1]


def test_the_tree_joins_the_pieces_of_a_word_first():
    left, right = word_tree(["a", "bo", "ring"], [False, False, True]).children

    assert (left.end, right.end) == (1, 3)


def test_shaps_two_walks_meet_where_the_budget_just_covers_the_tree():
    def run(samples):  # Eight words make a balanced tree, whose 1, 2 and 4 forks have 1, 2 and 4 contexts each.
        text, calls = counting(list("abcdefgh"), lambda masks: np.sin(masks @ np.arange(8)))
        return shap(text, samples=samples, seed=0).scores, len(calls)

    (covered, calls), (short, calls_when_short) = run(2 + 2 * (1 + 4 + 16)), run(1 + 2 * (1 + 4 + 16))

    assert calls == 1 < calls_when_short
    assert np.isclose(covered, short).sum() >= 6


def test_no_method_imports_a_package_that_is_slow_to_load():
    script = (
        "import sys; from whyword.methods import by_sentence, ig, lime, lrp, shap, shapley;"
        "print(*{'lime', 'numba', 'scipy', 'shap', 'sklearn'} & set(sys.modules))"
    )

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []


def counting(words, model):
    calls = []
    return MaskedText(words, lambda masks: calls.append(masks) or model(masks)), calls


def test_shap_sends_all_its_masks_at_once_when_the_budget_covers_them():
    text, calls = counting(SHORT.split(), lambda masks: masks.mean(axis=1))

    assert shap(text, samples=500, seed=0).warnings == ()
    assert len(calls) == 1


def test_shap_past_its_budget_warns_and_is_the_same_in_every_thread():
    def run(seed):  # Every priority is tied, which is where the package draws lots.
        return shap(MaskedText(LONG.split(), lambda masks: masks.mean(axis=1) ** 2), samples=30, seed=seed)

    state = np.random.get_state()[1].copy()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, range(8)))

    assert all((result.scores == results[0].scores).all() for result in results)
    assert [warning.code for warning in results[0].warnings] == ["tied_words"]
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize("method", [lime, shap, shapley])
def test_the_only_word_that_matters_ranks_first_and_no_mask_runs_twice(method):
    text, calls = counting(SHORT.split(), lambda masks: np.where(masks[:, 3], 0.9, 0.2))

    found = method(text, samples=200, seed=0).scores

    assert found[3] > 5 * np.abs(np.delete(found, 3)).max()
    assert len(np.unique(np.concatenate(calls), axis=0)) == sum(map(len, calls)) <= 200


@pytest.mark.parametrize("method", [lime, shapley])
def test_blas_has_one_thread_during_a_method_and_its_own_number_after(method):
    def threads():
        """The fewest, since scipy may have brought a BLAS of its own, which no method uses."""
        return min(pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")

    during = []
    with threadpoolctl.threadpool_limits(2, "blas"):
        method(MaskedText("ab", lambda masks: during.append(threads()) or masks.mean(axis=1)), samples=9, seed=0)

        assert (during, threads()) == ([1], 2)


def test_limes_standard_errors_are_its_spread_over_seeds():
    pull = np.random.default_rng(0).normal(size=15) * 2
    runs = [
        lime(MaskedText(["w"] * 15, lambda masks: 1 / (1 + np.exp(masks @ pull))), samples=300, seed=seed)
        for seed in range(40)
    ]

    ratio = np.mean([run.errors for run in runs], axis=0) / np.std([run.scores for run in runs], axis=0, ddof=1)

    assert 0.85 < ratio.mean() < 1.2


@pytest.mark.parametrize("scale", ["logit", "probability"])
@pytest.mark.parametrize("words", [2, 4, 15])
def test_limes_intervals_and_draws_include_the_models_noise(scale, words):
    def run(noise, seed):  # Nearly a sum, so that most of the error is the noise's.
        text = with_noise(lambda masks: expit(0.02 * masks[:, 0]), words, scale=scale, noise=noise, seed=seed)
        return lime(text, samples=500, seed=seed)

    truth = np.mean([run(0, seed).scores for seed in range(20)], axis=0)
    runs = [run(0.08, seed) for seed in range(100)]

    misses, errors = np.array([each.scores - truth for each in runs]), np.array([each.errors for each in runs])
    assert 0.89 < np.mean(np.abs(misses) <= 1.96 * errors) < 0.99
    np.testing.assert_allclose(runs[0].draws.std(axis=0), runs[0].errors, rtol=0.25)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("passage", [(SHORT,), ("an engaging film", "a boring plot")])
def test_lrp_is_torch_autograds(checkpoints, family, passage):
    folder = checkpoints(family, labels=("a", "b", "c"))
    for label in range(3):
        ours = whyword.load(folder).explain(passage[0], text_pair=(*passage, None)[1], method="lrp", label="abc"[label])
        expected, margin = autograd_lrp(*classifier_and_encoding(folder, passage), label)

        np.testing.assert_allclose(scores(ours), expected, atol=1e-3 * np.abs(expected).max())
        assert ours.base_value + scores(ours).sum() == pytest.approx(margin, abs=1e-4)


def test_lrp_covers_a_full_window_of_a_multi_label_model(checkpoints):
    folder, text = checkpoints("bert", window=512, problem_type="multi_label_classification"), "good dull film " * 170

    ours = whyword.load(folder).explain(text, method="lrp", label="negative")

    expected, _ = autograd_lrp(*classifier_and_encoding(folder, (text,)), 0)
    assert (len(expected), ours.warnings) == (510, [])
    np.testing.assert_allclose(scores(ours), expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.embedded
def test_lrp_of_the_real_model_is_torch_autograds(embedded):
    from whyword.bundles.checkpoint import Checkpoint
    from whyword_training.loading import load_torch

    text = "En varm sjov men alt for langtrukken film"
    merged, tokenizer = load_torch(Checkpoint.at(embedded().location.source), "xlmr-sentiment")

    ours = embedded().explain(text, method="lrp", label="positive")

    expected, margin = autograd_lrp(merged, tokenizer(text, return_tensors="pt"), 1)
    np.testing.assert_allclose(scores(ours), expected, atol=1e-3 * np.abs(expected).max())
    assert ours.base_value + scores(ours).sum() == pytest.approx(margin, abs=1e-4)


def test_lrp_packs_many_texts_into_one_call_with_the_same_scores(model, monkeypatch):
    texts, engine, calls = [" ".join(SHORT.split()[:n]) for n in range(1, 9)], model.classifier.backend, []
    alone = [model.explain(text, method="lrp") for text in texts]
    monkeypatch.setattr(engine, "traces", lambda *args, run=engine.traces: calls.append(args) or run(*args))

    together = list(model.explain_many(texts, method="lrp"))

    assert len(calls) == 1
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_allclose(scores(one), scores(other), atol=1e-5)


def test_faithfulness_is_the_fall_in_probability_without_the_words_and_with_only_them(model):
    result = model.explain(SHORT, faithfulness=True, top_k=3, rationale={"span": ["dull", "warm funny"]})

    def falls(chosen):
        texts = [" ".join(w.text for w in result.words if chosen(w) == keep) for keep in (False, True)]
        whole, *parts = (each.probabilities[result.label] for each in model.predict([SHORT, *texts]))
        return np.array([whole - part for part in parts])

    expected = {
        "top_words": falls(lambda word: word.rank <= 3),
        "rationale": falls(lambda word: word.text in ("dull", "warm", "funny")),
        "aopc": np.mean([falls(lambda word, k=k: word.rank <= k) for k in (1, 1, 2, 3, 6)], axis=0),
    }
    for name, erasure in result.faithfulness:
        np.testing.assert_allclose([erasure.comprehensiveness, erasure.sufficiency], expected[name], atol=1e-5)


def test_work_that_cannot_finish_is_refused_with_options_that_fit(model, monkeypatch):
    monkeypatch.setattr(model.classifier.backend, "idle_seconds_per_token", lambda: 0.01)
    text = f"{SHORT}. Truly great."

    with pytest.raises(whyword.InvalidInput, match="method: lrp; method: ig; unit: sentence; samples: ") as refusal:
        model.explain(text, method="lime", timeout=10)

    assert refusal.value.code == "too_slow"
    fewer = int(re.findall(r"\d+", refusal.value.message)[-1])
    for option in ({"method": "lrp"}, {"method": "ig"}, {"unit": "sentence"}, {"samples": fewer}):
        assert model.explain(text, **{"method": "lime", "timeout": 10} | option).provenance.tokens * 0.01 < 10


def test_a_deadline_stops_work_that_the_estimate_let_in(model, monkeypatch):
    monkeypatch.setattr("whyword.tasks.cost._slowness", lambda: 1e-12)
    monkeypatch.setattr(model.classifier.backend, "idle_seconds_per_token", lambda: 1e-12)

    with pytest.raises(whyword.DeadlineExceeded):
        model.explain(LONG, method="lime", samples=5000, timeout=0.01)
