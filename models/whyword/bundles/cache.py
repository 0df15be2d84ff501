"""The user's cache, of bundles and of what is derived from them."""

import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs
from pydantic import ValidationError

from whyword.data.files import replacing
from whyword.errors import InvalidInput, StorageError, UnsupportedModel

log = logging.getLogger("whyword")

_SIGNS_OF_DAMAGE = (UnsupportedModel, ValidationError, FileNotFoundError)


def cache_folder() -> Path:
    """The root of the cache, which `WHYWORD_CACHE` moves."""
    return folder_in("WHYWORD_CACHE", default=platformdirs.user_cache_dir("whyword"))


def folder_in(variable: str, *, default: str) -> Path:
    """The folder that an environment variable names."""
    name = os.environ.get(variable) or default
    try:
        return Path(name).expanduser()
    except RuntimeError:
        raise InvalidInput(f"{name} starts at an unknown home folder; set {variable} to a full path") from None


def cached(folder: Path, write: Callable[[Path], None], *, check: Callable[[Path], object] | None = None) -> Path:
    """Return a `folder` in the cache, which `write` fills the first time.

    `check` reads the folder, and raises `UnsupportedModel`, `ValidationError` or `FileNotFoundError` if it is damaged.
    The folder is then built again, once; if the new one fails too, the error is raised.
    """
    _build_if_missing(folder, write)
    if check is None:
        return folder
    try:
        check(folder)
    except _SIGNS_OF_DAMAGE:
        log.warning("%s in the cache is damaged, and is made again", folder)
        shutil.rmtree(folder, ignore_errors=True)
        _build_if_missing(folder, write)
        check(folder)
    return folder


def _build_if_missing(folder: Path, write: Callable[[Path], None]) -> None:
    """The folder appears whole or not at all.

    Of several processes, one writes and the others wait. The system frees the lock of one that is killed.
    """
    if folder.is_dir():
        return
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.is_dir():
                with replacing(folder) as partial:
                    partial.mkdir()
                    write(partial)
                log.info("Cached it in %s", folder)
    except OSError as error:
        raise StorageError(f"cannot use the cache {folder.parent}: {error.strerror}; set WHYWORD_CACHE") from error
