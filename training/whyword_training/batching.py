"""`itertools.batched`, which Python has only from 3.12 on."""

from collections.abc import Sequence
from typing import TypeVar

Element = TypeVar("Element")


def batched(elements: Sequence[Element], size: int) -> list[list[Element]]:
    """Consecutive lists of `size` elements. The last may be shorter."""
    return [list(elements[start : start + size]) for start in range(0, len(elements), size)]
