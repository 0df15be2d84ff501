"""A text with each word's colour and a person's marks, as `templates/coloured_text.html` draws it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from whyword.views.excerpts import strongest_excerpts

if TYPE_CHECKING:
    from whyword.schema import Explanation, ResolvedRationale, Word


class ColouredWord(NamedTuple):
    """A word as it is drawn."""

    word: Word
    before: str
    """What stands between it and the word before."""
    strength: float
    """The size of its score, as a share of the largest."""
    is_marked: bool = False
    place: int | None = None
    """In the person's ranking."""


class ColouredText(NamedTuple):
    """One text, or one of a pair. `after` follows its last word."""

    words: list[ColouredWord]
    after: str = ""


class Legend(NamedTuple):
    """Which keys some coloured texts need, beside those of the two colours."""

    has_unread: bool
    has_marked: bool
    has_ranked: bool


def whole_texts(explanation: Explanation) -> list[ColouredText]:
    """The text, or the two of a pair, exactly as given."""
    return _colour(_sources(explanation), dict(enumerate(explanation.words)), explanation.rationale)


def beginnings(explanation: Explanation, *, most_words: int, most_characters: int) -> list[ColouredText]:
    """As `whole_texts`, but a long text ends in an ellipsis. The first word is always kept."""
    first_words = enumerate(explanation.words[:most_words])
    words = {index: word for index, word in first_words if word.end <= most_characters}
    if not words:
        words = {0: explanation.words[0]}
    sources = []
    for segment, source in enumerate(_sources(explanation)):
        is_cut = len(source) > most_characters or len(words) < len(explanation.words)
        end = max((word.end for word in words.values() if word.segment == segment), default=0)
        sources.append(source[:end] + " …" if is_cut and end < len(source) else source)
    return _colour(sources, words, explanation.rationale)


def strongest_passages(words: Sequence[Word]) -> list[ColouredText]:
    """The words around the strongest ones, without marks. Whatever stands between two words becomes a blank."""
    largest = _largest_size(words)
    passages = []
    for indices in strongest_excerpts(words):
        coloured = []
        for index in indices:
            word = words[index]
            follows_a_gap = index > indices[0] and words[index - 1].end < word.start
            coloured.append(ColouredWord(word, " " if follows_a_gap else "", abs(word.score or 0) / largest))
        passages.append(ColouredText(coloured))
    return passages


def legend_of(texts: Iterable[ColouredText]) -> Legend:
    """A key only for what these texts show."""
    words = [coloured for text in texts for coloured in text.words]
    return Legend(
        has_unread=any(coloured.word.score is None for coloured in words),
        has_marked=any(coloured.is_marked for coloured in words),
        has_ranked=any(coloured.place is not None for coloured in words),
    )


def _sources(explanation: Explanation) -> list[str]:
    return [source for source in (explanation.text, explanation.text_pair) if source]


def _colour(sources: Sequence[str], words: dict[int, Word], rationale: ResolvedRationale | None) -> list[ColouredText]:
    """`words` are by their indices, which the rationale refers to."""
    largest = _largest_size(words.values())
    marked = set(rationale.span or ()) if rationale else set()
    places = rationale.places() if rationale else {}
    texts = []
    for segment, source in enumerate(sources):
        coloured = []
        end = 0
        for index, word in words.items():
            if word.segment == segment and word.start < word.end:
                before = source[end : word.start]
                strength = abs(word.score or 0) / largest
                coloured.append(ColouredWord(word, before, strength, index in marked, places.get(index)))
                end = word.end
        texts.append(ColouredText(coloured, after=source[end:]))
    return texts


def _largest_size(words: Iterable[Word]) -> float:
    """Never 0, so that it can be divided by."""
    return max(abs(word.score or 0) for word in words) or 1.0
