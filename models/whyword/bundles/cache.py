"""The user's cache of bundles."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

from whyword.data.files import replacing
from whyword.errors import InvalidInput, StorageError

log = logging.getLogger("whyword")


def cache_folder() -> Path:
    return folder_in("WHYWORD_CACHE", default=platformdirs.user_cache_dir("whyword"))


def folder_in(variable: str, *, default: str) -> Path:
    """The folder that an environment variable names."""
    name = os.environ.get(variable) or default
    try:
        return Path(name).expanduser()
    except RuntimeError:
        raise InvalidInput(f"{name} starts at an unknown home folder; set {variable} to a full path") from None


def bundle_folder(key: str) -> Path:
    return cache_folder() / "bundles" / key


def cached(folder: Path, write: Callable[[Path], None]) -> Path:
    """A `folder` in the cache, which `write` fills the first time.

    The folder appears whole or not at all. Of several processes, one writes and the others wait; the system
    frees the lock of one that is killed.
    """
    if folder.is_dir():
        return folder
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
    return folder
