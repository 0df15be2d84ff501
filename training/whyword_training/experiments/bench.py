"""An experiment's folder, and the steps that every kind of experiment takes."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import whyword
from whyword.bundles.bundle import Manifest
from whyword.bundles.checkpoint import Checkpoint
from whyword.data.files import discard, remove_leftovers, require_empty
from whyword.data.journal import claim
from whyword.data.overwriting import OutputKind

log = logging.getLogger("whyword")


@dataclass(frozen=True)
class Bench:
    folder: Path
    data: Path
    device: str
    keep_bundles: bool

    @property
    def tables_file(self) -> Path:
        return self.folder / "tables.md"

    @contextmanager
    def claimed(self, outputs: Mapping[Path, OutputKind]) -> Iterator[None]:
        """Take a new folder, or an earlier experiment's, and keep other runs out of it. Each run replaces `outputs`."""
        if not (self.folder / "models").is_dir():
            require_empty(self.folder)
        for file, kind in outputs.items():
            kind.require_room(file)
        with claim(self.folder / "models" / "experiment"):
            remove_leftovers(self.folder / "bundles")
            yield

    def paths(self, patterns: Sequence[str]) -> list[Path]:
        found = []
        for pattern in patterns:
            whole = (self.data / pattern).absolute()
            matches = [whole] if whole.exists() else _matches(whole)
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
            raise whyword.InvalidInput("two end in the same name; rename one's folder", field="models")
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
            discard(bundle)
        if not bundle.exists():
            log.info("Exported %s, within %.1e of torch", name, export(self.trained(name), bundle))
        yield whyword.load(bundle, device=self.device)
        if not self.keep_bundles:
            discard(bundle)


def _matches(pattern: Path) -> list[Path]:
    try:
        return sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor))))
    except ValueError as error:
        raise whyword.InvalidInput(f"the recipe names {pattern}: {error}") from None
