"""A model with a head, and the reading of its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats
from whyword.backends.backend import Backend, ModelDescription
from whyword.errors import InvalidInput
from whyword.evaluation.calibrator import Calibrator
from whyword.methods.algebra import log_odds_among_rivals
from whyword.methods.method import Method
from whyword.methods.registry import all_methods
from whyword.schema import Notice, Prediction
from whyword.tasks.cost import Cost


@dataclass(frozen=True)
class Classifier:
    """Of labels, of options or of masked tokens, as `description.head` says."""

    backend: Backend
    calibrator: Calibrator | None

    @property
    def description(self) -> ModelDescription:
        return self.backend.description

    @property
    def name(self) -> str:
        return self.description.name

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
        """log(p / (1 - p)) of the label, [...], from logits, [..., classes]. It does not saturate as p does."""
        if self.description.multi_label:
            return logits[..., label]
        return log_odds_among_rivals(logits, label)

    def margin(self, logits: Floats, label: int) -> float:
        """What LRP explains: the label's logit, less the mean of its rivals' if it has any."""
        if self.description.multi_label:
            return float(logits[label])
        return float(logits[label] - np.delete(logits, label).mean())

    def prediction(self, logits: Floats, labels: Sequence[str], warnings: list[Notice]) -> Prediction:
        """The reply for one text's logits, [labels]."""
        probabilities = dict(zip(labels, self.probabilities(logits).tolist(), strict=True))
        likely_labels = [label for label, probability in probabilities.items() if probability >= 0.5]
        return Prediction(
            label=labels[int(logits.argmax())],
            probabilities=probabilities,
            labels=likely_labels if self.description.multi_label else None,
            warnings=warnings,
        )
