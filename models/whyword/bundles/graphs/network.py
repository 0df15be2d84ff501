"""An architecture's forward pass, described once for all graphs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.steps import Steps
from whyword.schema import Head


@dataclass(frozen=True, kw_only=True)
class Network(Shape, ABC):
    """Its fields are kept in a bundle's manifest, so each is a value of JSON, and a new one needs a default."""

    head: Head

    @abstractmethod
    def embed(self, steps: Steps) -> str:
        """The first layer's input, [tokens, width]. No gradient goes further back."""

    @abstractmethod
    def layer(self, steps: Steps, hidden: str, layer: int) -> str:
        """[tokens, width] to the same shape. The last layer may keep only the tokens that the head reads."""

    @abstractmethod
    def logits(self, steps: Steps, hidden: str) -> str:
        """From the last layer's result to [rows, classes]."""
