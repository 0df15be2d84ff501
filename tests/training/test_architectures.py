"""Training on ModernBERT and DeBERTa, and on bases that were made for something else."""

import json
import shutil
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import whyword
from tests import tiny
from tests.bundles import tiny_tokenizers
from tests.training.test_training import EXAMPLES, FILLERS, QUICK
from whyword.data.corpora.questions import Question
from whyword.data.examples import Example
from whyword_training import anatomy, memory
from whyword_training.distractors import DistractorMaker
from whyword_training.finetune import finetune, finetune_choice
from whyword_training.objectives import TokenisedExamples, accuracy_on
from whyword_training.recipe import FULL, LORA

BERTS = ["query", "value", "intermediate.dense"]
RECIPES = {"full": replace(FULL, **QUICK), "lora": replace(LORA, **QUICK)}
QUESTIONS = [
    Question(f"{first} {last}", None, text=f"{first} {last}", options=options, answer=options.index("good"))
    for first, last in FILLERS
    for options in [("good", "bad"), ("bad", "dull", "good")]
]
each_family = pytest.mark.parametrize("family", ["modernbert", "deberta-v2"])
each_recipe = pytest.mark.parametrize("recipe", RECIPES)


@pytest.mark.parametrize(
    ("model_type", "targets", "head"),
    [
        ("bert", BERTS, ["pooler", "classifier"]),
        ("roberta", BERTS, ["classifier"]),
        ("electra", BERTS, ["classifier"]),
        ("longformer", BERTS, ["classifier"]),
        ("mobilebert", BERTS, ["pooler", "classifier"]),
        ("distilbert", ["q_lin", "v_lin", "lin1"], ["pre_classifier", "classifier"]),
        ("xlm", ["q_lin", "v_lin", "lin1"], ["sequence_summary"]),
        ("modernbert", ["Wqkv", "Wi"], ["head", "classifier"]),
        ("deberta-v2", ["query_proj", "value_proj", "intermediate.dense"], ["pooler", "classifier"]),
        ("bart", ["self_attn.q_proj", "self_attn.v_proj", "fc1"], ["classification_head"]),
        ("gpt2", [], ["score"]),
    ],
)
def test_the_matrices_to_adapt_and_the_head_are_found_by_structure(model_type, targets, head):
    with torch.device("meta"):
        model = transformers.AutoModelForSequenceClassification.from_config(
            transformers.AutoConfig.for_model(model_type)
        )

    assert (anatomy.lora_targets(model), anatomy.head_modules(model)) == (targets, head)


@each_family
@each_recipe
@pytest.mark.parametrize("head", [transformers.AutoModel, transformers.AutoModelForMaskedLM])
def test_what_is_saved_answers_as_the_model_that_was_trained(checkpoints, tmp_path, monkeypatch, family, recipe, head):
    trained = []
    monkeypatch.setattr(memory, "_MOST_TOKENS_KEPT", 0)
    sparing_memory = memory.sparing_memory
    monkeypatch.setattr(
        memory, "sparing_memory", lambda model, **rows: trained.append(model) or sparing_memory(model, **rows)
    )
    base = checkpoints(family, head=head)

    finetune(EXAMPLES, base=str(base), output=tmp_path / "out", recipe=RECIPES[recipe])

    texts = [example.text for example in EXAMPLES]
    with torch.no_grad():
        logits = trained[-1](**tiny.tokenizer(family)(texts, padding=True, return_tensors="pt")).logits
    model = whyword.load(tmp_path / "out")
    np.testing.assert_allclose(tiny.probabilities(model, [(text,) for text in texts]), logits.softmax(-1), atol=1e-4)
    assert [prediction.label for prediction in model.predict(texts)] == [example.label for example in EXAMPLES]


@each_family
@each_recipe
def test_lists_of_labels_are_learnt(heads, tmp_path, family, recipe):
    texts = {"good the": ("good",), "the bad": ("bad",), "good bad": ("bad", "good"), "the the": ()}
    examples = [Example(text, labels) for text, labels in texts.items()]

    finetune(examples * 6, base=str(heads("mask", family)), output=tmp_path / "out", recipe=RECIPES[recipe])

    predictions = whyword.load(tmp_path / "out").predict(list(texts))
    assert [tuple(sorted(prediction.labels)) for prediction in predictions] == list(texts.values())


@each_family
@each_recipe
def test_choosing_is_learnt_even_from_a_regression_model(checkpoints, tmp_path, family, recipe):
    base = checkpoints(family, labels=("score",), problem_type="regression")

    finetune_choice(QUESTIONS, base=str(base), output=tmp_path / "out", recipe=RECIPES[recipe])

    model = whyword.load(tmp_path / "out")
    assert [model.choose(each.text, list(each.options)).index for each in QUESTIONS] == [
        each.answer for each in QUESTIONS
    ]


