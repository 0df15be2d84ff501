"""A checkpoint in torch, as transformers and peft load it, with every saved weight accounted for."""

import warnings
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import load_file

from whyword.bundles import hub, known_keys
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.convert import require_runnable
from whyword.bundles.weights import is_idle
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.schema import Head

_LOADERS = {
    "classify": "AutoModelForSequenceClassification",
    "choice": "AutoModelForMultipleChoice",
    "mask": "AutoModelForMaskedLM",
}
_MERGE_TOLERANCE = 1e-4


def load_torch(checkpoint: Checkpoint, name: str) -> tuple[Any, Any]:
    """The float32 model with the head that its weights hold and its adapter merged, and its tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    require_stock(checkpoint, name)
    heads: list[Head] = ["choice"] if checkpoint.is_for("ForMultipleChoice") else ["classify", "mask"]
    for head in [] if checkpoint.is_for("ForTokenClassification") else heads:
        if (model := _with_head(checkpoint, name, head)) is not None:
            return model.eval(), _tokenizer(checkpoint, name)
    raise InvalidInput(
        f"the weights of {name} hold no classification head, and none for multiple choice or masked words; "
        "fine-tune it with `whyword train`",
        code="missing_head",
    )


def require_stock(checkpoint: Checkpoint, name: str) -> None:
    """Refuse what transformers would load as something other than what was saved."""
    require_runnable(checkpoint, name)
    for saved_class in checkpoint.config().get("architectures") or []:
        if not hasattr(transformers, saved_class.removeprefix("TF").removeprefix("Flax")):
            raise known_keys.class_of_its_own(name, saved_class)


def head_of(model: Any) -> Head:
    kind = type(model).__name__
    return "choice" if "MultipleChoice" in kind else "classify" if "SequenceClassification" in kind else "mask"


def _tokenizer(checkpoint: Checkpoint, name: str) -> Any:
    try:
        config = transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        return transformers.AutoTokenizer.from_pretrained(
            checkpoint.tokenizer_folder, config=config, trust_remote_code=False
        )
    except Exception as error:  # transformers has no error type of its own.
        raise UnsupportedModel(f"transformers cannot load the tokenizer of {name}: {error}") from error


def _with_head(checkpoint: Checkpoint, name: str, head: Head) -> Any | None:
    """None if the weights lack that head."""
    try:
        settings = checkpoint.config()
        config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
        if head == "mask" and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            return None
        model, report = getattr(transformers, _LOADERS[head]).from_pretrained(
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
        raise UnsupportedModel(f"transformers cannot load {name} with {_LOADERS[head]}: {error!r}") from error

    drawn_at_random = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if drawn_at_random - _adapter_names(checkpoint):
        return None
    # An adapter may bring a head in place of its base model's.
    inner = f"{model.base_model_prefix}." if checkpoint.adapter else ""
    unexpected = [key for key in report["unexpected_keys"] if key.startswith(inner)]
    _refuse_unused(name, unexpected, "the class in its config.json does not use")
    return _merged(model, checkpoint, name) if checkpoint.adapter else model


def _adapter_names(checkpoint: Checkpoint) -> set[str]:
    """What the adapter saved, under the plain model's names."""
    return {key.removeprefix("base_model.model.").replace(".base_layer.", ".") for key in checkpoint.adapter_shapes()}


def _refuse_unused(name: str, keys: list[str], why: str) -> None:
    if unused := sorted(key for key in keys if not is_idle(key)):
        raise UnsupportedModel(
            f"{name} has the weight {unused[0]}, which {why}, so it would not answer as it was trained to; "
            "save it again with `save_pretrained`, from a model that is not compiled or wrapped"
        )


def _merged(model: Any, checkpoint: Checkpoint, name: str) -> Any:
    assert checkpoint.adapter
    _make_room_for_new_tokens(model, checkpoint)
    row = torch.arange(5, 11)[None] % model.get_input_embeddings().num_embeddings
    row[0, -1] = getattr(model.config, "eos_token_id", None) or row[0, -1]
    inputs = {"input_ids": row[None] if head_of(model) == "choice" else row}
    cause = _kind_of_adapter(checkpoint)
    try:
        with warnings.catch_warnings(action="ignore"):
            adapted = peft.PeftModel.from_pretrained(model, checkpoint.adapter).eval()
            report = peft.set_peft_model_state_dict(adapted, load_file(checkpoint.adapter / hub.ADAPTER_WEIGHTS))
            with torch.no_grad():
                before = adapted(**inputs).logits
                merged = adapted.merge_and_unload(safe_merge=True)
                after = merged(**inputs).logits
    except Exception as error:
        raise UnsupportedModel(f"peft cannot load and merge {name}, which {cause}: {error}") from error

    why = "peft finds no place for by its target_modules, exclude_modules and layers_to_transform"
    _refuse_unused(name, [key.replace(".default", "") for key in report.unexpected_keys], why)
    if not torch.allclose(before, after, atol=_MERGE_TOLERANCE):
        raise UnsupportedModel(f"{name} {cause}, and gives other answers once it is merged into its base model")
    return merged


def _kind_of_adapter(checkpoint: Checkpoint) -> str:
    try:
        known_keys.check_adapter(checkpoint.adapter_settings())
    except UnsupportedModel as error:
        return error.message
    return "is plain LoRA by its adapter_config.json"


def _make_room_for_new_tokens(model: Any, checkpoint: Checkpoint) -> None:
    table = model.get_input_embeddings()
    module = next(name for name, each in model.named_modules() if each is table)
    for key, (tokens, *_) in checkpoint.adapter_shapes().items():
        if f".{module}." in key and key.endswith((f"{module}.weight", ".base_layer.weight")):
            model.resize_token_embeddings(tokens, mean_resizing=False)
