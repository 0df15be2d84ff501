"""Whether the model really used the words: ERASER's comprehensiveness and sufficiency (DeYoung et al. 2020)."""

import math

import numpy as np

from whyword.arrays import Ints, Masks
from whyword.methods.masked import MaskedText
from whyword.schema import Erasure, Faithfulness

_AOPC_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
MOST_ROWS = 2 * (len(_AOPC_SHARES) + 2)
"""Each share, the top words and the rationale are run twice: deleted, and kept alone."""


def measure(text: MaskedText, rank: Ints, *, top_k: int, marked: Masks | None) -> Faithfulness:
    """`rank` and `marked`, the person's words, are [words]. A share of the words is rounded up; ties stay whole.

    A value has no predicted direction, so a change counts by its size. Otherwise the texts whose words lower it
    would cancel those whose words raise it.
    """
    # Rounding first keeps a product such as 0.1 * 30, which is 3.0000000000000004, from becoming 4.
    aopc_counts = [math.ceil(round(share * len(text), 9)) for share in _AOPC_SHARES]
    word_sets = [rank <= count for count in (top_k, *aopc_counts)]
    if marked is not None:
        word_sets.append(marked)
    only_the_words = np.array(word_sets)
    whole_text = np.ones((1, len(text)), bool)
    values = text(np.concatenate([whole_text, ~only_the_words, only_the_words]))
    falls = values[0] - values[1:]
    changes = np.abs(falls) if text.scale == "value" else falls
    when_deleted, when_alone = np.split(changes, 2)

    def mean_erasure(sets: slice) -> Erasure:
        return Erasure(comprehensiveness=when_deleted[sets].mean(), sufficiency=when_alone[sets].mean())

    return Faithfulness(
        top_words=mean_erasure(slice(0, 1)),
        aopc=mean_erasure(slice(1, 1 + len(aopc_counts))),
        rationale=None if marked is None else mean_erasure(slice(-1, None)),
    )
