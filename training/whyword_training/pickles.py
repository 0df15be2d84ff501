"""Reading a checkpoint whose weights are pickles, when the user has said that they trust it."""

import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from whyword.bundles import hub
from whyword.bundles.checkpoint import Checkpoint
from whyword.errors import UnsupportedModel
from whyword_training.saving import raising_os_errors


def as_safetensors(checkpoint: Checkpoint, scratch: Path) -> Checkpoint:
    """The same checkpoint, with a copy in `scratch` of each folder that has pickles alone."""
    base = _converted(checkpoint.folder, scratch / "base" / "model.safetensors")
    adapter = checkpoint.adapter and _converted(checkpoint.adapter, scratch / "adapter" / hub.ADAPTER_WEIGHTS)
    return Checkpoint(base, adapter)


def _converted(folder: Path, target: Path) -> Path:
    """The folder of `target`, which gets the weights and the settings; or `folder` itself, if it needs no pickle."""
    pickles = hub.pickles(folder)
    if not pickles:
        return folder
    tensors: dict[str, torch.Tensor] = {}
    for path in pickles:
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            # Tied weights share their memory, which safetensors refuses.
            tensors |= {key: tensor.clone().contiguous() for key, tensor in saved.items()}
        except Exception as error:  # torch has no error type of its own.
            raise UnsupportedModel(f"{path} does not hold plain weights alone: {type(error).__name__}") from error
    target.parent.mkdir()
    with raising_os_errors():
        save_file(tensors, target, {"format": "pt"})
    for path in hub.matching(folder, hub.MODEL_FILES):
        shutil.copyfile(path, target.parent / path.name)
    return target.parent
