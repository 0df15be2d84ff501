"""A `CrossEncoder` of sentence-transformers, as the torch model and the tokenizer that give its raw scores."""

import copy
from typing import Any

from whyword.errors import InvalidInput


def unwrap_cross_encoder(encoder: Any) -> tuple[Any, Any]:
    """Its model and tokenizer. One that does more than run those is refused."""
    has_further_modules = hasattr(encoder, "__len__") and len(encoder) > 1
    if has_further_modules or getattr(encoder, "default_prompt_name", None):
        raise InvalidInput(
            "this CrossEncoder adds a prompt or modules of its own to its model; call "
            "whyword.wrap(encoder.predict, regression=True, pairs=True)",
            field="model",
        )
    tokenizer = encoder.tokenizer
    # Up to version 3 the encoder keeps this limit itself. Later versions keep it in the tokenizer.
    max_length = vars(encoder).get("max_length")
    if max_length:
        tokenizer = copy.deepcopy(tokenizer)
        tokenizer.model_max_length = max_length
    return encoder.model, tokenizer
