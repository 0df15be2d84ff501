"""Outputs that are written through, and never replaced or read back: pipes, devices and open descriptors."""

import os
from pathlib import Path
from typing import BinaryIO

_MOST_LINKS = 40  # As on Linux. More than that is a circle.


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a device or an open descriptor, as /dev/stdout is even if it points at a file."""
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or descriptor_of(path) is not None


def open_stream(path: Path) -> BinaryIO:
    """Open a stream for writing.

    A descriptor is duplicated and not opened anew, so that it keeps one position and no other write lands on top.
    """
    descriptor = descriptor_of(path)
    return path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")


def descriptor_of(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/63 stands for, or else None."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
