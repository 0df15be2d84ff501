"""Attention in plain operators, over lanes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from whyword.bundles.graphs.lanes import Lanes
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.writer import Graph

ATTENTION_PARTS = ("query", "key", "value")
ROW_OF_DISTANCE = "row_of_distance"
"""The weight that says which row of a table by distance a query reads for a key, [2 * window - 1].

It runs from the farthest key after the query to the farthest before it.
"""

_AXIS_OF_KEYS = -1
_AXIS_OF_QUERIES = -2


@dataclass(frozen=True, kw_only=True)
class Attention:
    """How one layer attends."""

    scale: float
    """What the product of a query and a key is multiplied by."""
    is_local: bool = False
    """Whether a token sees only those within the shape's `reach`."""
    rotation: str | None = None
    """For rotary positions, the name of the weights `.cos` and `.sin`, each [window, head_size / 2]."""
    distance_keys: str | None = None
    """The name of a table by distance, [rows, width]. A query's product with its row is added to the score."""
    distance_queries: str | None = None
    """The same for a key's product. Neither goes with `is_local`."""

    @property
    def is_plain(self) -> bool:
        """Whether a fused operator can do all that follows the rotation."""
        return not (self.is_local or self.distance_keys or self.distance_queries)


class Projections(NamedTuple):
    """A layer's inputs to attention."""

    query: str
    key: str
    value: str


class HeadGroup(NamedTuple):
    """What a group of heads attends with, in lanes. The slots of a table by distance are the distances."""

    query: str
    key: str
    value: str
    distance_keys: str | None = None
    distance_queries: str | None = None


