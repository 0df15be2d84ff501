"""ModernBERT and DeBERTa against transformers, option by option: logits, other heads, `ig` and `lrp`."""

import random

import numpy as np
import pytest
import torch
import transformers

import whyword
from tests import tiny
from tests.autograd import autograd_ig, autograd_lrp, classifier_and_encoding
from tests.results import scores
from whyword.backends.graphs import GateQuery
from whyword.backends.onnx.packing import MaskedToken
from whyword.bundles import known_keys
from whyword.bundles.architectures import find_architecture
from whyword.bundles.row_lengths import LONG_ROW
from whyword.bundles.store import build_bundle

WINDOW = 256
WORDS = ["the", "plot", "is", "dull", "but", "a", "warm", "funny", "cast", "and", "great", "music"]
PASSAGES = [
    ("good",),
    (" ".join(WORDS),),
    ("an engaging film", "a boring plot"),
    (" ".join(WORDS * 4),),
    (" ".join(WORDS[::-1] * 2), " ".join(WORDS * 3)),
]
THETAS = {"full_attention": {"rope_type": "default", "rope_theta": 50.0}, "sliding_attention": {"rope_theta": 7.0}}
OPTIONS = {
    "modernbert": [
        {},
        {"classifier_pooling": "cls"},
        {"local_attention": 1},
        {"local_attention": 37},
        {"local_attention": 128},
        {"global_attn_every_n_layers": 1},
        {"layer_types": ["sliding_attention"] * 3, "classifier_pooling": "cls"},
        {"rope_parameters": THETAS},
        {"norm_bias": True},
        {"attention_bias": True},
        {"mlp_bias": True},
        {"classifier_bias": True},
        {"norm_eps": 0.1},
        {"hidden_activation": "silu"},
        {"hidden_activation": "relu"},
        {"classifier_activation": "silu"},
        {"classifier_activation": "tanh"},
        {"num_hidden_layers": 1},
        {"num_attention_heads": 1},
    ],
    "deberta-v2": [
        {},
        {"relative_attention": False, "position_biased_input": True},
        {"pos_att_type": "c2p"},
        {"pos_att_type": ["p2c"]},
        {"pos_att_type": None},
        {"share_att_key": False},
        {"norm_rel_ebd": "none"},
        {"position_buckets": -1},
        {"position_buckets": -1, "max_relative_positions": 5},
        {"position_buckets": 8, "max_relative_positions": 20},
        {"position_biased_input": True},
        {"type_vocab_size": 2},
        {"embedding_size": 16},
        {"conv_kernel_size": 3, "conv_act": "gelu"},
        {"conv_kernel_size": 5, "conv_groups": 2},
        {"conv_kernel_size": 3, "num_hidden_layers": 1},
        {"hidden_act": "relu"},
        {"pooler_hidden_act": "tanh"},
        {"layer_norm_eps": 0.1},
    ],
}


def mixed_options(family, seed):
    drawn = random.Random(seed).sample(OPTIONS[family], 5)
    options = {key: value for each in drawn for key, value in each.items()}
    return options | ({"num_hidden_layers": 3} if "layer_types" in options else {})


CASES = [(family, options) for family in OPTIONS for options in OPTIONS[family]]
CASES += [(family, mixed_options(family, seed)) for family in OPTIONS for seed in range(4)]


def converted(folder):
    """The model, which must not have needed torch."""
    bundle = folder.with_name("bundle")
    bundle.mkdir()
    build_bundle("tiny", "tiny", folder, bundle, may_export=False)
    return whyword.load(bundle, device="cpu")


def assert_logits_match(model, folder, passages):
    backend = model.classifier.backend
    rows = backend.tokens.rows(passages)
    expected = tiny.torch_logits(folder, passages)
    np.testing.assert_allclose(backend.logits(rows), expected, atol=1e-4)
    np.testing.assert_allclose(np.vstack([backend.logits([row]) for row in rows]), expected, atol=1e-4)


def assert_gradients_match(model, folder, passage):
    request = {"text_pair": (*passage, None)[1], "label": "positive"}
    reference = classifier_and_encoding(folder, passage)
    expected = {"ig": autograd_ig(*reference, 1), "lrp": autograd_lrp(*reference, 1)[0]}
    for method, of_torch in expected.items():
        largest = np.abs(of_torch).max()
        assert largest > 1e-4
        ours = scores(model.explain(passage[0], method=method, **request))
        np.testing.assert_allclose(ours, of_torch, atol=1e-3 * min(largest, 1), err_msg=method)


@pytest.mark.parametrize(("family", "options"), CASES, ids=str)
def test_each_option_gives_transformers_logits_and_autograds_scores(tmp_path, family, options):
    folder = tiny.checkpoint(tmp_path / "model", family, window=WINDOW, **options)
    model = converted(folder)

    assert_logits_match(model, folder, PASSAGES)
    assert_gradients_match(model, folder, PASSAGES[1])
    assert_gradients_match(model, folder, PASSAGES[-1])


@pytest.mark.parametrize("family", ["bert", "modernbert", "deberta-v2"])
def test_a_model_with_a_long_window_is_right_on_long_rows_and_on_short_ones(tmp_path, family):
    folder = tiny.checkpoint(tmp_path / "model", family, window=2000)
    model = converted(folder)
    long_passage = (" ".join(random.Random(0).choices(["the", "film", "and", "good"], k=1030)),)
    assert LONG_ROW < model.classifier.backend.tokens.encode(long_passage).row.size < 2000

    assert_logits_match(model, folder, [PASSAGES[2], long_passage, PASSAGES[3]])
    assert_gradients_match(model, folder, long_passage)
    assert_gradients_match(model, folder, PASSAGES[-1])


