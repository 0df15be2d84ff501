"""Extrapolated rank-biased overlap, in plain Python, so that a light install has it too."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from whyword.errors import InvalidInput

Ranking = Sequence[Hashable | Sequence[Hashable]]
_TIE_TYPES = (list, tuple, set, frozenset)


class _Tie(NamedTuple):
    """The depths, from 1, that some tied items share. An item that is not tied is a tie of its own."""

    first: int
    last: int

    def share_within(self, depth: int) -> float:
        """The chance that one of its items lies within `depth`, which is one of its own depths."""
        return (depth - self.first + 1) / (self.last - self.first + 1)


_TieOfItem = dict[Hashable, _Tie]


def rbo_ext(a: Ranking, b: Ranking, p: float = 0.68) -> float:
    """How alike two rankings are, from 0 (disjoint) to 1, with the most weight at the top.

    The rankings may differ in length and items; an inner list is a tie. This is equation 32 of Webber, Moffat and
    Zobel 2010, with ties as in variant a of Corsi and Urbano 2024: a tie is an order that is not known, so two equal
    rankings with a tie score below 1.
    """
    if not 0 < p < 1:
        raise InvalidInput(f"p must lie between 0 and 1, not {p}")
    short, long = sorted((_ties_of_items(a, "a"), _ties_of_items(b, "b")), key=len)
    agreements = _agreements(short, long)
    total = 0.0
    for depths_above, agreement in enumerate(agreements):
        total += (1 - p) * p**depths_above * agreement
    past_the_end = agreements[-1] * p ** len(long)
    return min(1.0, round(total + past_the_end, 15))


def _ties_of_items(ranking: Ranking, argument: str) -> _TieOfItem:
    ties: _TieOfItem = {}
    for entry in ranking:
        items = entry if isinstance(entry, _TIE_TYPES) else [entry]
        tie = _Tie(len(ties) + 1, len(ties) + len(items))
        for item in items:
            if not isinstance(item, Hashable):
                raise InvalidInput(f"a tie cannot hold {item!r}", field=argument)
            if item in ties:
                raise InvalidInput(f"{item!r} is ranked twice", field=argument)
            ties[item] = tie
    if not ties:
        raise InvalidInput("a ranking needs at least one item", field=argument)
    return ties


def _agreements(short: _TieOfItem, long: _TieOfItem) -> list[float]:
    """For each depth of the long ranking, from 1, the expected share of the items within it that both rankings hold.

    Past the end of the short ranking, its unseen items are taken to match as often as its seen ones did.
    """
    overlaps = _overlaps(short, long)
    match_rate = overlaps[len(short)] / len(short)
    unmatched_counts = Counter(tie for item, tie in long.items() if item not in short)
    unmatched_so_far = 0
    agreements = []
    for depth, tie in enumerate(long.values(), start=1):
        unmatched_in_tie = unmatched_counts.get(tie, 0)
        if depth == tie.first:
            unmatched_so_far += unmatched_in_tie
        agreement = overlaps[depth] / depth
        if depth > len(short):
            unmatched_below = unmatched_in_tie * (1 - tie.share_within(depth))
            share_within = 1 - unmatched_below / unmatched_so_far
            agreement += match_rate * (depth - len(short)) * share_within / depth
        agreements.append(agreement)
    return agreements


def _overlaps(short: _TieOfItem, long: _TieOfItem) -> list[float]:
    """The expected number of common items within each depth, from depth 0.

    At any depth, at most one tie of each ranking is partly within it. So it is enough to count the common items in
    four cases, by whether their tie is that one or lies wholly within, in either ranking. The work is then linear.
    """
    beyond = len(long) + 1
    common_counts = Counter((tie, long[item]) for item, tie in short.items() if item in long)
    short_shares = _partial_shares(short, beyond)
    long_shares = _partial_shares(long, beyond)
    overlaps = [0.0] * beyond
    for is_whole_in_short, is_whole_in_long in product((False, True), repeat=2):
        count_changes = [0] * (beyond + 1)
        for (short_tie, long_tie), count in common_counts.items():
            short_from, short_to = (short_tie.last, beyond) if is_whole_in_short else short_tie
            long_from, long_to = (long_tie.last, beyond) if is_whole_in_long else long_tie
            start = max(short_from, long_from)
            end = min(short_to, long_to)
            if start < end:
                count_changes[start] += count
                count_changes[end] -= count
        for depth, count in enumerate(accumulate(count_changes[:beyond])):
            if count:
                short_share = 1 if is_whole_in_short else short_shares[depth]
                long_share = 1 if is_whole_in_long else long_shares[depth]
                overlaps[depth] += count * short_share * long_share
    return overlaps


def _partial_shares(ranking: _TieOfItem, length: int) -> list[float]:
    """For each depth from 0, the share within it of the tie that it cuts, or 0 if it cuts none."""
    shares = [0.0] * length
    for depth, tie in enumerate(ranking.values(), start=1):
        if depth < tie.last:
            shares[depth] = tie.share_within(depth)
    return shares
