"""The files that a batch writes, and what they may not take the place of."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from whyword.data.clashes import clashes
from whyword.data.corpora.source import is_read_from_folder
from whyword.data.files import require_usable_name
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput
from whyword.workflows.batches.record import RECORD_SUFFIX, Record, record_file

_TABLE_SUFFIXES = (".csv", ".parquet")
_REFUSED_SUFFIXES = (".xlsx", ".xls", ".tsv", RECORD_SUFFIX)


@dataclass(frozen=True)
class Outputs:
    """The journal of a batch, and perhaps a table."""

    lines: Path
    table: Path | None
    """The CSV or Parquet that is written from the lines at the end."""

    @classmethod
    def named(cls, output: Path) -> "Outputs":
        """Those that the user means by `output`. A table's lines lie beside it, in a .jsonl."""
        require_usable_name(output)
        if output.is_dir():
            raise InvalidInput(f"{output} is a folder; name a file such as results.jsonl")
        suffix = output.suffix.lower()
        if suffix in _REFUSED_SUFFIXES:
            raise InvalidInput(f"{output}: results are written as .jsonl, .csv or .parquet; name one of those")
        if suffix not in _TABLE_SUFFIXES:
            return cls(output, None)
        lines = output.with_suffix(".jsonl")
        if is_stream(lines):
            raise InvalidInput(f"{lines} is a device, and the table's lines would be kept there; name another output")
        return cls(lines, output)

    @property
    def paths(self) -> list[Path]:
        """Every file that is written, the record included."""
        paths = [self.lines, record_file(self.lines)]
        return [*paths, self.table] if self.table else paths

    def require_apart_from(self, input_files: Sequence[Path], input_path: Path | None) -> None:
        """Refuse an output that is an input or another output, or that would join a folder of inputs."""
        for place, path in enumerate(self.paths):
            require_usable_name(path)
            if clashes(path, input_files):
                raise InvalidInput(f"{path} is the input, and results would be written there; name another output")
            if clashes(path, self.paths[:place]):
                raise InvalidInput(f"{path} is a link to another of the batch's outputs; name another output")
            destination = path.resolve()
            if input_path and destination.parent == input_path.resolve() and is_read_from_folder(destination):
                raise InvalidInput(f"{path} would be read as a part of the input; name an output outside {input_path}")

    def require_room_for_record(self) -> None:
        """A new batch replaces the record of one whose output was deleted, and nothing else."""
        path = record_file(self.lines)
        if path.exists() and (path.is_symlink() or Record.stored_at(path) is None):
            raise _in_the_way(path)

    def table_to_write(self, record: Record) -> Path | None:
        """None if there is to be no table, or if this batch has written it. Any other file there is refused."""
        if self.table is None or is_stream(self.table) or not self.table.exists():
            return self.table
        if self.table.name not in record.tables:
            raise _in_the_way(self.table)
        return None


def _in_the_way(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} is in the way; remove it, or name another output", code="output_exists")
