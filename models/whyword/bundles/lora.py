"""Plain LoRA (Hu et al. 2022), as peft saves it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from whyword.arrays import Tensor
from whyword.bundles import known_keys
from whyword.errors import UnsupportedModel


@dataclass(frozen=True)
class Lora:
    rank: int
    scale: float

    @classmethod
    def of(cls, settings: Mapping[str, Any], saved_keys: Iterable[str]) -> "Lora":
        """From an adapter_config.json, and the names of the adapter's weights."""
        known_keys.check_adapter(settings)
        rank, alpha = settings.get("r", 8), settings.get("lora_alpha", 8)
        if not isinstance(rank, int) or rank < 1 or not isinstance(alpha, int | float):
            raise UnsupportedModel(f"r and lora_alpha in adapter_config.json must be numbers, not {rank!r}, {alpha!r}")
        for key in saved_keys:
            module = key.removeprefix("base_model.model.").removesuffix(".lora_A.weight")
            if key.endswith(".lora_A.weight") and not _is_targeted(settings, module):
                raise known_keys.needs_torch(f"has the weight {key}, which its target_modules may not ask for")
        return cls(rank, alpha / rank ** (0.5 if settings.get("use_rslora") else 1))

    def merge(self, name: str, weight: Tensor, down: Tensor, up: Tensor) -> Tensor:
        if (up.shape, down.shape) != ((weight.shape[0], self.rank), (self.rank, weight.shape[1])):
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
    number = re.search(r"\.layer\.(\d+)\.", module)
    usual_pattern = settings.get("layers_pattern") in (None, [], "layer", ["layer"])
    return bool(number and usual_pattern and int(number[1]) in (layers if isinstance(layers, list) else [layers]))


def _is_named(names: str | list[str] | None, module: str) -> bool:
    """A string is a regular expression, and a list holds the ends of names."""
    if isinstance(names, str):
        return re.fullmatch(names, module) is not None
    return any(f".{module}".endswith(f".{name}") for name in names or [])
