"""Local attention's lanes, and what a long row costs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from whyword.backends.onnx.call_inputs import local_lanes
from whyword.backends.onnx.packing import TokenRow, pack
from whyword.schema import ExplainRequest
from whyword.tasks.explain import ExplainJob


@given(st.lists(st.integers(1, 150), min_size=1, max_size=5), st.integers(0, 40), st.sampled_from([8, 16]))
def test_local_lanes_show_each_query_its_neighbours_once(lengths, reach, multiple):
    rows = [TokenRow((1,) * length, (0,) * length) for length in lengths]
    row_of_token = np.arange(len(rows)).repeat(lengths)
    tokens = np.arange(sum(lengths))

    lanes = local_lanes(pack(rows, multiple=multiple), reach)

    query_slots, key_slots = lanes["local_query_slots"], lanes["local_key_slots"]
    assert (query_slots.ravel()[lanes["local_query_places"]] == tokens).all()
    assert (key_slots.ravel()[lanes["local_key_places"]] == tokens[:, None]).all()
    assert len(np.unique(lanes["local_key_places"])) == (lanes["local_key_owners"] >= 0).sum()
    for token, place in enumerate(lanes["local_query_places"]):
        lane = place // query_slots.shape[1]
        keys = key_slots[lane][lanes["local_key_owners"][lane] == row_of_token[token]]
        neighbours = tokens[(row_of_token == row_of_token[token]) & (abs(tokens - token) <= reach)]
        assert sorted(keys[abs(keys - token) <= reach]) == neighbours.tolist()


def test_local_lanes_grow_in_step_with_a_row():
    lanes = local_lanes(pack([TokenRow((1,) * 8192, (0,) * 8192)], multiple=16), reach=64)

    assert (lanes["local_query_slots"].shape, lanes["local_key_slots"].shape) == ((128, 64), (128, 192))


@pytest.mark.parametrize("method", ["ig", "lrp", "lime"])
def test_a_long_rows_cost_grows_faster_than_its_length(checkpoints, method):
    classifier = whyword.load(checkpoints("modernbert", window=2000), device="cpu").classifier

    def tokens(words):
        return ExplainJob(classifier, ExplainRequest(text="good " * words, method=method), None).cost.tokens

    assert tokens(1500) > 2 * 10 * tokens(150)
