"""From whatever names a model to its bundle."""

import hashlib
import logging
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from whyword.bundles import bundle, hub, integrity, other_tasks
from whyword.bundles.cache import cache_folder, cached
from whyword.data.json_files import read_json_if_there
from whyword.errors import ModelNotFound, UnsupportedModel

log = logging.getLogger("whyword")

EMBEDDED = Path(__file__).parent.parent / "embedded"
_CONVERSION = 4  # Raise it when a checkpoint converts to another bundle, so that cached ones are built again.
_MOST_BYTES_TO_READ = 6_000_000
_MOST_NAME_IN_A_KEY = 60
_DIGITS_IN_A_KEY = 16
_COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class BundleLocation:
    """Where a model's files are."""

    name: str
    bundle: Path
    source: Path
    """The folder that the bundle was built from, or the bundle itself if the user named one."""
    is_users: bool
    """Whether `source` is the user's own folder, and not in the package or in the hub's cache."""
    int8_cache: Path | None = None
    """Where its int8 graphs go, if not into the user's cache."""


class NamedFolder(NamedTuple):
    """A model's name, and the folder of its checkpoint, its adapter or its bundle."""

    name: str
    folder: Path


def embedded_names() -> list[str]:
    """The models that come with the package."""
    return sorted(path.parent.name for path in EMBEDDED.glob(f"*/{hub.ADAPTER_CONFIG}"))


def has_torch() -> bool:
    """Whether the train extra is installed."""
    return all(find_spec(package) for package in ("torch", "transformers", "peft", "onnxscript"))


def is_users(model: str | Path) -> bool:
    """Whether `model` names a folder of the user's own."""
    return not _is_embedded(model) and hub.local_path(model).is_dir()


def find_source(model: str | Path, *, allow_pickle: bool = False) -> NamedFolder:
    """Resolve an embedded name, a folder or a hub id. A hub id is downloaded. A model for another task is refused."""
    if _is_embedded(model):
        return NamedFolder(str(model), EMBEDDED / model)
    path = hub.local_path(model)
    if bundle.is_bundle(path):
        return NamedFolder(path.resolve().name, path)
    if path.is_file():
        raise ModelNotFound(f"{path} is a file; name the model's folder, or an object as python:module:name")
    cannot_be_a_hub_id = isinstance(model, Path) or path.is_absolute() or model.startswith(".")
    if cannot_be_a_hub_id and not path.is_dir():
        raise ModelNotFound(f"there is no folder {path}")
    if path.is_dir():
        name = path.resolve().name
        other_tasks.refuse(path, name)
        return NamedFolder(name, hub.fetch(str(model), allow_pickle=allow_pickle).folder)

    name = hub.full_name(str(model))
    other_tasks.refuse_before_download(name)
    folder = hub.fetch(name, allow_pickle=allow_pickle).folder
    other_tasks.refuse(folder, name)
    return NamedFolder(name, folder)


def locate(model: str | Path) -> BundleLocation:
    """Find the model's bundle, undamaged. That of a checkpoint is built and cached the first time."""
    name, source = find_source(model)
    if bundle.is_bundle(source):
        _verify(source)
        return BundleLocation(name, source, source, is_users(model))

    def write(folder: Path) -> None:
        log.info("Preparing %s, which happens once", name)
        build_bundle(str(model), name, source, folder)

    folder = cached(cache_folder() / "bundles" / _cache_key(name, source), write, check=_verify)
    return BundleLocation(name, folder, source, is_users(model))


def build_bundle(model: str, name: str, source: Path, folder: Path, *, may_export: bool = True) -> None:
    """Fill the empty `folder` from the checkpoint in `source`, which the user named `model`.

    What cannot be converted directly is exported by torch, if `may_export` allows that.
    """
    # A warm start needs neither, and both import slow packages.
    from whyword.bundles.checkpoint import Checkpoint, head_not_saved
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
        log.info("%s %s, so torch exports it", name, error.message)
        _torch_exporter()(checkpoint, folder, name)
    if bundle.Manifest.read(folder).head is None and checkpoint.adapter_has_classifier():
        raise head_not_saved(name)


def _torch_exporter() -> Callable[..., object]:
    """Training builds on this library, so it offers its exporter, and the library does not import it."""
    from importlib.metadata import entry_points

    (entry_point,) = entry_points(group="whyword.exporters", name="torch")
    exporter: Callable[..., object] = entry_point.load()
    return exporter


def _is_embedded(model: str | Path) -> bool:
    return isinstance(model, str) and model in embedded_names()


def _verify(folder: Path) -> None:
    integrity.verify(folder, bundle.Manifest.read(folder).checksums)


def _cache_key(name: str, source: Path) -> str:
    """The name of the cached bundle's folder."""
    safe_name = re.sub(r"[^A-Za-z0-9_-]+", "-", name)
    return f"{safe_name[-_MOST_NAME_IN_A_KEY:]}-{_checkpoint_digest(source)}"


def _checkpoint_digest(source: Path) -> str:
    """It changes when the checkpoint does. Large files count by their stamps, as reading them takes seconds."""
    files = _model_files(source)
    base = _changeable_base(source)
    if base is not None:
        files += _model_files(base)
    digest = hashlib.sha256(f"{bundle.FORMAT}.{_CONVERSION}".encode())
    for file in files:
        is_small = file.stat().st_size <= _MOST_BYTES_TO_READ
        digest.update(file.name.encode())
        digest.update(file.read_bytes() if is_small else integrity.stamp(file).encode())
    return digest.hexdigest()[:_DIGITS_IN_A_KEY]


def _model_files(folder: Path) -> list[Path]:
    return [path for path in hub.matching(folder, [*hub.MODEL_FILES, "*.safetensors"]) if path.is_file()]


def _changeable_base(source: Path) -> Path | None:
    """The folder of an adapter's base model, unless a commit on the hub pins it.

    A pinned base is left out so that a warm start needs no hub and no download.
    """
    settings = read_json_if_there(source / hub.ADAPTER_CONFIG)
    base_name = settings.get("base_model_name_or_path")
    if not base_name:
        return None
    names_a_commit = _COMMIT.fullmatch(settings.get("revision") or "")
    if names_a_commit and not hub.local_path(base_name).is_dir():
        return None
    from whyword.bundles.checkpoint import Checkpoint

    return Checkpoint.at(source).folder
