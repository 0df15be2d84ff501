"""Reading a config.json as transformers does, with an error for each value that cannot be right."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whyword.bundles.graphs.activations import ActivationName
from whyword.bundles.known_keys import needs_torch
from whyword.errors import UnsupportedModel

_ACTIVATIONS: dict[str, ActivationName] = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
    "tanh": "tanh",
}


@dataclass(frozen=True)
class Config:
    """The `settings` of the model `name`. A key that is null counts as absent."""

    settings: Mapping[str, Any]
    name: str

    def get(self, key: str, default: Any = None) -> Any:
        value = self.settings.get(key)
        return default if value is None else value

    def whole_number(self, *keys: str, least: int = 1, default: int | None = None) -> int:
        """The value of the first of the `keys` that is set. They are several families' names for one setting."""
        set_values = (self.settings[key] for key in keys if self.get(key) is not None)
        number = next(set_values, default)
        if not isinstance(number, int) or number < least:
            raise self.wrong(keys[0], number, "a whole number")
        return number

    def positive_number(self, key: str, default: float) -> float:
        number = self.get(key, default)
        if not isinstance(number, int | float) or not number > 0:
            raise self.wrong(key, number, "a number above 0")
        return float(number)

    def flag(self, key: str, *, default: bool) -> bool:
        return bool(self.settings.get(key, default))

    def activation(self, key: str, default: ActivationName) -> ActivationName:
        """One that the graphs lack sends the model to torch."""
        activation = self.get(key, default)
        if not isinstance(activation, str) or activation not in _ACTIVATIONS:
            raise needs_torch(f"uses the activation {activation!r}")
        return _ACTIVATIONS[activation]

    def require_unset(self, *keys: str) -> None:
        """Send the model to torch if it has one of these options, which the graphs lack."""
        for key in keys:
            if self.get(key):
                raise needs_torch(f"has {key} in its config.json")

    def wrong(self, key: str, value: object, expected: str) -> UnsupportedModel:
        """The refusal of a key's `value`."""
        return UnsupportedModel(f"{key} in the config.json of {self.name} must be {expected}, not {value!r}")
