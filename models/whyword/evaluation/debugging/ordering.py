"""Merging lists so that the start of the result has the first items of each."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def in_turns(*lists: Sequence[Item]) -> list[Item]:
    """The first item of each list, then the second of each, and so on. No item may be None."""
    return [item for turn in zip_longest(*lists) for item in turn if item is not None]
