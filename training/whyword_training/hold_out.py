"""Examples that a run does not train on, so that it can say how good its model is."""

import random
from collections.abc import Sequence

from whyword.errors import InvalidInput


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
