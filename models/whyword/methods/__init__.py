"""One module a method, all with one signature: `method(text, *, samples, seed)` gives an `Attribution`."""

import functools
import threading
from collections.abc import Callable
from importlib import import_module

from whyword.methods.masked import Attribution
from whyword.schema import NamedMethod

_importing = threading.Lock()  # Two threads that import scikit-learn at once can each see half of it.


@functools.cache
def load_method(name: NamedMethod) -> Callable[..., Attribution]:
    """The lime and shap packages take seconds to import, so a method is loaded when it is first needed."""
    with _importing:
        method: Callable[..., Attribution] = getattr(import_module(f"{__name__}.{name}"), name)
    return method
