"""From whatever names a model to its bundle."""

import hashlib
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from whyword.bundles import bundle, hub
from whyword.bundles.cache import cached
from whyword.bundles.checkpoint import ADAPTER_CONFIG, Checkpoint, read_json
from whyword.errors import ModelNotFound, UnsupportedModel

log = logging.getLogger("whyword")

EMBEDDED = Path(__file__).parent.parent / "embedded"
_GRAPHS = 2  # Raise it when the graphs change, so that cached bundles are built again.
_DECISIVE = ("*.safetensors", "*config.json", "tokenizer.json", "vocab.*", "merges.txt", "*.model")

Exporter = Callable[[Checkpoint, Path, str], None]
"""Fills a folder with the bundle of a checkpoint that needs torch, under a name."""


@dataclass(frozen=True)
class Located:
    """A model's name, its bundle, and the folder that it came from: the same one, for a bundle."""

    name: str
    bundle: Path
    source: Path


def embedded_names() -> list[str]:
    return sorted(path.parent.name for path in EMBEDDED.glob(f"*/{ADAPTER_CONFIG}"))


def find_source(model: str | Path) -> tuple[str, Path]:
    """The name and the folder of an embedded model, a folder or a hub id."""
    if isinstance(model, str) and model in embedded_names():
        return model, EMBEDDED / model
    path = Path(model).expanduser()
    if bundle.is_bundle(path):
        return path.resolve().name, path
    if path.is_file():
        raise ModelNotFound(f"{path} is a file; name the model's folder")
    if not path.is_dir() and (isinstance(model, Path) or path.is_absolute() or model.startswith(".")):
        raise ModelNotFound(f"there is no folder {path}")
    source = hub.fetch(str(model))
    return hub.BASES.get(str(model), str(model)) if source.revision else source.folder.name, source.folder


def locate(model: str | Path, *, exporter: Exporter | None = None) -> Located:
    """Find the model's bundle, building and caching it the first time."""
    name, source = find_source(model)
    if bundle.is_bundle(source):
        return Located(name, source, source)

    def write(folder: Path) -> None:
        from whyword.bundles.convert import convert

        log.info("Preparing %s, which happens once", name)
        checkpoint = Checkpoint.at(source)
        try:
            convert(checkpoint, folder, name=name)
        except UnsupportedModel as error:
            if exporter is None or error.code != "needs_export":
                raise
            exporter(checkpoint, folder, name)

    key = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[-60:]}-{_digest(source)}"
    folder = cached(key, write)
    # A cache may hold a bundle without graphs for a head that has them now. The other bundles keep their keys,
    # since a user's calibrator may lie in one.
    if "head" not in bundle.Manifest.read(folder).model_fields_set:
        folder = cached(f"{key}-head", write)
    return Located(name, folder, source)


def _digest(source: Path) -> str:
    """Changes when the checkpoint does. Large files count by place, size and time, as reading them takes seconds."""
    folders = [source]
    if (source / ADAPTER_CONFIG).is_file():
        base = Path(read_json(source / ADAPTER_CONFIG).get("base_model_name_or_path") or "")
        folders += [base] if base.is_absolute() else []
    digest = hashlib.sha256(f"{bundle.FORMAT}.{_GRAPHS}".encode())
    for path in sorted({path for folder in folders for pattern in _DECISIVE for path in folder.glob(pattern)}):
        status = path.stat()
        small = status.st_size < 6_000_000
        digest.update(path.read_bytes() if small else f"{path} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]
