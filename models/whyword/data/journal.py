"""The one resumable writer: a file of JSON lines that only ever grows by whole lines, and so outlives a kill."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock

from whyword.data.files import companion, require_usable_name, storing
from whyword.data.streams import is_stream, open_stream
from whyword.errors import InvalidInput

_SYNC_SECONDS = 5
_OTHER_LINE_BREAKS = "\x85\u2028\u2029"
"""JSON allows these in a text, but some readers break lines at them."""

Line = dict[str, Any]
"""A result, which has `provenance`, or a failure, which has `error`."""


@dataclass
class LineCounts:
    """Of a journal's lines. `earlier` of them are from earlier runs, and `failed` hold an error."""

    total: int = 0
    earlier: int = 0
    failed: int = 0
    first_error: str | None = None

    def add(self, line: Line) -> None:
        self.total += 1
        if "error" in line:
            self.failed += 1
            self.first_error = self.first_error or line["error"]["message"]


class Journal:
    """The lines of one run. Enter it, check each line of `recall`, and then `extend` it by the rest.

    Only a file can be resumed. A pipe or a device gets each line once, and with no `output` they stay in memory.
    """

    def __init__(self, output: Path | None, *, keep_streamed: bool = False) -> None:
        """With `keep_streamed`, lines that go to a pipe or a device stay in memory too."""
        self.output = output
        self.file = None if output is None or is_stream(output) else output
        """The output, if it can be resumed."""
        self.counts = LineCounts()
        self._keeps_lines = output is None or (keep_streamed and self.file is None)
        self._lines_in_memory: list[Line] = []
        self._recalled_bytes = 0
        self._claims = ExitStack()

    def __enter__(self) -> Self:
        if self.file:
            self._claims.enter_context(claim(self.file))
        return self

    def __exit__(self, *_: object) -> None:
        self._claims.close()

    def is_begun(self) -> bool:
        """Whether the file holds anything, be it half a line."""
        return self.file is not None and self.file.exists() and self.file.stat().st_size > 0

    def recall(self) -> Iterator[Line]:
        """The whole lines of earlier runs. `extend` goes on after the last one."""
        if self.file is None or not self.file.exists():
            return
        for line, end in _lines_and_ends(self.file):
            yield line
            self.counts.add(line)
            self.counts.earlier += 1
            self._recalled_bytes = end

    def extend(self, lines: Iterable[Line], *, total: int, unit: str, progress: bool = True) -> None:
        """Write each line as it comes. `total` is the journal's length at the end, and `unit` what a line is of."""
        writing = closing(_Appender(self.output, self._recalled_bytes)) if self.output else nullcontext()
        with writing as appender, progress_bar(total, unit, done=self.counts.total, show=progress) as bar:
            for line in lines:
                if appender:
                    appender.write(line)
                if self._keeps_lines:
                    self._lines_in_memory.append(line)
                self.counts.add(line)
                if "error" in line:
                    bar.set_postfix_str(f"{self.counts.failed} failed", refresh=False)
                bar.update()

    def lines(self) -> Iterator[Line]:
        """Every line so far. A file is read afresh, so its length takes no memory."""
        if self._keeps_lines:
            return iter(self._lines_in_memory)
        if self.file is None:
            raise InvalidInput(f"the results went through {self.output}, and were not kept; name a file, or no output")
        return read_lines(self.file)


def resume_jsonl(
    output: Path, stamps: Sequence[Line], work: Callable[[int], Iterable[Line]], *, unit: str
) -> list[Line]:
    """`complete_stamps` for the journal at `output`, with a progress bar."""
    with Journal(output) as journal:
        return complete_stamps(journal, stamps, work, unit=unit)


def complete_stamps(
    journal: Journal, stamps: Sequence[Line], work: Callable[[int], Iterable[Line]], *, unit: str, progress: bool = True
) -> list[Line]:
    """A line for each stamp, of which the journal may hold the first already.

    A stamp is what is known of a line beforehand, `provenance` included. `work(first)` yields the rest of each
    line from that one on, and is not called if there is none left. A file that holds anything else is refused.
    """
    lines = _recall_stamped(journal, stamps)

    def remaining_lines(outcomes: Iterable[Line]) -> Iterator[Line]:
        for stamp, outcome in zip(stamps[len(lines) :], outcomes, strict=True):
            lines.append(stamp | outcome)
            yield lines[-1]

    if len(lines) < len(stamps):
        journal.extend(remaining_lines(work(len(lines))), total=len(stamps), unit=unit, progress=progress)
    return lines


