"""A checkpoint's tensors, read without torch."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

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
    r"|^decoder\.(weight|bias)$"
    # The head of a model for question answering, on which an adapter has put another.
    r"|^qa_outputs\."
    # What the pre-training of DeBERTa-v3 left in its embeddings.
    r"|(^|\.)embeddings\.\w+\._weight$"
    # With `bias="all"`, peft saves further copies of the head's biases, and does not read them.
    r"|\.(modules_to_save|original_module)\.([\w.]+\.)?bias$"
    # What only a loss reads.
    r"|^(loss\w*|criterion|class_weights?)\b"
)


def is_idle(key: str) -> bool:
    """Whether a saved weight is known to play no part in the answers, if the model does not ask for it."""
    return "lora_" not in key and _IDLE.search(key) is not None


def plain_name(key: str) -> str:
    """A saved key without peft's additions, and with today's names for a norm's weights."""
    name = key.removeprefix("base_model.model.").replace(".base_layer.", ".")
    name = re.sub(r"\.gamma$", ".weight", name)
    return re.sub(r"\.beta$", ".bias", name)


class _SavedTensor(NamedTuple):
    """A tensor in an open safetensors file. Its numbers have not been read."""

    file: Any
    key: str


def _saved_tensors(path: Path) -> list[_SavedTensor]:
    try:
        file: Any = safe_open(path, framework="np")
    except (SafetensorError, OSError) as error:
        raise UnsupportedModel(f"{path} is not a whole safetensors file: {error}") from error
    return [_SavedTensor(file, key) for key in file.keys()]  # noqa: SIM118 (not a dict)


def saved_shapes(path: Path) -> dict[str, list[int]]:
    """The shape of each tensor in a safetensors file, by its key."""
    return {key: file.get_slice(key).get_shape() for file, key in _saved_tensors(path)}


def require_floats(paths: Iterable[Path]) -> None:
    """Refuse quantised matrices, whose scales lie elsewhere."""
    for path in paths:
        for file, key in _saved_tensors(path):
            dtype = file.get_slice(key).get_dtype()
            if key.endswith("weight") and dtype not in _FLOATS:
                raise UnsupportedModel(
                    f"the weight {key} is quantised to {dtype}; save the model in float32, float16 or bfloat16"
                )


class Weights:
    """Tensors by their `plain_name` less `base_prefix`, read one at a time as float32 with `lora` merged in."""

    def __init__(self, paths: Iterable[Path], lora: Lora | None, base_prefix: str) -> None:
        self._lora = lora
        self._saved: dict[str, _SavedTensor] = {}
        for path in paths:  # A later file overrides, as an adapter's head does.
            for saved in _saved_tensors(path):
                self._saved[plain_name(saved.key).removeprefix(f"{base_prefix}.")] = saved
        self._unread = set(self._saved)

    def __contains__(self, name: str) -> bool:
        return name in self._saved

    def __getitem__(self, name: str) -> Tensor:
        tensor = self._read(name)
        module = name.removesuffix(".weight")
        if self._lora and f"{module}.lora_A.weight" in self:
            down = self._read(f"{module}.lora_A.weight")
            up = self._read(f"{module}.lora_B.weight")
            tensor = self._lora.merge(name, tensor, down, up)
        if not np.isfinite(tensor).all():
            raise UnsupportedModel(f"the weight {name} holds NaN or infinity")
        return tensor

    def pass_over(self, *names: str) -> None:
        """Allow these weights to be left over, since transformers does not compute with them either."""
        self._unread.difference_update(names)

    def require_all_used(self) -> None:
        """Call it when the model has read its weights. One that is left over was trained for something."""
        left_over = sorted(name for name in self._unread if not is_idle(name))
        if left_over:
            key = self._saved[left_over[0]].key
            raise needs_torch(f"has the weight {key}, which its architecture does not use")

    def _read(self, name: str) -> Tensor:
        if name not in self:
            raise UnsupportedModel(f"the checkpoint lacks the weight {name}")
        self._unread.discard(name)
        file, key = self._saved[name]
        return np.asarray(file.get_tensor(key), dtype=np.float32)
