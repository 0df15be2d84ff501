"""Which tokens belong to which words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints
from whyword.text.words import Passage, Span

_WORDS_AT_ONCE = 256  # For a window of 8,192 tokens, all at once would take gigabytes.


def token_shares(words: Sequence[Span], tokens: Ints) -> Floats:
    """The share of each token's characters that lies in each word, [words, tokens].

    `tokens`, [tokens, 3], are from `visible_places`.
    """
    word_places = np.array(words, int).reshape(-1, 3)
    shares = np.empty((len(word_places), len(tokens)))
    for first in range(0, len(word_places), _WORDS_AT_ONCE):
        some_words = slice(first, first + _WORDS_AT_ONCE)
        shares[some_words] = _shares(word_places[some_words], tokens)
    return shares


def _shares(word_places: Ints, tokens: Ints) -> Floats:
    word_segments, word_starts, word_ends = word_places.T[..., None]  # Each is [words, 1].
    token_segments, token_starts, token_ends = tokens.T
    overlap = np.maximum(np.minimum(word_ends, token_ends) - np.maximum(word_starts, token_starts), 0)
    in_same_text = word_segments == token_segments
    token_lengths = np.maximum(token_ends - token_starts, 1)
    shares: Floats = overlap * in_same_text / token_lengths
    return shares


def visible_places(passage: Passage, places: NDArray[np.int32]) -> Ints:
    """Tokens' segments, starts and ends, [tokens, 3], without their leading blanks. A control token's segment is -1.

    A token that is only the space before a word opens that word, so it gets the word's first character. Any other
    token of blanks, such as a paragraph's break, stays where it is: it is still there when that word is deleted.
    """
    segments, starts, ends = places.T
    visible_starts = starts.astype(np.int64)
    for segment, text in enumerate(passage):
        in_segment = segments == segment
        visible_starts[in_segment] = _visible_starts(text, starts[in_segment], ends[in_segment])
    least_lengths = np.where(segments >= 0, 1, 0)
    visible_ends = np.maximum(ends, visible_starts + least_lengths)
    return np.array([segments, visible_starts, visible_ends]).T


def _visible_starts(text: str, starts: NDArray[np.int32], ends: NDArray[np.int32]) -> Ints:
    characters = np.array([text + "."]).view("U1")  # So that something visible follows every token.
    visible_offsets = np.flatnonzero(~np.strings.isspace(characters))
    next_visible = visible_offsets[visible_offsets.searchsorted(starts)]
    # Some tokenizers trim a space from its token's offsets, and leave it no length.
    is_at_most_a_space = (starts == ends) | ((ends - starts == 1) & (characters[starts] == " "))
    opens_a_word = is_at_most_a_space & (next_visible == ends)
    return np.where((next_visible < ends) | opens_a_word, next_visible, starts)
