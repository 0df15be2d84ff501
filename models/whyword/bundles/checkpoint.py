"""A Hugging Face checkpoint, or a PEFT LoRA adapter merged into one, read without torch."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from whyword.bundles import hub
from whyword.errors import UnsupportedModel

ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json")
_LORA_VARIANTS = ("use_dora", "rank_pattern", "alpha_pattern", "lora_bias", "fan_in_fan_out", "layer_replication")

_PEFT_TASKS = {"SEQ_CLS": "ForSequenceClassification", "TOKEN_CLS": "ForTokenClassification"}

Tensor = NDArray[np.float32]


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UnsupportedModel(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise UnsupportedModel(f"{path} is not JSON in UTF-8: {error}") from error
    if not isinstance(content, dict):
        raise UnsupportedModel(f"{path} must hold a JSON object")
    return content


class Weights:
    """Tensors by name, without the base model's prefix, read one at a time as float32."""

    def __init__(self, files: list[Path], lora_scale: float) -> None:
        self._lora_scale = lora_scale
        self._places: dict[str, tuple[Any, str]] = {}
        for path in files:  # A later file overrides, as an adapter's head does.
            try:
                file: Any = safe_open(path, framework="np")
            except (SafetensorError, OSError) as error:
                raise UnsupportedModel(f"{path} is not a whole safetensors file: {error}") from error
            self._places.update({_plain(key): (file, key) for key in file.keys()})  # noqa: SIM118 (not a dict)
        self._unmerged = {name for name in self._places if ".lora_" in name}

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Tensor:
        tensor = self._read(name)
        down, up = (f"{name.removesuffix('.weight')}.lora_{half}.weight" for half in "AB")
        if down in self:
            tensor = tensor + np.float32(self._lora_scale) * (self._read(up) @ self._read(down))
            self._unmerged -= {down, up}
        if not np.isfinite(tensor).all():
            raise UnsupportedModel(f"the weight {name} holds NaN or infinity")
        return tensor

    def check_merged(self) -> None:
        """Refuse an adapter of which a part was never used."""
        if self._unmerged:
            raise UnsupportedModel(f"cannot merge {min(self._unmerged)}; run `whyword export`", code="needs_export")

    def _read(self, name: str) -> Tensor:
        if name not in self:
            raise UnsupportedModel(f"the checkpoint lacks the weight {name}")
        file, key = self._places[name]
        return np.asarray(file.get_tensor(key), dtype=np.float32)


def _plain(key: str) -> str:
    key = re.sub(r"^(base_model\.model\.)?((bert|roberta|distilbert)\.)?", "", key).replace(".base_layer.", ".")
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", key))


@dataclass(frozen=True)
class Checkpoint:
    """`folder` holds the weights. `adapter`, if any, holds changes to them."""

    folder: Path
    adapter: Path | None = None

    @classmethod
    def at(cls, folder: Path) -> "Checkpoint":
        """Open a folder. For an adapter this fetches its base model."""
        if not (folder / ADAPTER_CONFIG).is_file():
            return cls(folder)
        config = read_json(folder / ADAPTER_CONFIG)
        if not config.get("base_model_name_or_path"):
            raise UnsupportedModel(f"{folder / ADAPTER_CONFIG} names no base_model_name_or_path")
        return cls(hub.fetch(config["base_model_name_or_path"], config.get("revision")).folder, folder)

    @property
    def config_folder(self) -> Path:
        return self._first_with("config.json")

    @property
    def tokenizer_folder(self) -> Path:
        return self._first_with(*_TOKENIZER_FILES)

    def config(self) -> dict[str, Any]:
        return read_json(self.config_folder / "config.json")

    def is_for(self, *tasks: str) -> bool:
        """Whether it was saved from a class whose name ends so. Several kinds of head share their weights' names."""
        if self.adapter and (task := read_json(self.adapter / ADAPTER_CONFIG).get("task_type")) in _PEFT_TASKS:
            return _PEFT_TASKS[task] in tasks
        return any(kind.endswith(tasks) for kind in self.config().get("architectures") or [])

    def weights(self) -> Weights:
        return Weights(list(self._weight_files()), self._lora_scale())

    def fingerprint(self) -> str:
        """A digest of the files that decide the model's answers. It is the same on every machine."""
        files = [*self._weight_files(), self.config_folder / "config.json"]
        files += [self.tokenizer_folder / name for name in _TOKENIZER_FILES]
        files += [self.adapter / ADAPTER_CONFIG] if self.adapter else []
        digest = hashlib.sha256()
        for path in filter(Path.is_file, files):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def _first_with(self, *names: str) -> Path:
        if self.adapter and any((self.adapter / name).is_file() for name in names):
            return self.adapter
        return self.folder

    def _weight_files(self) -> Iterator[Path]:
        index = self.folder / "model.safetensors.index.json"
        if index.is_file() and not (self.folder / "model.safetensors").is_file():
            shards = set(read_json(index).get("weight_map", {}).values())
            yield from (self.folder / Path(shard).name for shard in sorted(shards))
        else:
            yield self.folder / "model.safetensors"
        if self.adapter:
            yield self.adapter / _ADAPTER_WEIGHTS

    def _lora_scale(self) -> float:
        if not self.adapter:
            return 0.0
        config = read_json(self.adapter / ADAPTER_CONFIG)
        if config.get("peft_type") != "LORA" or any(config.get(option) for option in _LORA_VARIANTS):
            raise UnsupportedModel(f"{self.adapter} is not plain LoRA; run `whyword export`", code="needs_export")
        return float(config["lora_alpha"] / config["r"] ** (0.5 if config.get("use_rslora") else 1))
