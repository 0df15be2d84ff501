"""A Longformer classifier (Beltagy et al. 2020) with plain masked attention, which torch can export.

transformers computes its sliding windows in chunks, whose shapes depend on the text.
"""

from typing import Any

import torch


def longformer_logits(model: Any, inputs: dict[str, torch.Tensor]) -> Any:
    """[rows, classes], from padded `inputs`. As in transformers, the first token alone attends globally."""
    is_token = inputs["attention_mask"].bool()[:, None, None, :]  # [rows, 1, 1, tokens]
    hidden = model.longformer.embeddings(input_ids=inputs["input_ids"], token_type_ids=inputs.get("token_type_ids"))
    positions = torch.arange(hidden.shape[1])
    distances = (positions[:, None] - positions).abs()  # [tokens, tokens]
    is_first = positions == 0
    for layer in model.longformer.encoder.layer:
        attention = layer.attention.self
        is_in_reach = (distances <= attention.one_sided_attn_window_size) | is_first
        attended_locally = _attend(
            attention,
            query=attention.query(hidden),
            key=attention.key(hidden),
            value=attention.value(hidden),
            is_allowed=is_token & is_in_reach,
        )
        attended_by_first = _attend(  # [rows, 1, width]
            attention,
            query=attention.query_global(hidden[:, :1]),
            key=attention.key_global(hidden),
            value=attention.value_global(hidden),
            is_allowed=is_token,
        )
        attended = torch.where(is_first[:, None], attended_by_first, attended_locally)
        hidden = layer.ff_chunk(layer.attention.output(attended, hidden))
    return model.classifier(hidden)


def _attend(
    attention: Any, *, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, is_allowed: torch.Tensor
) -> torch.Tensor:
    """`query` and the result are [rows, queries, width], and `key` and `value` [rows, tokens, width]."""

    def by_head(vectors: torch.Tensor) -> torch.Tensor:
        return vectors.reshape(*vectors.shape[:2], attention.num_heads, attention.head_dim).transpose(1, 2)

    scores = by_head(query) @ by_head(key).transpose(2, 3) / attention.head_dim**0.5  # [rows, heads, queries, tokens]
    weights = scores.masked_fill(~is_allowed, torch.finfo(scores.dtype).min).softmax(-1)
    attended: torch.Tensor = (weights @ by_head(value)).transpose(1, 2).flatten(2)
    return attended
