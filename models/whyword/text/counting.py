"""What the numbers in a rationale name in each span unit."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from whyword.errors import InvalidInput
from whyword.text.blanks import is_blank
from whyword.text.span_units import CHARACTER_UNITS, SpanUnit, utf16_length
from whyword.text.words import Passage, Span, clusters, is_punctuation, is_written_without_blanks, split_words

_PLURALS: dict[SpanUnit, str] = {
    "word": "words",
    "whitespace": "the words between blanks",
    "character": "characters",
    "utf16": "UTF-16 units",
    "grapheme": "graphemes",
}
MEANINGS: dict[SpanUnit, str] = _PLURALS | {
    "word": "words, of which a punctuation mark is one",
    "utf16": "UTF-16 units, in which an emoji may be two",
    "grapheme": "graphemes, in which a joined emoji is one",
}
"""What each unit counts, for a message that must tell two of them apart."""

NumberRun = tuple[int, int]
"""Consecutive numbers, as a start and an end. The end is not among them."""


def runs_of(numbers: Iterable[int]) -> list[NumberRun]:
    """Group numbers into the fewest runs, in order: 1, 2 and 5 give (1, 3) and (5, 6)."""
    distinct = set(numbers)
    starts = sorted(number for number in distinct if number - 1 not in distinct)
    ends = sorted(number + 1 for number in distinct if number + 1 not in distinct)
    return list(zip(starts, ends, strict=True))


class CountedText:
    """A passage, cut into the pieces that each span unit counts.

    Words count on through a pair's second text. Characters count in the first text only.
    """

    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        self._pieces: dict[SpanUnit, Sequence[Span]] = {}

    @property
    def length(self) -> int:
        """The code points of the whole passage."""
        return sum(map(len, self._passage))

    @property
    def has_spaced_words(self) -> bool:
        """Whether the first text has a word that a mark could cut: one of several characters, in a spaced script."""
        return bool(self._offsets_within_words)

    def second(self) -> "CountedText":
        """A pair's second text by itself. It is empty if there is no pair."""
        return CountedText(self._passage[1:] or ("",))

    def count(self, unit: SpanUnit) -> int:
        """How many pieces the passage has in that unit."""
        return len(self._pieces_of(unit))

    def spans(self, unit: SpanUnit, run: NumberRun) -> list[Span]:
        """What the numbers name, or `InvalidInput` if they reach past the text.

        Characters that are all blank name nothing, and a word between blanks loses the punctuation around it.
        """
        pieces = self._pieces_of(unit)
        start, end = run
        if not 0 <= start < end <= len(pieces):
            numbers = str(start) if end == start + 1 else f"{start} to {end}"
            raise InvalidInput(f"{numbers} is not within the text's {len(pieces)} {_PLURALS[unit]}")
        if unit == "whitespace":
            return [word for piece in pieces[start:end] for word in self._without_outer_punctuation(piece)]
        if unit == "word":
            return list(pieces[start:end])
        span = Span(0, pieces[start].start, pieces[end - 1].end)
        return [] if is_blank(span.text(self._passage)) else [span]

    def is_odd(self, unit: SpanUnit, run: NumberRun) -> bool:
        """Whether the numbers make a mark that a person would hardly make.

        That is one past the text's end; in words, one that starts on punctuation; and in characters, one that is only
        punctuation or that cuts a word.
        """
        pieces = self._pieces_of(unit)
        start, end = run
        if not 0 <= start < end <= len(pieces):
            return True
        if unit not in CHARACTER_UNITS:
            return is_punctuation(pieces[start].text(self._passage))
        span = Span(0, pieces[start].start, pieces[end - 1].end)
        if is_punctuation(span.text(self._passage)):
            return True
        return span.start in self._offsets_within_words or span.end in self._offsets_within_words

    def counts_alike(self, one: SpanUnit, other: SpanUnit, runs: Sequence[NumberRun]) -> bool:
        """Whether the runs lie within the text in both units, and name the same spans in both."""
        try:
            return all(self.spans(one, run) == self.spans(other, run) for run in runs)
        except InvalidInput:
            return False

    @cached_property
    def _offsets_within_words(self) -> set[int]:
        """The offsets at which a mark would cut a word of the first text.

        Scripts without blanks are left out, since a person may rightly end a word inside one of ours there.
        """
        offsets: set[int] = set()
        for word in self._pieces_of("word"):
            if word.segment == 0 and not is_written_without_blanks(word.text(self._passage)):
                offsets.update(range(word.start + 1, word.end))
        return offsets

    def _without_outer_punctuation(self, piece: Span) -> list[Span]:
        """The words of a piece between blanks. A piece that is only punctuation stays whole."""
        words = [
            Span(piece.segment, piece.start + word.start, piece.start + word.end)
            for word in split_words([piece.text(self._passage)])
        ]
        proper_words = [index for index, word in enumerate(words) if not is_punctuation(word.text(self._passage))]
        if not proper_words:
            return words
        return words[proper_words[0] : proper_words[-1] + 1]

    def _pieces_of(self, unit: SpanUnit) -> Sequence[Span]:
        if unit not in self._pieces:
            self._pieces[unit] = _split(self._passage, unit)
        return self._pieces[unit]


def _split(passage: Passage, unit: SpanUnit) -> list[Span]:
    """What each number from 0 names."""
    first_text = passage[0]
    pieces: list[Span] = []
    match unit:
        case "word":
            pieces = split_words(passage)
        case "whitespace":
            for segment, text in enumerate(passage):
                pieces += [Span(segment, word.start(), word.end()) for word in re.finditer(r"\S+", text)]
        case "grapheme":
            pieces = [Span(0, start, end) for start, end in clusters(first_text)]
        case "character":
            pieces = [Span(0, offset, offset + 1) for offset in range(len(first_text))]
        case "utf16":
            for offset, character in enumerate(first_text):
                pieces += [Span(0, offset, offset + 1)] * utf16_length(character)
    return pieces
