"""What the steps of a graph must know of a model, beside its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from whyword.bundles.row_lengths import LONG_ROW


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The sizes of an encoder."""

    layers: int
    heads: int
    width: int
    window: int
    epsilon: float
    """Of every layer norm."""
    local_layers: Sequence[int] = ()
    """Those in which a token sees only its neighbours."""
    reach: int | None = None
    """How many it then sees to either side."""
    weighs_distances: bool = False
    """Whether attention has tables by distance, with which a call takes several times the memory."""

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def has_long_rows(self) -> bool:
        """Whether a row can be so long that the graphs need their ways of saving memory."""
        return self.window > LONG_ROW

    def is_last(self, layer: int) -> bool:
        """After the last layer's attention, a graph needs only the tokens that the head reads."""
        return layer == self.layers - 1
