"""Whether the model really used the words: ERASER's comprehensiveness and sufficiency (DeYoung et al. 2020)."""

import numpy as np

from whyword.arrays import Ints, Masks
from whyword.methods.masked import MaskedText
from whyword.schema import Erasure, Faithfulness

_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
MOST_ROWS = 2 * (len(_SHARES) + 2)


def measure(text: MaskedText, rank: Ints, *, top_k: int, marked: Masks | None) -> Faithfulness:
    """`rank` and `marked`, the person's words, are [words]. A share of the words is rounded up; ties stay whole."""
    sets = [rank <= top_k, *(rank <= np.ceil(round(share * len(text), 9)) for share in _SHARES)]
    chosen = np.array(sets if marked is None else [*sets, marked])
    values = text(np.r_[np.ones((1, len(text)), bool), ~chosen, chosen])
    falls = (values[0] - values[1:]).reshape(2, -1)

    def erasure(columns: slice) -> Erasure:
        comprehensiveness, sufficiency = falls[:, columns].mean(axis=1)
        return Erasure(comprehensiveness=comprehensiveness, sufficiency=sufficiency)

    return Faithfulness(
        top_words=erasure(slice(1)),
        aopc=erasure(slice(1, len(sets))),
        rationale=None if marked is None else erasure(slice(len(sets), None)),
    )
