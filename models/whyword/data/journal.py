"""A file of JSON lines that outlives a kill: one writer, which only ever adds whole lines."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from whyword.data.files import companion, require_usable_name, storing
from whyword.data.streams import is_stream, open_stream
from whyword.errors import InvalidInput

_SYNC_SECONDS = 5

Line = dict[str, Any]


@contextmanager
def claim(output: Path) -> Iterator[None]:
    """Keep other runs away from `output`. The system frees the lock of one that is killed."""
    require_usable_name(output)
    if output.is_dir() or is_stream(output):
        raise InvalidInput(f"{output} is a folder or a device; name a file such as results.jsonl")
    real = output.resolve()
    lock = filelock.FileLock(companion(real, ".lock"), blocking=False)
    with storing(output):
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InvalidInput(
                f"another run is writing {output}; wait for it, or name another output", code="output_in_use"
            ) from None
    try:
        yield
    finally:
        lock.release()


def read_lines(output: Path) -> Iterator[tuple[dict[str, Any], int]]:
    """Each whole line, and the file's length up to its end. A last line that a kill cut short is left out."""
    with storing(output), output.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                content = json.loads(line)
            except (ValueError, RecursionError):
                content = None
            if not isinstance(content, dict) or not ("error" in content or "provenance" in content):
                fix = "delete it and the lines below, and run again" if number > 1 else "name another output"
                raise InvalidInput(f"{output}, line {number}: it is no result; {fix}", code="invalid_file")
            yield content, file.tell()


def resume_jsonl(
    output: Path, stamps: Sequence[Line], work: Callable[[int], Iterable[Line]], *, unit: str
) -> list[Line]:
    """A line for each stamp, of which `output` may hold the first already.

    A stamp is what is known of a line beforehand, `provenance` included. `work(first)` yields the rest of each
    line from that one on, and is not called if there is none left. A pipe or a device gets every line.
    """
    from tqdm import tqdm

    is_resumable = not is_stream(output)
    with claim(output) if is_resumable else nullcontext():
        lines, length = _earlier_lines(output, stamps) if is_resumable and output.exists() else ([], 0)
        if (first := len(lines)) < len(stamps):
            remaining = tqdm(work(first), total=len(stamps), initial=first, unit=unit, disable=None)
            with closing(Journal(output, length)) as journal:
                for stamp, rest in zip(stamps[first:], remaining, strict=True):
                    lines.append(stamp | rest)
                    journal.add(lines[-1])
    return lines


def _earlier_lines(output: Path, stamps: Sequence[Line]) -> tuple[list[Line], int]:
    """The whole lines of this same run, and their length. A file that holds anything else is refused."""
    lines, length = list[Line](), 0
    for line, end in read_lines(output):
        stamp = stamps[len(lines)] if len(lines) < len(stamps) else {"provenance": None}
        if unlike := [name for name, value in stamp.items() if line.get(name) != value]:
            raise InvalidInput(
                f"{output}, line {len(lines) + 1}: it is from a run that differs in {', '.join(unlike)}; "
                "name another output",
                code="batch_changed",
            )
        lines.append(line)
        length = end
    if not lines and not _starts_like(output, stamps[0]):
        raise InvalidInput(f"{output} is in the way; name another output", code="output_exists")
    return lines, length


def _starts_like(output: Path, stamp: Line) -> bool:
    """Whether a file without a whole line holds the start of its first."""
    own = _encoded(stamp)[:-2]
    with storing(output), output.open("rb") as file:
        return own.startswith(file.read(len(own)))


def _encoded(content: Line) -> bytes:
    text = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    for separator in "\x85\u2028\u2029":  # Some readers also break lines at these.
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return f"{text}\n".encode(errors="replace")


class Journal:
    """Adds lines after the first `length` bytes of `output`, or writes them through a pipe or a device."""

    def __init__(self, output: Path, length: int) -> None:
        self._output, self._synced = output, time.monotonic()
        with storing(output):
            self._is_file = not is_stream(output)
            self._file: BinaryIO = output.open("ab") if self._is_file else open_stream(output)
            if self._is_file:
                self._file.truncate(length)

    def add(self, content: dict[str, Any]) -> None:
        with storing(self._output):
            self._file.write(_encoded(content))
            self._file.flush()
            if time.monotonic() > self._synced + _SYNC_SECONDS:
                self._sync()

    def close(self) -> None:
        with storing(self._output), self._file:
            self._sync()

    def _sync(self) -> None:
        if self._is_file:
            os.fsync(self._file.fileno())
        self._synced = time.monotonic()
