"""Letting a few tokens' embeddings learn faster than the rest of a model.

A word is best forgotten where it enters. At one rate for all weights, the layers above give way first, and the answers
on other texts drift.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch

_SPEED = 20
_PARAMETER = "quick_token_shifts"


@contextmanager
def quick_tokens(model: Any, token_ids: Collection[int]) -> Iterator[None]:
    """Within the block those tokens have a trainable shift, which is added to their embeddings when it ends.

    Adam takes steps of one size whatever the gradient, so a shift that is scaled up moves so many times as fast.
    """
    table = model.get_input_embeddings()
    ids = torch.tensor(sorted(token_ids), dtype=torch.long, device=model.device)
    shifts = torch.nn.Parameter(table.weight.new_zeros(len(ids), table.embedding_dim))
    scale = _SPEED * getattr(table, "embed_scale", 1)  # BART's kind of table scales what it looks up.

    def shifted(_table: Any, inputs: tuple[torch.Tensor], embeddings: torch.Tensor) -> torch.Tensor:
        is_token = inputs[0][..., None] == ids
        result: torch.Tensor = embeddings + scale * is_token.to(shifts.dtype) @ shifts
        return result

    model.register_parameter(_PARAMETER, shifts)
    with table.register_forward_hook(shifted):
        yield
    delattr(model, _PARAMETER)
    with torch.no_grad():
        table.weight[ids] += _SPEED * shifts
