"""Whether a result file's batch has written all its rows, by the `.run` file beside it."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from whyword.data.tables.columns import unreadable


class UnfinishedBatch(NamedTuple):
    """A result file that has fewer than its batch's `rows`. As a text, it is a clause for a warning."""

    path: Path
    written_rows: int
    rows: int

    def __str__(self) -> str:
        return f"{self.path.name} is an unfinished batch, with {self.written_rows:,} of its {self.rows:,} rows"


class _BatchRecord(BaseModel):
    """The one field that the audit needs. Every format of the `.run` file has it."""

    rows: int


def unfinished_batch(path: Path, written_rows: int) -> UnfinishedBatch | None:
    """None for a finished batch, and for results that have no `.run` file."""
    for results_path in (path, path.resolve()):  # The record may lie beside a link, or beside its target.
        record_path = results_path.with_name(f"{results_path.name}.run")
        if record_path.is_file():
            rows = _planned_rows(record_path)
            return UnfinishedBatch(path, written_rows, rows) if written_rows < rows else None
    return None


def _planned_rows(record_path: Path) -> int:
    try:
        return _BatchRecord.model_validate_json(record_path.read_bytes()).rows
    except (OSError, ValidationError):
        raise unreadable(
            f"{record_path}: it cannot be read, so it is not known whether the batch finished; "
            "restore it, or remove it to audit the results as they are"
        ) from None
