"""The graphs that a bundle can run, and the arithmetic that they can run in."""

from typing import Literal

GraphName = Literal["forward", "lrp", "ig"]
Arithmetic = Literal["float32", "float16", "int8"]

TOKEN_COST: dict[GraphName, float] = {"forward": 1, "lrp": 2.2, "ig": 2.2}
"""What a token costs in each graph, in tokens of the forward graph."""
