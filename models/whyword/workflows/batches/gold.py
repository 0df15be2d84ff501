"""A table's right answers, under a model's names for them."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from whyword.data.labels import Label, are_flags, as_values, flagged, is_number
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
    are_values: bool = False
    """Whether it has the values that the model should give, which stay as they are written."""

    @classmethod
    def of(cls, model: ModelInfo, golds: Collection[Label]) -> "GoldNames":
        """`golds` are the table's distinct ones. Numbers that could be read in more than one way are refused."""
        used = set[str]().union(*map(label_set, golds))
        is_graded = as_values(list(used)) is not None and not used <= {"0", "1"}
        if model.is_regression or (model.has_values and is_graded):
            return cls(model, are_values=True)
        own_names = set(map(_without_decimals, model.labels))
        if not model.labels or not used or not all(map(is_number, used)):
            return cls(model)
        if are_flags(golds) and len(next(iter(golds))) == len(model.labels):
            return cls(model, by_flag=True)
        if used <= own_names:
            return cls(model)
        if len(model.labels) == 1 and used <= {"0", "1"} and all(isinstance(gold, str) for gold in golds):
            return cls(model, by_flag=True)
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
        if self.by_flag and len(gold) == len(self.model.labels):
            return flagged(gold, self.model.labels)
        return self._name(gold) if isinstance(gold, str) else list(map(self._name, gold))

    def _name(self, label: str) -> str:
        """In the model's spelling, so that `Positive` is not counted as a wrong prediction."""
        if self.by_place and label.isdecimal() and int(label) < len(self.model.labels):
            return self.model.labels[int(label)]
        alike = [known for known in self.model.labels if fold_label(_without_decimals(known)) == fold_label(label)]
        return alike[0] if len(alike) == 1 and label not in self.model.labels else label


def label_set(gold: Label) -> frozenset[str]:
    """One label or a list of them, as a set."""
    return frozenset([gold] if isinstance(gold, str) else gold)


def _without_decimals(label: str) -> str:
    """A classifier that was fitted to a column of floats calls the class 1 "1.0"."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", label)
