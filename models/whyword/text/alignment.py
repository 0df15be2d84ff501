"""The caller's own word list onto the text."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein

from whyword.errors import InvalidInput
from whyword.schema import Notice, quote_some
from whyword.text.letters import Letters, canonical, spell
from whyword.text.words import Passage, Span, split_words

_LEAST_SIMILARITY = 0.7
_MOST_EDITS = 10_000  # Aligning takes the letters times the edits.
_QUOTES = re.compile("[\"'`\u00ab\u00b4\u00bb\u2018-\u201f\u2039\u203a]")

Range = tuple[int, int] | None
"""A word's first and last letter in the text, if it is there."""


def align(passage: Passage, words: Sequence[str]) -> tuple[list[Span], list[Notice]]:
    """One span a word, in order and without overlap. A word that the text lacks gets an empty span."""
    letters = Letters.of(passage)
    spelled = [spell(word) for word in words]
    opens = _opens_word(passage, letters)
    ranges = _exactly(letters.spelled, spelled, opens) or _nearly(letters.spelled, spelled)

    taken = [False] * len(opens)
    for first, last in filter(None, ranges):
        taken[first : last + 1] = [True] * (last + 1 - first)
    spans: list[Span] = []
    for letter_range in ranges:
        if letter_range is None:
            spans.append(spans[-1]._replace(start=spans[-1].end) if spans else Span(0, 0, 0))
            continue
        first, last = letter_range
        # A letter that a typo left over belongs to its word.
        while first > 0 and not opens[first] and not taken[first - 1]:
            first -= 1
            taken[first] = True
        while last + 1 < len(opens) and not opens[last + 1] and not taken[last + 1]:
            last += 1
            taken[last] = True
        spans.append(letters.span(first, last))

    faults = []
    differing = [
        w for w, s in zip(words, spans, strict=True) if s.start == s.end or canonical(w) != canonical(s.text(passage))
    ]
    if differing:
        faults.append(f"{len(differing)} of the {len(words)} words differ from the text: {quote_some(differing)}")
    if uncovered := taken.count(False):
        faults.append(f"{uncovered} of the text's characters belong to no word, and are never masked")
    return spans, [Notice(code="inexact_words", message="; ".join(faults))] if faults else []


def _opens_word(passage: Passage, letters: Letters) -> list[bool]:
    """For each letter, whether one of the text's own words starts with it."""
    starts_word = np.zeros((len(passage), max(map(len, passage))), bool)
    for word in split_words(passage):
        starts_word[word.segment, word.start] = True
    segments, starts, _ = letters.places.T
    opens: list[bool] = starts_word[segments, starts].tolist()
    return opens


def _exactly(text: list[str], words: list[list[str]], opens: list[bool]) -> list[Range] | None:
    """Find every word as it is spelled, passing over whole words of the text that the list leaves out."""
    ranges: list[Range] = []
    position = 0
    for word in words:
        if not word:
            ranges.append(None)
            continue
        is_next = text[position : position + len(word)] == word
        first = position if is_next else _next_whole(word, text, position, opens)
        if first is None:
            return None
        position = first + len(word)
        ranges.append((first, position - 1))
    return ranges if any(ranges) else None


def _next_whole(word: list[str], text: list[str], start: int, opens: list[bool]) -> int | None:
    """Where the word first begins and ends with words of the text, from `start` on."""
    for first in _occurrences(word, text, start):
        end = first + len(word)
        if opens[first] and (end == len(text) or opens[end]):
            return first
    return None


def _occurrences(word: list[str], text: list[str], start: int) -> Iterator[int]:
    """Where the word begins from `start` on, reading each letter once (Knuth, Morris and Pratt 1977)."""
    borders = _borders(word)
    matched = 0
    for index in range(start, len(text)):
        letter = text[index]
        while matched and word[matched] != letter:
            matched = borders[matched - 1]
        if word[matched] == letter:
            matched += 1
        if matched == len(word):
            yield index + 1 - matched
            matched = borders[-1]


def _borders(word: list[str]) -> list[int]:
    """For each beginning of the word, the length of the longest shorter one that it ends in."""
    borders, matched = [0], 0
    for letter in word[1:]:
        while matched and word[matched] != letter:
            matched = borders[matched - 1]
        if word[matched] == letter:
            matched += 1
        borders.append(matched)
    return borders


def _nearly(text: list[str], words: list[list[str]]) -> list[Range]:
    """Follow the fewest edits that turn the list's letters into the text's."""
    owners = [index for index, word in enumerate(words) for _ in word]
    listed, written = ([_QUOTES.sub("'", letter.casefold()) for letter in side] for side in (_flat(words), text))
    edits = Levenshtein.distance(listed, written, score_cutoff=_MOST_EDITS)
    most_unmatched = min(2 * edits, int((1 - _LEAST_SIMILARITY) * (len(listed) + len(written))))
    if edits > _MOST_EDITS or Indel.distance(listed, written, score_cutoff=most_unmatched) > most_unmatched:
        raise InvalidInput(
            "the list does not spell this text; give the text's own words, in order",
            code="words_mismatch",
            field="words",
        )
    ranges: list[Range] = [None] * len(words)
    for edit in Levenshtein.opcodes(listed, written, score_hint=edits):
        if edit.tag in ("equal", "replace"):
            for letter, owner in enumerate(owners[edit.src_start : edit.src_end], start=edit.dest_start):
                ranges[owner] = ((ranges[owner] or (letter, letter))[0], letter)
    return ranges


def _flat(words: list[list[str]]) -> list[str]:
    return [letter for word in words for letter in word]
