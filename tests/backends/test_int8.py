import json
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import transformers
from scipy.special import logit

import whyword
from tests import tiny
from tests.serving import serve
from whyword.backends.onnx import int8, int8_trial
from whyword.backends.onnx.devices import CPU, open_session
from whyword.backends.onnx.runtime import run_session
from whyword.bundles.graphs.forward import build_plain_forward
from whyword.bundles.graphs.writer import Graph
from whyword.bundles.stored_network import read_stored_model
from whyword_client import Client

WIDE = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "initializer_range": 0.06}
TEXT = "The plot is dull and bad, and the cast looks bored."
LONG_TEXT = " ".join(tiny.SENTENCES[:4])
PASSAGES = [("good",), *((s[:40],) for s in tiny.SENTENCES[:4]), ("a warm film", "a dull plot"), ("bad " * 28,)]


@pytest.fixture(autouse=True)
def any_speed_will_do(monkeypatch):
    """So small a model gains little, and a test must not depend on the clock."""
    monkeypatch.setattr(int8_trial, "LEAST_SPEEDUP", 0)


@pytest.fixture
def folder(checkpoints):
    return checkpoints(**WIDE)


@pytest.fixture
def wide(folder):
    return whyword.load(folder, device="cpu")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "int8"


def scores(explanation):
    return np.array([word.score for word in explanation.words])


def rows_of(model):
    return [model.head().backend.tokens.encode(passage).row for passage in PASSAGES]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_lean_graph_gives_torchs_logits(checkpoints, family):
    model = whyword.load(checkpoints(family), device="cpu")
    stored = read_stored_model(model.location.bundle, model.classifier.backend.manifest)
    graph = Graph(stored.weights)
    build_plain_forward(graph, stored.network)

    session = open_session(graph.serialise("lean"), CPU, weights_folder=stored.folder)
    (logits,) = run_session(session, model.classifier.backend._inputs(rows_of(model), session), name=family)

    np.testing.assert_allclose(logits, tiny.torch_logits(checkpoints(family), PASSAGES), atol=1e-4)


@pytest.mark.parametrize("bound_pairs", [True, False])
@pytest.mark.usefixtures("own_cache")
def test_int8_logits_are_close_to_torchs(folder, monkeypatch, bound_pairs):
    if int8_trial.pairs_saturate() and not bound_pairs:
        pytest.skip("this CPU has no VNNI")
    monkeypatch.setattr(int8_trial, "pairs_saturate", lambda: bound_pairs)
    model, expected = whyword.load(folder, device="cpu"), tiny.torch_logits(folder, PASSAGES)

    errors = model.classifier.backend.logits(rows_of(model), "fast") - expected

    assert 1e-4 < np.abs(errors).max() < 0.1 * np.ptp(expected, axis=0).min()


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="other processors have other kernels")
def test_a_row_gets_the_same_bits_in_any_call(wide):
    rows = rows_of(wide)
    backend = wide.classifier.backend
    shuffled = np.random.default_rng(0).integers(len(rows), size=60)

    alone = np.array([backend.logits([row], "fast")[0] for row in rows])

    assert backend.arithmetic("forward", "fast") == "int8"
    assert (backend.logits([rows[index] for index in shuffled], "fast") == alone[shuffled]).all()


@pytest.mark.parametrize(("text", "method"), [(TEXT, "shapley"), (LONG_TEXT, "ig")])
def test_auto_runs_in_int8_and_adds_up_to_the_float32_prediction(wide, text, method):
    fast, exact = wide.explain(text), wide.explain(text, precision="float32")

    assert (fast.method, fast.provenance.precision, exact.provenance.precision) == (method, "int8", "float32")
    assert fast.prediction == exact.prediction == wide.predict([text])[0]
    assert fast.base_value + scores(fast).sum() == pytest.approx(logit(fast.prediction.probabilities[fast.label]))
    assert 0.98 < np.corrcoef(scores(fast), scores(exact))[0, 1] < 1 - 1e-9
    assert fast.warnings == exact.warnings


