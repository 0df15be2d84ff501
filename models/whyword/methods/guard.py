"""Holding a method from outside whyword to the contract, so that its faults are named and never pass as scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.errors import Error, MethodFailed
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.method import MethodFunction


def guarded(name: str, function: MethodFunction) -> MethodFunction:
    """`function`, but that it raises `MethodFailed` for an exception of its own or a malformed answer."""

    def run(text: MaskedText, **options: Any) -> Attribution:
        try:
            attribution = function(text, **options)
        except Error:
            raise
        except Exception as error:
            raise MethodFailed(f"the method {name} raised {type(error).__name__}: {error}") from error
        if not isinstance(attribution, Attribution):
            raise MethodFailed(f"the method {name} gave {type(attribution).__name__}; give a whyword.Attribution")
        return _checked(attribution, name, words=len(text))

    return run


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
