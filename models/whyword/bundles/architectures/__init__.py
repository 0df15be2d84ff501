"""The architectures that have packed graphs, one file each. Any other runs from torch's export."""

from collections.abc import Mapping
from typing import Any

from whyword.bundles.architectures import bert
from whyword.bundles.known_keys import needs_torch


def find_architecture(config: Mapping[str, Any], name: str) -> bert.Encoder:
    """The encoder that the config.json of the model `name` describes.

    The error has the code `needs_export` if only torch can run the model.
    """
    model_type = config.get("model_type")
    if model_type in bert.FAMILIES:
        return bert.Encoder.of(config, name)
    raise needs_torch(f"is a {model_type!r} model, which has no packed graph")
