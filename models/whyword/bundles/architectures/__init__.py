"""The architectures that have packed graphs. Each file here has one, as its `ARCHITECTURE`.

Any other runs from torch's export.
"""

import functools
import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any

from whyword.bundles.architecture import Architecture
from whyword.bundles.known_keys import needs_torch
from whyword.bundles.model_config import Config


@functools.cache
def architectures() -> dict[str, type[Architecture]]:
    """By the `model_type` in config.json."""
    by_model_type: dict[str, type[Architecture]] = {}
    for file in pkgutil.iter_modules(__path__):
        architecture = importlib.import_module(f"{__name__}.{file.name}").ARCHITECTURE
        by_model_type |= dict.fromkeys(architecture.model_types, architecture)
    return by_model_type


def find_architecture(config: Mapping[str, Any], name: str) -> Architecture:
    """The encoder that the config.json of the model `name` describes.

    The error has the code `needs_export` if only torch can run the model.
    """
    model_type = config.get("model_type")
    if model_type not in architectures():
        raise needs_torch(f"is a {model_type!r} model, which has no packed graph")
    return architectures()[model_type](Config(config, name))
