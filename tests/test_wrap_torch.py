"""Wrapped pipelines and torch modules, against what they give in memory."""

import gc

import numpy as np
import peft
import pytest
import torch
import transformers

import whyword
from tests import tiny
from tests.results import scores
from whyword.bundles.cache import cache_folder

TEXT = "the plot is dull but a warm funny cast"
PASSAGES = [(TEXT,), ("En varm, sjov film.",), ("good",), ("Good start", "but not a good ending!")]
LONG = "The plot is dull and bad. " * 40


def in_memory(folder, head=transformers.AutoModelForSequenceClassification):
    return head.from_pretrained(folder).eval(), transformers.AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def own_probabilities(module, tokenizer):
    logits = [module(**tokenizer(*passage, return_tensors="pt")).logits for passage in PASSAGES]
    return torch.cat(logits).float().softmax(-1).numpy()


def assert_same_answers(model, module, tokenizer, atol=1e-5):
    np.testing.assert_allclose(tiny.probabilities(model, PASSAGES), own_probabilities(module, tokenizer), atol=atol)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_pipeline_runs_on_our_engine_as_its_folder_does(checkpoints, family):
    folder = checkpoints(family)
    loaded = whyword.load(folder, device="cpu")

    model = whyword.wrap(transformers.pipeline("text-classification", str(folder), device="cpu"), device="cpu")

    assert (model.name, model.labels, model.info().methods) == (family, loaded.labels, loaded.info().methods)
    for method in "lrp", "ig", "shap":
        assert list(scores(model.explain(TEXT, method=method))) == list(scores(loaded.explain(TEXT, method=method)))


def test_the_weights_are_those_in_memory_and_the_module_is_left_as_it_was(checkpoints):
    module, tokenizer = in_memory(checkpoints("bert"))
    before = whyword.wrap(module, tokenizer=tokenizer)
    with torch.no_grad():
        module.classifier.weight *= -2
    module.train()

    after = whyword.wrap(module, tokenizer=tokenizer, labels=["down", "up"])

    assert all(part.training for part in module.modules())
    assert (after.labels, module.config.id2label[0]) == (["down", "up"], "negative")
    assert "lrp" in after.info().methods
    assert after.info().fingerprint != before.info().fingerprint
    assert_same_answers(after, module.eval(), tokenizer)


def test_an_adapter_in_memory_is_merged_into_a_copy(checkpoints):
    base, tokenizer = in_memory(checkpoints())
    config = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["query", "value"], init_lora_weights=False)
    module = peft.get_peft_model(base, config).eval()

    model = whyword.wrap(module, tokenizer=tokenizer)

    assert "ig" in model.info().methods
    assert any("lora_A" in name for name in module.state_dict())
    assert_same_answers(model, module, tokenizer)


def test_half_precision_runs_on_our_engine(checkpoints):
    module, tokenizer = in_memory(checkpoints())

    model = whyword.wrap(module.to(torch.bfloat16), tokenizer=tokenizer)

    assert "lrp" in model.info().methods
    assert_same_answers(model, module, tokenizer, atol=0.03)


def test_what_the_saved_weights_do_not_hold_runs_on_torch(checkpoints):
    module, tokenizer = in_memory(checkpoints("bert"))
    module.classifier.register_forward_hook(lambda _, __, logits: logits / 3)

    model = whyword.wrap(module, tokenizer=tokenizer)

    assert "lrp" not in model.info().methods
    assert_same_answers(model, module, tokenizer)


def test_another_architecture_runs_on_torch_and_reads_a_long_text_in_windows(checkpoints):
    tokenizer = tiny.tokenizer("bert")
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.ElectraConfig(
        vocab_size=len(tokenizer), max_position_embeddings=64, initializer_range=0.3, **size
    )
    module = transformers.ElectraForSequenceClassification(config)

    model = whyword.wrap(module, tokenizer=tokenizer)

    answers = tiny.probabilities(model, PASSAGES)
    np.testing.assert_allclose(answers, own_probabilities(module.eval(), tokenizer), atol=1e-5)
    whole, cut = model.explain(LONG, samples=60), model.explain(LONG, samples=20, long_text="cut")
    assert whole.provenance.windows > 3
    assert None not in [word.score for word in whole.words]
    assert (cut.warnings[0].code, cut.words[-1].score) == ("truncated", None)


