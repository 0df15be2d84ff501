"""Cutting texts that are too long for a model into windows that it can read."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from whyword.text.words import is_blank, split_sentences, split_words

TokenOffsets = Callable[[str], list[tuple[int, int]]]
"""The characters of each of a text's tokens."""

_MOST_KEPT_WHOLE = 0.75  # Of a row. A text that takes more would leave its partner many tiny pieces.
_TRIES_A_KIND = 3


class Piece(NamedTuple):
    """The code points of a text from `start` up to `end`, which make `tokens` tokens."""

    start: int
    end: int
    tokens: int


def cut_windows(
    texts: Sequence[str], offsets: TokenOffsets, room: int, *, aim: int | None = None
) -> list[tuple[Piece, ...]]:
    """Each window has a piece of every text. The first piece and any one other have at most `room` tokens together.

    The other texts are a pair's second, or a question's options. The shorter side is kept whole if it leaves the
    longer one enough room. Otherwise both are cut and read side by side, so that the work stays linear.

    A text that must be cut gets pieces of about `aim` tokens, or as large as fit. They are never meant to be shorter
    than what stands beside them, since that is read again with each.
    """
    token_ends = [[end for _, end in offsets(text)] for text in texts]
    first_room, other_room = _share_room(len(token_ends[0]), max(map(len, token_ends[1:]), default=0), room)
    rooms = [first_room] + [other_room] * (len(texts) - 1)

    pieces_by_text = []
    for text, ends, own_room in zip(texts, token_ends, rooms, strict=True):
        if len(ends) <= own_room:
            pieces_by_text.append([Piece(0, len(text), len(ends))])
        else:
            own_aim = own_room if aim is None else min(own_room, max(aim, room - own_room))
            pieces_by_text.append(_Cutter(text, ends, offsets, own_room, own_aim).pieces())

    count = max(map(len, pieces_by_text))
    return [tuple(pieces[index * len(pieces) // count] for pieces in pieces_by_text) for index in range(count)]


def _share_room(first_tokens: int, other_tokens: int, room: int) -> tuple[int, int]:
    shorter = min(first_tokens, other_tokens)
    if shorter > _MOST_KEPT_WHOLE * room:
        return room // 2, room - room // 2
    if first_tokens == shorter:
        return shorter, room - shorter
    return room - shorter, shorter


class _Cutter:
    """Cuts one text into pieces of like length: at the ends of sentences, else of words, else of tokens."""

    def __init__(self, text: str, token_ends: list[int], offsets: TokenOffsets, room: int, aim: int) -> None:
        self._text, self._token_ends, self._offsets = text, token_ends, offsets
        self._room, self._aim = room, aim
        self._sentence_ends = [sentence.end for sentence in split_sentences([text])]
        self._word_ends = [word.end for word in split_words([text])]
        self._last = len(text.rstrip())

    def pieces(self) -> list[Piece]:
        """In order. Only blanks lie between them."""
        pieces = []
        start = 0
        while start < self._last:
            if self._text[start].isspace():
                start += 1
                continue
            piece = self._piece_from(start)
            if not is_blank(self._text[piece.start : piece.end]):
                pieces.append(piece)
            start = piece.end
        return pieces or [Piece(0, 0, 0)]

    def _piece_from(self, start: int) -> Piece:
        """A piece on its own may have other tokens than it had within the text, so each is counted anew."""
        for end in self._candidate_ends(start):
            piece = Piece(start, end, len(self._offsets(self._text[start:end])))
            if piece.tokens <= self._room:
                break
        return piece

    def _candidate_ends(self, start: int) -> Iterator[int]:
        """The best first. The last leaves a single character."""
        tokens_before = bisect_right(self._token_ends, start)
        tokens_left = len(self._token_ends) - tokens_before
        if tokens_left <= self._aim:
            yield self._last

        def end_after(tokens: int) -> int:
            index = min(tokens_before + tokens, len(self._token_ends)) - 1
            return max(self._token_ends[index], start + 1)

        pieces_left = max(2, math.ceil(tokens_left / self._aim))
        even_share = math.ceil(tokens_left / pieces_left)
        earliest, ideal, latest = end_after(even_share // 2), end_after(even_share), end_after(self._room)
        for ends in (self._sentence_ends, self._word_ends, self._token_ends):
            within_reach = ends[bisect_left(ends, earliest) : bisect_right(ends, latest)]
            yield from sorted(within_reach, key=lambda end: abs(end - ideal))[:_TRIES_A_KIND]

        length = earliest - start
        while length:
            yield start + length
            length //= 2
