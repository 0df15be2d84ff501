"""A torch model in memory: a copy of it on our engine if that gives its answers, and else the module itself."""

import copy
import logging
import shutil
import weakref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from whyword.backends.onnx import devices
from whyword.backends.outputs import choose_labels
from whyword.backends.torch_module import TorchBackend, is_half_precision, torch_outputs
from whyword.bundles import other_tasks
from whyword.bundles.architectures import find_architecture
from whyword.bundles.bundle import read_labels
from whyword.bundles.scratch import ScratchFolder
from whyword.bundles.store import BundleLocation, build_bundle
from whyword.data.files import storing
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.model import Model
from whyword.opening import open_bundle

log = logging.getLogger("whyword")

_OTHER_HEADS = ("ForMultipleChoice", "ForMaskedLM", "WithLMHeadModel")
_TRIAL_PASSAGES = [
    ("A warm, funny film.",),
    ("Det var ikke sjovt: en LANG og dårlig film, è vero! 这部电影太慢",),
    ("Is the plot good?", "No, it is dull."),
]
_MOST_ERROR = 1e-3
"""In a logit, between the engine and torch."""
_MOST_HALF_ERROR = 0.15


@dataclass(frozen=True)
class TorchModel:
    """What `wrap` was given. None and an empty name stand for the model's own."""

    module: Any
    tokenizer: Any
    labels: tuple[str, ...] | None
    multi_label: bool | None
    regression: bool | None
    name: str


def wrap_torch(source: TorchModel, *, fingerprint: str | None, batch_size: int, device: str) -> Model:
    """`fingerprint` and `batch_size` count only if the module itself runs."""
    if source.tokenizer is None:
        raise InvalidInput("a torch model needs its own: whyword.wrap(model, tokenizer=…)", field="tokenizer")
    _refuse_another_task(source)
    chosen_device = devices.choose(device)
    source = _with_defaults(source)
    if _has_another_head(source.module):
        return _on_the_engine(source, chosen_device)
    try:
        _require_known_architecture(source)
        model = _on_the_engine(source, chosen_device)
        _require_same_logits(model, source)
    except UnsupportedModel as error:
        cause = f"it {error.message}" if error.code == "needs_export" else error.message
        log.info("%s runs on torch, without ig and lrp, since %s", source.name, cause)
    else:
        return model
    backend = TorchBackend(
        source.module,
        source.tokenizer,
        labels=source.labels,
        multi_label=bool(source.multi_label),
        regression=bool(source.regression),
        name=source.name,
        fingerprint=fingerprint,
        batch_size=batch_size,
    )
    return Model(backend)


def _with_defaults(source: TorchModel) -> TorchModel:
    """A model of transformers has its name and its labels in its config."""
    module = source.module
    if not _is_of_transformers(module):
        return replace(source, name=source.name or type(module).__name__)
    name = source.name or Path(module.config.name_or_path).name or type(module).__name__
    if _has_another_head(module):
        return replace(source, name=name)
    own = read_labels(module.config.to_dict(), module.config.num_labels, name)
    multi_label, regression = source.multi_label, source.regression
    if multi_label is None and not regression:
        multi_label = own.multi_label and not own.has_values
    if regression is None and not multi_label:
        regression = own.has_values and not own.multi_label
    labels = choose_labels(source.labels, own.labels)
    return replace(source, name=name, labels=labels, multi_label=multi_label, regression=regression)


def _is_of_transformers(module: Any) -> bool:
    return hasattr(module, "save_pretrained") and hasattr(getattr(module, "config", None), "id2label")


def _has_another_head(module: Any) -> bool:
    """Choosing and probing need token rows, so such a model runs from a bundle whatever its architecture."""
    return _is_of_transformers(module) and _class_name(module).endswith(_OTHER_HEADS)


def _refuse_another_task(source: TorchModel) -> None:
    class_name = _class_name(source.module)
    task = other_tasks.task_of_class(class_name) if _is_of_transformers(source.module) else None
    if task:
        raise other_tasks.refusal(source.name or class_name, task)


def _class_name(module: Any) -> str:
    """Of an adapter's model, that of the model within."""
    base = module.get_base_model() if hasattr(module, "get_base_model") else module
    return type(base).__name__


def _require_known_architecture(source: TorchModel) -> None:
    """Before a gigabyte is written."""
    if not _is_of_transformers(source.module) or not hasattr(source.tokenizer, "save_pretrained"):
        raise UnsupportedModel("it or its tokenizer is not of transformers")
    find_architecture(source.module.config.to_dict(), source.name)


def _on_the_engine(source: TorchModel, device: devices.Device) -> Model:
    """Its bundle is kept only while it can run, so that wrapping a model after each epoch does not fill the cache."""
    scratch = ScratchFolder()
    checkpoint = scratch.path / "checkpoint"
    bundle = scratch.path / "bundle"
    try:
        with storing(scratch.path):
            bundle.mkdir()
            _save(source, checkpoint)
            build_bundle(source.name, source.name, checkpoint, bundle, may_export=_has_another_head(source.module))
        shutil.rmtree(checkpoint)
        location = BundleLocation(source.name, bundle, bundle, is_users=False, int8_cache=scratch.path / "int8")
        model = open_bundle(location, device)
        weakref.finalize(model.head().backend, scratch.remove)
    except BaseException:
        scratch.remove()
        raise
    return model


def _save(source: TorchModel, folder: Path) -> None:
    """The user's module and its config stay as they are."""
    module = source.module
    if hasattr(module, "merge_and_unload"):  # Of an adapter's model, peft saves the adapter alone.
        module = copy.deepcopy(module).merge_and_unload()
    module.save_pretrained(folder)
    source.tokenizer.save_pretrained(folder)
    if source.labels:
        config = copy.deepcopy(module.config)
        config.id2label = dict(enumerate(source.labels))
        config.label2id = {label: index for index, label in config.id2label.items()}
        config.problem_type = _problem_type(source)
        config.save_pretrained(folder)


def _problem_type(source: TorchModel) -> str | None:
    if source.regression:
        return "regression"
    return "multi_label_classification" if source.multi_label else None


def _require_same_logits(model: Model, source: TorchModel) -> None:
    """A hook, a patched method or a replaced layer is not in the saved weights."""
    backend = model.classifier.backend
    encoded = [backend.tokens.encode(passage) for passage in _TRIAL_PASSAGES]
    ours = backend.logits([each.row for each in encoded], "float32")
    theirs = np.concatenate([torch_outputs(source.module, source.tokenizer, [each.passage]) for each in encoded])
    allowed = _MOST_HALF_ERROR if is_half_precision(source.module) else _MOST_ERROR
    if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= allowed:
        raise UnsupportedModel("its saved weights do not give the answers that it gives in memory")
