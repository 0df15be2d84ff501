"""Rows of tokens into the inputs of one model call."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from whyword.arrays import Ints

LANE = 16
"""A lane's least length. Attention costs its square, so a lane is otherwise as short as the longest row allows."""


class Row(NamedTuple):
    """One input of the model, control tokens included."""

    ids: tuple[int, ...]
    types: tuple[int, ...]
    asked: tuple[int, int] | None = None
    """For a masked language model: a masked position, and the token whose log-probability there is wanted."""


def count_tokens(rows: Iterable[Row]) -> int:
    return sum(len(row.ids) for row in rows)


class Call:
    """The rows of one model call, as they are added. The first row always fits."""

    def __init__(self, budget: int, *, padded: bool) -> None:
        self.budget, self._padded = budget, padded
        self._longest = 0
        self.rows: list[Row] = []
        self.tokens = 0

    def add(self, row: Row) -> bool:
        """Add the row if the call then stays within its budget of tokens."""
        longest = max(self._longest, len(row.ids))
        size = longest * (len(self.rows) + 1) if self._padded else self.tokens + len(row.ids)
        if self.rows and size > self.budget:
            return False
        self.rows.append(row)
        self.tokens += len(row.ids)
        self._longest = longest
        return True


def split_calls(rows: Sequence[Row], budget: int, *, padded: bool) -> Iterator[list[int]]:
    """The rows' indices, call by call. Rows of like length go together."""
    call, members = Call(budget, padded=padded), list[int]()
    for index in sorted(range(len(rows)), key=lambda index: -len(rows[index].ids)):
        if not call.add(rows[index]):
            yield members
            call, members = Call(budget, padded=padded), []
            call.add(rows[index])
        members.append(index)
    if members:
        yield members


def pack(rows: Sequence[Row], *, multiple: int = 1) -> dict[str, Ints]:
    """The inputs of the packed graph. Within a lane, a row starts at a `multiple` of slots, which must divide `LANE`.

    `slots` is the token in each slot of each lane, `owners` its row (-1 for an empty slot), `places` the slot of
    each token, and `firsts` the token of each row that the head reads: the first, or the one that is asked for.
    """
    lengths = np.array([len(row.ids) for row in rows], np.int64)
    firsts = np.cumsum(lengths) - lengths
    total = int(lengths.sum())
    widths = -(-lengths // multiple) * multiple
    lane = max(int(widths.max()), min(int(widths.sum()), LANE))

    starts, slot = [], 0
    for width in widths.tolist():
        if slot % lane + width > lane:
            slot += -slot % lane
        starts.append(slot)
        slot += width
    positions = np.arange(total, dtype=np.int64) - np.repeat(firsts, lengths)
    places = np.repeat(np.array(starts, np.int64), lengths) + positions
    slots = np.zeros(slot + -slot % lane, np.int64)
    owners = np.full_like(slots, -1)
    slots[places] = np.arange(total)
    owners[places] = np.repeat(np.arange(len(rows)), lengths)
    asked = _asked(rows)
    return asked | {
        "token_ids": np.fromiter(chain.from_iterable(row.ids for row in rows), np.int64, total),
        "type_ids": np.fromiter(chain.from_iterable(row.types for row in rows), np.int64, total),
        "position_ids": positions,
        "slots": slots.reshape(-1, lane),
        "owners": owners.reshape(-1, lane),
        "places": places,
        "firsts": firsts + asked.get("at", 0),
    }


def pad(rows: Sequence[Row], *, pad_id: int) -> dict[str, Ints]:
    """The inputs of a graph that torch exported, each [rows, longest]."""
    ids = np.full((len(rows), max(len(row.ids) for row in rows)), pad_id, np.int64)
    types, present = np.zeros_like(ids), np.zeros_like(ids)
    for index, row in enumerate(rows):
        filled = index, slice(len(row.ids))
        ids[filled], types[filled], present[filled] = row.ids, row.types, 1
    return {"input_ids": ids, "attention_mask": present, "token_type_ids": types} | _asked(rows)


def _asked(rows: Sequence[Row]) -> dict[str, Ints]:
    if rows[0].asked is None:
        return {}
    return dict(zip(("at", "wanted"), np.array([row.asked for row in rows], np.int64).T.copy(), strict=True))
