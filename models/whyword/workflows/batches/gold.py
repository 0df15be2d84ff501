"""A table's right answers, under a model's names for them."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from whyword.data.labels import Label, are_flags, as_flag, as_values, flagged, is_number
from whyword.data.tables import fold_label
from whyword.errors import InvalidInput
from whyword.schema import ModelInfo, quote_some


@dataclass(frozen=True)
class GoldNames:
    """How one table's right answers are to be read."""

    model: ModelInfo
    by_place: bool = False
    """Whether the table has the numbers of the model's labels, from 0."""
    by_flag: bool = False
    """Whether it has a 0 or a 1 for each of them."""
    by_truth: bool = False
    """Whether it says of a model's lone label that it holds or not, with 1 and 0 or true and false."""
    are_values: bool = False
    """Whether it has the values that the model should give, which stay as they are written."""

    @classmethod
    def of(cls, model: ModelInfo, golds: Collection[Label]) -> "GoldNames":
        """`golds` are the table's distinct ones. Numbers that could be read in more than one way are refused."""
        used = set[str]().union(*map(label_set, golds))
        if model.is_regression:
            return cls(model, are_values=True)
        foreign = used.difference(model.labels)
        are_truths = bool(foreign) and all(as_flag(label) is not None for label in foreign)
        if has_lone_label(model) and are_truths and all(len(label_set(gold)) <= 1 for gold in golds):
            return cls(model, by_truth=True)
        if model.has_values and any(map(as_values, foreign)):
            return cls(model, are_values=True)
        own_names = set(map(_without_decimals, model.labels))
        if not model.labels or not used or not all(map(is_number, used)):
            return cls(model)
        if are_flags(golds) and len(next(iter(golds))) == len(model.labels):
            return cls(model, by_flag=True)
        if used <= own_names:
            return cls(model)
        if used == set(map(str, range(len(model.labels)))) and not any(map(is_number, own_names)):
            return cls(model, by_place=True)
        numbers = sorted(used, key=int)
        raise InvalidInput(
            f"the labels are the numbers {quote_some(numbers, 10)}, and {model.name} has "
            f"{quote_some(model.labels, 10)}; say which is which, as in --gold-map {numbers[0]}={model.labels[0]}",
            field="gold",
        )

    def named(self, gold: Label | None) -> Label | None:
        """A row's right answer, in the model's names."""
        if gold is None or self.are_values:
            return gold
        if self.by_truth:
            holds = any(label in self.model.labels or as_flag(label) for label in label_set(gold))
            return list(self.model.labels) if holds else []
        if self.by_flag and len(gold) == len(self.model.labels):
            return flagged(gold, self.model.labels)
        return self._name(gold) if isinstance(gold, str) else list(map(self._name, gold))

    def _name(self, label: str) -> str:
        """In the model's spelling, so that `Positive` is not counted as a wrong prediction."""
        if self.by_place and label.isdecimal() and int(label) < len(self.model.labels):
            return self.model.labels[int(label)]
        alike = [known for known in self.model.labels if fold_label(_without_decimals(known)) == fold_label(label)]
        return alike[0] if len(alike) == 1 and label not in self.model.labels else label


def has_lone_label(model: ModelInfo) -> bool:
    """Whether the model only says yes or no, as a reranker does at its threshold."""
    return model.multi_label and len(model.labels) == 1


def label_set(gold: Label) -> frozenset[str]:
    """One label or a list of them, as a set."""
    return frozenset([gold] if isinstance(gold, str) else gold)


def _without_decimals(label: str) -> str:
    """A classifier that was fitted to a column of floats calls the class 1 "1.0"."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", label)
