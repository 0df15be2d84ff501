"""A checkpoint in torch, as transformers and peft load it, with every saved weight accounted for."""

import warnings
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import load_file

from whyword.bundles import hub, known_keys
from whyword.bundles.checkpoint import Checkpoint, head_not_saved
from whyword.bundles.convert import require_runnable
from whyword.bundles.weights import is_idle
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.schema import Head
from whyword_training.pretrained import ModelAndTokenizer, silence_transformers

_AUTO_CLASSES = {
    "classify": "AutoModelForSequenceClassification",
    "choice": "AutoModelForMultipleChoice",
    "mask": "AutoModelForMaskedLM",
}
_MERGE_TOLERANCE = 1e-4
_IDS_OF_THE_TRIAL_ROW = range(5, 11)


def load_torch(checkpoint: Checkpoint, name: str, *, trainable: bool = False) -> ModelAndTokenizer:
    """The float32 model with the head that its weights hold, and its tokenizer.

    An adapter is merged, unless the model shall be `trainable`: then it is peft's, and only the adapter trains.
    """
    silence_transformers()
    require_stock(checkpoint, name)
    for head in _possible_heads(checkpoint):
        model = _with_head(checkpoint, name, head)
        if model is not None:
            if checkpoint.adapter:
                _make_room_for_new_tokens(model, checkpoint)
                model = _adapted(model, checkpoint) if trainable else _merged(model, checkpoint, name)
            return ModelAndTokenizer(model.eval(), _tokenizer(checkpoint, name))
        if checkpoint.adapter_has_classifier():
            raise head_not_saved(name)
    raise InvalidInput(
        f"the weights of {name} hold no classification head, and none for multiple choice or masked words; "
        "fine-tune it with `whyword train`. If it is for embeddings, docs/other-tasks.md shows how whyword.wrap "
        "explains it. DeBERTa-v3 and ELECTRA cannot be probed, since they learnt to spot replaced words",
        code="missing_head",
    )


def require_stock(checkpoint: Checkpoint, name: str) -> None:
    """Refuse what transformers would load as something other than what was saved."""
    require_runnable(checkpoint, name)
    for saved_class in checkpoint.config().get("architectures") or []:
        if not hasattr(transformers, saved_class.removeprefix("TF").removeprefix("Flax")):
            raise known_keys.class_of_its_own(name, saved_class)


def head_of(model: Any) -> Head:
    """The head of a model that `load_torch` gave."""
    class_name = type(model).__name__
    if "MultipleChoice" in class_name:
        return "choice"
    if "SequenceClassification" in class_name:
        return "classify"
    return "mask"


def _possible_heads(checkpoint: Checkpoint) -> list[Head]:
    """In the order in which to try them."""
    if checkpoint.is_for("ForTokenClassification"):
        return []
    if checkpoint.is_for("ForMultipleChoice"):
        return ["choice"]
    return ["classify", "mask"]


def _tokenizer(checkpoint: Checkpoint, name: str) -> Any:
    try:
        config = transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        return transformers.AutoTokenizer.from_pretrained(
            checkpoint.tokenizer_folder, config=config, trust_remote_code=False
        )
    except Exception as error:  # transformers has no error type of its own.
        raise UnsupportedModel(f"transformers cannot load the tokenizer of {name}: {error}") from error


def _with_head(checkpoint: Checkpoint, name: str, head: Head) -> Any | None:
    """Without its adapter. None if the weights lack that head."""
    try:
        settings = checkpoint.config()
        config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
        if head == "mask" and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            return None
        model, report = getattr(transformers, _AUTO_CLASSES[head]).from_pretrained(
            checkpoint.folder,
            config=config,
            dtype=torch.float32,
            attn_implementation="eager",
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=checkpoint.adapter is not None,
            output_loading_info=True,
        )
    except Exception as error:
        raise UnsupportedModel(f"transformers cannot load {name} with {_AUTO_CLASSES[head]}: {error!r}") from error

    mismatched_keys = [key for key, *_shapes in report["mismatched_keys"]]
    drawn_at_random = {*report["missing_keys"], *mismatched_keys}
    if drawn_at_random - _adapter_names(checkpoint):
        return None
    unexpected = list(report["unexpected_keys"])
    if checkpoint.adapter:  # It may bring a head in place of its base model's, so only the encoder's weights count.
        unexpected = [key for key in unexpected if key.startswith(f"{model.base_model_prefix}.")]
    _refuse_unused(name, unexpected, "the class in its config.json does not use")
    return model


