"""Every setting of a tokenizer, a config or an adapter gives the answers of transformers and peft, or is refused."""

import dataclasses
import inspect
import json
import random
import shutil

import numpy as np
import peft
import pytest
import transformers

import whyword
from tests import tiny
from tests.bundles import tiny_tokenizers
from tests.tiny import edit
from whyword.bundles import known_keys
from whyword.bundles.architectures import find_architecture
from whyword.bundles.tokenizer_kinds import KINDS

PASSAGES = [
    ("A Warm,  FUNNY film. ",),
    (" thé plöt is dårlig\nand bad",),
    ("这部电影很好看",),
    ("the <e1> plot </e1> is superb, truly superbly so",),
    ("a warm film", "The plot is dull"),
]
MARKER = {"content": "<e1>", "lstrip": True, "rstrip": False, "normalized": False, "single_word": False}
TOKENIZER_SETTINGS = {
    "do_lower_case": [True, False, ...],
    "strip_accents": [True, False, None],
    "tokenize_chinese_chars": [True, False],
    "add_prefix_space": [True, False, ...],
    "trim_offsets": [False],
    "model_input_names": [["input_ids", "attention_mask"], ["input_ids", "token_type_ids", "attention_mask"]],
    "tokenizer_class": [..., "PreTrainedTokenizerFast", "TokenizersBackend"],
    "additional_special_tokens": [["<e1>", "</e1>"], ["</e1>"]],
    "extra_special_tokens": [["</e1>", "<e1>"], {"entity_token": "<e1>"}],
    "marker_token": ["<e1>"],
    "split_special_tokens": [True],
    "padding_side": ["left"],
    "add_bos_token": [True, False],
    "do_basic_tokenize": [False],
    "never_split": [["FUNNY"]],
    "sep_token": ["[END]"],
}
LATER_TOKENIZER_SETTINGS = TOKENIZER_SETTINGS | {
    "split_by_punct": [True, False],
    "unk_id": [2],
    "cls_token": ["[START]"],
    "bos_token": ["[START]"],
    "add_eos_token": [True],
    "truncation_side": ["left"],
}
BERT_FAMILIES = ["bert", "roberta", "xlm-roberta", "distilbert"]
OTHER_CLASSES = {
    "bert": ["DistilBertTokenizer", "BertTokenizerFast", "ElectraTokenizer"],
    "distilbert": ["BertTokenizer", "DistilBertTokenizerFast"],
    "roberta": ["RobertaTokenizerFast", "BartTokenizer"],
    "xlm-roberta": ["XLMRobertaTokenizerFast", "CamembertTokenizer"],
    "modernbert": ["RobertaTokenizer", "GemmaTokenizerFast", "BertTokenizer"],
    "deberta-v2": ["DebertaV2TokenizerFast", "XLMRobertaTokenizer", "CamembertTokenizer"],
}
CONFIG_SETTINGS = {
    "layer_norm_eps": [0.1],
    "sinusoidal_pos_embds": [True],
    "chunk_size_feed_forward": [1],
    "pooler_type": ["first_token_transform"],
    "transformers_version": ["4.6.0", "99.0.0"],
}
ADAPTER_SETTINGS = {
    "r": [2, 8],
    "lora_alpha": [1, 32],
    "use_rslora": [True],
    "use_dora": [True],
    "bias": ["all", "lora_only"],
    "lora_bias": [True],
    "init_lora_weights": [False, "gaussian", "pissa", "olora", "orthogonal"],
    "rank_pattern": [{"value": 2, "v_lin": 2}],
    "alpha_pattern": [{"query": 3, "q_lin": 3}],
    "layers_to_transform": [[1], 0],
    "target_modules": ["all-linear", r".*\.(key|k_lin)", ["word_embeddings", "query", "q_lin"]],
    "exclude_modules": [["value", "v_lin"]],
    "modules_to_save": [["LayerNorm"], ["position_embeddings"]],
    "trainable_token_indices": [[7, 8, 20]],
    "task_type": [None],
}
ADAPTER_SETTINGS_BY_FAMILY = {
    "modernbert": {
        "target_modules": [["Wqkv"], ["Wqkv", "Wo", "Wi"], ["attn.Wo"], "all-linear", r".*\.mlp\.W.", ["Wi", "dense"]],
        "exclude_modules": [["Wo"]],
        "modules_to_save": [["head"], ["final_norm"], ["tok_embeddings"]],
        "rank_pattern": [{"Wqkv": 2}],
    },
    "deberta-v2": {
        "target_modules": [
            ["query_proj", "value_proj"],
            ["key_proj", "dense"],
            "all-linear",
            ["word_embeddings", "dense"],
        ],
        "exclude_modules": [["value_proj"]],
        "modules_to_save": [["pooler"], ["LayerNorm"]],
        "rank_pattern": [{"query_proj": 2}],
    },
}
EDITS_OF_A_SAVED_ADAPTER = {
    "lora_alpha": [5],
    "use_rslora": [True],
    "layers_to_transform": [[2]],
    "exclude_modules": [["query", "q_lin"]],
    "key_of_a_later_peft": [True],
}


