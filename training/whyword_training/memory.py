"""Bounding the memory of a batch of long texts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from whyword_training.batching import batched

TOKENS_AN_EXAMPLE = 256
"""A batch of longer examples runs in parts, so that it needs no more memory."""

_MOST_TOKENS_KEPT = 512
"""Attention's memory grows with the square of a row's length, so parts alone do not bound that of longer rows."""


def in_parts(batch: Sequence[int], lengths: Sequence[int], most_tokens: int) -> list[list[int]]:
    """The batch's examples, in parts of at most `most_tokens` with their padding. A longer example is a part alone."""
    longest = max(lengths[index] for index in batch)
    return batched(batch, max(1, most_tokens // longest))


@contextmanager
def sparing_memory(model: Any, *, longest_row: int) -> Iterator[None]:
    """For long rows, keep only each layer's input, and run the layer again in the backward pass (Chen et al. 2016).

    transformers' own switch for this works only while dropout is on.
    """
    if longest_row <= _MOST_TOKENS_KEPT:
        yield
        return
    layers = [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]
    used_cache = getattr(model.config, "use_cache", False)
    if used_cache:  # A decoder's layer would add to its cache twice.
        model.config.use_cache = False
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
        if used_cache:
            model.config.use_cache = True
