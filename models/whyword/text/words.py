"""The one list of words, with offsets, that every method, model and annotator shares."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from icu4py.breakers import CharacterBreaker, SentenceBreaker, WordBreaker

from whyword.text.blanks import is_blank

Passage = tuple[str, ...]
"""A text, or the two texts of a pair. Each is a segment of the passage."""

Offsets = list[tuple[int, int]]
"""Where each piece of a text starts and ends, in code points."""

TokenOffsets = Callable[[str], Offsets]
"""A tokenizer, as a function from a text to the offsets of its tokens."""

_ROOT_LOCALE = ""
_SCRIPTS_WITHOUT_BLANKS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Span(NamedTuple):
    """The code points `passage[segment][start:end]`."""

    segment: int
    start: int
    end: int

    def text(self, passage: Sequence[str]) -> str:
        """What the span covers in `passage`."""
        return passage[self.segment][self.start : self.end]


class SpanIndex:
    """Looks spans up by position. They must be in order, not overlap, and not be empty."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._starts = [(span.segment, span.start) for span in spans]
        self._ends = [(span.segment, span.end) for span in spans]

    def touching(self, span: Span) -> range:
        """The indices of the spans that share a character with `span`."""
        if span.start == span.end:
            return range(0)
        first = bisect_right(self._ends, (span.segment, span.start))
        stop = bisect_left(self._starts, (span.segment, span.end))
        return range(first, stop)


def is_punctuation(text: str) -> bool:
    """Whether a text has only punctuation marks, ASCII symbols such as `+`, and white space."""
    return all(map(_is_punctuation_mark, "".join(text.split())))


def is_written_without_blanks(text: str) -> bool:
    """Whether a text starts in a script such as Chinese or Thai, in which people disagree on where words end."""
    return bool(text) and unicodedata.name(text[0], "").startswith(_SCRIPTS_WITHOUT_BLANKS)


def cluster_texts(text: str) -> list[str]:
    """The grapheme clusters: what a reader takes for one character."""
    return list(CharacterBreaker(text, _ROOT_LOCALE))


def clusters(text: str) -> Offsets:
    """Where each grapheme cluster starts and ends."""
    return _offsets_of(cluster_texts(text))


def split_words(passage: Sequence[str]) -> list[Span]:
    """ICU's words, in order. Each punctuation mark and each emoji is a word, and blanks belong to none."""
    return _split(passage, lambda text: _offsets_of(WordBreaker(text, _ROOT_LOCALE)))


def split_sentences(passage: Sequence[str]) -> list[Span]:
    """ICU's sentences, in order, without the blanks around them."""
    return _split(passage, lambda text: _offsets_of(SentenceBreaker(text, _ROOT_LOCALE)))


def split_subwords(passage: Sequence[str], offsets: TokenOffsets) -> list[Span]:
    """A tokenizer's pieces, in order.

    Tokens that share a grapheme cluster make one subword. So does a word for which the tokenizer has no token.
    """
    return _split(passage, lambda text: _subword_offsets(text, offsets(text)))


def _subword_offsets(text: str, tokens: Offsets) -> Offsets:
    edges: set[int] = set()
    within_tokens: set[int] = set()
    for start, end in tokens:
        edges.update((start, end))
        within_tokens.update(range(start + 1, end))
    for word in split_words([text]):
        edges.update((word.start, word.end))
    # Tokens can overlap: SentencePiece's lone "▁" has the offsets of the first character of the token after it.
    edges -= within_tokens
    edges.add(len(text))
    cuts = [end for _, end in clusters(text) if end in edges]
    return list(pairwise([0, *cuts]))


def _is_punctuation_mark(character: str) -> bool:
    is_ascii_symbol = character.isascii() and not character.isalnum()
    return is_ascii_symbol or unicodedata.category(character).startswith("P")


def _offsets_of(pieces: Iterable[str]) -> Offsets:
    """Counted from the pieces' lengths, because ICU's own offsets count UTF-16 units."""
    return list(pairwise(accumulate(map(len, pieces), initial=0)))


def _split(passage: Sequence[str], cut: Callable[[str], Offsets]) -> list[Span]:
    """The pieces into which `cut` divides each text, trimmed, and without the blank ones."""
    spans = []
    for segment, text in enumerate(passage):
        for start, end in cut(text):
            piece = text[start:end]
            if piece.isalnum():  # Nearly all pieces are this or a lone space, and `is_blank` takes far longer to tell.
                spans.append(Span(segment, start, end))
            elif piece != " " and not is_blank(piece):
                trimmed_start = end - len(piece.lstrip())
                trimmed_end = start + len(piece.rstrip())
                spans.append(Span(segment, trimmed_start, trimmed_end))
    return spans
