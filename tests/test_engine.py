import dataclasses
import os
import platform
import subprocess
import sys

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from scipy.special import erf, softmax

import whyword
from tests import tiny
from whyword.backends.onnx import devices
from whyword.backends.onnx.engine import Engine
from whyword.backends.onnx.pace import Pace
from whyword.backends.onnx.packing import Row, pack, split_calls
from whyword.backends.onnx.runner import DirectRunner
from whyword.bundles import bundle

PASSAGES = [("good",), *((s[:40],) for s in tiny.SENTENCES[:4]), ("a warm film", "a dull plot"), ("bad " * 28,)]
GPU_ON_CPU = dataclasses.replace(devices.CUDA, provider=devices.CPU.provider)


def rows_of(model):
    return [model.classifier.tokens.encode(passage).row for passage in PASSAGES]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_logits_are_torchs_alone_and_in_any_batch(checkpoints, family):
    model, expected = whyword.load(checkpoints(family)), tiny.torch_logits(checkpoints(family), PASSAGES)
    rows, engine = rows_of(model), model.classifier.engine
    shuffled = np.random.default_rng(0).integers(len(rows), size=200)

    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose([engine.logits([row])[0] for row in rows], expected, atol=1e-4)
    np.testing.assert_allclose(engine.logits([rows[i] for i in shuffled]), expected[shuffled], atol=1e-4)
    np.testing.assert_allclose(DirectRunner(engine).logits([rows[i] for i in shuffled]), expected[shuffled], atol=1e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_gpus_graph_and_call_shapes_stay_close_to_float32(checkpoints, family):
    model = whyword.load(checkpoints(family))
    folder, rows = model.located.bundle, rows_of(model) * 300
    half = Engine(folder, bundle.Manifest.read(folder), GPU_ON_CPU)

    found, exact = (DirectRunner(engine).logits(rows) for engine in (half, model.classifier.engine))

    assert 0 < np.abs(softmax(found, axis=1) - softmax(exact, axis=1)).max() < 0.02


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="other processors have other kernels")
def test_a_row_gets_the_same_bits_in_any_call(model):
    rows, engine = rows_of(model), model.classifier.engine
    shuffled = np.random.default_rng(0).integers(len(rows), size=60)

    alone = np.array([engine.logits([row])[0] for row in rows])

    assert (engine.logits([rows[index] for index in shuffled]) == alone[shuffled]).all()


class Fused(OpRun):
    op_domain = "com.microsoft"


class BiasGelu(Fused):
    def _run(self, x, bias):
        return (((x + bias) * (1 + erf((x + bias) / 2**0.5)) / 2).astype(x.dtype),)


class SkipLayerNormalization(Fused):
    def _run(self, x, skip, scale, shift, bias, epsilon):
        total = (x + skip + bias).astype(np.float32)
        total -= total.mean(-1, keepdims=True)
        return ((total / np.sqrt(total.var(-1, keepdims=True) + epsilon) * scale + shift).astype(x.dtype),)


class MultiHeadAttention(Fused):
    def _run(self, query, key, value, biases, _, apart, num_heads):
        parts = zip((query, key, value), np.split(biases, 3), strict=True)
        q, k, v = ((x + bias).reshape(*x.shape[:2], num_heads, -1).swapaxes(1, 2) for x, bias in parts)
        return (
            (softmax(q @ k.swapaxes(2, 3) / q.shape[-1] ** 0.5 + apart, axis=-1) @ v)
            .swapaxes(1, 2)
            .reshape(query.shape),
        )


def test_no_value_overflows_in_true_float16_not_even_in_empty_slots(model):
    """ONNX Runtime's CPU provider widens float16 to float32 inside the graph. numpy does not."""
    graph = onnx.load(model.located.bundle / bundle.HALF_GRAPH)
    inputs = pack(rows_of(model), multiple=devices.CUDA.lane_multiple)
    evaluator = ReferenceEvaluator(graph, new_ops=[BiasGelu, SkipLayerNormalization, MultiHeadAttention])

    values = evaluator.run(None, inputs, intermediate=True)

    halves = [value for value in values.values() if getattr(value, "dtype", None) == np.float16]
    assert (inputs["owners"] == -1).any()
    assert len(halves) > 50
    assert all(np.isfinite(value).all() for value in halves)
    exact = model.classifier.engine.logits(rows_of(model))
    np.testing.assert_allclose(softmax(values["logits"], axis=1), softmax(exact, axis=1), atol=0.02)


