"""Which tokens belong to which words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints
from whyword.text.words import Passage, Span


def token_shares(words: Sequence[Span], tokens: Ints) -> Floats:
    """How much of each token belongs to each word, [words, tokens]: by characters, where words share a token.

    `tokens` are from `visible_places`.
    """
    word_segments, word_starts, word_ends = np.array(words, int).reshape(-1, 3).T[..., None]
    segments, starts, ends = tokens.T
    overlap = np.maximum(np.minimum(word_ends, ends) - np.maximum(word_starts, starts), 0)
    shares: Floats = overlap * (word_segments == segments) / np.maximum(ends - starts, 1)
    return shares


def visible_places(passage: Passage, places: NDArray[np.int32]) -> Ints:
    """Tokens' segments, starts and ends, [tokens, 3], without their leading blanks. A control token's segment is -1.

    A token that is only a blank opens the next word, and counts for it.
    """
    segments, starts, ends = places.T
    firsts = starts.astype(np.int64)
    for segment, text in enumerate(passage):
        is_own = segments == segment
        visible = _visible_offsets(text)
        firsts[is_own] = visible[visible.searchsorted(starts[is_own])]
    is_of_text = segments >= 0
    return np.array([segments, firsts, np.maximum(ends, firsts + is_of_text)]).T


def _visible_offsets(text: str) -> Ints:
    """Of the characters that are not white space, and then of the text's end."""
    characters = np.array([text + "."]).view("U1")
    return np.flatnonzero(~np.strings.isspace(characters))
