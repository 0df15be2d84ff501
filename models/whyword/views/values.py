"""How a regression model's or a reranker's value is put into words. The web page's `figures.js` does the same."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from whyword.schema import Explanation, Prediction

_UNNAMED = "LABEL_0"
_LEAST_DECIMAL = 0.01


class ShownValue(NamedTuple):
    """A name and its number, as a verdict has them."""

    name: str
    number: str


class ColourKeys(NamedTuple):
    """What the two colours say, as in "for" "spam" and "against"."""

    above_zero: str
    subject: str
    below_zero: str


def value_text(value: float) -> str:
    """To three decimals, or with an exponent where those would hide it."""
    return f"{value:.2e}" if 0 < abs(value) < _LEAST_DECIMAL else f"{value:.3f}"


def shown_values(prediction: Prediction) -> list[ShownValue]:
    """First the prediction's own value. Then those of the other targets, or a reranker's sigmoid."""
    others = [target for target in prediction.values if target != prediction.label]
    shown = [
        ShownValue(_target_name(target, prediction), value_text(prediction.values[target]))
        for target in (prediction.label, *others)
    ]
    return shown + [ShownValue("sigmoid", f"{sigmoid:.1%}") for sigmoid in prediction.probabilities.values()]


def colour_keys(explanation: Explanation) -> ColourKeys:
    """Words speak for a label, and raise a value or its sigmoid."""
    if not explanation.prediction.values:
        return ColourKeys("for", explanation.label, "against")
    if explanation.settings.scale == "probability":
        return ColourKeys("raises", "sigmoid", "lowers")
    return ColourKeys("raises", _target_name(explanation.label, explanation.prediction), "lowers")


def _target_name(target: str, prediction: Prediction) -> str:
    """The name that transformers makes up for a lone output says nothing to a reader."""
    return "value" if list(prediction.values) == [_UNNAMED] else target