rows_of_any_length = st.lists(st.integers(1, 70), min_size=1, max_size=40).map(
    lambda lengths: [Row(tuple(range(index, index + length)), (0,) * length) for index, length in enumerate(lengths)]
)


@given(rows_of_any_length, st.sampled_from([8, 16]))
def test_packing_keeps_each_row_whole_in_one_lane_and_pads_no_token(rows, multiple):
    packed = pack(rows, multiple=multiple)

    assert len(packed["token_ids"]) == sum(len(row.ids) for row in rows)
    assert packed["slots"].shape[1] % multiple == 0
    assert packed["slots"].ravel()[packed["places"]].tolist() == list(range(len(packed["token_ids"])))
    for index, row in enumerate(rows):
        own = packed["owners"] == index
        assert own.any(axis=1).sum() == 1
        assert tuple(packed["token_ids"][packed["slots"][own]]) == row.ids


@given(rows_of_any_length, st.booleans())
def test_no_call_exceeds_its_budget_unless_one_row_does(rows, padded):
    calls = list(split_calls(rows, 64, padded=padded))

    assert sorted(index for call in calls for index in call) == list(range(len(rows)))
    for lengths in ([len(rows[index].ids) for index in call] for call in calls):
        assert len(lengths) == 1 or (max(lengths) * len(lengths) if padded else sum(lengths)) <= 64


@pytest.fixture
def without_cuda():
    if devices.choose("auto") is devices.CUDA:
        pytest.skip("CUDA is in use here")


@pytest.mark.usefixtures("without_cuda")
def test_cuda_is_refused_where_it_is_not_in_use_and_auto_says_what_it_chose(checkpoints, caplog):
    with pytest.raises(whyword.DeviceUnavailable, match="CUDA is not in use"):
        whyword.load(checkpoints(), device="cuda")
    with caplog.at_level("INFO", "whyword"):
        assert whyword.load(checkpoints()).info().device == "cpu"
    assert "Running on the CPU, since" in caplog.text


@pytest.mark.usefixtures("without_cuda")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_the_runtimes_silent_fall_back_to_the_cpu_is_caught(model):
    with pytest.raises(whyword.DeviceUnavailable):
        devices.open_session(model.located.bundle / bundle.HALF_GRAPH, devices.CUDA)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
@pytest.mark.parametrize(
    "limit",
    [
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
        # As `docker run --cpus 1` writes it.
        "exists, read = os.path.exists, open; quota = '/sys/fs/cgroup/cpu.max'\n"
        "os.path.exists = lambda path: path == quota or exists(path)\n"
        "builtins.open = lambda path, *a, **k: io.StringIO('100000 100000') if path == quota else read(path, *a, **k)",
    ],
)
def test_threads_respect_the_processs_cpu_limit(limit):
    count = "from whyword.backends.onnx.devices import thread_count; print(thread_count())"
    script = f"import builtins, io, os\n{limit}\n{count}"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_a_busy_spell_slows_the_recent_pace_and_not_the_idle_one():
    pace = Pace(fewest_tokens=50)

    for seconds in [0.4] * 3 + [0.1] * 3 + [0.001] + [0.5] * 100:
        pace.record(seconds, 100)

    assert (pace.recent, pace.idle) == pytest.approx((0.005, 0.001))


def test_the_idle_pace_recovers_from_a_busy_start_by_small_calls_alone():
    pace = Pace(fewest_tokens=50)

    for seconds, tokens in [(0.4, 100)] * 3 + [(0.02, 10)] * 3:
        pace.record(seconds, tokens)

    assert (pace.recent, pace.idle) == pytest.approx((0.004, 0.002))
