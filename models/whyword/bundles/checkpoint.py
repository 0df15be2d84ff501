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
_DEFAULT_CLASSES = 2  # What transformers assumes of a config without id2label.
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
        base = settings.get("base_model_name_or_path")
        if not base:
            raise UnsupportedModel(f"{folder / hub.ADAPTER_CONFIG} names no base_model_name_or_path")
        try:
            snapshot = hub.fetch(base, settings.get("revision"), allow_pickle=allow_pickle)
        except hub.PickleOnly:
            raise hub.PickleOnly.of(str(folder), holder=f"its base model {base}") from None
        except ModelNotFound as error:
            raise ModelNotFound(f"the adapter {folder} needs its base model: {error.message}") from error
        return cls(snapshot.folder, adapter=folder)

    @property
    def tokenizer_folder(self) -> Path:
        """The adapter's folder if that has a vocabulary, and else the base model's."""
        if self.adapter and hub.matching(self.adapter, [*_VOCABULARIES, hub.SENTENCE_PIECES]):
            return self.adapter
        return self.folder

    def adapter_settings(self) -> dict[str, Any]:
        """The content of adapter_config.json. It is empty without an adapter."""
        return read_json(self.adapter / hub.ADAPTER_CONFIG) if self.adapter else {}

    def adapter_shapes(self) -> dict[str, list[int]]:
        """The shape of each tensor that the adapter saved, by its key."""
        return saved_shapes(self.adapter / hub.ADAPTER_WEIGHTS) if self.adapter else {}

    def adapter_has_classifier(self) -> bool:
        """Whether an adapter saved the last layer of a head."""
        return any(_LAST_LAYER.fullmatch(plain_name(key)) for key in self.adapter_shapes())

    def config(self) -> dict[str, Any]:
        """The base model's config.json, as peft takes it, but with the keys of an adapter's own head."""
        config = read_json(self.folder / "config.json")
        if not self.adapter:
            return config
        config_beside_adapter = read_json_if_there(self.adapter / "config.json")
        if config_beside_adapter:
            head_keys = {key: config_beside_adapter[key] for key in _KEYS_OF_A_HEAD if key in config_beside_adapter}
            return _without_head(config) | head_keys

        # Without a config, only the size of the adapter's last layer can tell that it has other labels.
        base_classes = len(config.get("id2label") or ()) or _DEFAULT_CLASSES
        for key, shape in self.adapter_shapes().items():
            if _LAST_LAYER.fullmatch(plain_name(key)) and shape[0] != base_classes:
                id2label = {str(index): f"LABEL_{index}" for index in range(shape[0])}
                return _without_head(config) | {"architectures": config.get("architectures"), "id2label": id2label}
        return config

    def is_for(self, task: str) -> bool:
        """Whether it was saved from a class whose name ends in `task`, such as "ForMultipleChoice".

        The weights cannot tell, since several kinds of head share their names.
        """
        settings = self.adapter_settings()
        peft_task = settings.get("task_type")
        if peft_task in _PEFT_TASKS:
            return _PEFT_TASKS[peft_task] == task
        adapted_class = (settings.get("auto_mapping") or {}).get("base_model_class")
        if adapted_class:
            return bool(adapted_class.endswith(task))
        saved_classes = self.config().get("architectures") or []
        return any(saved_class.endswith(task) for saved_class in saved_classes)

    def weight_files(self) -> list[Path]:
        """The base model's safetensors, and then the adapter's."""
        files = hub.weight_files(self.folder)
        if self.adapter:
            files.append(self.adapter / hub.ADAPTER_WEIGHTS)
        return files

    def weights(self, base_prefix: str) -> Weights:
        """The tensors, with the adapter merged in. An adapter that is not plain LoRA is sent to torch.

        `base_prefix` is the name under which a model with a head keeps its encoder, such as "bert".
        """
        lora = Lora.of(self.adapter_settings(), self.adapter_shapes()) if self.adapter else None
        return Weights(self.weight_files(), lora, base_prefix)

    def fingerprint(self) -> str:
        """A digest of the files that decide the model's answers. It is the same on every machine.

        Its first `fingerprints.SHORT_DIGITS` digits stand for the main files, and the rest for the other settings.
        """
        config_files = [folder / "config.json" for folder in (self.adapter, self.folder) if folder]
        config_files = [path for path in config_files if path.is_file()]
        vocabulary_files = [self.tokenizer_folder / name for name in _VOCABULARIES]
        main_files = [*self.weight_files(), *config_files[:1], *vocabulary_files]
        if self.adapter:
            main_files.append(self.adapter / hub.ADAPTER_CONFIG)
        tokenizer_files = hub.matching(self.tokenizer_folder, hub.TOKENIZER_FILES)
        other_files = [path for path in (*config_files, *tokenizer_files) if path not in main_files]
        return _digest(main_files)[: fingerprints.SHORT_DIGITS] + _digest(other_files)[:_DIGITS_FOR_SETTINGS]


def head_not_saved(name: str) -> UnsupportedModel:
    """The refusal of an adapter whose classifier stands on a layer that neither it nor its base model holds."""
    return UnsupportedModel(
        f"{name} holds a classifier, but neither it nor its base model holds the layer below that, so that was drawn "
        "at random and is lost; train it again with the layer in modules_to_save: `pooler` for DeBERTa and BERT, and "
        "`head` for ModernBERT"
    )


def _without_head(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in (*_KEYS_OF_A_HEAD, "num_labels")}


def _digest(paths: Iterable[Path]) -> str:
    """One digest of the files that exist. A damaged download is noticed here, since each file is read anyway."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            file_digest = hashlib.file_digest(file, "sha256")
        hub.require_undamaged(path, file_digest.hexdigest())
        digest.update(file_digest.digest())
    return digest.hexdigest()
