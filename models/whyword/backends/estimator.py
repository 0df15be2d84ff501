"""Anything with `predict_proba`, as a function with labels: scikit-learn's classifiers and pipelines, and SetFit."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from whyword.errors import InvalidInput


class EstimatorFunction:
    """Maps texts to probabilities by the estimator as it is now, unless training again has changed its classes."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self.predict_proba = estimator.predict_proba
        """The estimator's own, from which its fingerprint is taken."""
        self._classes = _classes_of(estimator)
        self._has_many_outputs = any(isinstance(classes, list) for classes in self._classes)
        if self._has_many_outputs and any(classes != [0, 1] for classes in self._classes):
            cause = "each of its outputs must have the classes 0 and 1; or wrap a function that gives one output"
            raise InvalidInput(cause, field="model")

    @property
    def labels(self) -> list[Any] | None:
        """Its own names for its columns, if it has any."""
        if self._has_many_outputs:
            return list(range(len(self._classes)))
        return self._classes or None

    @property
    def is_multi_label(self) -> bool:
        """As scikit-learn's one-vs-rest and SetFit say it."""
        last_step = self._estimator.steps[-1][1] if hasattr(self._estimator, "steps") else self._estimator
        says_so = getattr(last_step, "multilabel_", False) or getattr(last_step, "multi_target_strategy", None)
        return self._has_many_outputs or bool(says_so)

    def __call__(self, texts: list[Any]) -> Any:
        if _classes_of(self._estimator) != self._classes:
            raise ValueError("its classes have changed since it was wrapped; wrap it again")
        probabilities = self.predict_proba(texts)
        if self._has_many_outputs:  # A table for each output, with the columns 0 and 1.
            return np.column_stack([of_an_output[:, 1] for of_an_output in probabilities])
        return probabilities


def _classes_of(estimator: Any) -> list[Any]:
    """scikit-learn's `classes_`, which for many outputs is a list for each, or SetFit's `labels`."""
    head_classes = _as_list(getattr(getattr(estimator, "model_head", None), "classes_", None))
    if head_classes and all(isinstance(name, str) for name in head_classes):
        return head_classes  # SetFit's columns follow these, in whatever order its `labels` are.
    return _as_list(getattr(estimator, "classes_", getattr(estimator, "labels", None)))


def _as_list(classes: Any) -> list[Any]:
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        return []
    return [entry.tolist() if isinstance(entry, np.ndarray) else entry for entry in classes]
