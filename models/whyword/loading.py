"""From a model's name to the model."""

import os
import pkgutil
import sys
from pathlib import Path

from whyword.backends.onnx import devices
from whyword.bundles.store import locate
from whyword.defaults import DEFAULT_MODEL
from whyword.errors import Error, InvalidInput, ModelNotFound
from whyword.model import Model
from whyword.opening import open_bundle
from whyword.wrapping import wrap

PYTHON_PREFIX = "python:"


def load(model: str | os.PathLike[str] = DEFAULT_MODEL, *, device: str = "auto") -> Model:
    """Load an embedded model, a bundle, a Hugging Face folder or a hub id, on `auto`, `cpu` or `cuda`.

    The first load of anything but a bundle builds one in the cache, downloading what that needs. A model that
    only torch can read is exported then, if the train extra is installed.

    `python:package.module:name` imports that object, which runs its module, and wraps it unless it is a `Model`.
    """
    if not isinstance(model, str | os.PathLike):
        raise InvalidInput(
            f"load takes a name or a folder, and not {type(model).__name__}; for a model in memory, call whyword.wrap",
            field="model",
        )
    if isinstance(model, str) and model.startswith(PYTHON_PREFIX):
        return _import_model(model.removeprefix(PYTHON_PREFIX), device)
    chosen_device = devices.choose(device)  # A wrong device is refused before anything is downloaded.
    location = locate(model if isinstance(model, str) else Path(model))
    return open_bundle(location, chosen_device)


def _import_model(reference: str, device: str) -> Model:
    module_name, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *name.split(".")]):
        raise InvalidInput(f"write {PYTHON_PREFIX}package.module:name, such as python:spam:model", field="model")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # Last, so that no file there stands in for a library.
    try:
        imported = pkgutil.resolve_name(reference)
    except Error:
        raise
    except Exception as error:
        file = getattr(sys.modules.get(module_name), "__file__", None)  # A library's may have the same name.
        source = f"{reference} from {file}" if file else reference
        raise ModelNotFound(f"cannot import {source}: {type(error).__name__}: {error}", field="model") from error
    if isinstance(imported, Model):
        return imported
    return wrap(imported, name=name, device=device)
