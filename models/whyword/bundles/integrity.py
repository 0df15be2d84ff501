"""Noticing that a bundle's files are not those that were written."""

import contextlib
import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path

from whyword.bundles.cache import cache_folder
from whyword.errors import UnsupportedModel

_BYTES_AT_ONCE = 1 << 22
_DIGITS_IN_A_NOTES_NAME = 32


def checksum(path: Path) -> str:
    """CRC-32, which is several times as quick as a digest. It is for accidents, and no proof against a forger."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(_BYTES_AT_ONCE):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


def stamp(path: Path) -> str:
    """A text that changes when the file does, even if its time of modification is put back. It costs no reading."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def verify(folder: Path, checksums: Mapping[str, str]) -> None:
    """Raise `UnsupportedModel` unless the files in `folder` have these checksums, which are by name.

    Files are read once, and again only after they have changed: an empty note in the cache says that they passed.
    """
    for name in checksums:
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
    note = _note_of(folder, checksums)
    if not checksums or note.exists():
        return
    for name, expected in checksums.items():
        if checksum(folder / name) != expected:
            raise _damaged(folder, f"{name} is not what was written")
    with contextlib.suppress(OSError):  # Without a cache to write in, each load reads the files.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def _note_of(folder: Path, checksums: Mapping[str, str]) -> Path:
    """Its name changes with any of the files."""
    stamps = [stamp(folder / name) for name in checksums]
    facts = repr([*checksums.values(), *stamps])
    return cache_folder() / "verified" / hashlib.sha256(facts.encode()).hexdigest()[:_DIGITS_IN_A_NOTES_NAME]


def _damaged(folder: Path, fault: str) -> UnsupportedModel:
    return UnsupportedModel(f"the bundle {folder} is damaged: {fault}; copy or export it again")