class LaneAttention:
    """One layer's attention, from its `projections`, each [tokens, width], which have the type `element_type`."""

    def __init__(
        self,
        graph: Graph,
        shape: Shape,
        attention: Attention,
        projections: Projections,
        *,
        element_type: int = TensorProto.FLOAT,
    ) -> None:
        self._graph = graph
        self._shape = shape
        self._element_type = element_type
        self.scale = attention.scale
        self.projections = projections
        self.lanes = lanes = Lanes(graph, shape, is_local=attention.is_local)
        self.bias = self._typed(lanes.bias())
        """[lanes, queries, keys]. It may be added to before anything is computed."""

        self._in_lanes = {
            "query": lanes.to_lanes(projections.query, lanes.queries.token_of_slot),
            "key": lanes.to_lanes(projections.key, lanes.keys.token_of_slot),
            "value": lanes.to_lanes(projections.value, lanes.keys.token_of_slot),
        }
        if attention.distance_keys:
            self._in_lanes["distance_keys"] = self._by_distance(attention.distance_keys)
        if attention.distance_queries:
            self._in_lanes["distance_queries"] = self._by_distance(attention.distance_queries)

    def output(self) -> str:
        """[tokens, width], before the heads are mixed."""
        (attended,) = self.for_each_group(lambda group: [self.attended(group)])
        return self.lanes.to_tokens(attended, self.lanes.queries)

    def for_each_group(self, step: Callable[..., list[str]], *by_token: str) -> list[str]:
        """Call `step` with a `HeadGroup`, and each further value [tokens, width] in the queries' lanes.

        Its results are in lanes.
        """
        further = [self.lanes.to_lanes(value, self.lanes.queries.token_of_slot) for value in by_token]
        own_count = len(self._in_lanes)

        def named_step(*values: str) -> list[str]:
            group = HeadGroup(**dict(zip(self._in_lanes, values[:own_count], strict=True)))
            return step(group, *values[own_count:])

        values = [*self._in_lanes.values(), *further]
        return list(self.lanes.for_each_group(named_step, *values, element_type=self._element_type))

    def attended(self, group: HeadGroup) -> str:
        """[heads, lanes, queries, head_size]."""
        return self._graph.op("MatMul", self.weights(group), group.value)

    def weights(self, group: HeadGroup) -> str:
        """[heads, lanes, queries, keys]. A query's weights add up to 1."""
        graph = self._graph
        products = graph.op("MatMul", group.query, self.transposed(group.key))
        scores = graph.op("Mul", products, self._typed(graph.constant(self.scale)))
        if group.distance_keys:
            by_distance = self._queries_by_distance(group.query, group.distance_keys)
            picked = graph.op("GatherElements", by_distance, self._distance_indices(group), axis=_AXIS_OF_KEYS)
            scores = graph.op("Add", scores, picked)
        if group.distance_queries:
            by_distance = self._keys_by_distance(group.key, group.distance_queries)
            picked = graph.op("GatherElements", by_distance, self._distance_indices(group), axis=_AXIS_OF_QUERIES)
            scores = graph.op("Add", scores, picked)
        return graph.op("Softmax", graph.op("Add", scores, self.bias), axis=-1)

    def back_through_distances(self, group: HeadGroup, grad_scores: str) -> tuple[list[str], list[str]]:
        """The terms that the tables by distance add to the gradient of the queries, and to that of the keys."""
        graph = self._graph
        of_queries = []
        of_keys = []
        if group.distance_keys:
            grad_by_distance = self._spread_by_distance(group, grad_scores, axis=_AXIS_OF_KEYS)
            of_queries.append(graph.op("MatMul", grad_by_distance, group.distance_keys))
        if group.distance_queries:
            grad_by_distance = self._spread_by_distance(group, grad_scores, axis=_AXIS_OF_QUERIES)
            of_keys.append(graph.op("MatMul", self.transposed(grad_by_distance), group.distance_queries))
        return of_queries, of_keys

    def transposed(self, of_a_group: str) -> str:
        """With the last two of its four axes swapped."""
        return self._graph.op("Transpose", of_a_group, perm=[0, 1, 3, 2])

    def _by_distance(self, table: str) -> str:
        """The table's rows for the distances that the call's lanes have."""
        graph = self._graph
        farthest = self._shape.window - 1
        # A lane's empty slots can make it longer than the window.
        limits = [graph.constant(limit, np.int64) for limit in (-farthest, farthest)]
        distances = graph.op("Clip", self._distances(), *limits)
        row_of_distance = graph.op("Cast", graph.weight(ROW_OF_DISTANCE), to=TensorProto.INT64)
        rows = graph.op("Gather", row_of_distance, graph.op("Add", distances, graph.ints(farthest)))
        return self.lanes.to_lanes(self._typed(graph.weight(table)), rows)

    def _distances(self) -> str:
        """[1 or lanes, distances]: the same in each lane."""
        return self._graph.input("distances", ["distance_lanes", "distances"])

    def _queries_by_distance(self, query: str, table: str) -> str:
        """[heads, lanes, queries, distances]."""
        return self._graph.op("MatMul", query, self.transposed(table))

    def _keys_by_distance(self, key: str, table: str) -> str:
        """[heads, lanes, distances, keys]."""
        return self._graph.op("MatMul", table, self.transposed(key))

    def _distance_indices(self, group: HeadGroup) -> str:
        """[heads, lanes, queries, keys]: where each pair's distance stands among `distances`."""
        graph = self._graph
        of_one_lane = graph.input("distance_indices", ["lane", "lane"], TensorProto.INT32)
        return graph.op("Expand", of_one_lane, graph.op("Shape", self._one_by_slot(group)))

    def _one_by_slot(self, group: HeadGroup) -> str:
        """Any value of the shape [heads, lanes, lane, 1]."""
        graph = self._graph
        return graph.op("Slice", group.query, graph.ints(0), graph.ints(1), graph.ints(-1))

    def _spread_by_distance(self, group: HeadGroup, by_pair: str, *, axis: int) -> str:
        """The way back through picking each pair's distance, which then takes the place of the `axis`.

        To take the shape from the products by distance would keep those of every layer in memory.
        """
        graph = self._graph
        zero_by_distance = graph.op("ConstantOfShape", graph.op("Shape", self._distances()))
        by_slot = self._one_by_slot(group)
        if axis == _AXIS_OF_KEYS:
            zero_by_distance = graph.op("Unsqueeze", zero_by_distance, graph.ints(_AXIS_OF_QUERIES))
        else:
            zero_by_distance = graph.op("Unsqueeze", zero_by_distance, graph.ints(_AXIS_OF_KEYS))
            # ONNX Runtime would work out the shape of a transpose on the CPU.
            by_slot = graph.op("Unsqueeze", graph.op("Squeeze", by_slot, graph.ints(-1)), graph.ints(_AXIS_OF_QUERIES))
        zeros = graph.op("Expand", zero_by_distance, graph.op("Shape", by_slot))
        return graph.op("ScatterElements", zeros, self._distance_indices(group), by_pair, axis=axis)

    def _typed(self, in_float32: str) -> str:
        if self._element_type == TensorProto.FLOAT:
            return in_float32
        return self._graph.op("Cast", in_float32, to=self._element_type)
