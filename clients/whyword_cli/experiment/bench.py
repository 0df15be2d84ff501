"""An experiment's folder, and the steps that every kind of experiment takes."""

import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import whyword
from whyword.bundles.bundle import Manifest
from whyword.bundles.checkpoint import Checkpoint
from whyword.files import require_empty
from whyword.journal import claim

log = logging.getLogger("whyword")


@dataclass(frozen=True)
class Bench:
    folder: Path
    data: Path
    device: str
    keep_bundles: bool

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Take a new folder, or an earlier experiment's, and keep other runs out of it."""
        if not (self.folder / "models").is_dir():
            require_empty(self.folder)
        with claim(self.folder / "models" / "experiment"):
            yield

    def paths(self, patterns: Sequence[str]) -> list[Path]:
        found = []
        for pattern in patterns:
            whole = (self.data / pattern).absolute()
            matches = (
                [whole] if whole.exists() else sorted(Path(whole.anchor).glob(str(whole.relative_to(whole.anchor))))
            )
            if not matches:
                raise whyword.InvalidInput(f"the recipe names {pattern}, which is not in {self.data}; give --data")
            found += matches
        return found

    def bases(self, models: Sequence[str]) -> dict[str, str]:
        """Each base model under a short name."""
        found = {
            re.sub(r"[^\w.-]+", "-", Path(model).name): str(self.data / model)
            if (self.data / model).is_dir()
            else model
            for model in models
        }
        if len(found) < len(set(models)):
            raise whyword.InvalidInput("models: two end in the same name; rename one's folder")
        return found

    def trained(self, name: str) -> Path:
        return self.folder / "models" / name

    def fingerprint(self, name: str) -> str:
        """It tells whether results that are there came from this model, or from one that was deleted."""
        return Checkpoint.at(self.trained(name)).fingerprint()

    @contextmanager
    def exported(self, name: str) -> Iterator[whyword.Model]:
        """The trained model, checked against torch. Its bundle stays if the work with it is interrupted."""
        from whyword_training.export import export

        bundle = self.folder / "bundles" / name
        if bundle.exists() and Manifest.read(bundle).fingerprint != self.fingerprint(name):
            shutil.rmtree(bundle)
        if not bundle.exists():
            log.info("Exported %s, within %.1e of torch", name, export(self.trained(name), bundle))
        yield whyword.load(bundle, device=self.device)
        if not self.keep_bundles:
            shutil.rmtree(bundle, ignore_errors=True)
