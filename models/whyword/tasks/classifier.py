"""A model with a head, and the reading of its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.backends.backend import Backend, ModelDescription
from whyword.bundles.thresholds import DEFAULT, fingerprint_with
from whyword.errors import InvalidInput
from whyword.evaluation.calibrator import Calibrator
from whyword.methods.algebra import log_odds_among_rivals
from whyword.methods.method import Method
from whyword.methods.registry import all_methods
from whyword.schema import Notice, Prediction, Scale
from whyword.tasks.cost import Cost


@dataclass(frozen=True)
class Classifier:
    """Of labels or values, of options or of masked tokens, as `description.head` says."""

    backend: Backend
    calibrator: Calibrator | None
    thresholds: Mapping[str, float]
    """One for each label of a multi-label model, and none for any other."""

    @property
    def description(self) -> ModelDescription:
        return self.backend.description

    @property
    def name(self) -> str:
        return self.description.name

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides its answers. A calibrator goes by that of `description`, which no threshold changes."""
        return fingerprint_with(self.thresholds, self.description.fingerprint)

    @property
    def methods(self) -> list[str]:
        """Those that can be named. `auto` chooses among them."""
        if self.description.head == "mask":
            return []
        return [name for name, method in all_methods().items() if self.can_run(method)]

    def can_run(self, method: Method) -> bool:
        """Whether the model has what the method needs."""
        return method.gradients is None or self.backend.has_gradients

    def idle_seconds(self, cost: Cost) -> float:
        """What work of that cost takes on this machine when nothing else runs."""
        return cost.seconds(self.backend.idle_seconds_per_token())

    def require_time(self, cost: Cost, timeout: float | None, what: str) -> None:
        """Refuse work that an idle machine cannot finish in `timeout` seconds."""
        if timeout is None:
            return
        seconds = self.idle_seconds(cost)
        if seconds > timeout:
            raise InvalidInput(
                f"these {what} need about {seconds:.3g} s, and the deadline is {timeout:g} s; "
                "send fewer or shorter ones",
                code="too_slow",
                field="timeout",
            )

    def probabilities(self, logits: Floats) -> Floats:
        """[..., classes] to the same shape: a sigmoid for each label of a multi-label model, or else a softmax."""
        if self.description.multi_label:
            log_total = np.logaddexp(0, logits)
        else:
            log_total = np.logaddexp.reduce(logits, axis=-1, keepdims=True)
        return np.exp(logits - log_total)

    def log_odds(self, logits: Floats, label: int) -> Floats:
        """log(p / (1 - p)) of the label, [...], from logits, [..., classes]. It does not saturate as p does.

        Of a model that gives values, it is the value.
        """
        if not self.description.has_rivals:
            return logits[..., label]
        return log_odds_among_rivals(logits, label)

    def on_scale(self, logits: Floats, label: int, scale: Scale) -> Floats:
        """What is explained, [...], from logits, [..., classes]."""
        if scale == "probability":
            return self.probabilities(logits)[..., label]
        return self.log_odds(logits, label)

    def margin(self, logits: Floats, label: int) -> float:
        """What LRP explains: the label's logit, less the mean of its rivals' if it has any."""
        if not self.description.has_rivals:
            return float(logits[label])
        return float(logits[label] - np.delete(logits, label).mean())

    def is_predicted(self, logits: Floats, label: int) -> Masks:
        """Whether `prediction` would choose the label, [...], from logits, [..., classes]. Not for a regression."""
        if not self.description.multi_label:
            return np.asarray(logits.argmax(axis=-1) == label)
        threshold = self.thresholds[self.description.labels[label]]
        return self.probabilities(logits)[..., label] >= threshold

    def prediction(
        self, logits: Floats, labels: Sequence[str], warnings: list[Notice], *, target: str | None = None
    ) -> Prediction:
        """The reply for one text's logits, [labels]. A regression's `value` is that of `target`, or of its first."""
        raw_outputs = dict(zip(labels, logits.tolist(), strict=True))
        values = raw_outputs if self.description.has_values else {}
        if self.description.is_regression:
            target = labels[0] if target is None else target
            return Prediction(label=target, probabilities={}, value=values[target], values=values, warnings=warnings)

        probabilities = dict(zip(labels, self.probabilities(logits).tolist(), strict=True))
        reached = [label for label, threshold in self.thresholds.items() if probabilities[label] >= threshold]
        likeliest = max(reached or labels, key=raw_outputs.__getitem__)
        return Prediction(
            label=likeliest,
            probabilities=probabilities,
            labels=reached if self.description.multi_label else None,
            thresholds={label: threshold for label, threshold in self.thresholds.items() if threshold != DEFAULT},
            value=values.get(likeliest),
            values=values,
            warnings=warnings,
        )
