"""The one list of words, with offsets, that every method, model and annotator shares."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from icu4py.breakers import CharacterBreaker, SentenceBreaker, WordBreaker

Passage = tuple[str, ...]
"""A text, or the two texts of a pair."""

_ROOT_LOCALE = ""


class Span(NamedTuple):
    """The code points `passage[segment][start:end]`."""

    segment: int
    start: int
    end: int

    def text(self, passage: Sequence[str]) -> str:
        return passage[self.segment][self.start : self.end]


class SpanIndex:
    """Finds among spans that are in order, do not overlap, and are not empty."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._starts = [(span.segment, span.start) for span in spans]
        self._ends = [(span.segment, span.end) for span in spans]

    def touching(self, span: Span) -> range:
        """The indices of those that share a character with `span`."""
        if span.start == span.end:
            return range(0)
        first = bisect_right(self._ends, (span.segment, span.start))
        return range(first, bisect_left(self._starts, (span.segment, span.end)))


def is_blank(text: str) -> bool:
    """Whether a text has nothing to see: only white space, control and format characters."""
    return all(character.isspace() or unicodedata.category(character) in ("Cc", "Cf") for character in text)


def cluster_texts(text: str) -> list[str]:
    """The grapheme clusters: what a reader takes for one character."""
    return list(CharacterBreaker(text, _ROOT_LOCALE))


def clusters(text: str) -> list[tuple[int, int]]:
    """Where each grapheme cluster starts and ends."""
    return _offsets(cluster_texts(text))


def split_words(passage: Sequence[str]) -> list[Span]:
    """ICU's words. Each punctuation mark and emoji is one; blanks are none."""
    return _split(passage, lambda text: _offsets(WordBreaker(text, _ROOT_LOCALE)))


def split_sentences(passage: Sequence[str]) -> list[Span]:
    return _split(passage, lambda text: _offsets(SentenceBreaker(text, _ROOT_LOCALE)))


def split_subwords(passage: Sequence[str], offsets: Callable[[str], list[tuple[int, int]]]) -> list[Span]:
    """A tokenizer's pieces. Those that share a grapheme cluster are one, and so is a word that it drops."""

    def pieces(text: str) -> list[tuple[int, int]]:
        tokens = offsets(text)
        inside = {position for start, end in tokens for position in range(start + 1, end)}
        edges = {edge for token in tokens for edge in token}
        edges |= {edge for word in split_words([text]) for edge in word[1:]}
        # A lone mark of a word's start claims the first character of the token after it.
        edges -= inside
        cuts = [0, *(end for _, end in clusters(text) if end in edges or end == len(text))]
        return list(pairwise(cuts))

    return _split(passage, pieces)


def _offsets(pieces: Iterable[str]) -> list[tuple[int, int]]:
    """In code points. ICU's own offsets count UTF-16 units."""
    return list(pairwise(accumulate(map(len, pieces), initial=0)))


def _split(passage: Sequence[str], pieces: Callable[[str], Iterable[tuple[int, int]]]) -> list[Span]:
    spans = []
    for segment, text in enumerate(passage):
        for start, end in pieces(text):
            if not is_blank(piece := text[start:end]):
                spans.append(Span(segment, end - len(piece.lstrip()), start + len(piece.rstrip())))
    return spans
