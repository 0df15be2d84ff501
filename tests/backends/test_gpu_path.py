"""CUDA's graphs, budgets and shared calls, on the CPU. Float16 runs in numpy."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

import whyword
from loadtests.float16 import ReferenceSession, emulated_gpu
from loadtests.gpu import texts
from loadtests.gpu.random_models import write_models
from tests import tiny
from tests.backends.test_onnx_backend import PASSAGES, rows_of
from tests.batches import lines
from whyword.backends.onnx import devices
from whyword.backends.onnx.packing import pack_without_lanes
from whyword.backends.runner import DirectRunner
from whyword.bundles import bundle
from whyword.bundles.graphs.half import derive_half
from whyword.bundles.store import locate
from whyword.bundles.stored_network import read_stored_model
from whyword.data.corpora.questions import Question
from whyword.opening import open_bundle
from whyword.workflows.answering import answer_questions
from whyword.workflows.models import ChosenModel

RELEASED = Path(__file__).parents[1] / "formats" / "1"
WORDS = ["good", "bad", "a warm film", "dull", "great music", "lang", "not good", "the cast"]
TEXTS = [f"{first} but {second}" for first in WORDS[:3] for second in WORDS[3:]]


@pytest.fixture
def on_gpu():
    """`on_gpu(folder, **changes)` is a model on an emulated GPU, whose `calls` lists each call's method and rows."""
    with emulated_gpu() as gpu:

        def load(folder, **changes):
            model = open_bundle(locate(folder), dataclasses.replace(gpu, **changes))
            model.calls = []
            for name in ("logits", "traces", "gate_gradients"):
                record_calls(model.head().backend, name, model.calls)
            return model

        yield load


def record_calls(backend, name, calls):
    run = getattr(backend, name)

    def recorded(rows, *queries):
        calls.append((name, len(rows)))
        return run(rows, *queries)

    setattr(backend, name, recorded)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_float16_stays_close_to_torch_and_float32_equals_it(checkpoints, on_gpu, family):
    model, expected = on_gpu(checkpoints(family), fast_budget=256), tiny.torch_logits(checkpoints(family), PASSAGES)
    runner, rows = DirectRunner(model.classifier.backend), rows_of(model)

    half, fast, full = (runner.at(precision).logits(rows) for precision in (None, "fast", "float32"))

    assert 1e-5 < np.abs(softmax(half, axis=1) - softmax(expected, axis=1)).max() < 0.01
    assert (fast == half).all()
    np.testing.assert_allclose(full, expected, atol=1e-4)


@pytest.mark.parametrize("tied", [True, False])
def test_float16_probes_as_float32_does(heads, on_gpu, tied):
    folder = heads("mask", tie_word_embeddings=tied)

    half, full = (model.probe(WORDS).statements for model in (on_gpu(folder), whyword.load(folder, device="cpu")))

    assert [each.log_likelihood for each in half] == pytest.approx([each.log_likelihood for each in full], rel=0.005)


def test_a_bundle_of_the_release_gains_the_float16_graph(on_gpu):
    half, full = on_gpu(RELEASED / "bundle"), whyword.load(RELEASED / "bundle", device="cpu")

    np.testing.assert_allclose(tiny.probabilities(half, PASSAGES), tiny.probabilities(full, PASSAGES), atol=0.01)
    assert half.explain("good film").provenance.precision == "float16"


def test_the_layers_are_float16_and_no_value_overflows(model):
    folder = model.location.bundle
    session = ReferenceSession(
        derive_half(read_stored_model(folder, bundle.Manifest.read(folder))), devices.CUDA, weights_folder=folder
    )

    values = session.evaluator.run(None, pack_without_lanes(rows_of(model)), intermediate=True)

    products = [value for name, value in values.items() if name.startswith(("MatMul", "PackedMultiHeadAttention"))]
    assert [product.dtype for product in products] == [np.float16] * 3 * 7
    assert all(np.isfinite(product).all() for product in products)


def test_float16_has_room_for_the_huge_values_after_a_gate(on_gpu, tmp_path):
    checkpoint = write_models(tmp_path, "modernbert", tiny=True).classifier_checkpoint
    weights = load_file(checkpoint / "model.safetensors")
    # One channel of the first layer's output then lies past float16's 65,504, and so do some of the gate's products.
    weights["model.layers.0.mlp.Wi.weight"] *= 150
    weights["model.layers.0.mlp.Wo.weight"][0] *= 4
    save_file(weights, checkpoint / "model.safetensors")
    sentences = texts.sentences(5)

    half, full = (
        tiny.probabilities(each, sentences) for each in (on_gpu(checkpoint), whyword.load(checkpoint, device="cpu"))
    )

    np.testing.assert_allclose(half, full, atol=0.005)


