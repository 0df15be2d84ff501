"""Plain LoRA (Hu et al. 2022), as peft saves it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from whyword.arrays import Tensor
from whyword.bundles import known_keys
from whyword.errors import UnsupportedModel

_PEFT_DEFAULT_RANK = 8
_PEFT_DEFAULT_ALPHA = 8
_LAYER = re.compile(r"\.(?P<list_name>layers?)\.(?P<number>\d+)\.")


@dataclass(frozen=True)
class Lora:
    """An adapter adds `scale` times the product of two matrices of this `rank` to each weight that it targets."""

    rank: int
    scale: float

    @classmethod
    def of(cls, settings: Mapping[str, Any], saved_keys: Iterable[str]) -> "Lora":
        """From an adapter_config.json, and the names of the adapter's weights."""
        known_keys.check_adapter(settings)
        rank = settings.get("r", _PEFT_DEFAULT_RANK)
        alpha = settings.get("lora_alpha", _PEFT_DEFAULT_ALPHA)
        if not isinstance(rank, int) or rank < 1 or not isinstance(alpha, int | float):
            raise UnsupportedModel(f"r and lora_alpha in adapter_config.json must be numbers, not {rank!r}, {alpha!r}")
        for key in saved_keys:
            module = key.removeprefix("base_model.model.").removesuffix(".lora_A.weight")
            if key.endswith(".lora_A.weight") and not _is_targeted(settings, module):
                raise known_keys.needs_torch(f"has the weight {key}, which its target_modules may not ask for")
        divisor = rank**0.5 if settings.get("use_rslora") else rank
        return cls(rank, scale=alpha / divisor)

    def merge(self, name: str, weight: Tensor, down: Tensor, up: Tensor) -> Tensor:
        """The adapted `weight`, [outputs, inputs], from `down`, [rank, inputs], and `up`, [outputs, rank]."""
        if up.shape != (weight.shape[0], self.rank) or down.shape != (self.rank, weight.shape[1]):
            raise UnsupportedModel(f"the adapter's weights for {name} fit neither its r of {self.rank} nor its base")
        return weight + weight.dtype.type(self.scale) * (up @ down)


def _is_targeted(settings: Mapping[str, Any], module: str) -> bool:
    """Whether peft surely adapts the module. It passes over saved weights of any other."""
    targets = settings.get("target_modules")
    if _is_named(settings.get("exclude_modules"), module) or not _is_named(targets, module):
        return False
    layers = settings.get("layers_to_transform")
    if layers in (None, []) or isinstance(targets, str):
        return True
    layer = _LAYER.search(module)
    if layer is None:
        return False
    has_usual_pattern = settings.get("layers_pattern") in (None, [], layer["list_name"], [layer["list_name"]])
    listed_layers = layers if isinstance(layers, list) else [layers]
    return has_usual_pattern and int(layer["number"]) in listed_layers


def _is_named(names: str | list[str] | None, module: str) -> bool:
    """A string is a regular expression, and a list holds the ends of names."""
    if isinstance(names, str):
        return re.fullmatch(names, module) is not None
    return any(f".{module}".endswith(f".{name}") for name in names or [])
