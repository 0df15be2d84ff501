"""Refusing a checkpoint that was made for another task, from its settings alone, and saying what `wrap` can do for it.

docs/other-tasks.md has a function for each task, and tests run them.
"""

import re
from pathlib import Path
from typing import NamedTuple

from whyword.bundles import hub
from whyword.data.json_files import read_json_if_there
from whyword.errors import UnsupportedModel


class OtherTask(NamedTuple):
    """What a checkpoint is for, and how to explain it all the same."""

    name: str
    function_gives: str | None = None
    """What a function that is worth wrapping gives for each text. None if the model reads no text alone."""


TAGGING = OtherTask(
    "tagging (token classification)", "each tag's highest probability over its tokens, with multi_label=True"
)
QUESTION_ANSWERING = OtherTask(
    "question answering", "the probability that the answer to your question starts at a word of your choice"
)
EMBEDDINGS = OtherTask("embeddings", "a softmax over its similarities to a description of each label")
GENERATION = OtherTask("generation", "a softmax over the log-likelihoods of a few continuations of your choice")
NEXT_SENTENCE = OtherTask("next sentence prediction", "a softmax over the model's two outputs, with pairs=True")

_TASKS_BY_CLASS = {
    r"ForTokenClassification$": TAGGING,
    r"ForQuestionAnswering(Simple)?$|^DPRReader$": QUESTION_ANSWERING,
    r"ForRetrieval$|^DPR\w+Encoder$|T5EncoderModel$": EMBEDDINGS,
    r"For(CausalLM|ConditionalGeneration|TextToText|BlockDiffusion)$|^(MarianMT|EncoderDecoder)Model$": GENERATION,
    # XLM's and FlauBERT's classes of this name are masked language models.
    r"(?<!XLMWith)(?<!FlaubertWith)LMHead(Model)?$|DoubleHeadsModel$|^BertGenerationDecoder$": GENERATION,
    r"ForNextSentencePrediction$": NEXT_SENTENCE,
    r"For(CTC|RNNT|TDT|SpeechToText)$|^SpeechEncoderDecoderModel$": OtherTask("speech recognition"),
    r"ForXVector$": OtherTask("speaker recognition"),
}
# These name their task in plain words. Any other class with "For" in its name may be a classifier of its author's.
_OF_ANOTHER_MEDIUM = re.compile(
    r"For(\w*(Image|Audio|Video|Vision|Speech|TimeSeries|Keypoint)\w*"
    r"|\w*Segmentation|ObjectDetection|(Depth|Normal|Pointmap|Pose)Estimation|(Table|Text)Recognition)$"
)
_TASKS_OF_PEFT = {
    "TOKEN_CLS": TAGGING,
    "QUESTION_ANS": QUESTION_ANSWERING,
    "CAUSAL_LM": GENERATION,
    "SEQ_2_SEQ_LM": GENERATION,
}
_CLASSES_WITH_ANSWERS = ("ForSequenceClassification", "ForMultipleChoice")
_SENTENCE_TRANSFORMERS_MODULES = "modules.json"
_CONFIGS = ("config.json", hub.ADAPTER_CONFIG)
_SETTINGS_FILES = (*_CONFIGS, _SENTENCE_TRANSFORMERS_MODULES, hub.CROSS_ENCODER_CONFIG)


def refuse(folder: Path, name: str) -> None:
    """Refuse the checkpoint or adapter in `folder` if it is for another task. Its weights need not be there."""
    task = _task_of(folder)
    if task:
        raise refusal(name, task)


def refuse_before_download(name: str) -> None:
    """As `refuse`, for a hub id, of which only the settings are downloaded. `hub.fetch` reports any failure of that."""
    repository, _, revision = name.partition("@")
    try:
        if _has_cached_weights(repository, revision or None):
            return  # No download is left to spare, so the hub is not asked twice.
        folder = hub.download_files(repository, revision or None, list(_SETTINGS_FILES), quietly=True)
    except Exception:  # The hub client lets through the errors of whichever transport it uses.
        return
    refuse(folder, name)


def refusal(name: str, task: OtherTask) -> UnsupportedModel:
    """The error for the model `name`."""
    cause = f"{name} is a model for {task.name}, and whyword explains text classifiers"
    if task.function_gives is None:
        return UnsupportedModel(f"{cause}; whyword.wrap takes any function from a list of texts to probabilities")
    return UnsupportedModel(
        f"{cause}; to explain it, call whyword.wrap on a function that gives, for each text, {task.function_gives}. "
        "docs/other-tasks.md has that function"
    )


def task_of_class(class_name: str) -> OtherTask | None:
    """The task of a class of transformers. None for a base model, a head that whyword runs, or an unknown class."""
    for pattern, task in _TASKS_BY_CLASS.items():
        if re.search(pattern, class_name):
            return task
    of_another_medium = _OF_ANOTHER_MEDIUM.search(class_name)
    if of_another_medium is None:
        return None
    words = re.findall(r"[A-Z][a-z]*|\d+", of_another_medium[1])
    return OtherTask(" ".join(words).lower())


def _task_of(folder: Path) -> OtherTask | None:
    """An adapter is judged by its own files, since it may have given its base model another head."""
    adapter_settings = read_json_if_there(folder / hub.ADAPTER_CONFIG)
    peft_task = adapter_settings.get("task_type")
    if peft_task == "SEQ_CLS":
        return None
    if peft_task in _TASKS_OF_PEFT:
        return _TASKS_OF_PEFT[peft_task]

    adapted_class = (adapter_settings.get("auto_mapping") or {}).get("base_model_class")
    saved_classes = [str(adapted_class)] if adapted_class else _classes_in_config(folder)
    if any(saved_class.endswith(_CLASSES_WITH_ANSWERS) for saved_class in saved_classes):
        return None
    if _is_sentence_encoder(folder):  # Its config often names the class that its base model had.
        return EMBEDDINGS
    return next(filter(None, map(task_of_class, saved_classes)), None)


def _classes_in_config(folder: Path) -> list[str]:
    return read_json_if_there(folder / "config.json").get("architectures") or []


def _is_sentence_encoder(folder: Path) -> bool:
    """sentence-transformers writes the same files for a cross-encoder."""
    has_its_files = hub.matching(folder, [_SENTENCE_TRANSFORMERS_MODULES, hub.CROSS_ENCODER_CONFIG])
    kind = read_json_if_there(folder / hub.CROSS_ENCODER_CONFIG).get("model_type")
    return bool(has_its_files) and kind != "CrossEncoder"


def _has_cached_weights(repository: str, revision: str | None) -> bool:
    from huggingface_hub import try_to_load_from_cache

    configs = [try_to_load_from_cache(repository, file, revision=revision) for file in _CONFIGS]
    folders = [Path(config).parent for config in configs if isinstance(config, str)]
    return any(hub.matching(folder, ["*.safetensors"]) for folder in folders)