def test_a_decoder_without_a_padding_token_runs():
    tokenizer = tiny.tokenizer("roberta")
    config = transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=16, n_layer=1, n_head=2, initializer_range=0.3)
    module = transformers.GPT2ForSequenceClassification(config).eval()

    model = whyword.wrap(module, tokenizer=tokenizer)

    assert_same_answers(model, module, tokenizer)
    assert np.ptp(scores(model.explain("a dull plot"))) > 0


def test_a_module_of_ones_own_never_sees_padding():
    tokenizer = tiny.tokenizer("bert")

    class MeanOfEmbeddings(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(len(tokenizer), 3)

        def forward(self, ids):
            return self.table(ids).mean(dim=1)

    module = MeanOfEmbeddings()
    expected = [module(torch.tensor([tokenizer(*each)["input_ids"]])).softmax(-1)[0].tolist() for each in PASSAGES]

    model = whyword.wrap(module, tokenizer=tokenizer)

    assert (model.name, len(model.labels)) == ("MeanOfEmbeddings", 3)
    np.testing.assert_allclose(tiny.probabilities(model, PASSAGES), expected, atol=1e-6)


def test_a_pipelines_sigmoid_is_kept(checkpoints):
    options = {"function_to_apply": "sigmoid", "top_k": None, "device": "cpu"}
    pipeline = transformers.pipeline("text-classification", str(checkpoints()), **options)

    (prediction,) = whyword.wrap(pipeline).predict(TEXT)

    expected = {answer["label"]: answer["score"] for answer in pipeline([TEXT])[0]}
    assert prediction.probabilities == pytest.approx(expected, abs=1e-5)


def test_choosing_and_probing(heads):
    chooser, tokenizer = in_memory(heads("choice"), transformers.AutoModelForMultipleChoice)
    filler = transformers.pipeline("fill-mask", str(heads("mask")), device="cpu")
    options = ["good", "dull"]

    assert whyword.wrap(chooser, tokenizer=tokenizer).choose(TEXT, options) == whyword.load(heads("choice")).choose(
        TEXT, options
    )
    assert whyword.wrap(filler).probe([TEXT]) == whyword.load(heads("mask")).probe([TEXT])


def test_its_bundle_can_be_saved_and_leaves_the_cache_with_the_model(checkpoints, tmp_path, monkeypatch):
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path / "cache"))
    of_a_killed_process = cache_folder() / "wrapped" / "abc"
    of_a_killed_process.mkdir(parents=True)
    module, tokenizer = in_memory(checkpoints())

    first, second = (whyword.wrap(module, tokenizer=tokenizer) for _ in range(2))

    first.save(tmp_path / "saved")
    assert whyword.load(tmp_path / "saved").predict(TEXT) == first.predict(TEXT)
    assert first.info().fingerprint == second.info().fingerprint
    del first, second
    gc.collect()
    assert list((cache_folder() / "wrapped").iterdir()) == []


def test_wrong_use_is_refused(checkpoints):
    module, tokenizer = in_memory(checkpoints())
    features = transformers.pipeline("feature-extraction", str(checkpoints()), device="cpu")

    with pytest.raises(whyword.InvalidInput, match="tokenizer="):
        whyword.wrap(module)
    with pytest.raises(whyword.InvalidInput, match="call whyword"):
        whyword.load(module)
    with pytest.raises(whyword.InvalidInput, match="columns are 'negative', 'positive'"):
        whyword.wrap(module, tokenizer=tokenizer, labels=["positive", "negative"])
    with pytest.raises(whyword.InvalidInput, match="for feature-extraction"):
        whyword.wrap(features)
    with pytest.raises(whyword.InvalidInput, match="no classification head"):
        whyword.wrap(features.model, tokenizer=tokenizer)
