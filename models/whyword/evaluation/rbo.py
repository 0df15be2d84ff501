"""Extrapolated rank-biased overlap, in plain Python, so that a light install has it too."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import accumulate

from whyword.errors import InvalidInput

Ranking = Sequence[Hashable | Sequence[Hashable]]
_Depths = tuple[int, int]
"""The first and the last depth of an item's tie group."""


def rbo_ext(a: Ranking, b: Ranking, p: float = 0.68) -> float:
    """How alike two rankings are, from 0 (disjoint) to 1, with the most weight at the top.

    The rankings may differ in length and items; an inner list is a tie. This is equation 32 of Webber, Moffat and
    Zobel 2010, with ties as in variant a of Corsi and Urbano 2024: a tie is an order that is not known, so two equal
    rankings with a tie score below 1.
    """
    if not 0 < p < 1:
        raise InvalidInput(f"p must lie between 0 and 1, not {p}")
    short, long = sorted((_depths(a, "a"), _depths(b, "b")), key=len)
    overlap = _overlaps(short, long)
    # Past the end of the short list, its unseen items are taken to match as often as its seen ones did.
    rate = overlap[len(short)] / len(short)
    unmatched = Counter(depths for item, depths in long.items() if item not in short)
    group_at = {depth: group for group in set(long.values()) for depth in range(group[0], group[1] + 1)}
    unmatched_by = list(accumulate(unmatched[group_at[d]] * (group_at[d][0] == d) for d in range(1, len(long) + 1)))

    total = agreement = 0.0
    for depth in range(1, len(long) + 1):
        agreement = overlap[depth] / depth
        if depth > len(short):
            group = group_at[depth]
            mean_share = 1 - unmatched[group] * (1 - _share(group, depth)) / unmatched_by[depth - 1]
            agreement += rate * (depth - len(short)) * mean_share / depth
        total += (1 - p) * p ** (depth - 1) * agreement
    return min(1.0, round(total + agreement * p ** len(long), 15))


def _depths(ranking: Ranking, name: str) -> dict[Hashable, _Depths]:
    depths: dict[Hashable, _Depths] = {}
    for entry in ranking:
        tie = list(entry) if isinstance(entry, list | tuple | set | frozenset) else [entry]
        group = len(depths) + 1, len(depths) + len(tie)
        for item in tie:
            if not isinstance(item, Hashable):
                raise InvalidInput(f"{name}: a tie cannot hold {item!r}")
            if item in depths:
                raise InvalidInput(f"{name}: {item!r} is ranked twice")
            depths[item] = group
    if not depths:
        raise InvalidInput(f"{name}: a ranking needs at least one item")
    return depths


def _share(group: _Depths, depth: int) -> float:
    """The chance that an item of the group lies within `depth`."""
    return min(1.0, max(0.0, (depth - group[0] + 1) / (group[1] - group[0] + 1)))


def _overlaps(short: dict[Hashable, _Depths], long: dict[Hashable, _Depths]) -> list[float]:
    """The expected number of common items within each depth, from depth 0.

    At any depth, at most one group of each ranking is partly within it. So it is enough to count the common items
    by whether their group is that one or lies wholly within, in either ranking.
    """
    beyond = len(long) + 1
    changes = {(in_short, in_long): [0] * (beyond + 1) for in_short in (False, True) for in_long in (False, True)}
    for (one, other), count in Counter((short[item], long[item]) for item in short if item in long).items():
        for (whole_in_short, whole_in_long), change in changes.items():
            short_from, short_to = (one[1], beyond) if whole_in_short else one
            long_from, long_to = (other[1], beyond) if whole_in_long else other
            first, end = max(short_from, long_from), min(short_to, long_to)
            if first < end:
                change[first] += count
                change[end] -= count

    short_shares, long_shares = _open_shares(short, beyond), _open_shares(long, beyond)
    overlaps = [0.0] * beyond
    for (whole_in_short, whole_in_long), change in changes.items():
        for depth, count in enumerate(accumulate(change[:beyond])):
            if count:
                short_share = 1 if whole_in_short else short_shares[depth]
                long_share = 1 if whole_in_long else long_shares[depth]
                overlaps[depth] += count * short_share * long_share
    return overlaps


def _open_shares(ranking: dict[Hashable, _Depths], length: int) -> list[float]:
    """For each depth from 0, the share of the group that is only partly within it."""
    shares = [0.0] * length
    for group in set(ranking.values()):
        for depth in range(*group):
            shares[depth] = _share(group, depth)
    return shares