@pytest.mark.parametrize("method", ["shap", "lime", "shapley", "ig"])
def test_a_named_method_is_float32_unless_fast_is_named_too(wide, method):
    exact, fast = (wide.explain(TEXT, method=method, precision=precision) for precision in (None, "fast"))

    assert (exact.provenance.precision, fast.provenance.precision) == ("float32", "int8")
    assert 0.99 < np.corrcoef(scores(fast), scores(exact))[0, 1] < 1 - 1e-9


def test_faithfulness_is_measured_in_float32(wide):
    fast, exact = (wide.explain("dull film", faithfulness=True, precision=each) for each in ("fast", "float32"))

    assert [word.rank for word in fast.words] == [word.rank for word in exact.words]
    assert fast.faithfulness == exact.faithfulness


def test_error_bars_hold_int8s_noise_even_when_every_mask_has_run(wide):
    texts = [" ".join(sentence.split()[first : first + 4]) for sentence in tiny.SENTENCES[:4] for first in range(6)]
    misses, errors = [], []
    for text in texts:
        fast, exact = wide.explain(text), wide.explain(text, precision="float32")
        misses += list(np.abs(scores(fast) - scores(exact)))
        errors += [word.error for word in fast.words]

    assert np.mean(np.array(misses) < 1.96 * np.array(errors)) > 0.85
    assert np.mean(errors) < 3 * np.mean(misses)


def test_neighbours_in_a_batch_do_not_share_rows_across_precisions(wide):
    items = [{"text": TEXT, "precision": precision} for precision in ("fast", "float32", "fast")]

    assert list(wide.explain_many(items)) == [wide.explain(**item) for item in items]


def test_a_choice_is_explained_in_int8(heads):
    model = whyword.load(heads("choice", **WIDE), device="cpu")

    fast, exact = (model.explain(TEXT, options=["good", "a bad film"], precision=each) for each in (None, "float32"))

    assert (fast.provenance.precision, fast.prediction) == ("int8", exact.prediction)
    assert np.corrcoef(scores(fast), scores(exact))[0, 1] > 0.95


def test_the_service_keeps_precisions_apart_under_load_on_both_protocols(wide, folder):
    requests = [{"text": text, "precision": each} for text in (TEXT, LONG_TEXT) for each in ("fast", "float32")]
    expected = [wide.explain(**request) for request in requests]

    with serve(folder, reply_cache_mb=0) as server, ThreadPoolExecutor(8) as threads:
        for address in server.url, server.grpc_url:
            with Client(address) as client:
                replies = list(threads.map(lambda request: client.explain(**request), requests * 2))
            for reply, alone in zip(replies, expected * 2, strict=True):
                assert (reply.prediction, reply.provenance) == (alone.prediction, alone.provenance)
                # The last digit of ig's gradient depends on its call, in either precision.
                np.testing.assert_allclose(scores(reply), scores(alone), rtol=0, atol=1e-6 * (reply.method == "ig"))


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize(
    ("limit", "value", "text", "cause"),
    [
        ("MOST_ERROR", 1e-5, TEXT, "moves this model's outputs"),
        ("MOST_GRADIENT_ERROR", 1e-5, LONG_TEXT, "moves this model's gradients"),
        ("LEAST_SPEEDUP", 1e3, TEXT, "times as fast on this CPU"),
        ("NARROWEST", 512, TEXT, "too small"),
        ("MOST_WEIGHTS", 1_000_000, TEXT, "too large"),
    ],
)
def test_fast_is_float32_and_says_why_if_int8_fails_its_trial(folder, monkeypatch, limit, value, text, cause):
    monkeypatch.setattr(int8_trial, limit, value)
    model = whyword.load(folder, device="cpu")

    named, default, exact = (model.explain(text, precision=each) for each in ("fast", None, "float32"))

    assert default == exact
    assert (named.words, named.provenance) == (exact.words, exact.provenance)
    assert [cause in warning.message for warning in named.warnings if warning.code == "not_fast"] == [True]


@pytest.mark.usefixtures("own_cache")
def test_a_model_that_rounding_really_upsets_is_found_out(tmp_path):
    chaotic = tiny.checkpoint(tmp_path / "chaotic", **WIDE | {"initializer_range": 0.5})

    explanation = whyword.load(chaotic, device="cpu").explain(TEXT, precision="fast")

    assert explanation.provenance.precision == "float32"
    assert "outputs" in explanation.warnings[0].message


