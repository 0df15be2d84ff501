"""Choosing some of a corpus's rows."""

import hashlib
import heapq
from collections.abc import Hashable, Iterable

from whyword.errors import InvalidInput


def choose_ids(ids: Iterable[Hashable], count: int) -> set[str]:
    """The `count` ids whose digests come first, as texts.

    That is a random sample which is the same in every language and file order, and holds every smaller one.
    """
    if count < 1:
        raise InvalidInput(f"must be 1 or more, not {count}", field="subset")
    distinct_ids = set(map(str, ids))
    return set(heapq.nsmallest(count, distinct_ids, key=lambda name: hashlib.sha256(name.encode()).digest()))