def drawn(generator, choices, most):
    keys = generator.sample(list(choices), generator.randint(0, most))
    return {key: generator.choice(choices[key]) for key in keys}


def assert_stock_or_refused_by_name(folder, stock, changes):
    """`stock` computes the expected probabilities. Settings that it cannot run either have no right answer."""
    try:
        expected = stock()
    except Exception as error:
        pytest.skip(f"transformers or peft cannot run these settings: {error}")
    try:
        model = whyword.load(folder)
    except whyword.UnsupportedModel as error:
        refusal = error.message
    else:
        np.testing.assert_allclose(tiny.probabilities(model, PASSAGES), expected, atol=1e-4, err_msg=str(changes))
        return
    assert any(name in refusal for name in changes), (changes, refusal)


def vary_tokenizer_files(generator, folder, tokenizer, *, has_vocabulary_files):
    """The same tokenizer, or one with new tokens, in the files of several ages of transformers."""
    if generator.random() < 0.5:
        tokenizer.add_tokens([transformers.AddedToken("superb", single_word=generator.random() < 0.5)])
        tokenizer.add_tokens([transformers.AddedToken(**MARKER, special=True)], special_tokens=True)
    tokenizer.save_pretrained(folder)
    added = json.loads((folder / "tokenizer.json").read_text())["added_tokens"]
    age = generator.choice(["today", "decoder", "vocabulary files"])
    if age == "decoder":
        edit(folder / "tokenizer_config.json", added_tokens_decoder={token.pop("id"): token for token in added})
    elif age == "vocabulary files" and has_vocabulary_files:
        tokenizer.backend_tokenizer.model.save(str(folder))
        (folder / "tokenizer.json").unlink()
        (folder / "added_tokens.json").write_text(json.dumps({token["content"]: token["id"] for token in added[5:]}))
        (folder / "special_tokens_map.json").write_text(json.dumps({"mask_token": tokenizer.mask_token}))


@pytest.mark.parametrize("seed", range(160))
def test_a_tokenizers_and_a_configs_settings(checkpoints, tmp_path, seed):
    generator, family = random.Random(seed), BERT_FAMILIES[seed % 4]
    roomy = checkpoints(family, vocab_size=len(tiny.tokenizer(family)) + 8, window=128)
    folder = shutil.copytree(roomy, tmp_path / "model")
    vary_tokenizer_files(generator, folder, tiny.tokenizer(family), has_vocabulary_files=family != "xlm-roberta")
    changes = drawn(generator, TOKENIZER_SETTINGS, 5)
    if not (folder / "tokenizer.json").exists() or generator.random() < 0.3:
        changes["tokenizer_class"] = generator.choice(OTHER_CLASSES[family])
    edit(folder / "tokenizer_config.json", **changes)
    edit(folder / "config.json", **drawn(generator, CONFIG_SETTINGS, 2))

    assert_stock_or_refused_by_name(folder, lambda: tiny.stock_probabilities(folder, PASSAGES), changes)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("make", tiny_tokenizers.SAVERS)
