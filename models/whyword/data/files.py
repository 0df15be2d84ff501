"""Writing files and folders so that a kill or a full disk never leaves half of one in place."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from whyword.data.streams import is_stream, open_stream
from whyword.errors import InvalidInput, StorageError

_COMPANION_PREFIX = ".whyword-"
_COMPANION_DIGITS = 16
_STAGING_SUFFIX = ".partial"


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a private path to write a file or folder at, and put that in the place of `target` on success.

    A link is followed, a pipe or a device is written through, and what is replaced hands on its permissions. A folder
    can only take the place of nothing or of an empty one. The caller keeps other writers away.
    """
    require_writable(target)
    with storing(target):
        if is_stream(target):
            with tempfile.TemporaryDirectory() as scratch:
                partial = Path(scratch, "partial")
                yield partial
                with partial.open("rb") as written, open_stream(target) as stream:
                    shutil.copyfileobj(written, stream)
        else:
            destination = target.resolve()
            with staging(destination) as folder:
                partial = folder / "partial"
                yield partial
                move_into_place(partial, destination)


def write_text(target: Path, text: str) -> None:
    """Replace `target` with a text in UTF-8, in one step. A lone surrogate becomes a question mark."""
    with replacing(target) as partial:
        partial.write_bytes(text.encode(errors="replace"))


@contextmanager
def staging(target: Path) -> Iterator[Path]:
    """Yield an empty folder beside `target` that only its owner can enter, and remove it afterwards.

    One that a killed run left there is removed first.
    """
    folder = companion(target, _STAGING_SUFFIX)
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_staging(target)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        remove_staging(target)


def remove_staging(target: Path) -> None:
    """Remove the folder of `staging`, if there is one."""
    shutil.rmtree(companion(target, _STAGING_SUFFIX), ignore_errors=True)


def move_into_place(written: Path, target: Path) -> None:
    """Flush a file or folder to the disk, and rename it to `target`, whose permissions it takes if that exists."""
    for file in filter(Path.is_file, [written, *written.rglob("*")]):
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    if target.exists():
        _copy_permissions(target, written)
    written.replace(target)


def discard(folder: Path) -> None:
    """Remove a folder in one step, so that a kill leaves all of it or none."""
    with storing(folder), staging(folder) as trash:
        folder.replace(trash / "partial")


def remove_leftovers(folder: Path) -> None:
    """Remove what killed runs were writing in `folder`. The caller keeps other writers away from all of it."""
    for leftover in folder.glob(f"{_COMPANION_PREFIX}*{_STAGING_SUFFIX}"):
        shutil.rmtree(leftover, ignore_errors=True)


def companion(target: Path, suffix: str) -> Path:
    """A hidden path beside `target` that belongs to it. Its name is short, however long that of `target` is."""
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:_COMPANION_DIGITS]
    return target.parent / f"{_COMPANION_PREFIX}{digest}{suffix}"


@contextmanager
def storing(target: Path) -> Iterator[None]:
    """Raise what the system refuses as a `StorageError` that names `target`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {target}: {error.strerror or error}; mend that and run again") from error


def require_usable_name(path: Path) -> None:
    """Refuse a name that nothing can have: too long, with a NUL, below a file, or a link that leads in a circle."""
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InvalidInput(f"cannot use {path}: {error.strerror}") from None
    except ValueError as error:
        raise InvalidInput(f"cannot use {str(path)!r}: {error}") from None


def require_writable(target: Path) -> None:
    """Refuse a target that the user may not write, or may not create.

    The system would not: a rename replaces even a file that its owner has made read-only.
    """
    require_usable_name(target)
    if is_stream(target):
        return
    destination = target.resolve()
    nearest_existing = next(filter(Path.exists, [destination, *destination.parents]))
    if not os.access(nearest_existing, os.W_OK):
        raise StorageError(
            f"cannot write {target}: there is no permission to write {nearest_existing}; name another output"
        )


def require_empty(folder: Path) -> None:
    """Refuse to write a folder where there is a file, or a folder that holds anything."""
    require_writable(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInput(f"{folder} is in the way; name a new or empty folder")


def _copy_permissions(old: Path, new: Path) -> None:
    shutil.copystat(old, new)  # Unlike copymode, it takes the access control list along.
    os.utime(new)  # It also took the old times along.
    if sys.platform != "win32":
        status = old.stat()
        with suppress(OSError):  # Only a member may give a file to a group, and only root to another user.
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
