"""Rows of tokens into the inputs of one model call."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Ints

LANE = 16
"""A lane's least length. Attention costs its square, so a lane is otherwise as short as the longest row allows."""


class TokenRow(NamedTuple):
    """One input of the model, control tokens included."""

    ids: tuple[int, ...]
    types: tuple[int, ...]
    asked: tuple[int, int] | None = None
    """For a masked language model: a masked position, and the token whose log-probability there is wanted."""

    @property
    def size(self) -> int:
        return len(self.ids)


def pack(rows: Sequence[TokenRow], *, multiple: int = 1) -> dict[str, Ints]:
    """The inputs of the packed graph. Within a lane, a row starts at a `multiple` of slots, which must divide `LANE`.

    `slots` is the token in each slot of each lane, `owners` its row (-1 for an empty slot), `places` the slot of
    each token, and `firsts` the token of each row that the head reads: the first, or the one that is asked for.
    """
    inputs, lengths = _end_to_end(rows)
    widths = (lengths + -lengths % multiple).tolist()
    lane = max(max(widths), min(sum(widths), LANE))

    starts, slot = [], 0
    for width in widths:
        if slot % lane + width > lane:
            slot += -slot % lane
        starts.append(slot)
        slot += width
    places = np.array(starts, np.int64).repeat(lengths) + inputs["position_ids"]
    slots = np.zeros(slot + -slot % lane, np.int64)
    owners = np.full_like(slots, -1)
    slots[places] = np.arange(len(places))
    owners[places] = np.arange(len(rows)).repeat(lengths)
    return inputs | {"slots": slots.reshape(-1, lane), "owners": owners.reshape(-1, lane), "places": places}


def pack_without_lanes(rows: Sequence[TokenRow]) -> dict[str, NDArray[np.integer]]:
    """The inputs of the float16 graph: the tokens and `firsts` as in `pack`, and two for `PackedMultiHeadAttention`.

    `bounds`, [rows + 1], is where each row starts and the last one ends. `offsets`, [rows, longest], lists where
    each token would lie if the rows were padded, and then where the padding would.
    """
    inputs, lengths = _end_to_end(rows)
    bounds = np.zeros(len(rows) + 1, np.int32)
    bounds[1:] = lengths.cumsum()
    is_padding = np.arange(lengths.max()) >= lengths[:, None]
    offsets = np.concatenate([np.flatnonzero(~is_padding), np.flatnonzero(is_padding)], dtype=np.int32)
    return {**inputs, "bounds": bounds, "offsets": offsets.reshape(is_padding.shape)}


def pad(rows: Sequence[TokenRow], *, pad_id: int) -> dict[str, Ints]:
    """The inputs of a graph that torch exported, each [rows, longest]."""
    ids = np.full((len(rows), max(len(row.ids) for row in rows)), pad_id, np.int64)
    types, present = np.zeros_like(ids), np.zeros_like(ids)
    for index, row in enumerate(rows):
        filled = index, slice(len(row.ids))
        ids[filled], types[filled], present[filled] = row.ids, row.types, 1
    return {"input_ids": ids, "attention_mask": present, "token_type_ids": types} | _asked(rows)


def _end_to_end(rows: Sequence[TokenRow]) -> tuple[dict[str, Ints], Ints]:
    """The inputs that do not depend on how attention keeps the rows apart, and the rows' lengths."""
    ids: list[int] = []
    types: list[int] = []
    ends = []
    for row in rows:
        ids += row.ids
        types += row.types
        ends.append(len(ids))
    starts = np.array([0, *ends[:-1]], np.int64)
    lengths = np.array(ends, np.int64) - starts
    asked = _asked(rows)
    inputs = {
        "token_ids": _as_array(ids),
        "type_ids": _as_array(types) if any(types) else np.zeros(len(ids), np.int64),
        "position_ids": np.arange(len(ids), dtype=np.int64) - starts.repeat(lengths),
        "firsts": starts + asked["at"] if asked else starts,
    }
    return asked | inputs, lengths


def _as_array(values: list[int]) -> Ints:
    """struct reads Python's integers twice as fast as numpy does."""
    array = np.empty(len(values), np.int64)
    struct.pack_into(f"{len(values)}q", array.data, 0, *values)
    return array


def _asked(rows: Sequence[TokenRow]) -> dict[str, Ints]:
    if rows[0].asked is None:
        return {}
    return dict(zip(("at", "wanted"), np.array([row.asked for row in rows], np.int64).T.copy(), strict=True))
