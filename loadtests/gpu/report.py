"""The JSON file of a run, which says at any moment how far the run has come."""

import json
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Returned = TypeVar("Returned")


class GpuReport:
    """`passed` stays false until `finish`, so a run that crashes leaves a true file, whose `running` names the part."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._began = time.perf_counter()
        self._failures: dict[str, str] = {}
        self._results: dict[str, Any] = {}
        self._seconds: dict[str, float] = {}
        self._prefix = ""
        self._write(running="start")

    @contextmanager
    def section(self, name: str) -> Iterator[None]:
        """Within it, the name of each part starts with this one."""
        self._prefix = f"{name}: "
        yield
        self._prefix = ""

    def attempt(self, part: str, work: Callable[[], Returned]) -> Returned | None:
        """The work's result, or None if it raised. That fails the run, which goes on."""
        print(f"{self._prefix}{part} ...", file=sys.stderr, flush=True)
        self._write(running=self._prefix + part)
        began = time.perf_counter()
        try:
            return work()
        except Exception:
            self.fail(part, traceback.format_exc())
            return None
        finally:
            self._seconds[self._prefix + part] = round(time.perf_counter() - began, 2)

    def measure(self, part: str, work: Callable[[], Returned]) -> Returned | None:
        """As `attempt`, and the result is written."""
        result = self.attempt(part, work)
        self._results[self._prefix + part] = result
        return result

    def fail(self, part: str, cause: str) -> None:
        """Fail the run. The file gets the whole `cause`, which may be a traceback, and the terminal its last line."""
        self._failures[self._prefix + part] = cause
        last_line = cause.strip().splitlines()[-1]
        print(f"{self._prefix}{part} FAILED: {last_line}", file=sys.stderr, flush=True)

    def finish(self) -> bool:
        """Whether every part passed."""
        self._seconds["all"] = round(time.perf_counter() - self._began, 2)
        self._write(running=None)
        return not self._failures

    def _write(self, *, running: str | None) -> None:
        content = {
            "passed": running is None and not self._failures,
            "running": running,
            "failures": self._failures,
            "results": self._results,
            "seconds": self._seconds,
        }
        self._file.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
