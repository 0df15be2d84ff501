"""A fingerprint for a model that has no files: a digest of the weights, words and code that the object holds.

A digest of its pickle would differ from one process to the next, by the order of sets and by stored addresses.
"""

import hashlib
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

_DIGITS = 24
_ADDRESSES = 2**32
"""A whole number from here on may be an `id`, as scikit-learn's vectorisers keep one."""


def fingerprint_of(model: Any, *settings: Any) -> str:
    """It differs when the model is trained again or its function is edited. No call of the model is made."""
    own_module = getattr(model, "__module__", None)
    digests = {_digest(repr(settings).encode())}
    visited: dict[int, Any] = {}  # It keeps each object alive, so that no id comes twice.
    waiting = [model]
    while waiting:
        value = waiting.pop()
        content = _content(value)
        if content is not None:
            digests.add(_digest(content))
        elif id(value) not in visited:
            visited[id(value)] = value
            waiting += _parts(value, own_module)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:_DIGITS]


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _content(value: Any) -> bytes | None:
    """Of a value that has no parts."""
    if isinstance(value, int) and value >= _ADDRESSES:
        return b""
    if value is None or isinstance(value, str | int | float | np.generic):
        return ascii(value).encode()
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, type | types.ModuleType | types.BuiltinFunctionType):
        return value.__name__.encode()
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        # The gaps between the fields of a record hold whatever was in memory.
        return b"".join(value[field].tobytes() for field in value.dtype.names) if value.dtype.names else value.tobytes()
    return None


def _parts(value: Any, own_module: str | None) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from _parts_of_dict(value)
    elif isinstance(value, list | tuple | set | frozenset):
        yield from value
    elif isinstance(value, np.ndarray):
        yield from value.ravel()
    elif isinstance(value, types.MethodType):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, types.FunctionType):
        yield from _parts_of_function(value) if value.__module__ == own_module else [value.__qualname__]
    elif isinstance(value, types.CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif hasattr(type(value), "detach") and hasattr(type(value), "cpu"):
        yield value.detach().cpu().to_dense().float().numpy()
    else:
        with suppress(Exception):  # What cannot be pickled, such as a connection, holds no weights.
            yield from value.__reduce_ex__(4)


def _parts_of_dict(mapping: dict[Any, Any]) -> Iterator[Any]:
    """A plain value counts with its key, so that a lexicon in which two words swap weights is another."""
    for key, value in list(mapping.items()):
        is_plain = isinstance(key, str | int) and isinstance(value, str | int | float)
        if is_plain:
            yield f"{key!a}: {_content(value)!a}"
        else:
            yield from (key, value)


def _parts_of_function(function: types.FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents
    yield from (function.__globals__.get(name) for name in _names_in(function.__code__))


def _names_in(code: types.CodeType) -> Iterator[str]:
    """Also those of the comprehensions and functions within it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
