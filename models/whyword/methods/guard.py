"""Holding a method from outside whyword to the contract, so that its faults are named and never pass as scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.errors import Error, MethodFailed
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.method import Method, MethodCost, Workload


def guarded(name: str, method: Method) -> Method:
    """The same method, but that it raises `MethodFailed` for an exception of its own or a malformed answer."""

    def run(text: MaskedText, **options: Any) -> Attribution:
        with _naming_faults(name):
            attribution = method.function(text, **options)
        if not isinstance(attribution, Attribution):
            raise MethodFailed(f"the method {name} gave {type(attribution).__name__}; give a whyword.Attribution")
        return _checked(attribution, name, words=len(text))

    def cost(work: Workload) -> MethodCost:
        with _naming_faults(name):
            declared = method.cost(work)
            is_sound = isinstance(declared, MethodCost) and all(part >= 0 for part in declared)
        if not is_sound:
            raise MethodFailed(f"the cost of the method {name} must be a whyword.MethodCost with no part below 0")
        return declared

    return replace(method, function=run, cost=cost)


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    """whyword's own errors, such as that of a deadline, pass through a method as they are."""
    try:
        yield
    except Error:
        raise
    except (Exception, SystemExit) as error:
        raise MethodFailed(f"the method {name} raised {type(error).__name__}: {error}") from error


def _checked(attribution: Attribution, name: str, *, words: int) -> Attribution:
    def numbers(part: str, shape: tuple[int, ...]) -> Floats:
        try:
            values = np.asarray(getattr(attribution, part), float)
        except (TypeError, ValueError):
            raise MethodFailed(f"the method {name} gave something other than numbers for {part}") from None
        if values.shape != shape:
            raise MethodFailed(f"the method {name} gave {part} the shape {values.shape}, and it must be {shape}")
        if not np.isfinite(values).all():
            raise MethodFailed(f"the method {name} gave NaN or infinity in {part}")
        return values

    return replace(
        attribution,
        scores=numbers("scores", (words,)),
        base_value=float(numbers("base_value", ())),
        errors=None if attribution.errors is None else numbers("errors", (words,)),
        draws=None if attribution.draws is None else numbers("draws", (len(attribution.draws), words)),
    )
