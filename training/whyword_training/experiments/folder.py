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
class ExperimentFolder:
    """It holds models/, bundles/, results/ and the tables. The recipe's own paths start at `data`."""

    path: Path
    data: Path
    device: str
    keep_bundles: bool

    @property
    def tables_file(self) -> Path:
        return self.path / "tables.md"

    @contextmanager
    def claimed(self, outputs: Mapping[Path, OutputKind]) -> Iterator[None]:
        """Take a new folder, or an earlier experiment's, and keep other runs out of it. Each run replaces `outputs`."""
        if not (self.path / "models").is_dir():
            require_empty(self.path)
        for file, kind in outputs.items():
            kind.require_room(file)
        with claim(self.path / "models" / "experiment"):
            remove_leftovers(self.path / "bundles")
            yield

    def paths(self, patterns: Sequence[str]) -> list[Path]:
        """The data files that the recipe names. Each pattern must match one or more."""
        paths = []
        for pattern in patterns:
            absolute = (self.data / pattern).absolute()
            matches = [absolute] if absolute.exists() else _matches(absolute)
            if not matches:
                raise whyword.InvalidInput(f"the recipe names {pattern}, which is not in {self.data}; give --data")
            paths += matches
        return paths

    def first_path(self, pattern: str) -> Path:
        """For a key of the recipe that takes one file."""
        return self.paths([pattern])[0]

    def bases(self, models: Sequence[str]) -> dict[str, str]:
        """What to load for each base model, by a short name that can stand in a file's."""
        bases = {}
        for model in models:
            short_name = re.sub(r"[^\w.-]+", "-", Path(model).name)
            local_folder = self.data / model
            bases[short_name] = str(local_folder) if local_folder.is_dir() else model
        if len(bases) < len(set(models)):
            raise whyword.InvalidInput("two end in the same name; rename one's folder", field="models")
        return bases

    def results_file(self, name: str, test: str) -> Path:
        """Of the trained model of that name, on one test or with one method."""
        return self.path / "results" / f"{name}.{test}.jsonl"

    def trained(self, name: str) -> Path:
        """The folder of the trained model of that name."""
        return self.path / "models" / name

    def fingerprint(self, name: str) -> str:
        """It tells whether results that are there came from this model, or from one that was deleted."""
        return Checkpoint.at(self.trained(name)).fingerprint()

    @contextmanager
    def exported(self, name: str) -> Iterator[whyword.Model]:
        """The trained model, checked against torch. Its bundle stays if the work with it is interrupted."""
        from whyword_training.export import export

        bundle = self.path / "bundles" / name
        if bundle.exists() and Manifest.read(bundle).fingerprint != self.fingerprint(name):
            discard(bundle)
        if not bundle.exists():
            difference = export(self.trained(name), bundle)
            log.info("Exported %s, within %.1e of torch", name, difference)
        yield whyword.load(bundle, device=self.device)
        if not self.keep_bundles:
            discard(bundle)


def _matches(pattern: Path) -> list[Path]:
    try:
        return sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor))))
    except ValueError as error:
        raise whyword.InvalidInput(f"the recipe names {pattern}: {error}") from None
