"""A bundle's int8 graphs: made once, tried against float32, and cached."""

from dataclasses import dataclass
from typing import Any

from whyword.backends.onnx.graphs import GraphName


@dataclass(frozen=True)
class Trial:
    error: float
    speedup: float


class Int8Model:
    def serves(self, graph: GraphName) -> bool:
        return self.obstacle(graph) is None

    def obstacle(self, graph: GraphName) -> str | None:
        raise NotImplementedError

    def trial(self, graph: GraphName) -> Trial:
        raise NotImplementedError

    def open(self, graph: GraphName) -> Any:
        raise NotImplementedError
