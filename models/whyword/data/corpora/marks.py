"""Masks, weights and ranges, as the marks of a rationale."""

import math
import re
from collections.abc import Sequence
from typing import Any

from whyword.data.tables import as_number
from whyword.errors import InvalidInput
from whyword.schema import quote_some

_RANGE = re.compile(r"\s*(?P<start>\d+)\s*[:-]\s*(?P<end>\d+)\s*")


def ranking(strengths: Sequence[float]) -> list[list[int]]:
    """The indices whose strength is not 0, strongest first, with equal ones tied."""
    ties: dict[float, list[int]] = {}
    for index, strength in enumerate(strengths):
        if strength != 0:
            ties.setdefault(strength, []).append(index)
    return [ties[strength] for strength in sorted(ties, reverse=True)]


def from_weights(weights: Any, word_count: int, field: str) -> dict[str, Any]:
    """The rationale that a list with a number for each word stands for. `field` is the column to blame.

    Every word whose weight is not 0 is in the span. Unless all those are 1 or -1, their sizes rank them too.
    """
    if not isinstance(weights, list) or len(weights) != word_count:
        count = len(weights) if isinstance(weights, list) else "no list of"
        raise InvalidInput(
            f"it has {count} numbers for {word_count} words; give one for each, or give `words`", field=field
        )
    numbers = [as_number(weight, field) if isinstance(weight, str) else weight for weight in weights]
    if not all(isinstance(number, int | float) and abs(number) < math.inf for number in numbers):
        raise InvalidInput("each must be a number", field=field)
    sizes = [abs(number) for number in numbers]
    span = [index for index, size in enumerate(sizes) if size]
    is_mask = set(sizes) <= {0, 1}
    if is_mask:
        return {"span": span}
    return {"span": span, "rank": ranking(sizes)}


def from_ranges(ranges: Any) -> list[dict[str, Any]]:
    """One range or a list of them, as objects. Each is written as [3, 7], "3:7" or {"start": 3, "end": 7}."""
    entries = ranges if isinstance(ranges, list) else [ranges]
    return [_as_range(entry) for entry in entries]


def _as_range(entry: Any) -> dict[str, Any]:
    if isinstance(entry, dict):
        return entry
    if isinstance(entry, list | tuple) and len(entry) == 2:
        start, end = entry
        return {"start": start, "end": end}
    bounds = _RANGE.fullmatch(entry) if isinstance(entry, str) else None
    if bounds is None:
        raise InvalidInput(f"{quote_some([str(entry)])} is no range; write [3, 7] or 3:7", field="ranges")
    return {"start": int(bounds["start"]), "end": int(bounds["end"])}
