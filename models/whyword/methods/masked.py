"""The one seam between a method and a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.schema import Notice, Scale, Stop

DRAWS = 200
"""How many draws of the scores a method with error bars gives."""

_SHARED_NOISE = 0.25  # Of a mask's variance. With it, the intervals hold 95% on the embedded models.
_FEWEST_SAMPLES_A_WORD = 2


@dataclass(frozen=True)
class Gradients:
    """What a model with backward graphs can say of a text's words."""

    relevance: Callable[[], tuple[Floats, float]]
    """LRP's scores, [words], and the margin that they explain."""
    to_gates: Callable[[Floats], Floats]
    """From openings of all gates, [steps], to the log-odds' gradient to each word's gate, [steps, words]."""


class MaskedText:
    """A text whose words can be left out. Calling it maps masks, bool[rows, words], to the label's value.

    That value is a probability, log-odds or a model's raw value, as `scale` says. Methods treat a raw value as they
    do log-odds. `model` sees each distinct mask once.
    `noise` is the standard deviation of the model's independent error in the log-odds of each mask but the full one.
    `joined[i]` says that no blank stands before word i, and `sentences[i]` is the number of its sentence.
    """

    def __init__(
        self,
        words: Sequence[str],
        model: Callable[[Masks], Floats],
        *,
        scale: Scale = "probability",
        noise: float = 0.0,
        joined: Sequence[bool] | None = None,
        sentences: Sequence[int] | None = None,
        gradients: Gradients | None = None,
    ) -> None:
        self.words = tuple(words)
        self.scale = scale
        self.noise = noise
        self.joined = tuple(joined or [False] * len(words))
        self.sentences = tuple(sentences or [0] * len(words))
        self.gradients = gradients
        self._model = model
        self._value_by_key: dict[bytes, float] = {}

    @property
    def masks_run(self) -> int:
        """How many distinct masks the model has seen."""
        return len(self._value_by_key)

    def __len__(self) -> int:
        return len(self.words)

    def __call__(self, masks: Masks) -> Floats:
        masks = np.asarray(masks, bool)
        if masks.ndim != 2 or masks.shape[1] != len(self):
            raise ValueError(f"masks must have the shape (rows, {len(self)}), and not {masks.shape}")
        keys = keys_of(masks)
        new_rows = {key: row for row, key in enumerate(keys) if key not in self._value_by_key}
        if new_rows:
            new_values = self._model(masks[list(new_rows.values())])
            self._value_by_key.update(zip(new_rows, new_values.tolist(), strict=True))
        return np.array([self._value_by_key[key] for key in keys])

    def noise_in_log_odds(self, masks: Masks) -> Floats:
        """The standard deviation of the model's error in each mask's log-odds, [rows]."""
        return np.where(masks.all(axis=1), 0.0, self.noise)

    def noise_of_words(self) -> float:
        """The standard deviation of the error that all masks with one word share, since its tokens round alike."""
        words_in_a_typical_mask = max(1, len(self) / 2)
        return float(self.noise * np.sqrt(_SHARED_NOISE / words_in_a_typical_mask))

    def slopes(self, values: Floats) -> Floats:
        """How fast each of the values, [rows], moves with its log-odds."""
        return values * (1 - values) if self.scale == "probability" else np.ones_like(values)


def keys_of(masks: Masks) -> list[bytes]:
    """A key for each of the masks, [rows, words]. Equal masks have equal keys."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    row_as_bytes = np.dtype(f"V{packed.shape[1]}")
    return list(packed.view(row_as_bytes).ravel().tolist())


@dataclass(frozen=True)
class Attribution:
    """What every method returns."""

    scores: Floats
    """[words]. Above zero speaks for the label."""
    base_value: float
    """What the scores start from. For most methods it is the value of the text without any word."""
    errors: Floats | None = None
    """The scores' standard errors, [words]."""
    draws: Floats | None = None
    """Scores as they might be under that uncertainty, [draws, words]."""
    stopped: Stop | None = None
    """Why a method that samples in rounds ended."""
    warnings: tuple[Notice, ...] = ()


def too_few_samples(words: int, samples: int) -> tuple[Notice, ...]:
    """The warning of a sampling method whose budget cannot tell the words apart, if that is so."""
    if samples >= _FEWEST_SAMPLES_A_WORD * words:
        return ()
    message = f"{samples} samples are too few to tell {words} words apart; raise samples, or use ig or sentences"
    return (Notice(code="few_samples", message=message),)
