"""The output folder of a training run, which a kill at any moment leaves fit to resume.

docs/formats.md describes it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from whyword.bundles import hub
from whyword.data import files
from whyword.data.json_files import read_json
from whyword.errors import InvalidInput
from whyword.schema import parse
from whyword_training.recipe import Recipe
from whyword_training.saving import raising_os_errors

FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class RunIdentity:
    """What tells one run from another. A run resumes only if all of it is the same."""

    base: str
    revision: str | None
    recipe: Recipe
    examples: int
    examples_sha256: str
    examples_held_out: int | None


class EarlierRun(BaseModel, strict=True, extra="allow"):
    """A training.json. The keys that a later run reads are named here, and the others are only compared."""

    format: int
    base: str
    revision: str | None
    finished: bool
    held_out_accuracy: float | None = None


class RunFolder:
    """It holds the run's record from the start, the optimiser's state while training, and the model at the end."""

    def __init__(self, path: Path) -> None:
        """Read what an earlier run left at `path`. Nothing is written yet."""
        files.require_usable_name(path)
        self.path = path
        self.state_file = path / "training-state.pt"
        self._record_file = path / hub.TRAINING
        self.earlier = self._read_record() if self._record_file.exists() else None

    @property
    def format(self) -> int:
        """A run keeps the format in which it began."""
        return self.earlier.format if self.earlier else FORMAT

    def require_empty_or_begun(self) -> None:
        """Refuse a folder that holds anything but a run."""
        if self.earlier is None:
            files.remove_staging(self._record_file)
            files.require_empty(self.path)

    def require_same_run(self, identity: RunIdentity) -> None:
        """Refuse to go on from an earlier run that is another one."""
        if self.earlier is None:
            return
        recorded = self.earlier.model_dump()
        changed_keys = [key for key, value in asdict(identity).items() if recorded.get(key) != value]
        if changed_keys:
            raise InvalidInput(f"{self.path} holds a run that differs in {', '.join(changed_keys)}; name a new folder")

    def write_record(
        self,
        identity: RunIdentity,
        *,
        window: int,
        examples_cut: int,
        finished: bool,
        held_out_accuracy: float | None = None,
    ) -> None:
        """Write training.json, whole or not at all."""
        record: dict[str, Any] = {
            "format": self.format,
            **asdict(identity),
            "window": window,
            "examples_cut": examples_cut,
        }
        if held_out_accuracy is not None:
            record["held_out_accuracy"] = held_out_accuracy
        record["finished"] = finished
        files.write_text(self._record_file, json.dumps(record, indent=2) + "\n")

    @contextmanager
    def saving_model(self) -> Iterator[Path]:
        """Yield a folder whose files then move in. The weights go last, since they make this a model to load."""
        with files.storing(self.path), files.staging(self.path / "checkpoint") as staged:
            with raising_os_errors():
                yield staged
            for file in sorted(staged.iterdir(), key=lambda file: file.suffix == ".safetensors"):
                files.move_into_place(file, self.path / file.name)

    def remove_leftovers(self) -> None:
        """Remove what a killed run had half written. Half a state can be gigabytes."""
        files.remove_leftovers(self.path)

    def tidy_up(self) -> None:
        """Leave only the model and the record of a finished run."""
        self.remove_leftovers()
        if self.state_file.exists():  # A finished run may lie on a read-only disk, where even `missing_ok` fails.
            with files.storing(self.path):
                self.state_file.unlink()

    def _read_record(self) -> EarlierRun:
        content = read_json(self._record_file)
        if content.get("format") not in range(1, FORMAT + 1):
            raise InvalidInput(f"{self.path} holds a run of format {content.get('format')!r}; upgrade whyword")
        try:
            return parse(EarlierRun, content)
        except InvalidInput as error:
            raise InvalidInput(f"{self._record_file} is damaged: {error.message}", code="invalid_file") from None
