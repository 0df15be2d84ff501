"""Loading the models that make training data: translators, masked language models and sentence encoders."""

from typing import Any, NamedTuple

import transformers

from whyword.errors import ModelNotFound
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
        model = auto_class.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # transformers has no error type of its own.
        first_line = str(error).partition("\n")[0]
        raise ModelNotFound(f"cannot load {name}: {first_line}") from error
    return ModelAndTokenizer(model.to(torch_device).eval(), tokenizer)
