"""The lanes in which attention sees packed rows. `packing` makes the inputs that are declared here.

The tokens of all rows lie end to end, so no product with a weight ever sees padding. Attention alone works on lanes,
and a bias keeps a lane's rows apart. A value "in lanes" is [heads, lanes, lane, head_size]. In a model with long rows
it has a further first axis, of groups of heads, and `Lanes.for_each_group` hides that axis.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.writer import Graph

_BIAS_OF_UNSEEN_KEYS = -10_000.0  # Zero after a softmax.


class Slots(NamedTuple):
    """Where the tokens lie in lanes."""

    token_of_slot: str
    """[lanes, lane]. An empty slot has the first token."""
    row_of_slot: str
    """[lanes, lane]. Empty slots all have the row -1, so they attend to each other and no softmax is left empty."""
    slot_of_token: str
    """[tokens], counted through all lanes, or [tokens, copies] if a token lies in several."""
    slot_count: str
    """[1], of all lanes together."""
    has_copies: bool

    @classmethod
    def declare(cls, graph: Graph, prefix: str = "", *, has_copies: bool = False) -> "Slots":
        """As the inputs whose names start with `prefix`."""
        lane_axes = [f"{prefix}lanes", f"{prefix}lane"]
        return cls(
            token_of_slot=graph.input(f"{prefix}slots", lane_axes),
            row_of_slot=graph.input(f"{prefix}owners", lane_axes),
            slot_of_token=graph.input(f"{prefix}places", ["tokens", "copies"] if has_copies else ["tokens"]),
            slot_count=graph.input(f"{prefix}slot_count", [1]),
            has_copies=has_copies,
        )


class Lanes:
    """Global attention has its queries and keys in the same slots. Local attention has short lanes of queries.

    The lane of keys for such a lane holds its tokens and their neighbours, so the cost is linear in a row's length.
    """

    def __init__(self, graph: Graph, shape: Shape, *, is_local: bool = False) -> None:
        self._graph = graph
        self._shape = shape
        self._is_local = is_local
        if is_local:
            self.queries = Slots.declare(graph, "local_query_")
            self.keys = Slots.declare(graph, "local_key_", has_copies=True)
        else:
            self.queries = self.keys = Slots.declare(graph)

    def bias(self) -> str:
        """[lanes, queries, keys]: 0 where a query sees a key, and far below elsewhere."""
        graph = self._graph
        is_seen = graph.op("Equal", self._by_query(self.queries.row_of_slot), self.by_key(self.keys.row_of_slot))
        if self._is_local:
            offsets = graph.op("Sub", self._by_query(self.queries.token_of_slot), self.by_key(self.keys.token_of_slot))
            is_near = graph.op("LessOrEqual", graph.op("Abs", offsets), graph.constant(self._shape.reach, np.int64))
            is_seen = graph.op("And", is_seen, is_near)
        return graph.op("Where", is_seen, graph.constant(0), graph.constant(_BIAS_OF_UNSEEN_KEYS))

    def by_key(self, by_slot: str) -> str:
        """[lanes, keys] to [lanes, 1, keys]."""
        return self._graph.op("Unsqueeze", by_slot, self._graph.ints(1))

    def to_lanes(self, by_token: str, token_of_slot: str) -> str:
        """[tokens, width] into lanes, by one gather: a head's vector has the index token * heads + head."""
        graph = self._graph
        heads = self._grouped_head_numbers() if self._shape.has_long_rows else self._head_numbers()
        first_heads = graph.op("Mul", token_of_slot, graph.ints(self._shape.heads))
        indices = graph.op("Add", first_heads, graph.op("Unsqueeze", heads, graph.ints(-2, -1)))
        head_vectors = graph.op("Reshape", by_token, graph.ints(-1, self._shape.head_size))
        return graph.op("Gather", head_vectors, indices)

    def to_tokens(self, in_lanes: str, slots: Slots, *, head_size: int | None = None) -> str:
        """From lanes to [tokens, heads * head_size], with a token's copies added up. Empty slots are dropped."""
        graph = self._graph
        head_size = head_size or self._shape.head_size
        head_starts = graph.op("Mul", self._head_numbers(), slots.slot_count)  # [heads]
        indices = graph.op("Add", graph.op("Unsqueeze", slots.slot_of_token, graph.ints(-1)), head_starts)
        head_vectors = graph.op("Reshape", in_lanes, graph.ints(-1, head_size))
        by_token = graph.op("Gather", head_vectors, indices)
        if slots.has_copies:
            by_token = graph.op("ReduceSum", by_token, graph.ints(1))
        return graph.op("Reshape", by_token, graph.ints(-1, self._shape.heads * head_size))

    def for_each_group(self, step: Callable[..., list[str]], *in_lanes: str, element_type: int) -> Sequence[str]:
        """Apply `step` to values in lanes. Groups take turns, so that only one group's scores are in memory."""
        if not self._shape.has_long_rows:
            return step(*in_lanes)
        return self._graph.scan(step, in_lanes, element_type=element_type)

    def _by_query(self, by_slot: str) -> str:
        """[lanes, queries] to [lanes, queries, 1]."""
        return self._graph.op("Unsqueeze", by_slot, self._graph.ints(2))

    def _grouped_head_numbers(self) -> str:
        """[groups, heads of a group]."""
        graph = self._graph
        with graph.outside_of_branches():
            return graph.op("Reshape", self._head_numbers(), graph.input("head_groups", [2]))

    def _head_numbers(self) -> str:
        return self._graph.constant(np.arange(self._shape.heads), np.int64)
