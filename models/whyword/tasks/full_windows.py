"""Overlapping windows that are each as long as fit, for a model whose value depends on how much it reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from whyword.text.windows import Piece
from whyword.text.words import TokenOffsets, split_words

_SPARE_TOKENS = (0, 2, 8)
"""Tried in turn, since a piece on its own may have more tokens than it had within the text."""


def filled(
    windows: Sequence[tuple[Piece, ...]], pair: Sequence[str], offsets: TokenOffsets, room: int
) -> list[tuple[Piece, ...]]:
    """The pair's windows, in each of which the piece of the longer text has grown to take the `room` that is left."""
    longer = max((0, 1), key=lambda side: sum(piece.tokens for piece in {window[side] for window in windows}))
    widener = _Widener(pair[longer], offsets)
    full_windows = []
    for window in windows:
        pieces = list(window)
        pieces[longer] = widener.widened(window[longer], room - window[1 - longer].tokens)
        full_windows.append(tuple(pieces))
    return list(dict.fromkeys(full_windows))


class _Widener:
    """Adds whole words to the pieces of one text: those that follow and, at the text's end, those before."""

    def __init__(self, text: str, offsets: TokenOffsets) -> None:
        self._text = text
        self._offsets = offsets
        self._token_ends = [end for _, end in offsets(text)]
        self._words = split_words([text])
        self._tokens_before_word = [self._tokens_before(word.start) for word in self._words]
        self._tokens_through_word = [self._tokens_before(word.end) for word in self._words]

    def widened(self, piece: Piece, room: int) -> Piece:
        for spare in _SPARE_TOKENS:
            end = self._latest_end(piece, room - spare)
            start = self._earliest_start(piece.start, end, room - spare)
            token_count = len(self._offsets(self._text[start:end]))
            if token_count <= room:
                return Piece(start, end, token_count)
        return piece

    def _latest_end(self, piece: Piece, room: int) -> int:
        fitting_words = bisect_right(self._tokens_through_word, self._tokens_before(piece.start) + room)
        return max(piece.end, self._words[fitting_words - 1].end) if fitting_words else piece.end

    def _earliest_start(self, start: int, end: int, room: int) -> int:
        first_word = bisect_left(self._tokens_before_word, self._tokens_before(end) - room)
        return min(start, self._words[first_word].start) if first_word < len(self._words) else start

    def _tokens_before(self, place: int) -> int:
        return bisect_right(self._token_ends, place)
