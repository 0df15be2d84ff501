"""Finding a word or a phrase in a passage, deleting it, and inserting it."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from whyword.errors import InvalidInput
from whyword.text.masking import delete
from whyword.text.words import Passage, Span, is_written_without_blanks, split_words

_UNSEEN = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
"""Soft hyphens, joiners, marks of direction and variation selectors."""
_PLAIN_MARKS = str.maketrans({"\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{HYPHEN}": "-"})
_JOINT = re.compile(r"(?<=[^\W\d])(?:[.:]|['\u2019](?![tT]\b))(?=\w)")
"""A mark that ICU keeps within a word, as in "l'hôtel" and "amazon.com". "can't" holds no "can", nor "3.5" a "5"."""


def fold(word: str) -> str:
    """Equal for the spellings of a word that differ in case, in Unicode's form, or in what no reader sees."""
    if word.isascii():
        return sys.intern(word.lower())
    normalised = unicodedata.normalize("NFKC", _UNSEEN.sub("", word))
    return sys.intern(normalised.casefold().translate(_PLAIN_MARKS))


@dataclass(frozen=True)
class SplitPassage:
    """A passage with its words."""

    passage: Passage
    spans: Sequence[Span]

    @classmethod
    def of(cls, passage: Passage) -> "SplitPassage":
        return cls(passage, split_words(passage))

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Folded."""
        return tuple(fold(span.text(self.passage)) for span in self.spans)

    @cached_property
    def in_parts(self) -> "SplitPassage":
        """With each word that has a joint cut into its parts, and the joint as a word between them."""
        spans = []
        for span in self.spans:
            joints = _JOINT.finditer(self.passage[span.segment], span.start, span.end)
            edges = [span.start, *(edge for joint in joints for edge in joint.span()), span.end]
            spans += [Span(span.segment, start, end) for start, end in pairwise(edges)]
        return SplitPassage(self.passage, spans)

    def stretch(self, first: int, count: int) -> Span | None:
        """What so many words cover from the index `first`. None if they pass the end of their text."""
        last = first + count - 1
        if last >= len(self.spans) or self.spans[first].segment != self.spans[last].segment:
            return None
        return self.spans[first]._replace(end=self.spans[last].end)

    def places_of(self, words: tuple[str, ...]) -> list[Span]:
        """Where those folded words stand in a row."""
        count = len(words)
        starts = [index for index, word in enumerate(self.words) if word == words[0]]
        stretches = [self.stretch(start, count) for start in starts if self.words[start : start + count] == words]
        return [stretch for stretch in stretches if stretch]


@dataclass(frozen=True)
class Phrase:
    """One word or several in a row. Two phrases are equal if their folded words are."""

    text: str = field(compare=False)
    """As it is shown and inserted."""
    words: tuple[str, ...]
    parts: tuple[str, ...] = field(default=(), compare=False)
    """Of a phrase that a user named, which is also found within longer words: "Spielberg" in "Spielberg's"."""

    @classmethod
    def of(cls, text: str, *, field: str = "ignore") -> "Phrase":
        """One that a user named. `field` is the option that a blank text is blamed on."""
        split = SplitPassage.of((text,))
        if not split.words:
            raise InvalidInput(f"{text!r} holds no word", field=field)
        return cls(text.strip(), split.words, split.in_parts.words)

    @property
    def is_found_by_letters(self) -> bool:
        """In a script without blanks, the text around a word decides how it is split, so its edges cannot be used."""
        return len(self.text) > 1 and all(map(is_written_without_blanks, self.text))

    def places_in(self, split: SplitPassage) -> list[Span]:
        """Where it stands, in order. Places may overlap."""
        places = split.in_parts.places_of(self.parts) if self.parts else split.places_of(self.words)
        if self.is_found_by_letters:
            return sorted({*places, *self._places_by_letters(split.passage)})
        return places

    def is_in(self, passage: Passage) -> bool:
        return bool(self.places_in(SplitPassage.of(passage)))

    def _places_by_letters(self, passage: Passage) -> Iterator[Span]:
        for segment, text in enumerate(passage):
            for match in re.finditer(re.escape(self.text), text):
                yield Span(segment, match.start(), match.end())


def without_phrases(passage: Passage, phrases: Iterable[Phrase]) -> Passage:
    """The passage with every place of each phrase deleted. A text may be left blank.

    A place between two words, as the hyphen of "well-made" is, leaves a blank, so that no new word arises.
    """
    split = SplitPassage.of(passage)
    texts = list(passage)
    deleted = []
    for place in _merged(sorted(place for phrase in phrases for place in phrase.places_in(split))):
        text = texts[place.segment]
        if _would_join(text[: place.start][-1:], text[place.end : place.end + 1]):
            texts[place.segment] = f"{text[: place.end - 1]} {text[place.end :]}"
            deleted.append(place._replace(end=place.end - 1))
        else:
            deleted.append(place)
    return delete(tuple(texts), deleted)


def with_phrase(passage: Passage, phrase: Phrase, place: float) -> Passage:
    """The passage with the phrase in one of the gaps between its words. `place` runs from 0, before all, up to 1."""
    gaps = [(segment, offset) for segment, text in enumerate(passage) for offset in _gaps(text)]
    segment, offset = gaps[min(int(place * len(gaps)), len(gaps) - 1)]
    before = passage[segment][:offset]
    after = passage[segment][offset:]
    text = _joined(_joined(before, phrase.text), after)
    return (*passage[:segment], text, *passage[segment + 1 :])


def _merged(places: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for place in places:
        if merged and merged[-1].segment == place.segment and merged[-1].end >= place.start:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, place.end))
        else:
            merged.append(place)
    return merged


def _would_join(left: str, right: str) -> bool:
    """Whether two characters, of which either may be missing, would be read as one word."""
    return all(
        character and unicodedata.category(character)[0] in "LMN" and not is_written_without_blanks(character)
        for character in (left, right)
    )


def _gaps(text: str) -> list[int]:
    """The offsets at which a word can be put without parting a word from its hyphen or its comma."""
    offsets = [0]
    for word in split_words([text])[1:]:
        if text[word.start - 1].isspace() or is_written_without_blanks(text[word.start]):
            offsets.append(word.start)
    return [*offsets, len(text.rstrip())]


def _joined(left: str, right: str) -> str:
    if not left or not right or left[-1].isspace() or right[0].isspace():
        return left + right
    needs_no_blank = _takes_no_blank(left[-1]) and _takes_no_blank(right[0])
    return left + right if needs_no_blank else f"{left} {right}"


def _takes_no_blank(character: str) -> bool:
    is_wide_mark = unicodedata.category(character).startswith("P") and unicodedata.east_asian_width(character) in "FW"
    return is_wide_mark or is_written_without_blanks(character)
