"""What a model said of many rows, in a few bytes a row."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Ints, Masks
from whyword.evaluation.classification import is_right
from whyword.text.words import Passage


class Answer(NamedTuple):
    """What a model says of one passage."""

    probabilities: Sequence[float]
    """In the order of its labels."""
    chosen: frozenset[str]


@dataclass(frozen=True)
class Outcomes:
    """The answers for some rows, beside the right ones."""

    labels: Sequence[str]
    probabilities: Floats
    """[rows, labels], as are `chosen` and `gold`."""
    chosen: Masks
    gold: Masks
    right: Floats
    """[rows]: 1 or 0, and NaN for a row without a gold label."""
    identities: Ints
    """[rows]: equal for rows with the same texts and gold labels."""

    def where(self, rows: Masks) -> "Outcomes":
        return Outcomes(
            self.labels,
            self.probabilities[rows],
            self.chosen[rows],
            self.gold[rows],
            self.right[rows],
            self.identities[rows],
        )

    def labelled(self) -> "Outcomes":
        return self.where(~np.isnan(self.right))


class OutcomeTally:
    """Gathers `Outcomes` a row at a time."""

    def __init__(self, labels: Sequence[str], *, multi_label: bool) -> None:
        self._labels = labels
        self._multi_label = multi_label
        self._probabilities = array("d")
        self._chosen = bytearray()
        self._gold = bytearray()
        self._right = array("d")
        self._identities = array("q")

    def add(self, passage: Passage, answer: Answer, gold: frozenset[str] | None) -> None:
        self._identities.append(hash((passage, gold)))
        self._probabilities.extend(answer.probabilities)
        self._chosen.extend(label in answer.chosen for label in self._labels)
        self._gold.extend(label in (gold or ()) for label in self._labels)
        self._right.append(rightness(answer, gold, multi_label=self._multi_label))

    def outcomes(self) -> Outcomes:
        shape = (len(self._right), len(self._labels))
        return Outcomes(
            self._labels,
            probabilities=np.array(self._probabilities).reshape(shape),
            chosen=np.array(self._chosen, bool).reshape(shape),
            gold=np.array(self._gold, bool).reshape(shape),
            right=np.array(self._right),
            identities=np.array(self._identities),
        )


def rightness(answer: Answer | None, gold: frozenset[str] | None, *, multi_label: bool) -> float:
    """1 or 0, and NaN if there is no answer or no gold label."""
    if answer is None or gold is None:
        return np.nan
    return float(is_right(answer.chosen, gold, multi_label))
