"""How many tokens a torch model reads at once."""

from typing import Any


def window_of(model: Any, tokenizer: Any) -> int:
    """Control tokens included. `model` is a transformers model, without an adapter around it."""
    positions = getattr(model.config, "max_position_embeddings", None) or 512
    # An embedding table with a padding index counts its positions from just after that.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1
    return int(min(positions, tokenizer.model_max_length))
