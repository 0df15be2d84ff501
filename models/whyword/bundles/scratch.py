"""Folders in the cache that last only as long as the process which uses them."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import filelock

from whyword.bundles.cache import cache_folder
from whyword.errors import StorageError


class ScratchFolder:
    """A new, empty folder. Those that killed processes left behind are removed first: their locks are free."""

    def __init__(self) -> None:
        parent = cache_folder() / "wrapped"
        self.path = parent / uuid.uuid4().hex
        self._lock = _lock_of(self.path)
        try:
            parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned(parent)
            self._lock.acquire()
            self.path.mkdir()
        except OSError as error:
            raise StorageError(f"cannot use the cache {parent}: {error.strerror}; set WHYWORD_CACHE") from error

    def remove(self) -> None:
        """From any thread."""
        _remove(self.path)
        self._lock.release()


def _lock_of(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)


def _remove_abandoned(parent: Path) -> None:
    for folder in filter(Path.is_dir, parent.iterdir()):
        with suppress(filelock.Timeout), _lock_of(folder):
            _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # Windows keeps a file that is open.
        folder.with_suffix(".lock").unlink()