@pytest.mark.parametrize("family", OPTIONS)
def test_rows_that_share_a_backward_call_get_what_they_get_alone(tmp_path, family):
    options = {"conv_kernel_size": 3} if family == "deberta-v2" else {}
    backend = converted(tiny.checkpoint(tmp_path / "model", family, window=WINDOW, **options)).classifier.backend
    rows = backend.tokens.rows(PASSAGES)
    queries = [GateQuery(np.linspace(0.1, 1, row.size), label=1) for row in rows]

    traces = backend.traces(rows, [1] * len(rows))
    gradients = backend.gate_gradients(rows, queries)

    for row, query, trace, gradient in zip(rows, queries, traces, gradients, strict=True):
        np.testing.assert_allclose(trace.relevance, backend.traces([row], [1])[0].relevance, atol=1e-4)
        np.testing.assert_allclose(gradient.gradient, backend.gate_gradients([row], [query])[0].gradient, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("modernbert", {}),
        ("modernbert", {"tie_word_embeddings": False}),
        ("modernbert", {"decoder_bias": False, "classifier_bias": True, "classifier_activation": "silu"}),
        ("deberta-v2", {}),
        ("deberta-v2", {"tie_word_embeddings": False}),
        ("deberta-v2", {"embedding_size": 16, "hidden_act": "relu"}),
        ("deberta-v2", {"legacy": False}),
    ],
    ids=str,
)
def test_each_head_for_masked_words_gives_transformers_log_probability(tmp_path, family, options):
    folder = tiny.checkpoint(tmp_path / "model", family, head=transformers.AutoModelForMaskedLM, **options)
    backend = converted(folder).head("mask").backend
    rows = [row._replace(asked=MaskedToken(position=2, token_id=9)) for row in backend.tokens.rows(PASSAGES[1:3])]
    stock = transformers.AutoModelForMaskedLM.from_pretrained(folder)

    with torch.no_grad():
        expected = [stock(torch.tensor([row.ids])).logits[0, 2].log_softmax(-1)[9].item() for row in rows]

    np.testing.assert_allclose(backend.logits(rows)[:, 0], expected, atol=1e-4)


def test_modernbert_as_transformers_4_saved_it(tmp_path):
    folder = tiny.checkpoint(tmp_path / "model", "modernbert", window=WINDOW)
    older = {"global_attn_every_n_layers": 2, "global_rope_theta": 90.0, "local_rope_theta": 3, "sliding_window": 6}
    tiny.edit(folder / "config.json", layer_types=..., rope_parameters=..., transformers_version="4.48.0", **older)

    assert_logits_match(converted(folder), folder, PASSAGES)


def test_debertas_buckets_are_transformers_at_the_real_sizes():
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

    config = transformers.DebertaV2Config(**tiny.DEBERTA_V3 | {"position_buckets": 256}).to_dict()

    rows = find_architecture(config, "deberta")._row_of_distance(512)

    buckets = make_log_bucket_position(torch.arange(-511, 512), 256, 512)
    assert rows.tolist() == (buckets + 256).clamp(0, 511).tolist()


@pytest.mark.parametrize(
    ("family", "changes", "named", "code"),
    [
        ("modernbert", {"hidden_activation": "mish"}, "mish", "needs_export"),
        ("modernbert", {"rope_scaling": {"rope_type": "linear", "factor": 2}}, "rope_scaling", "needs_export"),
        ("modernbert", {"rope_parameters": {"full_attention": {"rope_type": "yarn"}}}, "yarn", "needs_export"),
        ("modernbert", {"is_causal": True}, "is_causal", "needs_export"),
        ("modernbert", {"brand_new": 1, "transformers_version": "9.0.0"}, "brand_new", "needs_export"),
        ("modernbert", {"layer_types": ["full_attention"]}, "layer_types", "unsupported_model"),
        ("modernbert", {"classifier_pooling": "max"}, "classifier_pooling", "unsupported_model"),
        ("modernbert", {"norm_eps": "small"}, "norm_eps", "unsupported_model"),
        ("modernbert", {"norm_bias": True}, "lacks the weight", "unsupported_model"),
        ("modernbert", {"hidden_size": 64}, "do not fit", "unsupported_model"),
        ("modernbert", {"architectures": ["MyModernBert"]}, "MyModernBert", "unsupported_model"),
        ("deberta-v2", {"attention_head_size": 4}, "attention_head_size", "needs_export"),
        ("deberta-v2", {"norm_rel_ebd": "none"}, "encoder.LayerNorm", "needs_export"),
        ("deberta-v2", {"position_buckets": 4}, "do not fit", "unsupported_model"),
        ("deberta-v2", {"conv_kernel_size": 2}, "conv_kernel_size", "unsupported_model"),
        ("deberta-v2", {"pos_att_type": 3}, "pos_att_type", "unsupported_model"),
    ],
    ids=str,
)
def test_what_the_graphs_lack_goes_to_torch_and_what_is_wrong_is_refused(tmp_path, family, changes, named, code):
    folder = tiny.checkpoint(tmp_path / "model", family)
    tiny.edit(folder / "config.json", **changes)

    with pytest.raises(whyword.UnsupportedModel, match=named) as refusal:
        converted(folder)

    assert refusal.value.code == code


@pytest.mark.parametrize("family", OPTIONS)
def test_every_key_of_transformers_config_has_been_looked_at(family):
    config = transformers.AutoConfig.for_model(family).to_dict()

    assert set(config) <= known_keys.CONFIG_KEYS | find_architecture(config, family).config_keys
