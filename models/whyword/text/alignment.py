"""The caller's own word list onto the text."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Indel, Levenshtein

from whyword.errors import InvalidInput
from whyword.schema import Notice, quote_some
from whyword.text.letters import Letters, canonical, spell
from whyword.text.words import Passage, Span, split_words

_LEAST_SIMILARITY = 0.7
_QUOTES = re.compile("[\"'`\u00ab\u00b4\u00bb\u2018-\u201f\u2039\u203a]")

Range = tuple[int, int] | None
"""A word's first and last letter in the text, if it is there."""


def align(passage: Passage, words: Sequence[str]) -> tuple[list[Span], list[Notice]]:
    """One span a word, in order and without overlap. A word that the text lacks gets an empty span."""
    letters = Letters.of(passage)
    spelled = [spell(word) for word in words]
    starts = {(word.segment, word.start) for word in split_words(passage)}
    opens = [(span.segment, span.start) in starts for span in letters.spans]
    ranges = _exactly(letters.spelled, spelled, opens) or _nearly(letters.spelled, spelled)

    taken = {letter for found in ranges if found for letter in range(found[0], found[1] + 1)}
    spans: list[Span] = []
    for found in ranges:
        if found is None:
            spans.append(spans[-1]._replace(start=spans[-1].end) if spans else Span(0, 0, 0))
            continue
        first, last = found
        # A letter that a typo left over belongs to its word.
        while first > 0 and not opens[first] and first - 1 not in taken:
            taken.add(first := first - 1)
        while last + 1 < len(opens) and not opens[last + 1] and last + 1 not in taken:
            taken.add(last := last + 1)
        spans.append(letters.span(first, last))

    faults = []
    differing = [
        w for w, s in zip(words, spans, strict=True) if s.start == s.end or canonical(w) != canonical(s.text(passage))
    ]
    if differing:
        faults.append(f"{len(differing)} of the {len(words)} words differ from the text: {quote_some(differing)}")
    if uncovered := len(opens) - len(taken):
        faults.append(f"{uncovered} of the text's characters belong to no word, and are never masked")
    return spans, [Notice(code="inexact_words", message="; ".join(faults))] if faults else []


def _exactly(text: list[str], words: list[list[str]], opens: list[bool]) -> list[Range] | None:
    """Find every word as it is spelled, passing over whole words of the text that the list leaves out."""
    ranges: list[Range] = []
    position = 0
    for word in words:
        if not word:
            ranges.append(None)
            continue
        for first in range(position, len(text)):
            end = first + len(word)
            if text[first] == word[0] and text[first:end] == word:
                whole = opens[first] and (end == len(text) or opens[end])
                if first == position or whole:
                    break
        else:
            return None
        ranges.append((first, end - 1))
        position = end
    return ranges if any(ranges) else None


def _nearly(text: list[str], words: list[list[str]]) -> list[Range]:
    """Follow the fewest edits that turn the list's letters into the text's."""
    owners = [index for index, word in enumerate(words) for _ in word]
    listed, written = ([_QUOTES.sub("'", letter.casefold()) for letter in side] for side in (_flat(words), text))
    if not Indel.normalized_similarity(listed, written, score_cutoff=_LEAST_SIMILARITY):
        raise InvalidInput(
            "words: the list does not spell this text; give the text's own words, in order", code="words_mismatch"
        )
    ranges: list[Range] = [None] * len(words)
    for edit in Levenshtein.opcodes(listed, written):
        if edit.tag in ("equal", "replace"):
            for letter, owner in enumerate(owners[edit.src_start : edit.src_end], start=edit.dest_start):
                ranges[owner] = ((ranges[owner] or (letter, letter))[0], letter)
    return ranges


def _flat(words: list[list[str]]) -> list[str]:
    return [letter for word in words for letter in word]
