"""What the models have answered so far, kept in the cache so that the same call resumes.

A run makes the same choices each time, so it resumes by starting again and finding its answers here. The file holds
digests and numbers, and no text. It is removed when the run finishes.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import filelock

from whyword.bundles.cache import cache_folder
from whyword.errors import StorageError
from whyword.workflows.debugging.table import digest_of

_SECONDS_KEPT = 30 * 24 * 3600
"""Of a run that nobody finishes."""

Question = TypeVar("Question")


class Memo:
    """Answers that JSON can hold, by their questions."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.new_count = 0
        """How many answers this run has had to compute."""
        self.is_needed_again = True
        self._connection = connection
        self._path = path
        with _naming_faults(path), connection:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("CREATE TABLE IF NOT EXISTS answers (question BLOB PRIMARY KEY, answer TEXT)")

    def answers(
        self, topic: Any, questions: Sequence[Question], compute: Callable[[list[Question]], Sequence[Any]]
    ) -> list[Any]:
        """`compute` gets the distinct questions that have no answer yet. `topic` is all else that decides them."""
        keys = [digest_of([topic, question]) for question in questions]
        known = self._read(keys)
        missing = {key: question for key, question in zip(keys, questions, strict=True) if key not in known}
        if missing:
            computed = dict(zip(missing, map(json.dumps, compute(list(missing.values()))), strict=True))
            with _naming_faults(self._path), self._connection:
                self._connection.executemany("INSERT INTO answers VALUES (?, ?)", computed.items())
            self.new_count += len(computed)
            known |= computed
        return [json.loads(known[key]) for key in keys]

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        known: dict[bytes, str] = {}
        with _naming_faults(self._path):
            for key in keys:
                known.update(self._connection.execute("SELECT * FROM answers WHERE question = ?", [key]))
        return known


@contextmanager
def open_memo(run: Any) -> Iterator[Memo]:
    """`run` tells one run from another. A second process with the same one waits for the first."""
    folder = cache_folder() / "debug"
    path = folder / f"{digest_of(run).hex()}.sqlite"
    with _naming_faults(path):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_abandoned(folder)
        lock = filelock.FileLock(path.with_suffix(".lock")).acquire()
    with lock:
        with _naming_faults(path):
            connection = sqlite3.connect(path)
        with closing(connection):
            memo = Memo(connection, path)
            yield memo
        if not memo.is_needed_again:
            path.unlink()


def _remove_abandoned(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # Another run has just finished.
            if time.time() - path.stat().st_mtime > _SECONDS_KEPT:
                path.unlink()


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StorageError(
            f"cannot keep the progress in {path}: {error}; free some space, delete that file, or set WHYWORD_CACHE"
        ) from error
