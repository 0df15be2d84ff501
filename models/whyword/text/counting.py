"""What a number in a rationale counts, and what a file's own marks say about that."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from whyword.errors import InvalidInput
from whyword.text.span_units import SpanUnit
from whyword.text.words import Passage, Span, clusters, is_blank, split_words

CHARACTER_UNITS: tuple[SpanUnit, ...] = ("character", "utf16", "grapheme")
MEANINGS: dict[SpanUnit, str] = {
    "word": "words, of which a punctuation mark is one",
    "whitespace": "the words between blanks",
    "character": "characters",
    "utf16": "UTF-16 units, in which an emoji may be two",
    "grapheme": "graphemes, in which a joined emoji is one",
}

# In these scripts people disagree on where words end, so a mark may lie inside one of ours.
_WITHOUT_BLANKS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")

_SOME, _MOST = 0.1, 0.7
# The share of rows that must look odd by default. Small ranges fit the words of any text, so those need most.
_RIVALS_OF_CHARACTERS: dict[SpanUnit, float] = {"utf16": _SOME, "grapheme": _SOME, "whitespace": _MOST, "word": _MOST}

NumberRun = tuple[int, int]
"""Numbers from the first up to the second."""


def is_written_without_blanks(text: str) -> bool:
    return unicodedata.name(text[:1] or " ", "").startswith(_WITHOUT_BLANKS)


def is_punctuation(text: str) -> bool:
    visible = "".join(text.split())
    return all(unicodedata.category(each)[0] == "P" or (each.isascii() and not each.isalnum()) for each in visible)


def runs_of(numbers: Iterable[int]) -> list[NumberRun]:
    """Neighbouring numbers together."""
    groups = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    members = ([number for _, number in group] for _, group in groups)
    return [(each[0], each[-1] + 1) for each in members]


class CountedText:
    """A text or a pair in each way of counting. Words count on through a pair's second text, and characters do not."""

    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        self._pieces: dict[SpanUnit, Sequence[Span]] = {}

    @property
    def length(self) -> int:
        return sum(map(len, self._passage))

    @property
    def has_spaced_words(self) -> bool:
        return bool(self._inside_words)

    def second(self) -> "CountedText":
        """A pair's second text by itself."""
        return CountedText(self._passage[1:] or ("",))

    def count(self, unit: SpanUnit) -> int:
        return len(self._pieces_of(unit))

    def spans(self, unit: SpanUnit, run: NumberRun) -> list[Span]:
        """What the numbers name, without blanks. A word between blanks loses the punctuation around it."""
        pieces, (start, end) = self._pieces_of(unit), run
        if not 0 <= start < end <= len(pieces):
            named = str(start) if end == start + 1 else f"{start} to {end}"
            raise InvalidInput(f"{named} is not within the text's {len(pieces)} {MEANINGS[unit].partition(',')[0]}")
        if unit == "whitespace":
            return [word for piece in pieces[start:end] for word in self._bare_words(piece)]
        if unit == "word":
            return list(pieces[start:end])
        whole = Span(0, pieces[start].start, pieces[end - 1].end)
        return [] if is_blank(whole.text(self._passage)) else [whole]

    def is_odd(self, unit: SpanUnit, run: NumberRun) -> bool:
        """Whether hardly anybody would mark so: past the text, from a punctuation mark on, or a part of a word."""
        pieces, (start, end) = self._pieces_of(unit), run
        if not 0 <= start < end <= len(pieces):
            return True
        if unit not in CHARACTER_UNITS:
            return is_punctuation(pieces[start].text(self._passage))
        first, last = pieces[start].start, pieces[end - 1].end
        return is_punctuation(self._passage[0][first:last]) or not self._inside_words.isdisjoint([first, last])

    def counts_alike(self, one: SpanUnit, other: SpanUnit, runs: Sequence[NumberRun]) -> bool:
        try:
            return all(self.spans(one, run) == self.spans(other, run) for run in runs)
        except InvalidInput:
            return False

    @cached_property
    def _words(self) -> list[Span]:
        return split_words(self._passage)

    @cached_property
    def _inside_words(self) -> set[int]:
        spaced = [word for word in self._words if not is_written_without_blanks(word.text(self._passage))]
        return {place for word in spaced if word.segment == 0 for place in range(word.start + 1, word.end)}

    def _bare_words(self, piece: Span) -> list[Span]:
        within = split_words([piece.text(self._passage)])
        words = [Span(piece.segment, piece.start + word.start, piece.start + word.end) for word in within]
        proper = [place for place, word in enumerate(words) if not is_punctuation(word.text(self._passage))]
        return words[proper[0] : proper[-1] + 1] if proper else words

    def _pieces_of(self, unit: SpanUnit) -> Sequence[Span]:
        if unit not in self._pieces:
            self._pieces[unit] = self._split(unit)
        return self._pieces[unit]

    def _split(self, unit: SpanUnit) -> Sequence[Span]:
        text = self._passage[0]
        match unit:
            case "word":
                return self._words
            case "whitespace":
                parts = enumerate(self._passage)
                return [Span(segment, *each.span()) for segment, part in parts for each in re.finditer(r"\S+", part)]
            case "grapheme":
                return [Span(0, start, end) for start, end in clusters(text)]
        doubled = [unit == "utf16" and character > "\uffff" for character in text]
        return [Span(0, place, place + 1) for place, twice in enumerate(doubled) for _ in range(1 + twice)]


class Marked(NamedTuple):
    """One row's text, and the numbers that mark it."""

    text: CountedText
    runs: Sequence[NumberRun]


def likelier_unit(rows: Sequence[Marked], default: SpanUnit) -> SpanUnit | None:
    """The unit that the marks speak for, if they speak against the `default`, which is `word` or `character`."""
    if default == "word":
        if _are_whole_words_in_characters(rows):
            return "character"
        return "whitespace" if _fits_better(rows, "whitespace", default, least_share=_SOME) else None
    rivals = _RIVALS_OF_CHARACTERS.items()
    better = [rival for rival, share in rivals if _fits_better(rows, rival, default, least_share=share)]
    return min(better, key=lambda rival: _odd_rows(rows, rival), default=None)


def count_from_one(rows: Sequence[Marked]) -> bool:
    """Whether no index of a word is 0, and several are just one too large."""
    overshoots = [row.runs[-1][1] - row.text.count("word") for row in rows]
    return all(row.runs[0][0] > 0 for row in rows) and overshoots.count(1) > 1 and max(overshoots) == 1


def _odd_rows(rows: Iterable[Marked], unit: SpanUnit) -> int:
    return sum(any(row.text.is_odd(unit, run) for run in row.runs) for row in rows)


def _fits_better(rows: Sequence[Marked], rival: SpanUnit, default: SpanUnit, *, least_share: float) -> bool:
    """Only the rows that the two units read differently are evidence."""
    telling = [row for row in rows if not row.text.counts_alike(rival, default, row.runs)]
    odd = _odd_rows(telling, default)
    return odd >= least_share * len(telling) and 2 * _odd_rows(telling, rival) < odd


def _are_whole_words_in_characters(rows: Sequence[Marked]) -> bool:
    """As characters, indices of words seldom spell whole words. In a text without blanks they always would."""
    spelling = [row for row in rows if all(end - start > 1 for start, end in row.runs)]
    spelling = [row for row in spelling if row.text.has_spaced_words and not _odd_rows([row], "character")]
    is_enough = len(spelling) > 1 or _odd_rows(spelling, "word") > 0
    return is_enough and len(spelling) >= _MOST * len(rows)
