"""The one seam between a method and a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.schema import Notice, Stop


class MaskedText:
    """A text whose words can be left out. Calling it maps masks, bool[rows, words], to the label's probability.

    `model` sees each distinct mask once. `relevance`, where the model has one, gives LRP's scores and its margin.
    `joined[i]` says that no blank stands before word i.
    """

    def __init__(
        self,
        words: Sequence[str],
        model: Callable[[Masks], Floats],
        *,
        joined: Sequence[bool] | None = None,
        relevance: Callable[[], tuple[Floats, float]] | None = None,
    ) -> None:
        self.words = tuple(words)
        self.joined = tuple(joined or [False] * len(words))
        self.relevance = relevance
        self._model = model
        self._known: dict[bytes, float] = {}

    def __len__(self) -> int:
        return len(self.words)

    def __call__(self, masks: Masks) -> Floats:
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        new = {key: index for index, key in enumerate(keys) if key not in self._known}
        if new:
            self._known.update(zip(new, self._model(masks[list(new.values())]).tolist(), strict=True))
        return np.array([self._known[key] for key in keys])


@dataclass(frozen=True)
class Attribution:
    """What every method returns."""

    scores: Floats
    """[words]. Above zero speaks for the label."""
    base_value: float
    errors: Floats | None = None
    """The scores' standard errors, [words]."""
    draws: Floats | None = None
    """Scores as they might be under that uncertainty, [draws, words]."""
    stopped: Stop | None = None
    warnings: tuple[Notice, ...] = ()


def too_few_samples(words: int, samples: int) -> tuple[Notice, ...]:
    """The warning of a sampling method whose budget cannot tell the words apart, if that is so."""
    message = f"{samples} samples are too few to tell {words} words apart; raise samples, or use lrp or sentences"
    return (Notice(code="few_samples", message=message),) if samples < 2 * words else ()
