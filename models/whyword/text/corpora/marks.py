"""Masks, weights and other tools' character offsets, as the marks of a rationale."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema import quote_some
from whyword.text.corpora import files
from whyword.text.tables import Row, as_number
from whyword.text.words import split_words

_RANGE = re.compile(r"\s*(\d+)\s*[:-]\s*(\d+)\s*")


def filled(
    row: Row, fields: dict[str, Any], kind: str, fill: Callable[[Mapping[str, Any], dict[str, Any]], None]
) -> Row:
    """A row of our own from a record of another `kind`. One with a fault keeps the fields that it had by then."""
    fault = row.fault
    try:
        with files.shaped_like(kind):
            if row.fields or not fault:
                fill(row.fields, fields)
    except InvalidInput as error:
        fault = fault or error.message
    return Row(row.place, {name: value for name, value in fields.items() if value is not None}, fault)


def ranking(strengths: Sequence[float | None]) -> list[list[int]]:
    """The indices that have a strength, strongest first, with equal ones tied."""
    ties: dict[float, list[int]] = {}
    for index, strength in enumerate(strengths):
        if strength is not None:
            ties.setdefault(strength, []).append(index)
    return [ties[strength] for strength in sorted(ties, reverse=True)]


def from_weights(given: Any, words: Any, field: str) -> dict[str, Any]:
    """Every word of positive weight is in the span. Weights other than 0 and 1 also rank the words."""
    if not isinstance(words, list):
        raise InvalidInput(f"{field}: it needs `words`, the list that it counts in; --skip-columns passes over it")
    if not isinstance(given, list) or len(given) != len(words):
        count = len(given) if isinstance(given, list) else "no list of"
        raise InvalidInput(f"{field}: it has {count} numbers for {len(words)} words; give one for each")
    weights = [as_number(weight, field) if isinstance(weight, str) else weight for weight in given]
    if not all(isinstance(weight, int | float) and 0 <= weight < math.inf for weight in weights):
        raise InvalidInput(f"{field}: each must be a number from 0")
    span = [index for index, weight in enumerate(weights) if weight]
    return {"span": span} | ({} if set(weights) <= {0, 1} else {"rank": ranking([w or None for w in weights])})


def from_ranges(given: Any) -> list[dict[str, Any]]:
    """Each is [3, 7], "3:7" or {"start": 3, "end": 7}."""
    ranges = []
    for entry in given if isinstance(given, list) else [given]:
        if isinstance(entry, str) and (found := _RANGE.fullmatch(entry)):
            entry = [int(found[1]), int(found[2])]
        if isinstance(entry, list | tuple) and len(entry) == 2:
            entry = {"start": entry[0], "end": entry[1]}
        if not isinstance(entry, dict):
            raise InvalidInput(f"ranges: {quote_some([str(entry)])} is no range; write [3, 7] or 3:7")
        ranges.append(entry)
    return ranges


def located(text: str, start: int, end: int, *, quote: str | None = None, browser: bool = False) -> dict[str, int]:
    """A range in code points, from an annotation tool's.

    Tools that run in a browser may count an emoji as two and a CRLF as one. Where that matters, the `quote` decides,
    or else which count starts and ends at a word. `browser` says that the tool is known to count emoji so.
    """
    if not (type(start) is type(end) is int and 0 <= start < end):
        raise InvalidInput(f"{start!r} to {end!r} is no range of characters")
    counts = [(units, crlf) for crlf in (False, True) for units in (browser, not browser)]
    readings = list(dict.fromkeys(_recounted(text, start, end, *count) for count in counts))
    possible = [found for found in readings if found]
    if quote is not None:  # Label Studio writes a line break in its quote as a backslash and an n.
        fitting = [found for found in possible if _plain(text[slice(*found)]) in map(_plain, (quote, _breaks(quote)))]
    elif len(readings) > 1:
        edges = {edge for word in split_words([text]) for edge in word[1:]} | {0, len(text)}
        fitting = [found for found in possible if edges.issuperset(found)]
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


def _recounted(text: str, start: int, end: int, units: bool, crlf: bool) -> tuple[int, int] | None:
    if text.isascii() and "\r" not in text:
        return (start, end) if end <= len(text) else None
    widths = (
        0 if crlf and text.startswith("\r\n", at) else 1 + (units and character > "\uffff")
        for at, character in enumerate(text)
    )
    points: dict[int, int] = {}
    for point, offset in enumerate(accumulate(widths, initial=0)):
        points.setdefault(offset, point)
    return (points[start], points[end]) if start in points and end in points else None


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def _breaks(quote: str) -> str:
    return quote.replace("\\n", "\n")
