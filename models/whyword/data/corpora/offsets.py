"""An annotation tool's character offsets, in code points.

Tools count an emoji as one character or as several, and a CRLF as one or as two, and their exports do not say which.
"""

from collections.abc import Sequence
from typing import NamedTuple

from whyword.data.tables.limits import too_long
from whyword.errors import InvalidInput
from whyword.schema import MOST_CHARACTERS, quote_some
from whyword.text.counting import CountedText
from whyword.text.span_units import CHARACTER_UNITS, SpanUnit, utf16_length
from whyword.text.words import clusters, is_punctuation


class _Candidate(NamedTuple):
    """The code points that a tool's range covers, by one way of counting."""

    start: int
    end: int

    def text(self, whole_text: str) -> str:
        return whole_text[self.start : self.end]


def locate(
    text: str, start: int, end: int, *, quote: str | None = None, units: Sequence[SpanUnit] = CHARACTER_UNITS
) -> dict[str, int]:
    """A tool's range as `start` and `end` in code points, or `InvalidInput` if it fits the text by no way of counting.

    Where the way matters, the tool's `quote` of the range decides. Without one, the first of the `units` wins in which
    the range is one that a person would mark.
    """
    if len(text) > MOST_CHARACTERS:
        raise too_long("text")
    are_whole_numbers = type(start) is int and type(end) is int
    if not are_whole_numbers or not 0 <= start < end:
        raise InvalidInput(f"{start!r} to {end!r} is no range of characters")

    by_each_way = [_recount(text, start, end, unit, crlf_is_one) for crlf_is_one in (False, True) for unit in units]
    candidates = [candidate for candidate in dict.fromkeys(by_each_way) if candidate is not None]
    all_ways_agree = len(set(by_each_way)) == 1
    if quote is not None:
        chosen = _spelling_the_quote(text, candidates, quote)
        cause = f"are {quote_some([text[start:end]])} in the text, and not {quote_some([quote])}"
    elif candidates:
        chosen = candidates[0] if all_ways_agree else _likeliest(text, candidates)
        cause = "cut a word, however the emoji and line breaks before them are counted"
    else:
        chosen = None
        cause = f"lie outside the text's {len(text)}"
    if chosen is None:
        raise InvalidInput(f"the characters {start} to {end} {cause}")
    return {"start": chosen.start, "end": chosen.end}


def _recount(text: str, start: int, end: int, unit: SpanUnit, crlf_is_one: bool) -> _Candidate | None:
    """None if, counted so, the range lies outside the text or cuts a character."""
    if text.isascii() and "\r" not in text:
        return _Candidate(start, end) if end <= len(text) else None
    code_point_at = _code_points_by_offset(text, unit, crlf_is_one)
    if start not in code_point_at or end not in code_point_at:
        return None
    return _Candidate(code_point_at[start], code_point_at[end])


def _code_points_by_offset(text: str, unit: SpanUnit, crlf_is_one: bool) -> dict[int, int]:
    """For each offset that a tool which counts so can write, the number of code points before it."""
    if unit == "grapheme":
        cluster_ends = [end for _, end in clusters(text)]
        return dict(enumerate([0, *cluster_ends]))
    code_point_at = {0: 0}
    offset = 0
    for position, character in enumerate(text):
        if crlf_is_one and text.startswith("\r\n", position):
            continue
        offset += utf16_length(character) if unit == "utf16" else 1
        code_point_at[offset] = position + 1
    return code_point_at


def _spelling_the_quote(text: str, candidates: list[_Candidate], quote: str) -> _Candidate | None:
    """One that is the quote exactly, or else one that differs from it only in its blanks."""
    with_line_breaks = quote.replace("\\n", "\n")  # Label Studio writes one as a backslash and an n.
    spellings = (_as_a_browser_quotes(quote), _as_a_browser_quotes(with_line_breaks))
    fitting = [candidate for candidate in candidates if _as_a_browser_quotes(candidate.text(text)) in spellings]
    exact = [candidate for candidate in fitting if candidate.text(text) == quote]
    return next(iter(exact or fitting), None)


def _as_a_browser_quotes(text: str) -> str:
    """Trimmed, and with single blanks."""
    return " ".join(text.split())


def _likeliest(text: str, candidates: list[_Candidate]) -> _Candidate | None:
    """The first that a person would mark. Failing that, the very first may be a mark on punctuation alone."""
    counted = CountedText((text,))
    for candidate in candidates:
        if not counted.is_odd("character", candidate):
            return candidate
    return candidates[0] if is_punctuation(candidates[0].text(text)) else None
