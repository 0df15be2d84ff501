"""Calling a user's own code, and checking what it gives, so that its faults are named and never pass as scores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.backends.backend import ModelDescription
from whyword.errors import InvalidInput, ModelFailed
from whyword.schema import quote_some
from whyword.text.words import Passage, is_blank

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
        raise ModelFailed(f"{description.name} gave the shape {numbers.shape}, and not {expected_shape}; {_SHAPE}")
    if not np.isfinite(numbers).all():
        raise ModelFailed(f"{description.name} gave NaN or infinity")
    return numbers


def choose_labels(given: tuple[str, ...] | None, own: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """The user's names for the columns, or else the model's. The user's may not contradict the model's."""
    if not given or not own:
        return given or own
    is_misplaced = any(label in own and label != own_label for label, own_label in zip(given, own, strict=False))
    if is_misplaced or len(given) != len(own):
        cause = f"the model's columns are {quote_some(own, 30)}; give a name for each, in that order, or leave them out"
        raise InvalidInput(cause, field="labels")
    return given


def label_names(outputs_of: Callable[[Sequence[Passage]], Any], name: str) -> tuple[str, ...]:
    """As transformers names the columns of a model that has no names for them."""
    numbers = as_numbers(outputs_of([("A text.",)]), name)
    return tuple(f"LABEL_{column}" for column in range(max(1, numbers.size)))
