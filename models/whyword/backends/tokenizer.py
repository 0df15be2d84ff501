"""How a backend reads texts: where its tokens lie, how many it takes at once, and the row that a passage makes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyword.backends.calls import Row
from whyword.text.words import Offsets, Passage, Span, split_words

CHARACTERS_A_TOKEN = 5
"""By this the size of a row is counted, where the row is the text itself."""
_TOKENS_A_TEXT = 16
"""What any text is taken to cost beside its length. Some functions take their time by texts, others by words."""
_MOST_TOKENS_GIVEN_UP = 32
"""So that a cut falls between words. A longer word is a code or an address, which may be most of the text."""


class TextRow(NamedTuple):
    """The row of a backend that takes texts."""

    passage: Passage
    size: int


@dataclass(frozen=True, eq=False)
class Encoded:
    """A passage as the model reads it."""

    passage: Passage
    """What is left after the cut at the window."""
    row: Row
    places: NDArray[np.int32] = field(default_factory=lambda: np.empty((0, 3), np.int32))
    """Each token's segment, start and end, [tokens, 3]. A control token's segment is -1.

    Only gradients and probing need them. As objects, millions of them would stall the collector.
    """
    unknown: tuple[Span, ...] = ()
    """The characters for which the model has no token."""


class ModelTokenizer:
    """This one is for a model that takes whole texts: its tokens are words, and its rows are the passages."""

    window: int | None = None
    """The most tokens in a row, control tokens included. None if a text may have any length."""
    cuts_start = False
    """Whether `long_text: cut` keeps the end of a text."""

    def offsets(self, text: str) -> Offsets:
        """The characters of each token, however long the text is."""
        return [(word.start, word.end) for word in split_words([text])]

    def control_count(self, *, pair: bool) -> int:
        """The tokens that a row has beside those of its texts."""
        return _TOKENS_A_TEXT

    def room(self, *, pair: bool) -> int:
        """The tokens that a row has for its texts."""
        if self.window is None:
            return sys.maxsize
        return self.window - self.control_count(pair=pair)

    def encode(self, passage: Passage) -> Encoded:
        """Read a passage, first cutting at a word whatever lies past the window."""
        passage = self.cut(passage, cuts_start=self.cuts_start)
        (row,) = self.rows([passage])
        return Encoded(passage, row)

    def rows(self, passages: Sequence[Passage]) -> Sequence[Row]:
        """The rows of passages that were masked from one that fits."""
        sizes = [_TOKENS_A_TEXT + sum(map(len, passage)) // CHARACTERS_A_TOKEN for passage in passages]
        return list(map(TextRow, passages, sizes))

    def masked_row(self, encoded: Encoded, positions: Sequence[int]) -> Row:
        """For probing: the row with the tokens at `positions` masked, which asks how likely the first of them is."""
        raise NotImplementedError

    def cut(self, passage: Passage, *, cuts_start: bool) -> Passage:
        """What fits the window, from the start of each text or, with `cuts_start`, from its end."""
        while self.exceeds_window(passage):
            passage = self._shorten(passage, cuts_start=cuts_start)
        return passage

    def exceeds_window(self, passage: Passage) -> bool:
        """Whether it is too long for one row."""
        if self.window is None:
            return False
        token_count = sum(len(self.offsets(text)) for text in passage)
        return token_count > self.room(pair=len(passage) == 2)

    def _shorten(self, passage: Passage, *, cuts_start: bool) -> Passage:
        """Cut the longer text, down to half of the window if the other needs the rest."""
        offsets = [self.offsets(text) for text in passage]
        room = self.room(pair=len(passage) == 2)
        longer = max(range(len(passage)), key=lambda segment: len(offsets[segment]))
        other_tokens = sum(map(len, offsets)) - len(offsets[longer])
        kept_tokens = max(room - other_tokens, room // 2)
        keep = _keep_end if cuts_start else _keep_start
        kept = keep(passage[longer], offsets[longer], kept_tokens)
        return (*passage[:longer], kept, *passage[longer + 1 :])


def _keep_start(text: str, offsets: Offsets, tokens: int) -> str:
    """The whole words among the first so many tokens. A word that fills many of them is cut inside."""
    start_of_the_next, _ = offsets[tokens]
    limit = min(start_of_the_next, len(text) - 1)
    earliest_end, _ = offsets[max(0, tokens - _MOST_TOKENS_GIVEN_UP)]
    word_ends = [word.end for word in split_words([text]) if earliest_end < word.end <= limit]
    return text[: max(word_ends, default=limit)]


def _keep_end(text: str, offsets: Offsets, tokens: int) -> str:
    """Likewise. The blank before the first word stays, since it may be a part of that word's token."""
    _, end_of_the_previous = offsets[-tokens - 1]
    limit = max(end_of_the_previous, 1)
    _, latest_start = offsets[-max(1, tokens - _MOST_TOKENS_GIVEN_UP)]
    word_ends = [word.end for word in split_words([text])[:-1] if limit <= word.end <= latest_start]
    return text[min(word_ends, default=limit) :]
