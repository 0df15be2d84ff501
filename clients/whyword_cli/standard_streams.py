"""Standard input, output and error, which may be closed, full or named as an output."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TextIO

from whyword.data.streams import descriptor_of
from whyword.errors import InvalidInput

_STDOUT = 1


def prepare() -> None:
    """Put the null device in the place of a closed stream, or the next file to be opened would get its number."""
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_RDONLY))
    if sys.stdout is None:  # Read-only, so that a command with a result to print fails.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def text_of(argument: str) -> str:
    """The argument itself, or for - what standard input holds."""
    if argument != "-":
        return argument
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"standard input is not UTF-8 at byte {error.start}; convert it") from error


def flush_or_drop(stream: TextIO) -> None:
    """At its exit, Python would complain of what it cannot write, and change the status to 120."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def printing_apart_from(outputs: Iterable[Path]) -> AbstractContextManager[object]:
    """While one of the outputs is /dev/stdout, what is printed for people goes to standard error."""
    is_taken = any(descriptor_of(output) == _STDOUT for output in outputs)
    return redirect_stdout(sys.stderr) if is_taken else nullcontext()