def test_lrp_stays_in_float32(wide):
    explanation = wide.explain(TEXT, method="lrp", precision="fast")

    assert explanation.words == wide.explain(TEXT, method="lrp").words
    assert (explanation.provenance.precision, explanation.warnings[0].code) == ("float32", "not_fast")


def test_it_is_made_once_and_only_when_needed_and_leaves_the_bundle_alone(own_cache, folder, tmp_path, monkeypatch):
    whyword.load(folder, device="cpu").save(tmp_path / "bundle")
    files = sorted((tmp_path / "bundle").iterdir())
    model = whyword.load(tmp_path / "bundle", device="cpu")
    model.predict([TEXT])
    model.explain(TEXT, method="shap")
    assert not own_cache.exists()

    first = model.explain(TEXT)
    monkeypatch.delattr(int8_trial, "make_and_try")

    assert whyword.load(tmp_path / "bundle", device="cpu").explain(TEXT) == first
    assert sorted((tmp_path / "bundle").iterdir()) == files


@pytest.mark.usefixtures("own_cache")
def test_a_bundle_of_format_1_gains_it(wide, tmp_path):
    wide.save(tmp_path / "bundle")
    tiny.edit(tmp_path / "bundle" / "whyword.json", format=1, checksums=..., feeds_types=..., cuts_start=...)

    explanation = whyword.load(tmp_path / "bundle", device="cpu").explain(TEXT)

    assert (explanation.provenance.precision, explanation.words) == ("int8", wide.explain(TEXT).words)


@pytest.mark.usefixtures("own_cache")
def test_other_weights_and_other_cpus_get_their_own(folder, tmp_path, monkeypatch, own_cache):
    other = shutil.copytree(folder, tmp_path / "other")
    changed = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    changed.roberta.encoder.layer[0].output.dense.weight.data *= -1
    changed.save_pretrained(other)

    whyword.load(folder, device="cpu").explain(TEXT)
    whyword.load(other, device="cpu").explain(TEXT)
    monkeypatch.setattr(int8, "pairs_saturate", lambda: not int8_trial.pairs_saturate())
    whyword.load(folder, device="cpu").explain(TEXT)

    assert len(list(own_cache.glob("forward-*"))) == 3


@pytest.mark.parametrize("damage", ["a flipped byte", "no graph", "half a trial", "no trial"])
def test_a_damaged_cache_is_made_again(own_cache, folder, damage):
    first = whyword.load(folder, device="cpu").explain(TEXT)
    (place,) = own_cache.glob("forward-*")
    graph, trial = place / int8.GRAPH_FILE, place / int8.TRIAL_FILE
    if damage == "a flipped byte":
        content = bytearray(graph.read_bytes())
        content[len(content) // 2] ^= 0x7F
        graph.write_bytes(content)
    elif damage == "half a trial":
        trial.write_text(trial.read_text()[:20])
    else:
        (graph if damage == "no graph" else trial).unlink()

    assert whyword.load(folder, device="cpu").explain(TEXT) == first
    assert json.loads(trial.read_text())["obstacle"] is None


def test_a_cache_that_is_emptied_between_the_trial_and_the_first_call_is_filled_again(own_cache, wide):
    backend = wide.classifier.backend
    assert backend.arithmetic("forward", "fast") == "int8"

    shutil.rmtree(own_cache)

    assert wide.explain(TEXT).provenance.precision == "int8"
    assert len(list(own_cache.glob(f"forward-*/{int8.GRAPH_FILE}"))) == 1


def test_without_a_cache_to_write_in_fast_is_float32(wide, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path / "file" / "cache"))

    explanation = whyword.load(wide.location.bundle, device="cpu").explain(TEXT, precision="fast")

    assert explanation.provenance.precision == "float32"
    assert "cache" in explanation.warnings[0].message


@pytest.mark.embedded
@pytest.mark.parametrize("name", ["xlmr-sentiment", "mbert-sentiment"])
def test_the_embedded_models_pass_the_trial_of_error(embedded, name):
    model = embedded(name)

    fast, exact = (model.explain("A warm, funny, engaging film.", precision=each) for each in ("fast", "float32"))

    assert "outputs" not in " ".join(warning.message for warning in fast.warnings)
    assert np.corrcoef(scores(fast), scores(exact))[0, 1] > 0.99