@each_recipe
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("deberta-v2", {"labels": ("score",), "problem_type": "regression"}),
        ("modernbert", {"labels": ("LABEL_0",)}),
        ("bert", {"labels": ("down", "up"), "problem_type": "regression"}),
        ("bert", {"labels": ("down", "up"), "head": transformers.AutoModelForTokenClassification}),
        ("modernbert", {"head": transformers.AutoModelForQuestionAnswering}),
        ("deberta-v2", {"head": transformers.AutoModelForQuestionAnswering}),
    ],
)
def test_a_base_that_was_made_for_another_task_gives_a_classifier_with_a_new_head(
    checkpoints, tmp_path, family, options, recipe
):
    base = checkpoints(family, **options)
    untrained = replace(RECIPES[recipe], epochs=1, learning_rate=1e-9)

    finetune(EXAMPLES, base=str(base), output=tmp_path / "out", recipe=untrained)

    model = whyword.load(tmp_path / "out")
    assert model.labels == ["down", "up"]
    np.testing.assert_allclose(tiny.probabilities(model, [("a good film",)]).sum(), 1, atol=1e-5)
    old = load_file(base / "model.safetensors").get("classifier.weight")
    saved = load_file(next((tmp_path / "out").glob("*.safetensors")))
    (new,) = [weight for key, weight in saved.items() if key.endswith("classifier.weight")]
    assert old is None or not torch.allclose(old, new, atol=1e-3)


@each_recipe
def test_what_is_trained_on_sentence_pieces_alone_loads_without_torch(heads, tmp_path, monkeypatch, recipe):
    base = shutil.copytree(heads("mask", "deberta-v2"), tmp_path / "base")
    tiny_tokenizers.save_raw_deberta(base)
    monkeypatch.setattr("whyword.bundles.store.has_torch", lambda: False)

    finetune(EXAMPLES, base=str(base), output=tmp_path / "out", recipe=RECIPES[recipe])

    predictions = whyword.load(tmp_path / "out").predict([example.text for example in EXAMPLES])
    assert [prediction.label for prediction in predictions] == [example.label for example in EXAMPLES]


def test_a_base_that_lacks_a_weight_of_its_encoder_is_refused(heads, tmp_path):
    base = shutil.copytree(heads("mask", "deberta-v2"), tmp_path / "base")
    weights = load_file(base / "model.safetensors")
    del weights["deberta.encoder.rel_embeddings.weight"]
    save_file(weights, base / "model.safetensors", {"format": "pt"})

    with pytest.raises(whyword.UnsupportedModel, match=r"lacks the weight deberta\.encoder\.rel_embeddings"):
        finetune(EXAMPLES, base=str(base), output=tmp_path / "out", recipe=LORA)


def test_a_pickled_base_is_refused_with_a_way_that_works(heads, tmp_path):
    base = shutil.copytree(heads("mask", "deberta-v2"), tmp_path / "base")
    torch.save(load_file(base / "model.safetensors"), base / "pytorch_model.bin")
    (base / "model.safetensors").unlink()

    with pytest.raises(whyword.UnsupportedModel, match=r"AutoModel and AutoTokenizer.* --base"):
        finetune(EXAMPLES, base=str(base), output=tmp_path / "out", recipe=LORA)

    for auto_class in (transformers.AutoModel, transformers.AutoTokenizer):
        auto_class.from_pretrained(base).save_pretrained(tmp_path / "safe")
    finetune(EXAMPLES, base=str(tmp_path / "safe"), output=tmp_path / "out", recipe=LORA)
    assert json.loads((tmp_path / "out" / "training.json").read_text())["finished"]


def test_distractors_are_not_made_by_a_head_that_was_drawn_at_random(checkpoints):
    with pytest.raises(whyword.UnsupportedModel, match=r"lacks the weight cls\.predictions"):
        DistractorMaker(str(checkpoints("deberta-v2", head=transformers.AutoModel)), ranks=(1, 2))


@pytest.mark.parametrize("family", ["modernbert", "deberta-v2", "gpt2"])
@pytest.mark.parametrize("dropout", [False, True])
def test_long_rows_keep_a_fraction_of_the_memory_and_give_the_same_gradients(checkpoints, family, dropout):
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoints(family, window=600))
    targets = ["c_attn"] if family == "gpt2" else "all-linear"
    config = peft.LoraConfig(target_modules=targets, init_lora_weights=False, fan_in_fan_out=family == "gpt2")
    model = peft.get_peft_model(plain, config).train(dropout)
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    settings = model.config.to_dict()

    def step(longest_row):
        kept_sizes = []
        counting = torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: kept_sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
        )
        torch.manual_seed(0)
        with memory.sparing_memory(model, longest_row=longest_row):
            with counting:
                loss = model(input_ids=torch.randint(5, 50, (1, 600))).logits.sum()
            return torch.autograd.grad(loss, trainable), sum(kept_sizes)

    spared_gradients, spared_size = step(600)
    gradients, size = step(1)

    torch.testing.assert_close(spared_gradients, gradients)
    assert spared_size < size / 5
    assert model.config.to_dict() == settings


def test_long_texts_that_were_held_out_run_a_few_at_a_time():
    lengths = [10] * 16 + [2000] * 3 + [8192] * 13
    parts = []
    examples = TokenisedExamples(lengths, None, 0, lambda part: parts.append(part) or torch.tensor(part) < 8)

    assert accuracy_on(examples, range(32)) == 0.25
    assert [len(part) for part in parts] == [16] + [1] * 16
