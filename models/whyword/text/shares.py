"""Which tokens belong to which words."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints
from whyword.text.words import Passage, Span

_VISIBLE = re.compile(r"\S")


def token_shares(words: Sequence[Span], tokens: Ints) -> Floats:
    """How much of each token belongs to each word, [words, tokens]: by characters, where words share a token.

    `tokens` are from `visible_places`.
    """
    word = np.array(words, int).reshape(-1, 1, 3)
    overlap = np.minimum(word[..., 2], tokens[:, 2]) - np.maximum(word[..., 1], tokens[:, 1])
    shares: Floats = overlap.clip(0) * (word[..., 0] == tokens[:, 0]) / (tokens[:, 2] - tokens[:, 1]).clip(1)
    return shares


def visible_places(passage: Passage, places: NDArray[np.int32]) -> Ints:
    """Tokens' segments, starts and ends, [tokens, 3], without their leading blanks. A control token's segment is -1.

    A token that is only a blank opens the next word, and counts for it.
    """
    visible = places.tolist()
    for index, (segment, start, end) in enumerate(visible):
        if segment >= 0:
            character = _VISIBLE.search(passage[segment], start)
            first = character.start() if character else len(passage[segment])
            visible[index] = segment, first, max(end, first + 1)
    return np.array(visible)
