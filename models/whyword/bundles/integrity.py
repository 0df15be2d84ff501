"""Noticing that a bundle's files are not those that were written."""

import contextlib
import hashlib
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from whyword.bundles.cache import cache_folder
from whyword.errors import UnsupportedModel

_BYTES_AT_ONCE = 1 << 22


def checksum(path: Path) -> str:
    """CRC-32, which is several times as quick as a digest. It is for accidents, and no proof against a forger."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(_BYTES_AT_ONCE):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def stamp(path: Path) -> str:
    """It changes when the file does, even if its time of modification is put back, and costs no reading."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def verify(folder: Path, checksums: Mapping[str, str]) -> None:
    """Files are read once, and again only after they have changed. A note in the cache remembers which passed."""
    for name in checksums:
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
    note = _note([*checksums.values(), *(stamp(folder / name) for name in checksums)])
    if not checksums or note.exists():
        return
    for name, expected in checksums.items():
        if checksum(folder / name) != expected:
            raise _damaged(folder, f"{name} is not what was written")
    with contextlib.suppress(OSError):  # Without a cache to write in, each load reads the files.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def _note(facts: Iterable[str]) -> Path:
    return cache_folder() / "verified" / hashlib.sha256(repr(list(facts)).encode()).hexdigest()[:32]


def _damaged(folder: Path, fault: str) -> UnsupportedModel:
    return UnsupportedModel(f"the bundle {folder} is damaged: {fault}; copy or export it again")
