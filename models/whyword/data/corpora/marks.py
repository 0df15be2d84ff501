"""Masks, weights and other tools' character offsets, as the marks of a rationale."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from whyword.data.corpora import files
from whyword.data.tables import TableRow, as_number
from whyword.data.tables.limits import fault_of, too_long
from whyword.errors import InvalidInput
from whyword.schema import MOST_CHARACTERS, quote_some
from whyword.text.counting import CountedText
from whyword.text.span_units import SpanUnit
from whyword.text.words import clusters, is_punctuation

CODE_POINTS_FIRST: tuple[SpanUnit, ...] = ("character", "utf16", "grapheme")

_RANGE = re.compile(r"\s*(\d+)\s*[:-]\s*(\d+)\s*")


def filled(
    row: TableRow, fields: dict[str, Any], kind: str, fill: Callable[[Mapping[str, Any], dict[str, Any]], None]
) -> TableRow:
    """A row of our own from a record of another `kind`. One with a fault keeps the fields that it had by then."""
    fault = row.fault
    try:
        with files.shaped_like(kind):
            if row.fields or not fault:
                fill(row.fields, fields)
    except InvalidInput as error:
        fault = fault or fault_of(error)
    return TableRow(row.place, {name: value for name, value in fields.items() if value is not None}, fault)


def ranking(strengths: Sequence[float | None]) -> list[list[int]]:
    """The indices that have a strength, strongest first, with equal ones tied."""
    ties: dict[float, list[int]] = {}
    for index, strength in enumerate(strengths):
        if strength is not None:
            ties.setdefault(strength, []).append(index)
    return [ties[strength] for strength in sorted(ties, reverse=True)]


def from_weights(given: Any, words: int, field: str) -> dict[str, Any]:
    """Every word whose weight is not 0 is in the span. Unless all those are 1 or -1, their sizes rank them too."""
    if not isinstance(given, list) or len(given) != words:
        count = len(given) if isinstance(given, list) else "no list of"
        raise InvalidInput(f"it has {count} numbers for {words} words; give one for each, or give `words`", field=field)
    weights = [as_number(weight, field) if isinstance(weight, str) else weight for weight in given]
    if not all(isinstance(weight, int | float) and abs(weight) < math.inf for weight in weights):
        raise InvalidInput("each must be a number", field=field)
    sizes = [abs(weight) for weight in weights]
    span = [index for index, size in enumerate(sizes) if size]
    return {"span": span} | ({} if set(sizes) <= {0, 1} else {"rank": ranking([size or None for size in sizes])})


def from_ranges(given: Any) -> list[dict[str, Any]]:
    """Each is [3, 7], "3:7" or {"start": 3, "end": 7}."""
    ranges = []
    for entry in given if isinstance(given, list) else [given]:
        if isinstance(entry, str) and (found := _RANGE.fullmatch(entry)):
            entry = [int(found[1]), int(found[2])]
        if isinstance(entry, list | tuple) and len(entry) == 2:
            entry = {"start": entry[0], "end": entry[1]}
        if not isinstance(entry, dict):
            raise InvalidInput(f"{quote_some([str(entry)])} is no range; write [3, 7] or 3:7", field="ranges")
        ranges.append(entry)
    return ranges


def located(
    text: str, start: int, end: int, *, quote: str | None = None, units: Sequence[SpanUnit] = CODE_POINTS_FIRST
) -> dict[str, int]:
    """A range in code points, from an annotation tool's.

    Tools count an emoji as one or as several, and a CRLF as one or two. Where that matters, the `quote` decides, or
    else the first of the `units` in which the range is one that a person would mark.
    """
    if len(text) > MOST_CHARACTERS:
        raise too_long("text")
    if not (type(start) is type(end) is int and 0 <= start < end):
        raise InvalidInput(f"{start!r} to {end!r} is no range of characters")
    counts = [(unit, crlf) for crlf in (False, True) for unit in units]
    readings = list(dict.fromkeys(_recounted(text, start, end, *count) for count in counts))
    possible = [reading for reading in readings if reading]
    if quote is not None:  # Label Studio writes a line break in its quote as a backslash and an n.
        quotes = _plain(quote), _plain(_breaks(quote))
        fitting = [reading for reading in possible if _plain(text[slice(*reading)]) in quotes]
        fitting.sort(key=lambda reading: text[slice(*reading)] != quote)
    elif len(readings) > 1:
        counted = CountedText((text,))
        fitting = [reading for reading in possible if not counted.is_odd("character", reading)]
        fitting = fitting or [reading for reading in possible[:1] if is_punctuation(text[slice(*reading)])]
    else:
        fitting = possible
    if fitting:
        return {"start": fitting[0][0], "end": fitting[0][1]}
    if quote is not None:
        cause = f"are {quote_some([text[start:end]])} in the text, and not {quote_some([quote])}"
    elif possible:
        cause = "cut a word, however the emoji and line breaks before them are counted"
    else:
        cause = f"lie outside the text's {len(text)}"
    raise InvalidInput(f"the characters {start} to {end} {cause}")


def _recounted(text: str, start: int, end: int, unit: SpanUnit, crlf_is_one: bool) -> tuple[int, int] | None:
    if text.isascii() and "\r" not in text:
        return (start, end) if end <= len(text) else None
    if unit == "grapheme":
        points = dict(enumerate([0, *(cluster_end for _, cluster_end in clusters(text))]))
    else:
        widths = (
            0 if crlf_is_one and text.startswith("\r\n", at) else 1 + (unit == "utf16" and character > "\uffff")
            for at, character in enumerate(text)
        )
        points = {}
        for point, offset in enumerate(accumulate(widths, initial=0)):
            points.setdefault(offset, point)
    return (points[start], points[end]) if start in points and end in points else None


def _plain(text: str) -> str:
    """A browser collapses the blanks of what it quotes, and trims them."""
    return " ".join(text.split())


def _breaks(quote: str) -> str:
    return quote.replace("\\n", "\n")
