"""A checkpoint's tensors, read without torch."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches numpy bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from whyword.arrays import Tensor
from whyword.bundles.known_keys import needs_torch
from whyword.bundles.lora import Lora
from whyword.errors import UnsupportedModel

_FLOATS = ("F64", "F32", "F16", "BF16")
_IDLE = re.compile(
    # Buffers that hold nothing learnt.
    r"(^|\.)(position_ids|token_type_ids|final_logits_bias|attn\.(masked_)?bias|inv_freq)$"
    # The heads of pre-training, and a pooler that the model's own head does not read.
    r"|(^|\.)pooler\.|^(cls|lm_head|vocab_\w+|\w+_predictions|pred_layer|generator_lm_head)\."
    # What only a loss reads.
    r"|^(loss\w*|criterion|class_weights?)\b"
)


def is_idle(key: str) -> bool:
    """Whether a saved weight is known to play no part in the answers, if the model does not ask for it."""
    return "lora_" not in key and _IDLE.search(key) is not None


def open_safetensors(path: Path) -> Any:
    try:
        return safe_open(path, framework="np")
    except (SafetensorError, OSError) as error:
        raise UnsupportedModel(f"{path} is not a whole safetensors file: {error}") from error


def saved_shapes(path: Path) -> dict[str, list[int]]:
    """By each tensor's saved key."""
    file = open_safetensors(path)
    return {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118 (not a dict)


def require_floats(paths: Iterable[Path]) -> None:
    """Refuse quantised matrices, whose scales lie elsewhere."""
    for path in paths:
        file = open_safetensors(path)
        for key in file.keys():  # noqa: SIM118 (not a dict)
            if key.endswith("weight") and (kind := file.get_slice(key).get_dtype()) not in _FLOATS:
                raise UnsupportedModel(
                    f"the weight {key} is quantised to {kind}; save the model in float32, float16 or bfloat16"
                )


class Weights:
    """Tensors by name, without the base model's prefix, read one at a time as float32 with `lora` merged in."""

    def __init__(self, paths: Iterable[Path], lora: Lora | None) -> None:
        self._lora = lora
        self._places: dict[str, tuple[Any, str]] = {}
        for path in paths:  # A later file overrides, as an adapter's head does.
            file = open_safetensors(path)
            self._places.update({plain_name(key): (file, key) for key in file.keys()})  # noqa: SIM118 (not a dict)
        self._unread = set(self._places)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Tensor:
        tensor = self._read(name)
        down, up = (f"{name.removesuffix('.weight')}.lora_{half}.weight" for half in "AB")
        if self._lora and down in self:
            tensor = self._lora.merge(name, tensor, self._read(down), self._read(up))
        if not np.isfinite(tensor).all():
            raise UnsupportedModel(f"the weight {name} holds NaN or infinity")
        return tensor

    def require_all_used(self) -> None:
        """Call it when the model has read its weights. One that is left over was trained for something."""
        if left_over := sorted(name for name in self._unread if not is_idle(name)):
            _, key = self._places[left_over[0]]
            raise needs_torch(f"has the weight {key}, which its architecture does not use")

    def _read(self, name: str) -> Tensor:
        if name not in self:
            raise UnsupportedModel(f"the checkpoint lacks the weight {name}")
        self._unread.discard(name)
        file, key = self._places[name]
        return np.asarray(file.get_tensor(key), dtype=np.float32)


def plain_name(key: str) -> str:
    key = re.sub(r"^(base_model\.model\.)?((bert|roberta|distilbert)\.)?", "", key).replace(".base_layer.", ".")
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", key))
