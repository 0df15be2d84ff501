"""One module a method, all with one signature: `method(text, *, samples, seed)` gives an `Attribution`."""

import functools
from collections.abc import Callable
from importlib import import_module

from whyword.methods.masked import Attribution
from whyword.schema import NamedMethod


@functools.cache
def load_method(name: NamedMethod) -> Callable[..., Attribution]:
    """A method is imported when it is first needed."""
    method: Callable[..., Attribution] = getattr(import_module(f"{__name__}.{name}"), name)
    return method
