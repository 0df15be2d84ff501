"""What a graph must know of a model, beside its weights."""

from dataclasses import dataclass
from typing import Literal

PoolActivation = Literal["Tanh", "Relu"]

ATTENTION_PARTS = ("query", "key", "value")


@dataclass(frozen=True)
class EncoderShape:
    """The sizes of an encoder of BERT blocks, and the kind of its head."""

    layers: int
    heads: int
    width: int
    epsilon: float
    """Of every layer norm."""
    pool_activation: PoolActivation
    """The ONNX operator between the two layers of the head."""
    classes: int
    """The logits of a row. A head for multiple choice or masked words has one."""
    has_rivals: bool
    """Whether a row's logits share a softmax. A sigmoid's logit has no rivals, and nor has an option's score."""

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def score_scale(self) -> float:
        """What attention multiplies the product of a query and a key by."""
        return float(self.head_size**-0.5)

    def is_last(self, layer: int) -> bool:
        """After the last layer's attention, a graph keeps only the token of each row that the head reads."""
        return layer == self.layers - 1
