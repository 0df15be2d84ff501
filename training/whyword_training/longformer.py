"""A Longformer classifier (Beltagy et al. 2020) with plain masked attention, which torch can export.

transformers computes its sliding windows in chunks, whose shapes depend on the text.
"""

from typing import Any

import torch


def longformer_logits(model: Any, inputs: dict[str, torch.Tensor]) -> Any:
    """As in transformers, the first token alone attends globally."""
    present = inputs["attention_mask"].bool()[:, None, None, :]
    hidden = model.longformer.embeddings(input_ids=inputs["input_ids"], token_type_ids=inputs.get("token_type_ids"))
    places = torch.arange(hidden.shape[1])
    distances = (places[:, None] - places).abs()
    for layer in model.longformer.encoder.layer:
        own = layer.attention.self
        in_reach = (distances <= own.one_sided_attn_window_size) | (places == 0)
        local = _attend(own, own.query(hidden), own.key(hidden), own.value(hidden), present & in_reach)
        first = _attend(own, own.query_global(hidden[:, :1]), own.key_global(hidden), own.value_global(hidden), present)
        attended = torch.where((places == 0)[:, None], first, local)
        hidden = layer.ff_chunk(layer.attention.output(attended, hidden))
    return model.classifier(hidden)


def _attend(
    attention: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, allowed: torch.Tensor
) -> torch.Tensor:
    def by_head(vectors: torch.Tensor) -> torch.Tensor:
        return vectors.reshape(*vectors.shape[:2], attention.num_heads, attention.head_dim).transpose(1, 2)

    scores = by_head(query) @ by_head(key).transpose(2, 3) / attention.head_dim**0.5
    weights = scores.masked_fill(~allowed, torch.finfo(scores.dtype).min).softmax(-1)
    attended: torch.Tensor = (weights @ by_head(value)).transpose(1, 2).flatten(2)
    return attended
