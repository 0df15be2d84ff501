"""How a model is fine-tuned."""

import math
from dataclasses import dataclass

from whyword.errors import InvalidInput

_MUST_BE_ABOVE = {"epochs": 0, "learning_rate": 0, "batch_size": 0, "lora_rank": 0, "max_tokens": 4}
_LARGEST_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """AdamW, with a rate that rises over the first `warmup` of the steps and then falls linearly to zero."""

    epochs: int
    learning_rate: float
    batch_size: int = 16
    warmup: float = 0.06
    dropout: bool = True
    lora_rank: int | None = None
    """None tunes every weight."""
    max_tokens: int | None = None
    """Longer texts are cut. None is the model's window, which is also the upper limit."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, bound in _MUST_BE_ABOVE.items():
            setting = getattr(self, name)
            if setting is not None and not bound < setting < math.inf:
                raise InvalidInput(f"must be above {bound}, not {setting}", field=name)
        if not 0 <= self.seed <= _LARGEST_SEED:
            raise InvalidInput(f"must be from 0 to {_LARGEST_SEED}, not {self.seed}", field="seed")


FULL = Recipe(epochs=3, learning_rate=3e-5)
"""The epochs, batch size and rate of Jørgensen et al. 2022."""

LORA = Recipe(epochs=1, learning_rate=6e-4, lora_rank=8, dropout=False)
"""The recipe of the embedded models, which fits two CPU cores."""
