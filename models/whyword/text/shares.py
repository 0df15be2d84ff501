"""Which tokens belong to which words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints
from whyword.text.words import Passage, Span


def token_shares(words: Sequence[Span], tokens: Ints) -> Floats:
    """The share of each token's characters that lies in each word, [words, tokens].

    `tokens`, [tokens, 3], are from `visible_places`.
    """
    word_places = np.array(words, int).reshape(-1, 3)
    word_segments, word_starts, word_ends = word_places.T[..., None]  # Each is [words, 1].
    token_segments, token_starts, token_ends = tokens.T
    overlap = np.maximum(np.minimum(word_ends, token_ends) - np.maximum(word_starts, token_starts), 0)
    in_same_text = word_segments == token_segments
    token_lengths = np.maximum(token_ends - token_starts, 1)
    shares: Floats = overlap * in_same_text / token_lengths
    return shares


def visible_places(passage: Passage, places: NDArray[np.int32]) -> Ints:
    """Tokens' segments, starts and ends, [tokens, 3], without their leading blanks. A control token's segment is -1.

    A token that is only a blank opens the next word, so it gets that word's first character.
    """
    segments, starts, ends = places.T
    visible_starts = starts.astype(np.int64)
    for segment, text in enumerate(passage):
        in_segment = segments == segment
        visible_offsets = _visible_offsets(text)
        next_visible = visible_offsets.searchsorted(starts[in_segment])
        visible_starts[in_segment] = visible_offsets[next_visible]
    least_lengths = np.where(segments >= 0, 1, 0)
    visible_ends = np.maximum(ends, visible_starts + least_lengths)
    return np.array([segments, visible_starts, visible_ends]).T


def _visible_offsets(text: str) -> Ints:
    """The offsets of the characters that are not white space, and then the offset of the text's end."""
    characters = np.array([text + "."]).view("U1")
    return np.flatnonzero(~np.strings.isspace(characters))
