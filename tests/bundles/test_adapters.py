"""Adapters as people train them on ModernBERT and DeBERTa, whose base models hold what pre-training left."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import whyword
from tests import tiny
from tests.bundles import tiny_tokenizers

PASSAGES = [("A warm, funny film.",), ("the plot is dull and bad, and the cast looks bored",), ("good", "bad plot")]


@pytest.fixture(scope="module")
def bases(checkpoints, tmp_path_factory):
    """ModernBERT's has a head for masked words. DeBERTa-v3's has heads that transformers does not load."""
    deberta = tmp_path_factory.mktemp("base") / "deberta"
    shutil.copytree(checkpoints("deberta-v2", head=transformers.AutoModel, vocab_size=200), deberta)
    weights = {f"deberta.{key}": weight for key, weight in load_file(deberta / "model.safetensors").items()}
    leftovers = {
        "deberta.embeddings.word_embeddings._weight": (200, 32),
        "deberta.embeddings.position_embeddings._weight": (tiny.WINDOW, 32),
        "deberta.embeddings.position_embeddings.weight": (tiny.WINDOW, 32),
        "lm_predictions.lm_head.bias": (200,),
        "lm_predictions.lm_head.dense.weight": (32, 32),
        "lm_predictions.lm_head.dense.bias": (32,),
        "lm_predictions.lm_head.LayerNorm.weight": (32,),
        "lm_predictions.lm_head.LayerNorm.bias": (32,),
        "mask_predictions.classifier.weight": (1, 32),
    }
    weights |= {key: torch.ones(shape) for key, shape in leftovers.items()}
    save_file(weights, deberta / "model.safetensors", {"format": "pt"})
    tiny.edit(deberta / "config.json", architectures=..., legacy=...)
    return {"modernbert": checkpoints("modernbert", head=transformers.AutoModelForMaskedLM), "deberta-v2": deberta}


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr("whyword.bundles.store.has_torch", lambda: False)


def assert_equals_peft(folder, base, **head):
    expected = tiny.stock_probabilities(base, PASSAGES, adapter=folder, **head)
    np.testing.assert_allclose(tiny.probabilities(whyword.load(folder), PASSAGES), expected, atol=1e-4)


@pytest.mark.usefixtures("without_torch")
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("modernbert", {"target_modules": ["Wqkv"]}),
        ("modernbert", {"target_modules": ["Wqkv", "Wo", "Wi"], "modules_to_save": ["head"]}),
        ("modernbert", {"target_modules": "all-linear"}),
        ("modernbert", {"target_modules": ["Wqkv", "Wi"], "layers_to_transform": [0, 2]}),
        ("modernbert", {"target_modules": ["Wo"], "layers_to_transform": [1], "layers_pattern": "layers"}),
        ("modernbert", {"target_modules": ["Wqkv"], "bias": "all"}),
        ("deberta-v2", {"modules_to_save": ["pooler"]}),
        ("deberta-v2", {"modules_to_save": ["pooler"], "bias": "all"}),
        ("deberta-v2", {"target_modules": ["query_proj", "key_proj", "dense"], "modules_to_save": ["pooler"]}),
        ("deberta-v2", {"target_modules": "all-linear", "modules_to_save": ["pooler"]}),
        ("deberta-v2", {"layers_to_transform": [1], "layers_pattern": "layer", "modules_to_save": ["pooler"]}),
    ],
)
def test_plain_lora_is_merged_without_torch(bases, tmp_path, family, settings):
    folder = tiny.adapter(tmp_path, bases[family], peft.LoraConfig(task_type="SEQ_CLS", **settings), num_labels=3)

    assert_equals_peft(folder, bases[family], num_labels=3)


@pytest.mark.parametrize("settings", [{}, {"use_dora": True}])
@pytest.mark.parametrize("family", ["bert", "modernbert", "deberta-v2"])
def test_an_adapter_that_lost_a_random_part_of_its_head_says_so(checkpoints, bases, tmp_path, family, settings):
    head = transformers.AutoModel if family == "modernbert" else transformers.AutoModelForMaskedLM
    config = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["Wqkv", "query", "query_proj"], **settings)
    folder = tiny.adapter(tmp_path, checkpoints(family, head=head), config)

    with pytest.raises(whyword.UnsupportedModel, match=r"drawn at random.*modules_to_save"):
        whyword.load(folder)


def test_sentence_pieces_alone_are_read_by_torch_and_the_model_still_has_every_method(bases, tmp_path, monkeypatch):
    base = shutil.copytree(bases["deberta-v2"], tmp_path / "base")
    tiny_tokenizers.save_raw_deberta(base)
    folder = tiny.adapter(tmp_path / "adapter", base, peft.LoraConfig(task_type="SEQ_CLS", modules_to_save=["pooler"]))
    with monkeypatch.context() as patch:
        patch.setattr("whyword.bundles.store.has_torch", lambda: False)
        with pytest.raises(whyword.UnsupportedModel, match=r"no tokenizer\.json.*`whyword export"):
            whyword.load(folder)

    assert_equals_peft(folder, base)
    assert whyword.load(folder).explain("a warm film", method="lrp").method == "lrp"


@pytest.mark.parametrize("has_tokenizer_json", [True, False])
def test_debertas_raw_weights_are_not_probed_with_a_random_head(bases, tmp_path, has_tokenizer_json):
    base = shutil.copytree(bases["deberta-v2"], tmp_path / "base")
    if not has_tokenizer_json:
        tiny_tokenizers.save_raw_deberta(base)

    with pytest.raises(whyword.InvalidInput, match=r"DeBERTa-v3 .* spot replaced words"):
        whyword.load(base).probe(["a warm film", "a dull film"])


def test_deberta_v3_is_not_probed_with_the_head_that_it_never_trained(bases, tmp_path):
    folder = shutil.copytree(bases["deberta-v2"], tmp_path / "deberta")
    tiny.edit(folder / "config.json", legacy=False)

    with pytest.raises(whyword.InvalidInput, match="spot replaced words"):
        whyword.load(folder).probe(["a good film"])
