"""Adapters, tokenizers and architectures as people train them, against transformers and peft."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import whyword
from tests import tiny
from tests.tiny import edit
from whyword import fingerprints

PASSAGES = [
    ("A Warm, funny film",),
    ("bad",),
    ("the plot is dull and the cast looks bored",),
    ("good film", "bad plot"),
]
LORA = {"task_type": "SEQ_CLS", "r": 4, "target_modules": ["query", "value"]}


def assert_stock(model, folder, passages=PASSAGES, *, long_text=None, **options):
    expected = tiny.stock_probabilities(folder, passages, **options)
    np.testing.assert_allclose(tiny.probabilities(model, passages, long_text=long_text), expected, atol=1e-4)


@pytest.fixture
def base(checkpoints, tmp_path):
    return shutil.copytree(checkpoints("bert"), tmp_path / "base")


@pytest.mark.parametrize("variant", [{"init_lora_weights": "pissa"}, {"use_dora": True}])
def test_an_adapter_that_peft_must_merge_still_has_gradients(base, tmp_path, variant):
    adapter = tiny.adapter(tmp_path / "adapter", base, peft.LoraConfig(**LORA, **variant))

    model = whyword.load(adapter)

    assert_stock(model, base, adapter=adapter)
    assert "ig" in model.info().methods


def test_another_kind_of_adapter_is_merged_or_refused_by_its_kind(base, tmp_path):
    scaling = tiny.adapter(tmp_path / "ia3", base, peft.IA3Config(task_type="SEQ_CLS"))
    prompt = tiny.adapter(tmp_path / "prompt", base, peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=2))

    assert_stock(whyword.load(scaling), base, adapter=scaling)
    with pytest.raises(whyword.UnsupportedModel, match="PROMPT_TUNING"):
        whyword.load(prompt)


@pytest.mark.parametrize("variant", [{}, {"use_dora": True}])
def test_an_adapters_head_may_be_wider_than_its_bases(base, tmp_path, variant):
    head = {"num_labels": 3, "ignore_mismatched_sizes": True}
    adapter = tiny.adapter(tmp_path / "adapter", base, peft.LoraConfig(**LORA, **variant), **head)

    assert_stock(whyword.load(adapter), base, adapter=adapter, **head)


def test_an_adapter_whose_weights_peft_would_pass_over_is_refused(base, tmp_path):
    adapter = tiny.adapter(tmp_path / "adapter", base, peft.LoraConfig(**LORA | {"task_type": None}))
    file = adapter / "adapter_model.safetensors"
    save_file({f"_orig_mod.{key}": weight for key, weight in load_file(file).items()}, file)

    with pytest.raises(whyword.UnsupportedModel, match="_orig_mod"):
        whyword.load(adapter)


@pytest.mark.parametrize("variant", [{}, {"use_dora": True}])
def test_an_adapter_may_bring_new_tokens(base, tmp_path, variant):
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(["superb"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    adapted = peft.get_peft_model(model, peft.LoraConfig(**LORA, **variant)).eval()
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=True)
    tokenizer.save_pretrained(tmp_path / "adapter")
    expected = adapted(**tokenizer("a superb film", return_tensors="pt")).logits.softmax(-1).detach()

    actual = tiny.probabilities(whyword.load(tmp_path / "adapter"), [("a superb film",)])

    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_with_truncation_on_the_left_cut_reads_the_end(checkpoints, tmp_path, family):
    folder = shutil.copytree(checkpoints(family), tmp_path / "model")
    edit(folder / "tokenizer_config.json", truncation_side="left", model_max_length=20)
    model, text = whyword.load(folder), "bad " * 30 + "film " * 8 + "good " * 9 + "film"

    words = model.explain(text, long_text="cut", method="lrp").words

    assert_stock(model, folder, [(text,)], long_text="cut")
    assert [word.score is None for word in words] == [True] * 30 + [False] * 18


def test_the_token_after_a_lone_mark_of_a_blank_is_one_subword(checkpoints, tmp_path):
    pieces = [(name, 0.0) for name in tiny.ROBERTA_CONTROLS] + [(piece, -2.0) for piece in ("▁", "▁a", "superb")]
    folder = shutil.copytree(checkpoints(), tmp_path / "model")
    transformers.XLMRobertaTokenizer(vocab=pieces).save_pretrained(folder)

    words = whyword.load(folder).explain("a superb", unit="subword").words

    assert [word.text for word in words] == ["a", "superb"]


@pytest.mark.parametrize(
    ("file", "change"),
    [("tokenizer_config.json", {"do_lower_case": True}), ("config.json", {"layer_norm_eps": 0.5})],
)
def test_an_edit_of_a_base_at_a_relative_path_changes_the_answers_and_the_fingerprint(
    base, tmp_path, monkeypatch, file, change
):
    monkeypatch.chdir(tmp_path)
    adapter = tiny.adapter(tmp_path / "adapter", "base", peft.LoraConfig(**LORA))
    shutil.copy(base / "config.json", adapter)
    before = whyword.load(adapter)
    edit(base / file, **change)

    after = whyword.load(adapter)

    assert_stock(after, base, adapter=adapter)
    assert not np.allclose(tiny.probabilities(after, PASSAGES), tiny.probabilities(before, PASSAGES), atol=1e-3)
    assert not fingerprints.matches(before.info().fingerprint, after.info().fingerprint)


@pytest.mark.embedded
@pytest.mark.parametrize("name", ["xlmr-sentiment", "mbert-sentiment"])
def test_a_calibrator_of_the_first_release_still_matches_its_checkpoint(embedded, name):
    assert embedded(name).explain("good", method="lrp").words[0].highlight is not None


def save_model(folder, model_type, tokenizer, **options):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), max_position_embeddings=66, **sizes | ids | options
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def gpt2_tokenizer(folder):
    tiny.tokenizer("roberta").backend_tokenizer.model.save(str(folder))
    return transformers.GPT2Tokenizer(vocab=str(folder / "vocab.json"), merges=str(folder / "merges.txt"))


def phobert_tokenizer(folder):
    """Its merges make "fil", which its vocabulary lacks."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = [*letters, *(f"{letter}@@" for letter in letters), "film", "fi@@", "the", "th@@"]
    (folder / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    (folder / "bpe.codes").write_text("f i 1\nfi l 1\nfil m</w> 1\nt h 1\nth e</w> 1\n")
    return transformers.PhobertTokenizer(str(folder / "vocab.txt"), str(folder / "bpe.codes"))


BART = {"decoder_layers": 1, "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}


@pytest.mark.parametrize(
    ("model_type", "tokenizer", "options"),
    [
        ("gpt2", gpt2_tokenizer, {}),
        ("bart", lambda _: tiny.tokenizer("roberta"), BART),
        ("longformer", lambda _: tiny.tokenizer("roberta"), {"attention_window": [4, 8]}),
        ("roberta", phobert_tokenizer, {}),
    ],
    ids=["gpt2", "bart", "longformer", "phobert"],
)
def test_load_exports_what_only_torch_can_read(tmp_path, model_type, tokenizer, options):
    folder = save_model(tmp_path / "model", model_type, tokenizer(tmp_path), **options)

    model = whyword.load(folder)

    assert_stock(model, folder, [*PASSAGES, ("the films\nfill É the film",)])
    assert all(np.isfinite(word.score) for word in model.explain("a dull film").words)
