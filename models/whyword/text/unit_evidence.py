"""Which span unit a file's own marks point to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whyword.text.counting import CountedText, NumberRun
from whyword.text.span_units import SpanUnit

_SOME_ROWS = 0.1
_MOST_ROWS = 0.7
_RIVALS_OF_CHARACTERS: dict[SpanUnit, float] = {
    "utf16": _SOME_ROWS,
    "grapheme": _SOME_ROWS,
    "whitespace": _MOST_ROWS,
    "word": _MOST_ROWS,
}
"""For each other unit, the share of rows that must look odd as characters before that unit is preferred.

Small ranges fit the words of any text, so the units of words need more evidence.
"""


class MarkedText(NamedTuple):
    """One row's text, and the numbers that mark it."""

    text: CountedText
    runs: Sequence[NumberRun]


def likelier_unit(rows: Sequence[MarkedText], default: SpanUnit) -> SpanUnit | None:
    """A unit that fits the rows' marks much better than `default`, which is `word` or `character`, if there is one."""
    if default == "word":
        if _spell_words_as_characters(rows):
            return "character"
        return "whitespace" if _fits_better(rows, "whitespace", default, least_odd_share=_SOME_ROWS) else None
    better_units = [
        rival
        for rival, share in _RIVALS_OF_CHARACTERS.items()
        if _fits_better(rows, rival, default, least_odd_share=share)
    ]
    return min(better_units, key=lambda unit: _count_odd(rows, unit), default=None)


def count_from_one(rows: Sequence[MarkedText]) -> bool:
    """Whether the indices of words seem to count from 1: none is 0, and several are just one too large."""
    overshoots = []
    for row in rows:
        first_start, _ = row.runs[0]
        _, last_end = row.runs[-1]
        if first_start <= 0:
            return False
        overshoots.append(last_end - row.text.count("word"))
    return overshoots.count(1) > 1 and max(overshoots) == 1


def _has_odd_mark(row: MarkedText, unit: SpanUnit) -> bool:
    return any(row.text.is_odd(unit, run) for run in row.runs)


def _count_odd(rows: Iterable[MarkedText], unit: SpanUnit) -> int:
    return sum(_has_odd_mark(row, unit) for row in rows)


def _fits_better(rows: Sequence[MarkedText], rival: SpanUnit, default: SpanUnit, *, least_odd_share: float) -> bool:
    """Whether enough rows look odd by `default`, and fewer than half as many by `rival`."""
    # A row that both units read alike is no evidence for either.
    evidence = [row for row in rows if not row.text.counts_alike(rival, default, row.runs)]
    odd_by_default = _count_odd(evidence, default)
    if odd_by_default < least_odd_share * len(evidence):
        return False
    return 2 * _count_odd(evidence, rival) < odd_by_default


def _spell_words_as_characters(rows: Sequence[MarkedText]) -> bool:
    """Whether the numbers of most rows, read as characters, spell whole words. Indices of words seldom do."""
    spelling_rows = [row for row in rows if _spells_whole_words(row)]
    # A single row may do so by chance, so it counts only if its numbers also look odd as words.
    is_more_than_chance = len(spelling_rows) > 1 or _count_odd(spelling_rows, "word") > 0
    return is_more_than_chance and len(spelling_rows) >= _MOST_ROWS * len(rows)


def _spells_whole_words(row: MarkedText) -> bool:
    """In a text without blanks any range would, so such a text does not count."""
    if any(end - start <= 1 for start, end in row.runs):
        return False
    return row.text.has_spaced_words and not _has_odd_mark(row, "character")
