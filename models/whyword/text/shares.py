"""Which tokens belong to which words."""

import re
from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats
from whyword.text.words import Passage, Span

_VISIBLE = re.compile(r"\S")


def token_shares(passage: Passage, words: Sequence[Span], tokens: Sequence[Span | None]) -> Floats:
    """How much of each token belongs to each word, [words, tokens]: by characters, where words share a token."""
    word = np.array(words, int).reshape(-1, 1, 3)
    token = np.array([_visible(passage, span) if span else (-1, 0, 0) for span in tokens])
    overlap = np.minimum(word[..., 2], token[:, 2]) - np.maximum(word[..., 1], token[:, 1])
    shares: Floats = overlap.clip(0) * (word[..., 0] == token[:, 0]) / (token[:, 2] - token[:, 1]).clip(1)
    return shares


def _visible(passage: Passage, token: Span) -> Span:
    """Leave out a token's leading blank. A token that is only a blank opens the next word, and counts for it."""
    text = passage[token.segment]
    visible = _VISIBLE.search(text, token.start)
    start = visible.start() if visible else len(text)
    return token._replace(start=start, end=max(token.end, start + 1))
