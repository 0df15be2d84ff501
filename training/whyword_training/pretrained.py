"""Loading base models, and those that make training data: translators, masked language models and sentence encoders."""

from pathlib import Path
from typing import Any, NamedTuple

import transformers

from whyword.errors import ModelNotFound, UnsupportedModel
from whyword_training.torch_device import choose_device


class ModelAndTokenizer(NamedTuple):
    """Both are of transformers."""

    model: Any
    tokenizer: Any


def silence_transformers() -> None:
    """Turn off its warnings and its progress bars."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def load_pretrained(auto_class: Any, name: str, device: str) -> ModelAndTokenizer:
    """Load a folder or a hub id for inference, with an `auto_class` such as `transformers.AutoModel`.

    Many of MarianMT's models have no safetensors. transformers reads their files as weights alone, with no code.
    """
    torch_device = choose_device(device)
    silence_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model, report = auto_class.from_pretrained(name, trust_remote_code=False, output_loading_info=True)
    except Exception as error:  # transformers has no error type of its own.
        first_line = str(error).partition("\n")[0]
        raise ModelNotFound(f"cannot load {name}: {first_line}") from error
    _refuse_random(name, model, _drawn_at_random(report))
    return ModelAndTokenizer(model.to(torch_device).eval(), tokenizer)


def with_new_head(auto_class: Any, folder: Path, **options: Any) -> Any:
    """Load a base model for training. Its head may be drawn at random, but nothing of its encoder."""
    model, report = auto_class.from_pretrained(folder, output_loading_info=True, **options)
    of_encoder = [key for key in _drawn_at_random(report) if key.startswith(f"{model.base_model_prefix}.")]
    _refuse_random(str(folder), model, of_encoder)
    return model


def _drawn_at_random(report: dict[str, Any]) -> list[str]:
    """Without the pooler, which is a part of a head and which many checkpoints lack."""
    mismatched_keys = [key for key, *_shapes in report["mismatched_keys"]]
    return sorted(key for key in [*report["missing_keys"], *mismatched_keys] if "pooler." not in key)


def _refuse_random(name: str, model: Any, keys: list[str]) -> None:
    if keys:
        raise UnsupportedModel(
            f"{name} lacks the weight {keys[0]} in the shape that {type(model).__name__} needs, "
            "so transformers would draw it at random; take another model"
        )
