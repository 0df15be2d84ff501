"""Examples that a run does not train on, so that it can say how good its model is."""

import random
from collections.abc import Sequence

import torch

from whyword.errors import InvalidInput
from whyword_training.objectives import Prepared

_EXAMPLES_AT_ONCE = 16


def choose(texts: Sequence[str], share: float, seed: int) -> list[int]:
    """The indices of about that share of the examples. A text that is there twice is never on both sides."""
    if not share:
        return []
    distinct = sorted(set(texts))
    count = round(share * len(distinct)) if 0 < share < 1 else 0
    if not 0 < count < len(distinct):
        raise InvalidInput(
            f"--hold-out: give a share such as 0.1 that leaves some of the {len(distinct)} texts on each side"
        )
    held = set(random.Random(seed).sample(distinct, count))
    return [index for index, text in enumerate(texts) if text in held]


def accuracy(examples: Prepared, indices: Sequence[int]) -> float:
    """A text of multi-label data counts only if it gets exactly its labels."""
    by_length = sorted(indices, key=examples.lengths.__getitem__)
    batches = (by_length[first : first + _EXAMPLES_AT_ONCE] for first in range(0, len(by_length), _EXAMPLES_AT_ONCE))
    with torch.no_grad():
        return sum(int(examples.are_right(batch).sum()) for batch in batches) / len(indices)