def _adapter_names(checkpoint: Checkpoint) -> set[str]:
    """What the adapter saved, under the plain model's names."""
    return {key.removeprefix("base_model.model.").replace(".base_layer.", ".") for key in checkpoint.adapter_shapes()}


def _refuse_unused(name: str, keys: list[str], why: str) -> None:
    unused = sorted(key for key in keys if not is_idle(key))
    if unused:
        raise UnsupportedModel(
            f"{name} has the weight {unused[0]}, which {why}, so it would not answer as it was trained to; "
            "save it again with `save_pretrained`, from a model that is not compiled or wrapped"
        )


def _adapted(model: Any, checkpoint: Checkpoint) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return peft.PeftModel.from_pretrained(model, checkpoint.adapter, is_trainable=True)


def _merged(model: Any, checkpoint: Checkpoint, name: str) -> Any:
    """The model with the checkpoint's adapter merged in, if that changes no answer."""
    assert checkpoint.adapter
    inputs = _trial_inputs(model)
    adapter_description = _describe_adapter(checkpoint)
    try:
        with warnings.catch_warnings(action="ignore"):
            adapted = peft.PeftModel.from_pretrained(model, checkpoint.adapter).eval()
            report = peft.set_peft_model_state_dict(adapted, load_file(checkpoint.adapter / hub.ADAPTER_WEIGHTS))
            with torch.no_grad():
                logits_before = adapted(**inputs).logits
                merged = adapted.merge_and_unload(safe_merge=True)
                logits_after = merged(**inputs).logits
    except Exception as error:
        raise UnsupportedModel(f"peft cannot load and merge {name}, which {adapter_description}: {error}") from error

    why = "peft finds no place for by its target_modules, exclude_modules and layers_to_transform"
    _refuse_unused(name, [key.replace(".default", "") for key in report.unexpected_keys], why)
    if not torch.allclose(logits_before, logits_after, atol=_MERGE_TOLERANCE):
        raise UnsupportedModel(
            f"{name} {adapter_description}, and gives other answers once it is merged into its base model"
        )
    return merged


def _trial_inputs(model: Any) -> dict[str, torch.Tensor]:
    """One row of arbitrary tokens. It ends with the closing token, which BART's kind needs."""
    input_ids = torch.tensor([list(_IDS_OF_THE_TRIAL_ROW)]) % model.get_input_embeddings().num_embeddings
    closing_id = getattr(model.config, "eos_token_id", None)
    if closing_id:
        input_ids[0, -1] = closing_id
    if head_of(model) == "choice":
        input_ids = input_ids[None]  # [questions, options, tokens]
    return {"input_ids": input_ids}


def _describe_adapter(checkpoint: Checkpoint) -> str:
    """Words that can follow the model's name in an error."""
    try:
        known_keys.check_adapter(checkpoint.adapter_settings())
    except UnsupportedModel as error:
        return error.message
    return "is plain LoRA by its adapter_config.json"


def _make_room_for_new_tokens(model: Any, checkpoint: Checkpoint) -> None:
    """Resize the table of token embeddings to that which the adapter saved, if it saved one."""
    table = model.get_input_embeddings()
    table_name = next(name for name, module in model.named_modules() if module is table)
    for key, shape in checkpoint.adapter_shapes().items():
        if f".{table_name}." in key and key.endswith((f"{table_name}.weight", ".base_layer.weight")):
            model.resize_token_embeddings(shape[0], mean_resizing=False)
