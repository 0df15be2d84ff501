"""Finding where in a text the words of the caller's own list lie."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein

from whyword.errors import InvalidInput
from whyword.schema import Notice, quote_some
from whyword.text.letters import Letters, canonical, spell
from whyword.text.search import occurrences
from whyword.text.words import Passage, Span, split_words

_LEAST_SIMILARITY = 0.7
_MOST_EDITS = 10_000  # The time to align is the number of letters times the number of edits.
_QUOTATION_MARK = re.compile("[\"'`\u00ab\u00b4\u00bb\u2018-\u201f\u2039\u203a]")

_LetterRanges = list[range | None]
"""For each listed word, the indices of its letters in the text, or None if the text lacks the word."""


def align(passage: Passage, words: Sequence[str]) -> tuple[list[Span], list[Notice]]:
    """One span a word, in order and without overlap, and a warning if the words do not spell the passage exactly.

    A word that the text lacks gets an empty span. A list that is far from the text raises `InvalidInput`.
    """
    letters = Letters.of(passage)
    spelled_words = [spell(word) for word in words]
    opens_word = _opens_word(passage, letters)
    ranges = _match_exactly(letters.spelled, spelled_words, opens_word)
    if ranges is None:
        ranges = _match_nearly(letters.spelled, spelled_words)
    ranges = _with_leftover_letters(ranges, opens_word)

    spans = _spans_of(ranges, letters)
    covered_count = sum(len(letter_range) for letter_range in ranges if letter_range)
    uncovered_count = len(letters.spelled) - covered_count
    return spans, _warnings(passage, words, spans, uncovered_count)


def _opens_word(passage: Passage, letters: Letters) -> list[bool]:
    """For each letter, whether one of the text's own words starts with it."""
    is_word_start = np.zeros((len(passage), max(map(len, passage))), bool)
    for word in split_words(passage):
        is_word_start[word.segment, word.start] = True
    segments, starts, _ = letters.places.T
    opens_word: list[bool] = is_word_start[segments, starts].tolist()
    return opens_word


def _match_exactly(text: list[str], words: list[list[str]], opens_word: list[bool]) -> _LetterRanges | None:
    """Find every word as it is spelled, or return None. The list may leave out whole words of the text."""
    ranges: _LetterRanges = []
    position = 0
    for word in words:
        if not word:
            ranges.append(None)
            continue
        comes_next = text[position : position + len(word)] == word
        start = position if comes_next else _find_whole(word, text, position, opens_word)
        if start is None:
            return None
        position = start + len(word)
        ranges.append(range(start, position))
    return ranges if any(ranges) else None


def _find_whole(word: list[str], text: list[str], position: int, opens_word: list[bool]) -> int | None:
    """The first occurrence from `position` on that begins and ends where words of the text do."""
    for start in occurrences(word, text, position):
        end = start + len(word)
        ends_word = end == len(text) or opens_word[end]
        if opens_word[start] and ends_word:
            return start
    return None


def _match_nearly(text: list[str], words: list[list[str]]) -> _LetterRanges:
    """Follow the fewest edits that turn the list's letters into the text's."""
    listed = _simplified(chain.from_iterable(words))
    written = _simplified(text)
    edit_count = Levenshtein.distance(listed, written, score_cutoff=_MOST_EDITS)
    if edit_count > _MOST_EDITS or not _are_similar(listed, written, edit_count):
        raise InvalidInput(
            "the list does not spell this text; give the text's own words, in order",
            code="words_mismatch",
            field="words",
        )

    word_of_letter = [index for index, word in enumerate(words) for _ in word]
    ranges: _LetterRanges = [None] * len(words)
    for edit in Levenshtein.opcodes(listed, written, score_hint=edit_count):
        if edit.tag not in ("equal", "replace"):
            continue
        for letter, word_index in enumerate(word_of_letter[edit.src_start : edit.src_end], start=edit.dest_start):
            so_far = ranges[word_index]
            start = letter if so_far is None else so_far.start
            ranges[word_index] = range(start, letter + 1)
    return ranges


def _simplified(letters: Iterable[str]) -> list[str]:
    """Without case, and with one kind of quotation mark."""
    return [_QUOTATION_MARK.sub("'", letter.casefold()) for letter in letters]


def _are_similar(listed: list[str], written: list[str], edit_count: int) -> bool:
    tolerated = int((1 - _LEAST_SIMILARITY) * (len(listed) + len(written)))
    # An edit leaves at most two letters unmatched, and the tighter bound makes the comparison quicker.
    most_unmatched = min(tolerated, 2 * edit_count)
    return Indel.distance(listed, written, score_cutoff=most_unmatched) <= most_unmatched


def _with_leftover_letters(ranges: _LetterRanges, opens_word: list[bool]) -> _LetterRanges:
    """Widen each range by the letters that a typo left over: those of its own word of the text that no range has."""
    is_taken = [False] * len(opens_word)
    for letter_range in filter(None, ranges):
        is_taken[letter_range.start : letter_range.stop] = [True] * len(letter_range)

    widened: _LetterRanges = []
    for matched in ranges:
        if matched is None:
            widened.append(None)
            continue
        start, stop = matched.start, matched.stop
        while start > 0 and not opens_word[start] and not is_taken[start - 1]:
            start -= 1
            is_taken[start] = True
        while stop < len(opens_word) and not opens_word[stop] and not is_taken[stop]:
            is_taken[stop] = True
            stop += 1
        widened.append(range(start, stop))
    return widened


def _spans_of(ranges: _LetterRanges, letters: Letters) -> list[Span]:
    """A word that the text lacks gets an empty span, at the end of the word before it."""
    spans = []
    span = Span(0, 0, 0)
    for letter_range in ranges:
        if letter_range is None:
            span = Span(span.segment, span.end, span.end)
        else:
            span = letters.span(letter_range.start, letter_range.stop - 1)
        spans.append(span)
    return spans


def _warnings(passage: Passage, words: Sequence[str], spans: Sequence[Span], uncovered_count: int) -> list[Notice]:
    differing = []
    for word, span in zip(words, spans, strict=True):
        is_missing = span.start == span.end
        if is_missing or canonical(word) != canonical(span.text(passage)):
            differing.append(word)

    faults = []
    if differing:
        faults.append(f"{len(differing)} of the {len(words)} words differ from the text: {quote_some(differing)}")
    if uncovered_count:
        faults.append(f"{uncovered_count} of the text's characters belong to no word, and are never masked")
    if not faults:
        return []
    return [Notice(code="inexact_words", message="; ".join(faults))]
