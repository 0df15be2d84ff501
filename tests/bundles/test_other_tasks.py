"""A checkpoint for another task is refused by that task's name, and the manual's function for it works."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import peft
import pytest
import transformers
from transformers.models.auto import modeling_auto

import whyword
from tests import tiny
from tests.bundles.test_hub import NAME, hub  # noqa: F401 (a fixture)
from tests.serving import free_port
from tests.test_docs import blocks_of
from whyword.bundles import other_tasks

T5 = {"d_ff": 48, "d_kv": 8, "decoder_start_token_id": 0}
MODELS = {
    "TokenClassification": ("tagging", "bert", {"labels": ("O", "B-LOC")}),
    "QuestionAnswering": ("question answering", "distilbert", {}),
    "CausalLM": ("generation", "gpt2", {}),
    "Seq2SeqLM": ("generation", "t5", T5),
    "NextSentencePrediction": ("next sentence prediction", "bert", {}),
}


def saved(checkpoints, head):
    _, family, options = MODELS[head]
    return checkpoints(family, head=getattr(transformers, f"AutoModelFor{head}"), **options)


def classes_of(mapping):
    for names in getattr(modeling_auto, f"MODEL_FOR_{mapping}_MAPPING_NAMES").values():
        yield from [names] if isinstance(names, str) else names


def as_sentence_encoder(source, folder):
    shutil.copytree(source, folder)
    modules = [{"type": "sentence_transformers.models.Transformer"}, {"type": "sentence_transformers.models.Pooling"}]
    (folder / "modules.json").write_text(json.dumps(modules))
    return folder


@pytest.mark.parametrize("head", MODELS)
@pytest.mark.parametrize("has_torch", [True, False])
def test_it_is_refused_by_its_task_and_nothing_is_written(checkpoints, tmp_path, monkeypatch, head, has_torch):
    monkeypatch.setattr("whyword.bundles.store.has_torch", lambda: has_torch)
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path))

    with pytest.raises(whyword.UnsupportedModel, match=rf"is a model for {MODELS[head][0]}.*whyword\.wrap"):
        whyword.load(saved(checkpoints, head))

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        ["predict", "good", "--model", "MODEL"],
        ["export", "MODEL", "BUNDLE"],
        ["serve", "--model", "MODEL", "--grpc-port=0", f"--port={free_port()}"],
    ],
)
def test_the_commands_refuse_it(checkpoints, tmp_path, command):
    paths = {"MODEL": saved(checkpoints, "TokenClassification"), "BUNDLE": tmp_path / "bundle"}
    words = [sys.executable, "-m", "whyword_cli", *(str(paths.get(word, word)) for word in command)]

    done = subprocess.run(words, capture_output=True, text=True, timeout=120)

    assert done.returncode == 2
    assert "is a model for tagging" in done.stderr
    assert "Traceback" not in done.stderr
    assert not paths["BUNDLE"].exists()


@pytest.mark.parametrize("head", [transformers.AutoModel, transformers.AutoModelForMaskedLM])
def test_a_sentence_encoder_is_for_embeddings_whatever_class_it_names(checkpoints, tmp_path, head):
    folder = as_sentence_encoder(checkpoints("bert", head=head), tmp_path / "encoder")

    with pytest.raises(whyword.UnsupportedModel, match="encoder is a model for embeddings"):
        whyword.load(folder)


def test_a_classifier_among_the_files_of_sentence_transformers_loads(checkpoints, tmp_path):
    folder = as_sentence_encoder(checkpoints("bert"), tmp_path / "classifier")

    assert whyword.load(folder).labels == ["negative", "positive"]


@pytest.mark.parametrize(
    ("head", "task_type"),
    [("TokenClassification", "TOKEN_CLS"), ("QuestionAnswering", "QUESTION_ANS"), ("TokenClassification", None)],
)
def test_an_adapter_is_refused_without_its_base_model(checkpoints, tmp_path, head, task_type):
    model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(checkpoints("bert"))
    peft.get_peft_model(model, peft.LoraConfig(task_type=task_type)).save_pretrained(tmp_path)
    tiny.edit(tmp_path / "adapter_config.json", base_model_name_or_path=str(tmp_path / "gone"))

    with pytest.raises(whyword.UnsupportedModel, match=f"is a model for {MODELS[head][0]}"):
        whyword.load(tmp_path)


@pytest.mark.parametrize("task_type", ["SEQ_CLS", None])
def test_an_adapter_that_makes_a_classifier_of_a_tagger_loads(checkpoints, tmp_path, task_type):
    base = checkpoints("bert", head=transformers.AutoModelForTokenClassification)
    config = peft.LoraConfig(task_type=task_type, modules_to_save=["pooler", "classifier"])

    folder, passages = tiny.adapter(tmp_path, base, config), [("a good film",)]

    expected = tiny.stock_probabilities(base, passages, adapter=folder)
    np.testing.assert_allclose(tiny.probabilities(whyword.load(folder), passages), expected, atol=1e-4)


@pytest.mark.parametrize("task", ["tagging", "embeddings"])
def test_a_hub_id_is_refused_before_its_weights_are_downloaded(hub, task):  # noqa: F811
    tiny.edit(hub.folder / "config.json", architectures=["BertForTokenClassification"])
    if task == "embeddings":
        tiny.edit(hub.folder / "config.json", architectures=["BertModel"])
        (hub.folder / "modules.json").write_text("[]")

    with pytest.raises(whyword.UnsupportedModel, match=f"{NAME} is a model for {task}"):
        whyword.load(NAME)

    assert set(hub.downloaded) <= {"config.json", "modules.json"}


def test_a_hub_id_whose_branch_has_turned_to_another_task_is_refused(hub):  # noqa: F811
    whyword.load(NAME)
    tiny.edit(hub.folder / "config.json", architectures=["BertForQuestionAnswering"])

    with pytest.raises(whyword.UnsupportedModel, match="question answering"):
        whyword.load(NAME)


@pytest.mark.parametrize(
    ("mapping", "task"),
    [
        ("TOKEN_CLASSIFICATION", "tagging"),
        ("QUESTION_ANSWERING", "question answering"),
        ("CAUSAL_LM", "generation"),
        ("SEQ_TO_SEQ_CAUSAL_LM", "generation"),
        ("RETRIEVAL", "embeddings"),
        ("NEXT_SENTENCE_PREDICTION", "next sentence prediction"),
        ("IMAGE_CLASSIFICATION", "image classification"),
        ("OBJECT_DETECTION", "object detection"),
        ("CTC", "speech recognition"),
    ],
)
def test_every_class_that_transformers_has_for_a_task_is_known(mapping, task):
    for class_name in set(classes_of(mapping)) - {"XLMWithLMHeadModel"}:
        assert task in other_tasks.task_of_class(class_name).name, class_name


def test_no_class_that_whyword_runs_is_taken_for_another_tasks():
    masked = [name for name in classes_of("MASKED_LM") if not name.endswith("ForConditionalGeneration")]
    bases = ["BertModel", "BartModel", "GPT2Model", "BertForPreTraining", "ElectraForPreTraining"]
    classes = [*classes_of("SEQUENCE_CLASSIFICATION"), *classes_of("MULTIPLE_CHOICE"), *masked, *bases]

    assert [name for name in classes if other_tasks.task_of_class(name)] == []


@pytest.mark.parametrize("head", [*MODELS, ""])
def test_the_manuals_function_for_each_task_is_explained(checkpoints, head):
    imports, *examples = (block.code for block in blocks_of("docs/other-tasks.md"))
    auto_class = f"AutoModelFor{head}" if head else "AutoModel"
    folder = saved(checkpoints, head) if head else checkpoints("bert", head=transformers.AutoModel)
    (example,) = [code for code in examples if f"transformers.{auto_class}." in code]
    printed = []

    exec(imports + re.sub(r'^name = ".*"', f"name = {str(folder)!r}", example), {"print": printed.append})

    (explanation,) = printed
    assert len({word.score for word in explanation.words}) > 2


def test_a_tagger_in_memory_is_refused_by_its_task(checkpoints):
    tagger = transformers.AutoModelForTokenClassification.from_pretrained(checkpoints("bert"))

    with pytest.raises(whyword.UnsupportedModel, match="a model for tagging"):
        whyword.wrap(tagger, tokenizer=tiny.tokenizer("bert"))
