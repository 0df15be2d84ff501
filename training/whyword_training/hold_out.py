"""Examples that a run does not train on, so that it can say how good its model is."""

import random
from collections.abc import Sequence

import torch

from whyword.errors import InvalidInput
from whyword_training import memory
from whyword_training.batching import batched
from whyword_training.objectives import TokenisedExamples

_EXAMPLES_AT_ONCE = 16


def choose(texts: Sequence[str], share: float, seed: int) -> list[int]:
    """The indices of about that share of the examples. A text that is there twice is never on both sides."""
    if not share:
        return []
    distinct_texts = sorted(set(texts))
    count = round(share * len(distinct_texts)) if 0 < share < 1 else 0
    if not 0 < count < len(distinct_texts):
        raise InvalidInput(
            f"give a share such as 0.1 that leaves some of the {len(distinct_texts)} texts on each side",
            field="hold_out",
        )
    held_texts = set(random.Random(seed).sample(distinct_texts, count))
    return [index for index, text in enumerate(texts) if text in held_texts]


def accuracy(examples: TokenisedExamples, indices: Sequence[int]) -> float:
    """The share of those examples that the model gets right. One with several labels must get exactly those."""
    by_length = sorted(indices, key=lambda index: examples.lengths[index])
    right_count = 0
    with torch.no_grad():
        for batch in batched(by_length, _EXAMPLES_AT_ONCE):
            for part in memory.in_parts(batch, examples.lengths, _EXAMPLES_AT_ONCE * memory.TOKENS_AN_EXAMPLE):
                right_count += int(examples.are_right(part).sum())
    return right_count / len(indices)
