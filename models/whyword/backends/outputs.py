"""Calling a user's own code, and checking what it gives, so that its faults are named and never pass as scores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.backends.backend import ModelDescription
from whyword.errors import InvalidInput, ModelFailed
from whyword.schema import quote_some
from whyword.text.blanks import is_blank
from whyword.text.words import Passage

_SHAPE = "it must give a row for each text and a column for each label"


@contextmanager
def naming_faults(name: str, passages: Sequence[Passage]) -> Iterator[None]:
    """Turn an exception of the model's code into `ModelFailed`, whose cause it stays."""
    try:
        yield
    except Exception as error:
        cause = f"{name} raised {type(error).__name__}: {error}"
        if any(is_blank(text) for passage in passages for text in passage):
            cause += ". One of its texts was empty, since a method also asks what is left without any word"
        raise ModelFailed(cause) from error


def as_numbers(outputs: Any, name: str) -> Floats:
    """Lists, arrays, data frames and torch's tensors."""
    if hasattr(outputs, "detach"):
        outputs = outputs.detach().cpu().double().numpy()
    if outputs is not None:  # numpy would take it for NaN.
        with suppress(TypeError, ValueError):
            return np.array(outputs, float)
    raise ModelFailed(f"{name} gave a {type(outputs).__name__} that is no table of numbers; {_SHAPE}")


def checked_outputs(outputs: Any, text_count: int, description: ModelDescription) -> Floats:
    """Finite numbers, [texts, labels]. A model with one label may give one number a text."""
    numbers = as_numbers(outputs, description.name)
    expected_shape = (text_count, len(description.labels))
    if numbers.shape == (text_count,) and len(description.labels) == 1:
        numbers = numbers[:, None]
    if numbers.shape != expected_shape:
        hint = ". For one number a text, name one label" if numbers.size == text_count else ""
        raise ModelFailed(
            f"{description.name} gave the shape {numbers.shape}, and not {expected_shape}; {_SHAPE}{hint}"
        )
    if not np.isfinite(numbers).all():
        raise ModelFailed(f"{description.name} gave NaN or infinity")
    column_names = _column_names(outputs)
    if set(column_names) == set(description.labels):
        return numbers[:, [column_names.index(label) for label in description.labels]]
    if _is_any_misplaced(description.labels, column_names):
        raise ModelFailed(f"{description.name} gave the columns {quote_some(column_names, 30)}; use those as labels")
    return numbers


def choose_labels(given: tuple[str, ...] | None, own: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """The user's names for the columns, or else the model's. The user's may not contradict the model's."""
    if not given or not own:
        return given or own
    if _is_any_misplaced(given, own) or len(given) != len(own):
        cause = f"the model's columns are {quote_some(own, 30)}; give a name for each, in that order, or leave them out"
        raise InvalidInput(cause, field="labels")
    return given


def label_names(
    outputs_of: Callable[[Sequence[Passage]], Any], name: str, *, of_a_pair: bool = False
) -> tuple[str, ...]:
    """The columns of the data frame that a model gives, or else as transformers names a model's that has no names."""
    outputs = outputs_of([("A text.", "Another.") if of_a_pair else ("A text.",)])
    column_count = max(1, as_numbers(outputs, name).size)
    return _column_names(outputs) or tuple(f"LABEL_{column}" for column in range(column_count))


def _column_names(outputs: Any) -> tuple[str, ...]:
    """Of a data frame, unless they only count its columns."""
    names = tuple(getattr(outputs, "columns", ()))
    return () if names == tuple(range(len(names))) else tuple(map(str, names))


def _is_any_misplaced(labels: Sequence[str], columns: Sequence[str]) -> bool:
    """Whether a label stands for one column, and is the name of another."""
    return any(label in columns and label != column for label, column in zip(labels, columns, strict=False))
