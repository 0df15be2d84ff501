"""The inputs that one graph takes for a call, beyond the tokens and their lanes. `bundles.graphs` declares them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Ints
from whyword.backends.onnx.devices import Device
from whyword.backends.onnx.packing import NO_ROW, SHORTEST_LANE, TokenRow, pack, pack_without_lanes
from whyword.bundles.row_lengths import LONG_ROW

_Arrays = dict[str, NDArray[Any]]

_BLOCKS_OF_KEYS = 3
_EACH_HEAD_ALONE = np.array([-1, 1])
_ALL_HEADS_TOGETHER = np.array([1, -1])


def packed_inputs(rows: Sequence[TokenRow], wanted: Collection[str], *, device: Device, reach: int | None) -> _Arrays:
    """At least those of the `wanted` inputs that the rows decide. `reach` is that of the model's local attention."""
    inputs: _Arrays = {}
    if "offsets" in wanted:
        inputs |= pack_without_lanes(rows)
    if "slots" in wanted or "local_key_slots" in wanted:
        inputs |= pack(rows, multiple=device.lane_multiple)
    if "local_key_slots" in wanted:
        assert reach is not None
        inputs |= local_lanes(inputs, reach)
    if "distances" in wanted:
        lane_count, lane_length = inputs["slots"].shape
        inputs |= _distances(lane_length, copies=1 if device.broadcasts_products else lane_count)
    if "row_tokens" in wanted:
        inputs |= _tokens_by_row(rows)
    if "head_groups" in wanted:
        is_long = any(row.size > LONG_ROW for row in rows)
        inputs["is_long"] = np.array([is_long])
        inputs["head_groups"] = _EACH_HEAD_ALONE if is_long else _ALL_HEADS_TOGETHER
    return inputs


def local_lanes(packed: _Arrays, reach: int) -> _Arrays:
    """Lanes for attention that sees `reach` tokens to either side, from those that `pack` gave.

    All slots are cut into blocks of at least that length. A block of queries has itself and its two neighbours as its
    keys. Lanes that are no longer than those serve as they are.
    """
    block = max(SHORTEST_LANE, reach + -reach % SHORTEST_LANE)
    if packed["slots"].shape[1] <= _BLOCKS_OF_KEYS * block:
        queries = _named("local_query_", packed["slots"], packed["owners"], packed["places"])
        return queries | _named("local_key_", packed["slots"], packed["owners"], packed["places"][:, None])

    padding = (0, -packed["slots"].size % block)
    slots = np.pad(packed["slots"].ravel(), padding).reshape(-1, block)
    owners = np.pad(packed["owners"].ravel(), padding, constant_values=NO_ROW).reshape(-1, block)
    queries = _named("local_query_", slots, owners, packed["places"])

    # The last block is the first one's neighbour, so that every token lies in three lanes. It is out of reach.
    def with_neighbours(by_block: Ints) -> Ints:
        return np.hstack([np.roll(by_block, 1, axis=0), by_block, np.roll(by_block, -1, axis=0)])

    slot_numbers = np.arange(slots.size).reshape(slots.shape)
    copies_of_slot = np.argsort(with_neighbours(slot_numbers), axis=None).reshape(-1, _BLOCKS_OF_KEYS)
    key_places = np.sort(copies_of_slot[packed["places"]])
    return queries | _named("local_key_", with_neighbours(slots), with_neighbours(owners), key_places)


def _named(prefix: str, slots: Ints, owners: Ints, places: Ints) -> _Arrays:
    lanes = {"slots": slots, "owners": owners, "places": places, "slot_count": np.array([slots.size])}
    return {prefix + name: array for name, array in lanes.items()}


def _distances(lane_length: int, *, copies: int) -> _Arrays:
    """Each distance by which a query can follow a key in a lane, and for each such pair the index of its own."""
    slots = np.arange(lane_length, dtype=np.int32)
    farthest = lane_length - 1
    distances = np.tile(np.arange(-farthest, farthest + 1), (copies, 1))
    return {"distances": distances, "distance_indices": slots[:, None] - slots + np.int32(farthest)}


def _tokens_by_row(rows: Sequence[TokenRow]) -> _Arrays:
    """For a head that reads the mean of each row."""
    lengths = np.array([row.size for row in rows])
    is_row_token = np.arange(lengths.max()) < lengths[:, None]
    row_tokens = np.zeros(is_row_token.shape, np.int64)
    row_tokens[is_row_token] = np.arange(lengths.sum())
    row_of_token = np.arange(len(rows)).repeat(lengths)
    return {"row_tokens": row_tokens, "is_row_token": is_row_token.astype(np.float32), "row_of_token": row_of_token}
