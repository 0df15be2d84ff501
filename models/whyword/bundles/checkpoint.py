"""A Hugging Face checkpoint, or a PEFT adapter with its base model: its files and its settings."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whyword import fingerprints
from whyword.bundles import hub
from whyword.bundles.lora import Lora
from whyword.bundles.weights import Weights, plain_name, saved_shapes
from whyword.data.json_files import read_json, read_json_if_there
from whyword.errors import ModelNotFound, UnsupportedModel

_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json")
_KEYS_OF_A_HEAD = ("architectures", "id2label", "label2id", "problem_type")
_LAST_LAYER = re.compile(r"(classifier|score|(classifier|classification_head)\.out_proj)\.weight")
_PEFT_TASKS = {"SEQ_CLS": "ForSequenceClassification", "TOKEN_CLS": "ForTokenClassification"}
_DIGITS_FOR_SETTINGS = 8


@dataclass(frozen=True)
class Checkpoint:
    """`folder` holds the weights. `adapter`, if any, holds changes to them."""

    folder: Path
    adapter: Path | None = None

    @classmethod
    def at(cls, folder: Path, *, allow_pickle: bool = False) -> "Checkpoint":
        """Open a folder. For an adapter this fetches its base model."""
        if not (folder / hub.ADAPTER_CONFIG).is_file():
            return cls(folder)
        settings = read_json(folder / hub.ADAPTER_CONFIG)
        if not (base := settings.get("base_model_name_or_path")):
            raise UnsupportedModel(f"{folder / hub.ADAPTER_CONFIG} names no base_model_name_or_path")
        try:
            return cls(hub.fetch(base, settings.get("revision"), allow_pickle=allow_pickle).folder, folder)
        except hub.PickleOnly:
            raise hub.PickleOnly.of(str(folder), holder=f"its base model {base}") from None
        except ModelNotFound as error:
            raise ModelNotFound(f"the adapter {folder} needs its base model: {error.message}") from error

    @property
    def tokenizer_folder(self) -> Path:
        if self.adapter and any(any(self.adapter.glob(pattern)) for pattern in (*_VOCABULARIES, hub.SENTENCE_PIECES)):
            return self.adapter
        return self.folder

    def adapter_settings(self) -> dict[str, Any]:
        return read_json(self.adapter / hub.ADAPTER_CONFIG) if self.adapter else {}

    def adapter_shapes(self) -> dict[str, list[int]]:
        """By the key of each tensor that the adapter saved."""
        return saved_shapes(self.adapter / hub.ADAPTER_WEIGHTS) if self.adapter else {}

    def config(self) -> dict[str, Any]:
        """The base model's, as peft takes it. A config.json beside an adapter names the adapter's own head."""
        config = read_json(self.folder / "config.json")
        if not self.adapter:
            return config
        if own := read_json_if_there(self.adapter / "config.json"):
            return _without_head(config) | {key: own[key] for key in _KEYS_OF_A_HEAD if key in own}
        for key, (classes, *_) in self.adapter_shapes().items():
            if _LAST_LAYER.fullmatch(plain_name(key)) and classes != len(config.get("id2label") or range(2)):
                labels = {str(index): f"LABEL_{index}" for index in range(classes)}
                return _without_head(config) | {"architectures": config.get("architectures"), "id2label": labels}
        return config

    def is_for(self, *tasks: str) -> bool:
        """Whether it was saved from a class whose name ends so. Several kinds of head share their weights' names."""
        settings = self.adapter_settings()
        if (task := settings.get("task_type")) in _PEFT_TASKS:
            return _PEFT_TASKS[task] in tasks
        adapted_class = (settings.get("auto_mapping") or {}).get("base_model_class")
        classes = [adapted_class] if adapted_class else self.config().get("architectures") or []
        return any(kind.endswith(tasks) for kind in classes)

    def weight_files(self) -> list[Path]:
        return hub.weight_files(self.folder) + ([self.adapter / hub.ADAPTER_WEIGHTS] if self.adapter else [])

    def weights(self) -> Weights:
        lora = Lora.of(self.adapter_settings(), self.adapter_shapes()) if self.adapter else None
        return Weights(self.weight_files(), lora)

    def fingerprint(self) -> str:
        """A digest of the files that decide the model's answers. It is the same on every machine."""
        configs = [folder / "config.json" for folder in (self.adapter, self.folder) if folder]
        main_files = [*self.weight_files(), *[path for path in configs if path.is_file()][:1]]
        main_files += [self.tokenizer_folder / name for name in _VOCABULARIES]
        main_files += [self.adapter / hub.ADAPTER_CONFIG] if self.adapter else []
        tokenizer_files = sorted(
            path for pattern in hub.TOKENIZER_FILES for path in self.tokenizer_folder.glob(pattern)
        )
        other_files = [path for path in (*configs, *tokenizer_files) if path not in main_files]
        return _digest(main_files)[: fingerprints.SHORT] + _digest(other_files)[:_DIGITS_FOR_SETTINGS]


def _without_head(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in (*_KEYS_OF_A_HEAD, "num_labels")}


def _digest(paths: Iterable[Path]) -> str:
    """Of those that exist."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            own = hashlib.file_digest(file, "sha256")
        hub.require_undamaged(path, own.hexdigest())
        digest.update(own.digest())
    return digest.hexdigest()
