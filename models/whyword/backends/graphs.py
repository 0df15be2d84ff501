"""What a backend can be asked of a row: its logits from the forward graph, or what one of two backward graphs says."""

from dataclasses import dataclass
from typing import Literal

from whyword.arrays import Floats

GraphName = Literal["forward", "lrp", "ig"]
Arithmetic = Literal["float32", "float16", "int8"]

TOKEN_COST: dict[GraphName, float] = {"forward": 1, "lrp": 2.2, "ig": 2.2}
"""What a token costs in each graph, in tokens of the forward graph."""


@dataclass(frozen=True)
class Trace:
    """One row's pass through the LRP graph. `bundles.graphs.lrp.build_lrp` says what it holds."""

    logits: Floats
    relevance: Floats
    """[tokens, layers]."""
    sensitivity: Floats
    """[tokens, layers]."""


@dataclass(frozen=True)
class GateQuery:
    """Where to take one row's gradient in the ig graph, and of which label's log-odds."""

    gates: Floats
    """[tokens], each above 0 and at most 1."""
    label: int


@dataclass(frozen=True)
class GateGradient:
    """One row's pass through the ig graph."""

    logits: Floats
    """With the gates as they were asked for."""
    gradient: Floats
    """[tokens]."""
