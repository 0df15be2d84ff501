"""What becomes of each key in a checkpoint's settings: it is implemented, harmless, left to torch, or refused.

The lists come from the source of transformers 5.27 and peft 0.22, and tests hold them to the installed versions.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from whyword.errors import UnsupportedModel

_SURVEYED_TRANSFORMERS = (5, 27)


def names(text: str) -> frozenset[str]:
    """The words of `text`."""
    return frozenset(text.split())


CONFIG_KEYS = names(
    # Those of every architecture. Implemented, or checked.
    """model_type architectures auto_map id2label problem_type tokenizer_class tie_word_embeddings pad_token_id
    hidden_size num_hidden_layers num_attention_heads max_position_embeddings is_decoder is_causal
    add_cross_attention """
    # The weights say the same.
    """vocab_size intermediate_size num_labels label2id """
    # For training, generation, speed or the record.
    """attention_probs_dropout_prob hidden_dropout_prob classifier_dropout attention_dropout initializer_range
    bos_token_id eos_token_id use_cache is_encoder_decoder dtype torch_dtype chunk_size_feed_forward
    output_hidden_states output_attentions return_dict transformers_version _name_or_path """
    # sentence-transformers' activation, which comes after a reranker's value.
    """sbert_ce_default_activation_function sentence_transformers"""
)
_REFUSED_CONFIG_KEYS = {
    "quantization_config": "its weights are quantised; save it in float32, float16 or bfloat16",
    "configuration_files": "its settings are in another file; copy that over config.json",
    "transformers_weights": "its weights are in another file; save it again with `save_pretrained`",
}

TOKENIZER_KEYS = names(
    # Implemented.
    """tokenizer_class do_lower_case strip_accents tokenize_chinese_chars add_prefix_space trim_offsets
    split_by_punct unk_id model_input_names model_max_length max_len truncation_side split_special_tokens
    added_tokens_decoder additional_special_tokens extra_special_tokens model_specific_special_tokens
    bos_token eos_token sep_token cls_token unk_token pad_token mask_token """
    # For decoding, padding, chat or the record. The defaults of a call are not applied by transformers either.
    """errors clean_up_tokenization_spaces padding_side pad_to_multiple_of pad_token_type_id max_length stride
    truncation_strategy add_bos_token add_eos_token chat_template processor_class backend is_local local_files_only
    name_or_path spaces_between_special_tokens sp_model_kwargs vocab_type"""
)
_TOKENIZER_KEYS_FOR_TORCH = ("auto_map", "fast_tokenizer_files", "init_inputs", "fix_mistral_regex")

ADAPTER_KEYS = names(
    # Implemented.
    """peft_type task_type base_model_name_or_path revision r lora_alpha use_rslora init_lora_weights
    target_modules exclude_modules layers_to_transform layers_pattern """
    # The saved weights say the same.
    """bias modules_to_save """
    # For training or the record, or without effect unless a key that is not listed is set.
    """lora_dropout inference_mode auto_mapping peft_version runtime_config eva_config megatron_core
    qalora_group_size"""
)
_INITIALISATIONS_THAT_KEEP_THE_BASE = (True, False, "gaussian", "eva", "orthogonal")


def needs_torch(reason: str) -> UnsupportedModel:
    """The error that sends a model to torch's export.

    `reason` follows the model's name in a sentence, as in "uses the activation 'relu'".
    """
    return UnsupportedModel(reason, code="needs_export")


def require_stock_model(config: Mapping[str, Any], name: str) -> None:
    """Refuse what no way of loading would run as it was trained."""
    for key, reason in _REFUSED_CONFIG_KEYS.items():
        if config.get(key):
            raise UnsupportedModel(f"{name} has {key} in its config.json, so {reason}")
    for auto_class, custom_class in (config.get("auto_map") or {}).items():
        if auto_class.startswith("AutoModel"):
            raise class_of_its_own(name, f"{custom_class} (by auto_map)")


def class_of_its_own(name: str, custom_class: str) -> UnsupportedModel:
    """The refusal of a model whose class is its author's own code."""
    return UnsupportedModel(
        f"{name} was saved from the class {custom_class}, which transformers does not have, and no code from a model "
        "is run; if that class computes what a stock one does, name the stock one under architectures in its "
        "config.json, and remove auto_map"
    )


def check_config(config: Mapping[str, Any], architectures_keys: frozenset[str]) -> None:
    """Send a model to torch if its config.json has a key that may matter and is not implemented."""
    known = CONFIG_KEYS | architectures_keys
    _check_unknown(config, known, "config.json", saved_by=config.get("transformers_version"))


def check_tokenizer(settings: Mapping[str, Any], config: Mapping[str, Any]) -> None:
    """As `check_config`, for the `settings` in tokenizer_config.json."""
    for key in _TOKENIZER_KEYS_FOR_TORCH:
        if settings.get(key):
            raise needs_torch(f"has {key} in its tokenizer_config.json")
    _check_unknown(settings, TOKENIZER_KEYS, "tokenizer_config.json", saved_by=config.get("transformers_version"))


def check_adapter(settings: Mapping[str, Any]) -> None:
    """Anything but plain LoRA is left to peft, where each variant is a key that is off by default."""
    if settings.get("peft_type") != "LORA":
        raise needs_torch(f"is an adapter of the peft_type {settings.get('peft_type')!r}")
    initialisation = settings.get("init_lora_weights", True)
    if initialisation not in _INITIALISATIONS_THAT_KEEP_THE_BASE:
        raise needs_torch(f"has init_lora_weights {initialisation!r}, which changes the base model")
    for key, value in settings.items():
        if value and key not in ADAPTER_KEYS:
            raise needs_torch(f"has {key} in its adapter_config.json")


def _check_unknown(settings: Mapping[str, Any], known: Collection[str], file: str, *, saved_by: object) -> None:
    """Old checkpoints abound in keys that transformers does not read. Those of a later transformers may matter."""
    major_and_minor = re.findall(r"\d+", str(saved_by))[:2]
    version = tuple(map(int, major_and_minor))
    unknown = [key for key, value in settings.items() if value is not None and key not in known]
    if unknown and version > _SURVEYED_TRANSFORMERS:
        raise needs_torch(f"has {unknown[0]} in its {file}, from transformers {saved_by}")
