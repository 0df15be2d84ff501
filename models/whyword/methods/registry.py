"""The methods by name: whyword's own, those that a program registers, and those of installed packages."""

import functools
import logging
import pkgutil
import re
from importlib import import_module
from pathlib import Path

from whyword.errors import InvalidInput, MethodFailed
from whyword.methods.guard import guarded
from whyword.methods.method import Method, MethodFunction
from whyword.schema import ExplainRequest, quote_some
from whyword.schema.requests import METHOD_NAME

log = logging.getLogger("whyword")

ENTRY_POINT_GROUP = "whyword.methods"

_registered: dict[str, Method] = {}


def register_method(name: str, method: Method | MethodFunction) -> None:
    """Add a method to this process. A name that was registered before gets the new one; whyword's own are refused."""
    _registered[name] = _from_outside(name, method)


def all_methods() -> dict[str, Method]:
    """Every method that a request can name, beside `auto`."""
    working = {name: method for name, method in _of_packages().items() if isinstance(method, Method)}
    return _own_methods() | working | _registered


def is_own_method(name: str) -> bool:
    """Whether it comes with whyword."""
    return name in _own_methods()


def find_method(name: str) -> Method:
    """The method of that name, or `InvalidInput`. Installed packages are looked at last, since that imports them."""
    method = _own_methods().get(name) or _registered.get(name) or _of_packages().get(name)
    if method is None:
        known = ", ".join(["auto", *all_methods()])
        raise InvalidInput(f"there is no {quote_some([name])}; use one of {known}", field="method")
    if not isinstance(method, Method):
        raise MethodFailed(method, field="method")
    return method


@functools.cache
def _own_methods() -> dict[str, Method]:
    """Those that mask come first."""
    methods: dict[str, Method] = {}
    for file in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = import_module(f"{__package__}.{file.name}")
        if hasattr(module, "METHOD"):
            methods[file.name] = module.METHOD
    names = sorted(methods, key=lambda name: methods[name].gradients is not None)
    return {name: methods[name] for name in names}


@functools.cache
def _of_packages() -> dict[str, Method | str]:
    """Each entry point's method, or why it cannot be used. One broken package leaves the other methods working."""
    from importlib.metadata import entry_points  # Slow to import, and not needed for whyword's own methods.

    methods: dict[str, Method | str] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            if entry.name in methods:
                raise InvalidInput("another package has a method of that name; uninstall one")
            methods[entry.name] = _from_outside(entry.name, entry.load())
        except Exception as error:
            methods[entry.name] = f"{entry.name} of {entry.value} cannot be loaded: {error}"
            log.warning("The method %s", methods[entry.name])
    return methods


def _from_outside(name: str, method: Method | MethodFunction) -> Method:
    if not isinstance(name, str) or not re.fullmatch(METHOD_NAME, name):
        raise InvalidInput(f"{name!r} must be up to 64 letters, digits, dots, hyphens and underscores", field="name")
    if name == "auto" or is_own_method(name):
        raise InvalidInput(f"{name} is one of whyword's own methods; choose another", field="name")
    if not isinstance(method, Method):
        method = Method(method)
    if not callable(method.function):
        raise InvalidInput(f"must be a function or a whyword.Method, not {type(method.function).__name__}", field=name)
    unknown_options = [option for option in method.options if option not in ExplainRequest.model_fields]
    if unknown_options:
        raise InvalidInput(f"an explain request has no field {quote_some(unknown_options)}", field="options")
    return guarded(name, method)