def progress_bar(total: int, unit: str, *, done: int = 0, show: bool = True) -> Any:
    """A tqdm bar, which appears in a terminal or a notebook and stays out of logs."""
    from tqdm.auto import tqdm

    return tqdm(total=total, initial=done, unit=unit, disable=None if show else True)


@contextmanager
def claim(output: Path) -> Iterator[None]:
    """Keep other runs away from `output`. The system frees the lock of one that is killed."""
    require_usable_name(output)
    if output.is_dir() or is_stream(output):
        raise InvalidInput(f"{output} is a folder or a device; name a file such as results.jsonl")
    destination = output.resolve()
    lock = filelock.FileLock(companion(destination, ".lock"), blocking=False)
    with storing(output):
        destination.parent.mkdir(parents=True, exist_ok=True)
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


def read_lines(output: Path) -> Iterator[Line]:
    """Each whole line. A last one that a kill cut short is left out."""
    return (line for line, _ in _lines_and_ends(output))


def _lines_and_ends(output: Path) -> Iterator[tuple[Line, int]]:
    with storing(output), output.open("rb") as file:
        for number, encoded in enumerate(file, 1):
            if not encoded.endswith(b"\n"):
                return
            line = _decoded(encoded)
            if line is None:
                fix = "delete it and the lines below, and run again" if number > 1 else "name another output"
                raise InvalidInput(f"{output}, line {number}: it is no result; {fix}", code="invalid_file")
            yield line, file.tell()


def _recall_stamped(journal: Journal, stamps: Sequence[Line]) -> list[Line]:
    lines: list[Line] = []
    for index, line in enumerate(journal.recall()):
        stamp = stamps[index] if index < len(stamps) else {"provenance": None}
        differences = [name for name, value in stamp.items() if line.get(name) != value]
        if differences:
            raise InvalidInput(
                f"{journal.output}, line {index + 1}: it is from a run that differs in {', '.join(differences)}; "
                "name another output",
                code="batch_changed",
            )
        lines.append(line)
    has_only_a_fragment = journal.is_begun() and not lines
    if journal.file and has_only_a_fragment and not (stamps and _starts_like(journal.file, stamps[0])):
        raise InvalidInput(f"{journal.file} is in the way; name another output", code="output_exists")
    return lines


def _starts_like(output: Path, stamp: Line) -> bool:
    """Whether a file without a whole line holds the start of that stamp's line."""
    opening = _encoded(stamp).removesuffix(b"}\n")
    with storing(output), output.open("rb") as file:
        return opening.startswith(file.read(len(opening)))


def _encoded(line: Line) -> bytes:
    text = json.dumps(line, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    for line_break in _OTHER_LINE_BREAKS:
        text = text.replace(line_break, f"\\u{ord(line_break):04x}")
    return f"{text}\n".encode(errors="replace")


def _decoded(encoded: bytes) -> Line | None:
    try:
        content = json.loads(encoded)
    except (ValueError, RecursionError):
        return None
    is_line = isinstance(content, dict) and ("error" in content or "provenance" in content)
    return content if is_line else None


class _Appender:
    """Adds lines after the first `kept_bytes` of a file, or writes them through a pipe or a device."""

    def __init__(self, output: Path, kept_bytes: int) -> None:
        self._output = output
        self._last_sync = time.monotonic()
        with storing(output):
            self._is_file = not is_stream(output)
            self._file = output.open("ab") if self._is_file else open_stream(output)
            if self._is_file:
                self._file.truncate(kept_bytes)

    def write(self, line: Line) -> None:
        with storing(self._output):
            self._file.write(_encoded(line))
            self._file.flush()
            if time.monotonic() > self._last_sync + _SYNC_SECONDS:
                self._sync()

    def close(self) -> None:
        with storing(self._output), self._file:
            self._sync()

    def _sync(self) -> None:
        if self._is_file:
            os.fsync(self._file.fileno())
        self._last_sync = time.monotonic()
