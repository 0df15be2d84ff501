"""From whatever names a model to its bundle."""

import hashlib
import logging
import re
import shlex
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from whyword.bundles import bundle, hub, integrity
from whyword.bundles.cache import cache_folder, cached
from whyword.data.json_files import read_json_if_there
from whyword.errors import ModelNotFound, UnsupportedModel

log = logging.getLogger("whyword")

EMBEDDED = Path(__file__).parent.parent / "embedded"
_CONVERSION = 3  # Raise it when a checkpoint converts to another bundle, so that cached ones are built again.
_LARGEST_READ = 6_000_000


@dataclass(frozen=True)
class BundleLocation:
    """A model's name, its bundle, and the folder that it came from: the same one, for a bundle."""

    name: str
    bundle: Path
    source: Path
    is_users: bool
    """Whether `source` is the user's own folder, and not in the package or in the hub's cache."""
    int8_cache: Path | None = None
    """Where its int8 graphs go, if not into the user's cache."""


def embedded_names() -> list[str]:
    return sorted(path.parent.name for path in EMBEDDED.glob(f"*/{hub.ADAPTER_CONFIG}"))


def has_torch() -> bool:
    """Whether the train extra is installed."""
    return all(find_spec(package) for package in ("torch", "transformers", "peft", "onnxscript"))


def is_users(model: str | Path) -> bool:
    return not _is_embedded(model) and hub.local_path(model).is_dir()


def find_source(model: str | Path, *, allow_pickle: bool = False) -> tuple[str, Path]:
    """The name and the folder of an embedded model, a folder or a hub id."""
    if _is_embedded(model):
        return str(model), EMBEDDED / model
    path = hub.local_path(model)
    if bundle.is_bundle(path):
        return path.resolve().name, path
    if path.is_file():
        raise ModelNotFound(f"{path} is a file; name the model's folder")
    if not path.is_dir() and (isinstance(model, Path) or path.is_absolute() or model.startswith(".")):
        raise ModelNotFound(f"there is no folder {path}")
    source = hub.fetch(str(model), allow_pickle=allow_pickle)
    return hub.BASES.get(str(model), str(model)) if source.revision else source.folder.name, source.folder


def locate(model: str | Path) -> BundleLocation:
    """Find the model's bundle, undamaged. That of a checkpoint is built and cached the first time."""
    name, source = find_source(model)
    if bundle.is_bundle(source):
        _verify(source)
        return BundleLocation(name, source, source, is_users(model))

    def write(folder: Path) -> None:
        log.info("Preparing %s, which happens once", name)
        build_bundle(str(model), name, source, folder)

    key = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[-60:]}-{_digest(source)}"
    folder = cached(cache_folder() / "bundles" / key, write, check=_verify)
    return BundleLocation(name, folder, source, is_users(model))


def _is_embedded(model: str | Path) -> bool:
    return isinstance(model, str) and model in embedded_names()


def _verify(folder: Path) -> None:
    integrity.verify(folder, bundle.Manifest.read(folder).checksums)


def build_bundle(model: str, name: str, source: Path, folder: Path, *, may_export: bool = True) -> None:
    """Fill the empty `folder` from the checkpoint in `source`, which the user named `model`."""
    from importlib.metadata import entry_points

    from whyword.bundles.checkpoint import Checkpoint
    from whyword.bundles.convert import convert

    checkpoint = Checkpoint.at(source)
    try:
        convert(checkpoint, folder, name=name)
    except UnsupportedModel as error:
        if error.code != "needs_export" or not may_export:
            raise
        if not has_torch():
            command = shlex.join(["whyword", "export", model, f"{Path(name).name}-bundle"])
            raise UnsupportedModel(
                f"{name} {error.message}, so it needs torch; install the train extra and load it again, "
                f"or run `{command}` where that is installed, and load that bundle",
                code="needs_export",
            ) from None
        # Training builds on this library, so it offers its exporter, and the library does not import it.
        (exporter,) = entry_points(group="whyword.exporters", name="torch")
        log.info("%s %s, so torch exports it", name, error.message)
        exporter.load()(checkpoint, folder, name)


def _digest(source: Path) -> str:
    """Changes when the checkpoint does. Large files count by their stamps, as reading them takes seconds."""
    digest = hashlib.sha256(f"{bundle.FORMAT}.{_CONVERSION}".encode())
    for folder in [source, *_changeable_base(source)]:
        for path in sorted({path for pattern in (*hub.MODEL_FILES, "*.safetensors") for path in folder.glob(pattern)}):
            if path.is_file():
                digest.update(path.name.encode())
                digest.update(
                    path.read_bytes() if path.stat().st_size <= _LARGEST_READ else integrity.stamp(path).encode()
                )
    return digest.hexdigest()[:16]


def _changeable_base(source: Path) -> list[Path]:
    """An adapter's base model, unless a commit on the hub pins it. Then a warm start needs no hub and no download."""
    settings = read_json_if_there(source / hub.ADAPTER_CONFIG)
    if not (base := settings.get("base_model_name_or_path")):
        return []
    if re.fullmatch("[0-9a-f]{40}", settings.get("revision") or "") and not hub.local_path(base).is_dir():
        return []
    from whyword.bundles.checkpoint import Checkpoint

    return [Checkpoint.at(source).folder]
