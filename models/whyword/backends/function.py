"""A Python function from texts to probabilities or values, as a backend."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.backends.backend import ModelDescription, TextBackend
from whyword.backends.object_fingerprint import fingerprint_of
from whyword.backends.outputs import checked_outputs, label_names, naming_faults
from whyword.backends.tokenizer import ModelTokenizer
from whyword.errors import InvalidInput, ModelFailed
from whyword.text.words import Passage

_LEAST_PROBABILITY = 1e-15
"""A probability of 0 has no logarithm. With this one, log-odds end at about ±35."""
_ROUNDING = 0.01
"""How far a probability may lie outside its range, or a row's sum from 1. bfloat16 is off by almost as much."""


class FunctionBackend(TextBackend):
    """Without `labels`, the function is called once to count its columns."""

    def __init__(
        self,
        function: Callable[[list[Any]], Any],
        *,
        labels: tuple[str, ...] | None,
        multi_label: bool,
        regression: bool,
        takes_pairs: bool,
        name: str,
        fingerprint: str | None,
        batch_size: int,
    ) -> None:
        self._function = function
        self._takes_pairs = takes_pairs
        self.may_need_pairs = takes_pairs
        self._name = name
        users_code = getattr(function, "predict_proba", function)
        digest = fingerprint_of(fingerprint or users_code, labels, "regression" if regression else multi_label)
        labels = labels or label_names(self._outputs, name, of_a_pair=takes_pairs)
        description = ModelDescription(
            name=name,
            head="classify",
            labels=labels,
            multi_label=not regression and (multi_label or len(labels) == 1),
            has_values=regression,
            fingerprint=digest,
            device="python",
            may_change=fingerprint is None,
        )
        super().__init__(description, ModelTokenizer(), batch_size=batch_size)

    def passage_logits(self, passages: Sequence[Passage]) -> Floats:
        outputs = checked_outputs(self._outputs(passages), len(passages), self.description)
        return outputs if self.description.has_values else self._logits_of(outputs)

    def _logits_of(self, probabilities: Floats) -> Floats:
        self._require_probabilities(probabilities)
        logits = np.log(probabilities.clip(_LEAST_PROBABILITY, 1))
        if self.description.multi_label:
            logits -= np.log((1 - probabilities).clip(_LEAST_PROBABILITY, 1))
        return np.asarray(logits)

    def _outputs(self, passages: Sequence[Passage]) -> Any:
        has_pairs = any(len(passage) == 2 for passage in passages)
        if has_pairs and not self._takes_pairs:
            cause = f"{self._name} takes single texts; if it also takes tuples of two, wrap it with pairs=True"
            raise InvalidInput(cause, field="text_pair")
        texts = [passage if len(passage) == 2 else passage[0] for passage in passages]
        with naming_faults(self._name, passages):
            return self._function(texts)

    def _require_probabilities(self, outputs: Floats) -> None:
        lowest, highest = outputs.min(), outputs.max()
        if lowest < -_ROUNDING or highest > 1 + _ROUNDING:
            raise ModelFailed(
                f"{self._name} gave values from {lowest:.3g} to {highest:.3g}, which cannot be probabilities; "
                "if they are logits, return their softmax, and if they are values, wrap it with regression=True"
            )
        sums = outputs.sum(axis=1)
        worst_sum = sums[np.abs(sums - 1).argmax()]
        if not self.description.multi_label and abs(worst_sum - 1) > _ROUNDING:
            raise ModelFailed(
                f"{self._name} gave probabilities that add up to {worst_sum:.3g} for one text, and not to 1; "
                "if each label has a probability of its own, wrap it with multi_label=True"
            )
