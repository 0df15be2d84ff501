"""The model that is to be repaired."""

import os
from dataclasses import dataclass
from pathlib import Path

import whyword
from whyword.bundles import bundle, hub
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.store import EMBEDDED, find_source, is_users
from whyword.errors import InvalidInput
from whyword.loading import PYTHON_PREFIX
from whyword_training.run_folder import EarlierRun


@dataclass(frozen=True)
class OldModel:
    """Its weights, and itself as whyword runs it."""

    name: str
    """An embedded name, an absolute path or a hub id."""
    revision: str | None
    """Its commit on the hub, if it came from there."""
    folder: Path
    checkpoint: Checkpoint
    loaded: whyword.Model

    @classmethod
    def open(cls, model: str | os.PathLike[str], *, earlier: EarlierRun | None, device: str) -> "OldModel":
        """A run that resumes takes the commit that it began with, since the branch may have moved."""
        require_name(model)
        source: str | Path = model if isinstance(model, str) else Path(model)
        if earlier and earlier.revision and earlier.base == source:
            source = f"{earlier.base}@{earlier.revision}"
        name, folder = find_source(source)
        if bundle.is_bundle(folder):
            raise _not_trainable(f"{name} is a bundle, which cannot be trained; name the checkpoint that it came from")

        revision = None
        if is_users(source):
            name = str(folder)
        elif folder.parent != EMBEDDED:
            name = name.partition("@")[0]
            revision = folder.name  # The hub's cache names a folder by its commit.
        loaded = whyword.load(source, device=device)
        if loaded.classifier.description.is_regression:
            raise _not_trainable(f"{name} is a regression model, and whyword trains classifiers; name one")
        return cls(name, revision, folder, Checkpoint.at(folder), loaded)

    def require_outside(self, output: Path) -> None:
        """Refuse an output that is the model's folder or that of its base model, or lies in one."""
        for folder in (self.folder, self.checkpoint.folder):
            require_outside(output, folder)


def require_name(model: object) -> None:
    """Refuse a model that runs as the user's own Python code."""
    is_name = isinstance(model, str | os.PathLike)
    if not is_name or str(model).startswith(PYTHON_PREFIX):
        raise _not_trainable("an object in Python cannot be trained here; name a folder that `save_pretrained` wrote")


def require_outside(output: Path, model: str | os.PathLike[str]) -> None:
    """Refuse an output in the folder `model`, also through a link. A name that is no folder passes."""
    folder = hub.local_path(Path(model))
    if not folder.is_dir():
        return
    destination = output.resolve()
    if any(place.exists() and place.samefile(folder) for place in (destination, *destination.parents)):
        raise InvalidInput(f"{output} would change the old model in {folder}; name a new folder outside it")


def _not_trainable(cause: str) -> InvalidInput:
    return InvalidInput(f"{cause}, or write an edited table to train on elsewhere, with --table-only", field="model")
