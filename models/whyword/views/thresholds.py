"""How a verdict names the thresholds that decided it. The web page's `figures.js` does the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyword.schema import Prediction


def shown_thresholds(prediction: Prediction, labels: Sequence[str]) -> dict[str, str]:
    """As percentages, for those of the `labels` whose threshold is not 0.5."""
    thresholds = prediction.thresholds
    return {label: f"{100 * thresholds[label]:.4g}%" for label in labels if label in thresholds}
