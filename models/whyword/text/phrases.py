"""Finding a word or a phrase in a passage, deleting it, and inserting it."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from whyword.errors import InvalidInput
from whyword.text.masking import delete
from whyword.text.words import Passage, Span, is_written_without_blanks, split_words


def fold(word: str) -> str:
    """Equal for the spellings of a word that differ in case, in Unicode's form or in the kind of apostrophe."""
    folded = unicodedata.normalize("NFKC", word).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return sys.intern(folded)


@dataclass(frozen=True)
class SplitPassage:
    """A passage with its words."""

    passage: Passage
    spans: Sequence[Span]
    words: tuple[str, ...]
    """Folded."""

    @classmethod
    def of(cls, passage: Passage) -> "SplitPassage":
        spans = split_words(passage)
        return cls(passage, spans, tuple(fold(span.text(passage)) for span in spans))

    def stretch(self, first: int, count: int) -> Span | None:
        """What so many words cover from the index `first`. None if they pass the end of their text."""
        last = first + count - 1
        if last >= len(self.spans) or self.spans[first].segment != self.spans[last].segment:
            return None
        return self.spans[first]._replace(end=self.spans[last].end)


@dataclass(frozen=True)
class Phrase:
    """One word or several in a row. Two phrases are equal if their folded words are."""

    text: str = field(compare=False)
    """As it is shown and inserted."""
    words: tuple[str, ...]

    @classmethod
    def of(cls, text: str, *, field: str = "ignore") -> "Phrase":
        """`field` is the option that a blank text is blamed on."""
        words = SplitPassage.of((text,)).words
        if not words:
            raise InvalidInput(f"{text!r} holds no word", field=field)
        return cls(text.strip(), words)

    @property
    def is_found_by_letters(self) -> bool:
        """In a script without blanks, the text around a word decides how it is split, so its edges cannot be used."""
        return len(self.text) > 1 and all(map(is_written_without_blanks, self.text))

    def places_in(self, split: SplitPassage) -> list[Span]:
        """Where it stands, in order. Places may overlap."""
        if self.is_found_by_letters:
            return list(self._places_by_letters(split.passage))
        count = len(self.words)
        starts = [index for index, word in enumerate(split.words) if word == self.words[0]]
        stretches = [
            split.stretch(start, count) for start in starts if split.words[start : start + count] == self.words
        ]
        return [stretch for stretch in stretches if stretch]

    def is_in(self, passage: Passage) -> bool:
        if self.is_found_by_letters:
            return any(self.text in text for text in passage)
        return bool(self.places_in(SplitPassage.of(passage)))

    def _places_by_letters(self, passage: Passage) -> Iterator[Span]:
        for segment, text in enumerate(passage):
            for match in re.finditer(re.escape(self.text), text):
                yield Span(segment, match.start(), match.end())


def without_phrases(passage: Passage, phrases: Iterable[Phrase]) -> Passage:
    """The passage with every place of each phrase deleted. A text may be left blank."""
    split = SplitPassage.of(passage)
    places = sorted(place for phrase in phrases for place in phrase.places_in(split))
    return delete(passage, _merged(places))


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
        if merged and merged[-1].segment == place.segment and merged[-1].end > place.start:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, place.end))
        else:
            merged.append(place)
    return merged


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