@pytest.mark.parametrize("method", ["lrp", "ig"])
def test_tables_by_distance_in_every_lane_give_the_cpus_scores(on_gpu, tmp_path, method):
    folder = write_models(tmp_path, "deberta-v3", tiny=True).bundles["classify"]
    sentences = [texts.sentence(words) for words in (3, 12, 17)]

    on_the_gpu, on_the_cpu = (
        [word.score for explanation in each.explain_many(sentences, method=method) for word in explanation.words]
        for each in (on_gpu(folder), whyword.load(folder, device="cpu"))
    )

    assert on_the_gpu == pytest.approx(on_the_cpu, abs=1e-3)


def test_a_deberta_gets_smaller_budgets_on_the_gpu_alone(on_gpu, tmp_path):
    folder = write_models(tmp_path, "deberta-v3", tiny=True).bundles["classify"]

    gpu, cpu = (each.classifier.backend for each in (on_gpu(folder), whyword.load(folder, device="cpu")))

    assert [gpu.budget(graph, None).tokens for graph in ("forward", "lrp")] == [8192, 1024]
    assert cpu.device == devices.CPU


@pytest.mark.parametrize(
    ("layers", "width", "tokens"), [(6, 384, 2048), (12, 768, 2048), (22, 768, 1117), (24, 1024, 768)]
)
def test_a_deeper_or_wider_network_takes_fewer_tokens_backward(layers, width, tokens):
    assert devices.fitted_to_network(devices.CUDA, {"layers": layers, "width": width}).backward_budget == tokens


@pytest.mark.parametrize("content", [b"no graph", (RELEASED / "bundle" / bundle.LRP_GRAPH).read_bytes()], ids=len)
def test_another_file_in_the_forward_graphs_place_is_refused(on_gpu, tmp_path, content):
    folder = shutil.copytree(RELEASED / "bundle", tmp_path / "bundle")
    (folder / bundle.GRAPH).write_bytes(content)

    with pytest.raises(whyword.UnsupportedModel, match=r"cannot load .*model\.onnx|model\.onnx is another graph"):
        on_gpu(folder)


@pytest.mark.parametrize(
    ("method", "precision", "ran"),
    [
        ("shap", None, "float16"),
        ("shap", "fast", "float16"),
        ("shap", "float32", "float32"),
        ("lrp", None, "float32"),
        ("ig", None, "float32"),
    ],
)
def test_each_precision_says_what_ran_and_agrees_with_the_cpu(checkpoints, model, on_gpu, method, precision, ran):
    options = {"method": method, "scale": "logit"}

    explanation = on_gpu(checkpoints()).explain(TEXTS[0], precision=precision, **options)

    expected = [word.score for word in model.explain(TEXTS[0], **options).words]
    assert explanation.provenance.precision == ran
    assert [word.score for word in explanation.words] == pytest.approx(expected, abs=0.02 if ran == "float16" else 1e-4)


def test_a_masked_models_call_has_a_limit_on_its_rows(heads, on_gpu):
    model = on_gpu(heads("mask"), mask_rows=7)

    model.probe(TEXTS[:4])

    assert max(rows for _, rows in model.calls) == 7


@pytest.mark.parametrize(
    ("method", "calls"), [("ig", ["logits", "gate_gradients"]), ("lrp", ["traces"]), ("lime", ["logits"] * 16)]
)
def test_a_batch_shares_its_small_calls_and_answers_as_alone(checkpoints, on_gpu, method, calls):
    model, options = on_gpu(checkpoints()), {"method": method, "precision": "float32"}

    together = list(model.explain_many([*TEXTS, " "], **options))

    assert [name for name, _ in model.calls] == calls
    assert together.pop().error.code == "blank_text"
    for text, explanation in zip(TEXTS, together, strict=True):
        alone = model.explain(text, **options)
        assert explanation.provenance == alone.provenance
        assert [w.score for w in explanation.words] == pytest.approx([w.score for w in alone.words], abs=1e-4)


@pytest.mark.parametrize("head", ["choice", "mask"])
def test_evaluation_shares_calls_and_scores_as_the_cpu_does(heads, on_gpu, tmp_path, head):
    questions = [Question(f"line {n}", None, text, ("good", "bad film"), 0) for n, text in enumerate(TEXTS)]
    gpu, cpu = on_gpu(heads(head), mask_rows=1000), whyword.load(heads(head), device="cpu")

    for name, model in {"gpu": gpu, "cpu": cpu}.items():
        answer_questions(questions, tmp_path / name, ChosenModel(model, model.info()))

    half, full = ([line["scores"] for line in lines(tmp_path / name)] for name in ("gpu", "cpu"))
    assert len(gpu.calls) == 1
    np.testing.assert_allclose(half, full, rtol=0.01)


def test_a_wrong_question_is_refused_in_its_turn(heads, on_gpu):
    choices = on_gpu(heads("choice")).choose_many([("a film?", WORDS), ("a film?", ["good", " "]), ("a film?", WORDS)])

    assert len(next(choices).probabilities) == len(WORDS)
    with pytest.raises(whyword.InvalidInput, match=r"options\[1\]"):
        next(choices)
