"""A text whose prediction an edit changed, with the word marked, and cut around it if the text is long."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from whyword.evaluation.debugging.report import Flip
from whyword.text.phrases import Phrase, SplitPassage
from whyword.text.words import Span
from whyword.views.debugging import names

_MOST_PLACES = 3
_LONGEST_WORD = 20
"""A cut moves inwards by so many characters at most, to fall between two words."""


class Piece(NamedTuple):
    """A stretch of a text. A marked one is the word that was deleted or inserted."""

    text: str
    is_marked: bool = False


_CUT = Piece(" … ")


class MarkedText(NamedTuple):
    """`direction` is that of the table's text, whatever word an insertion or a cut puts first."""

    pieces: list[Piece]
    direction: Literal["ltr", "rtl"]


class ShownFlip(NamedTuple):
    """`texts` has the text that holds the word, or the two of a pair. The rest are marked as names.py says."""

    place: str
    edit: str
    change: str
    """As in "spam → ham"."""
    outcome: str
    """Whether the new prediction is right. Empty without a gold label."""
    texts: list[MarkedText]


def shown_flip(flip: Flip, word: str, *, reach: int) -> ShownFlip:
    """`reach` is how many characters are kept on each side of the word."""
    passage = tuple(flip.texts if flip.edit == "deleted" else flip.edited)
    split = SplitPassage.of(passage)
    places = Phrase.of(word).places_in(split)
    texts = []
    for segment, text in enumerate(passage):
        words_here = [span for span in split.spans if span.segment == segment]
        places_here = [place for place in places if place.segment == segment]
        pieces = _pieces(text, words_here, places_here, reach)
        texts.append(MarkedText(pieces, _direction(flip.texts[segment])))
    change = f"{names.labels(flip.before)} → {names.labels(flip.after)}"
    return ShownFlip(names.name(flip.place), flip.edit, change, _outcome(flip), texts)


def _outcome(flip: Flip) -> str:
    if flip.gold is None:
        return ""
    if set(flip.after) == set(flip.gold):
        return "now right"
    if set(flip.before) == set(flip.gold):
        return "now wrong"
    return f"the table says {names.labels(flip.gold)}"


def _direction(text: str) -> Literal["ltr", "rtl"]:
    kinds = map(unicodedata.bidirectional, text)
    first_strong = next((kind for kind in kinds if kind in ("L", "R", "AL")), "L")
    return "ltr" if first_strong == "L" else "rtl"


def _pieces(text: str, words: Sequence[Span], places: Sequence[Span], reach: int) -> list[Piece]:
    kept = _kept_characters(text, words, places, reach)
    marked = {offset for place in places for offset in range(place.start, place.end)}
    pieces = []
    for (is_kept, is_marked), offsets in groupby(range(len(text)), lambda offset: (offset in kept, offset in marked)):
        if is_kept:
            pieces.append(Piece("".join(text[offset] for offset in offsets), is_marked))
        elif not pieces or pieces[-1] != _CUT:
            pieces.append(_CUT)
    return pieces


def _kept_characters(text: str, words: Sequence[Span], places: Sequence[Span], reach: int) -> set[int]:
    """The offsets around the first few places. Without a place, those of the text's beginning."""
    if len(text) <= 3 * reach:
        return set(range(len(text)))
    stretches = [(place.start - reach, place.end + reach) for place in places[:_MOST_PLACES]] or [(0, 2 * reach)]
    kept: set[int] = set()
    for start, end in stretches:
        near_starts = [word.start for word in words if start <= word.start <= start + _LONGEST_WORD]
        near_ends = [word.end for word in words if end - _LONGEST_WORD <= word.end <= end]
        first = min(near_starts, default=start) if start > 0 else 0
        last = max(near_ends, default=end) if end < len(text) else len(text)
        kept.update(range(first, last))
    return kept
