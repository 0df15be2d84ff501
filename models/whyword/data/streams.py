"""Outputs that are written through, and never replaced or read back: pipes, devices and open descriptors."""

import os
from pathlib import Path
from typing import BinaryIO

_MOST_LINKS = 40


def is_stream(path: Path) -> bool:
    """/dev/stdout is one even if the shell has pointed it at a file."""
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or descriptor_of(path) is not None


def open_stream(path: Path) -> BinaryIO:
    """A descriptor is shared and not opened anew, so that what else is written to it does not land on top."""
    descriptor = descriptor_of(path)
    return path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")


def descriptor_of(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/63 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
