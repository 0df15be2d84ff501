"""Cutting texts that are too long for a model into windows that it can read."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whyword.text.blanks import is_blank
from whyword.text.words import TokenOffsets, split_sentences, split_words

# A text that takes a larger share of a window would leave its partner many tiny pieces.
_LARGEST_SHARE_KEPT_WHOLE = 0.75
_TRIES_A_KIND_OF_END = 3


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

    A text that must be cut gets pieces of about `aim` tokens or, without an aim, as large as fit. The aim is raised to
    the room of the other side, since that side is read again with each piece.
    """
    token_ends_by_text = [[end for _, end in offsets(text)] for text in texts]
    first_tokens, *other_tokens = map(len, token_ends_by_text)
    first_room, other_room = _share_room(first_tokens, max(other_tokens, default=0), room)
    rooms = [first_room] + [other_room] * len(other_tokens)

    pieces_by_text = []
    for text, token_ends, text_room in zip(texts, token_ends_by_text, rooms, strict=True):
        if len(token_ends) <= text_room:
            pieces_by_text.append([Piece(0, len(text), len(token_ends))])
            continue
        text_aim = text_room
        if aim is not None:
            room_of_other_side = room - text_room
            text_aim = min(text_room, max(aim, room_of_other_side))
        pieces_by_text.append(_Cutter(text, token_ends, offsets, text_room, text_aim).pieces())
    return _side_by_side(pieces_by_text)


def _share_room(first_tokens: int, other_tokens: int, room: int) -> tuple[int, int]:
    """The room of the first text, and that of each other."""
    shorter = min(first_tokens, other_tokens)
    if shorter > _LARGEST_SHARE_KEPT_WHOLE * room:
        return room // 2, room - room // 2
    if first_tokens == shorter:
        return shorter, room - shorter
    return room - shorter, shorter


def _side_by_side(pieces_by_text: list[list[Piece]]) -> list[tuple[Piece, ...]]:
    """A window for each piece of the text that has the most. A text with fewer repeats its pieces evenly."""
    window_count = max(map(len, pieces_by_text))
    windows = []
    for index in range(window_count):
        windows.append(tuple(pieces[index * len(pieces) // window_count] for pieces in pieces_by_text))
    return windows


class _Cutter:
    """Cuts one text into pieces of like length: at the ends of sentences, else of words, else of tokens."""

    def __init__(self, text: str, token_ends: list[int], offsets: TokenOffsets, room: int, aim: int) -> None:
        self._text = text
        self._offsets = offsets
        self._room = room
        self._aim = aim
        self._token_ends = token_ends
        self._word_ends = [word.end for word in split_words([text])]
        self._sentence_ends = [sentence.end for sentence in split_sentences([text])]
        self._text_end = len(text.rstrip())

    def pieces(self) -> list[Piece]:
        """The pieces in order, with only blanks between them. A blank text has one empty piece."""
        pieces = []
        start = 0
        while start < self._text_end:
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
            token_count = len(self._offsets(self._text[start:end]))
            if token_count <= self._room:
                break
        return Piece(start, end, token_count)

    def _candidate_ends(self, start: int) -> Iterator[int]:
        """Where a piece from `start` could end, the best first. The last leaves it a single character."""
        tokens_left = len(self._token_ends) - bisect_right(self._token_ends, start)
        if tokens_left <= self._aim:
            yield self._text_end

        pieces_left = max(2, math.ceil(tokens_left / self._aim))
        even_share = math.ceil(tokens_left / pieces_left)
        earliest = self._end_after(start, even_share // 2)
        ideal = self._end_after(start, even_share)
        latest = self._end_after(start, self._room)
        for ends in (self._sentence_ends, self._word_ends, self._token_ends):
            within_reach = ends[bisect_left(ends, earliest) : bisect_right(ends, latest)]
            nearest_first = sorted(within_reach, key=lambda end: abs(end - ideal))
            yield from nearest_first[:_TRIES_A_KIND_OF_END]

        length = earliest - start
        while length:
            yield start + length
            length //= 2

    def _end_after(self, start: int, token_count: int) -> int:
        """Where so many tokens from `start` on end. That is at least one character further."""
        tokens_before = bisect_right(self._token_ends, start)
        last_token = min(tokens_before + token_count, len(self._token_ends)) - 1
        return max(self._token_ends[last_token], start + 1)
