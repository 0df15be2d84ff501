"""Rows of tokens into the inputs of one model call.

A packed graph takes its rows end to end, with no padding. Only attention needs a rectangle: for it the tokens are
laid into lanes, [lanes, slots], in which short rows stand side by side.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Floats, Ints

SHORTEST_LANE = 16
"""Attention costs the square of a lane's length, so a lane is otherwise as short as the longest row allows."""

NO_ROW = -1


class MaskedToken(NamedTuple):
    """What a masked language model is asked: the log-probability of a token at a masked position."""

    position: int
    token_id: int


class TokenRow(NamedTuple):
    """One input of the model, control tokens included."""

    ids: tuple[int, ...]
    types: tuple[int, ...]
    asked: MaskedToken | None = None

    @property
    def size(self) -> int:
        """Its number of tokens."""
        return len(self.ids)


def pack(rows: Sequence[TokenRow], *, multiple: int = 1) -> dict[str, Ints]:
    """The inputs of the packed graph. In a lane, a row starts at a `multiple` of slots, which divides `SHORTEST_LANE`.

    - `token_ids`, `type_ids` and `position_ids`, [tokens], are the rows end to end.
    - `firsts`, [rows], is the token of each row that the head reads: the first, or the one that is asked for.
    - `slots`, [lanes, slots], is the token in each slot, and `owners` is its row, or -1 for an empty slot.
    - `places`, [tokens], is the slot of each token, counted through all lanes, of which there are `slot_count`, [1].
    """
    inputs, lengths = _end_to_end(rows)
    widths = (lengths + -lengths % multiple).tolist()  # Rounded up to the multiple.
    lane_length = max(max(widths), min(sum(widths), SHORTEST_LANE))
    first_slots, slot_count = _lay_into_lanes(widths, lane_length)

    places = np.array(first_slots, np.int64).repeat(lengths) + inputs["position_ids"]
    slots = np.zeros(slot_count, np.int64)
    slots[places] = np.arange(len(places))
    owners = np.full(slot_count, NO_ROW, np.int64)
    owners[places] = np.arange(len(rows)).repeat(lengths)
    lanes = {"slots": slots.reshape(-1, lane_length), "owners": owners.reshape(-1, lane_length), "places": places}
    return inputs | lanes | {"slot_count": np.array([slot_count])}


def split_by_row(by_token: Floats, rows: Sequence[TokenRow]) -> list[Floats]:
    """A backward graph's output, [tokens, ...], as an array for each of the call's rows."""
    ends = np.cumsum([row.size for row in rows])
    return np.split(by_token, ends[:-1])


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
    longest = max(row.size for row in rows)
    ids = np.full((len(rows), longest), pad_id, np.int64)
    types = np.zeros_like(ids)
    attention_mask = np.zeros_like(ids)
    for index, row in enumerate(rows):
        ids[index, : row.size] = row.ids
        types[index, : row.size] = row.types
        attention_mask[index, : row.size] = 1
    return {"input_ids": ids, "attention_mask": attention_mask, "token_type_ids": types} | _asked_inputs(rows)


def _lay_into_lanes(widths: Sequence[int], lane_length: int) -> tuple[list[int], int]:
    """Each row's first slot, and the slots of all lanes together. A row that does not fit opens the next lane."""
    first_slots = []
    next_slot = 0
    lane_end = lane_length
    for width in widths:
        if next_slot + width > lane_end:
            next_slot = lane_end
            lane_end += lane_length
        first_slots.append(next_slot)
        next_slot += width
    return first_slots, lane_end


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
    asked = _asked_inputs(rows)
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


def _asked_inputs(rows: Sequence[TokenRow]) -> dict[str, Ints]:
    """For a masked language model: each row's masked position, and the token that is wanted there."""
    if rows[0].asked is None:
        return {}
    positions, token_ids = np.array([row.asked for row in rows], np.int64).T.copy()
    return {"at": positions, "wanted": token_ids}