def test_the_settings_of_a_later_familys_tokenizer(checkpoints, tmp_path, monkeypatch, make, seed):
    generator, family = random.Random(f"{make} {seed}"), tiny_tokenizers.FAMILY_OF[make]
    folder = shutil.copytree(checkpoints(family, vocab_size=520, window=128), tmp_path / "model")
    tiny_tokenizers.SAVERS[make](folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    vary_tokenizer_files(generator, folder, tokenizer, has_vocabulary_files=False)
    changes = drawn(generator, LATER_TOKENIZER_SETTINGS, 5)
    if generator.random() < 0.3:
        changes["tokenizer_class"] = generator.choice(OTHER_CLASSES[family])
    edit(folder / "tokenizer_config.json", **changes)
    monkeypatch.setattr("whyword.bundles.store.has_torch", lambda: False)
    expected = tiny.stock_probabilities(folder, PASSAGES)

    np.testing.assert_allclose(
        tiny.probabilities(whyword.load(folder), PASSAGES), expected, atol=1e-4, err_msg=str(changes)
    )


@pytest.mark.parametrize("beside", [{}, {"marker_token": "</e1>"}, {"extra_special_tokens": {"end": "</e1>"}}])
def test_a_models_own_special_tokens_count_unless_others_are_named(checkpoints, tmp_path, beside):
    roomy = checkpoints("bert", vocab_size=len(tiny.tokenizer("bert")) + 8, window=128)
    folder = shutil.copytree(roomy, tmp_path / "model")
    edit(folder / "tokenizer_config.json", model_specific_special_tokens={"entity_token": "<e1>"}, **beside)

    actual = tiny.probabilities(whyword.load(folder), PASSAGES)

    np.testing.assert_allclose(actual, tiny.stock_probabilities(folder, PASSAGES), atol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(90))
def test_an_adapters_settings(checkpoints, tmp_path, seed):
    generator, base = random.Random(seed), checkpoints(BERT_FAMILIES[seed % 4], window=128)
    changes = drawn(generator, ADAPTER_SETTINGS, 3)

    assert_adapter_is_stock_or_refused(generator, base, tmp_path, changes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("family", ADAPTER_SETTINGS_BY_FAMILY)
def test_the_settings_of_a_later_familys_adapter(checkpoints, tmp_path, family, seed):
    generator, own_settings = random.Random(f"{family} {seed}"), ADAPTER_SETTINGS_BY_FAMILY[family]
    changes = {"target_modules": generator.choice(own_settings["target_modules"])}
    changes |= drawn(generator, ADAPTER_SETTINGS | own_settings, 3)

    assert_adapter_is_stock_or_refused(generator, checkpoints(family, window=128), tmp_path, changes)


def assert_adapter_is_stock_or_refused(generator, base, tmp_path, changes):
    usual = {"task_type": "SEQ_CLS", "r": 4, "target_modules": ["query", "value", "q_lin", "v_lin"]}
    try:
        folder = tiny.adapter(tmp_path / "adapter", base, peft.LoraConfig(**usual | changes))
    except (ValueError, TypeError) as error:
        pytest.skip(f"peft does not take these settings together: {error}")
    edits = drawn(generator, EDITS_OF_A_SAVED_ADAPTER, 1)
    edit(folder / "adapter_config.json", **edits)

    def stock():
        return tiny.stock_probabilities(base, PASSAGES, adapter=folder)

    assert_stock_or_refused_by_name(folder, stock, changes | edits)


@pytest.mark.parametrize("model_type", ["bert", "distilbert", "roberta", "xlm-roberta", "camembert"])
def test_every_key_of_transformers_configs_has_been_looked_at(model_type):
    config = transformers.AutoConfig.for_model(model_type).to_dict()

    assert set(config) <= known_keys.CONFIG_KEYS | find_architecture(config, model_type).config_keys


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.named_tokens])
def test_every_argument_of_transformers_tokenizers_has_been_looked_at(name):
    from_files = {"self", "args", "kwargs", "vocab", "vocab_file", "merges", "_spm_precompiled_charsmap"}

    assert (
        set(inspect.signature(getattr(transformers, name).__init__).parameters) - from_files
        <= known_keys.TOKENIZER_KEYS
    )


def test_every_variant_of_lora_that_has_not_been_looked_at_is_off_by_default():
    defaults = dataclasses.asdict(peft.LoraConfig())

    assert [key for key, value in defaults.items() if value and key not in known_keys.ADAPTER_KEYS] == []


def test_an_unknown_key_needs_torch_only_if_a_later_transformers_wrote_it(checkpoints, tmp_path, monkeypatch):
    folder = shutil.copytree(checkpoints("bert"), tmp_path / "model")
    monkeypatch.setattr("whyword.bundles.store.has_torch", lambda: False)
    edit(folder / "config.json", directionality="bidi", transformers_version="4.6.0")
    assert whyword.load(folder).labels == ["negative", "positive"]
    edit(folder / "config.json", transformers_version="99.0.0")

    with pytest.raises(whyword.UnsupportedModel, match="has directionality"):
        whyword.load(folder)
