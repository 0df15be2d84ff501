"""Packing, calls, devices and pace of the ONNX backend."""

import itertools
import math
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from tests import tiny
from whyword.backends.calls import Budget, ModelCall, split_calls
from whyword.backends.onnx import devices
from whyword.backends.onnx.packing import TokenRow, pack, pack_without_lanes
from whyword.backends.pace import Pace
from whyword.backends.runner import DirectRunner
from whyword.bundles import bundle

PASSAGES = [("good",), *((s[:40],) for s in tiny.SENTENCES[:4]), ("a warm film", "a dull plot"), ("bad " * 28,)]


def rows_of(model):
    return [model.classifier.backend.tokens.encode(passage).row for passage in PASSAGES]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_logits_are_torchs_alone_and_in_any_batch(checkpoints, family):
    model, expected = whyword.load(checkpoints(family)), tiny.torch_logits(checkpoints(family), PASSAGES)
    rows = rows_of(model)
    backend = model.classifier.backend
    shuffled = np.random.default_rng(0).integers(len(rows), size=200)

    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose([backend.logits([row])[0] for row in rows], expected, atol=1e-4)
    np.testing.assert_allclose(backend.logits([rows[i] for i in shuffled]), expected[shuffled], atol=1e-4)
    np.testing.assert_allclose(DirectRunner(backend).logits([rows[i] for i in shuffled]), expected[shuffled], atol=1e-4)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="other processors have other kernels")
def test_a_row_gets_the_same_bits_in_any_call(model):
    rows = rows_of(model)
    backend = model.classifier.backend
    shuffled = np.random.default_rng(0).integers(len(rows), size=60)

    alone = np.array([backend.logits([row])[0] for row in rows])

    assert (backend.logits([rows[index] for index in shuffled]) == alone[shuffled]).all()


rows_of_any_length = st.lists(st.integers(1, 70), min_size=1, max_size=40).map(
    lambda lengths: [
        TokenRow(tuple(range(index, index + length)), (0,) * length) for index, length in enumerate(lengths)
    ]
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


def test_packing_without_lanes_gives_the_example_in_the_operators_schema():
    rows = [TokenRow((7,), (0,)), TokenRow((4, 5), (0, 1)), TokenRow((8, 9, 10, 11), (0, 0, 1, 1))]

    packed = {name: values.tolist() for name, values in pack_without_lanes(rows).items()}

    assert packed == {
        "token_ids": [7, 4, 5, 8, 9, 10, 11],
        "type_ids": [0, 0, 1, 0, 0, 1, 1],
        "position_ids": [0, 0, 1, 0, 1, 2, 3],
        "firsts": [0, 1, 3],
        "bounds": [0, 1, 3, 7],
        "offsets": [[0, 4, 5, 8], [9, 10, 11, 1], [2, 3, 6, 7]],
    }


budgets = st.builds(Budget, st.sampled_from([64, 256]), st.sampled_from([None, 1, 8]), st.sampled_from([3, 1000]))


def fits(rows, budget):
    lengths = [len(row.ids) for row in rows]
    if budget.padded_to:
        lengths = [math.ceil(max(lengths) / budget.padded_to) * budget.padded_to] * len(rows)
    return len(rows) == 1 or (sum(lengths) <= budget.tokens and len(rows) <= budget.rows)


@given(rows_of_any_length, budgets)
def test_calls_are_as_full_as_their_budget_allows_and_no_fuller(rows, budget):
    calls = list(split_calls(rows, budget))

    assert sorted(index for call in calls for index in call) == list(range(len(rows)))
    assert all(fits([rows[index] for index in call], budget) for call in calls)
    for call, following in itertools.pairwise(calls):
        assert not fits([rows[index] for index in [*call, following[0]]], budget)


@given(rows_of_any_length, budgets)
def test_a_call_takes_just_the_rows_that_fit_in_whatever_order_they_come(rows, budget):
    call = ModelCall(budget)

    for row in rows:
        would_fit = fits([*call.rows, row], budget)
        assert call.add(row) == would_fit


@given(rows_of_any_length)
def test_a_padded_budget_bounds_the_slots_of_the_lanes(rows):
    call = ModelCall(Budget(256, padded_to=8))
    for row in rows:
        call.add(row)

    assert pack(call.rows, multiple=8)["slots"].size <= 256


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
        devices.open_session(model.location.bundle / bundle.GRAPH, devices.CUDA)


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
