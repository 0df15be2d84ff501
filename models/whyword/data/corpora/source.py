"""Whatever `whyword batch` is given, as rows with whyword's own fields."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from whyword.data.corpora import doccano, files, label_studio, opinions, questions, sheets
from whyword.data.corpora.eraser import Eraser
from whyword.data.corpora.highlights import Questions
from whyword.data.tables import Layout, Table, TableRow
from whyword.data.tables.columns import unreadable
from whyword.data.tables.limits import within_limits
from whyword.errors import InvalidInput, TooLarge
from whyword.text.span_units import CHARACTER_UNITS

log = logging.getLogger("whyword")

Format = Literal["table", "sheets", "eraser", "label-studio", "doccano", "opinions", "questions"]

_GLANCE = 200
_IN_FOLDERS = {"sheets", "doccano", "questions"}


class CorpusSource:
    """Streams its rows afresh each time. `files` are those whose content decides them.

    A row that is past a limit has an `Oversize` fault, and lacks the values that are too long.

    `joined` is a second file: SST's dev split for the sheets, or CoS-E for questions.
    """

    def __init__(
        self, path: Path, fields: Sequence[str], layout: Layout, *, format: Format | None, joined: Path | None
    ) -> None:
        self.files = sorted(filter(is_read_from_folder, path.iterdir())) if path.is_dir() else [path]
        found = {format or _format_of(file, layout) for file in self.files}
        if path.is_dir() and (len(found) != 1 or not found <= _IN_FOLDERS):
            raise unreadable(
                f"{path}: it is a folder, and not of the paper's sheets, doccano's files or questions; name a file"
            )
        (self.format,) = found
        self.flat = False
        """Whether a cell's text may stand for a list or a number."""
        if self.format != "table":
            log.info("%s: reading it as %s", path, self.format)
            _require_fitting_flags(self.format, layout)
        if self.format == "sheets":
            joined = joined or sheets.find_labels(path)
        elif joined and self.format != "questions":
            raise InvalidInput(f"only the paper's sheets and questions are joined with {joined}; leave it out")
        self._rows = self._open(path, list(self.files), fields, layout, joined)
        self.files += [joined] if joined else []

    def __iter__(self) -> Iterator[TableRow]:
        return map(within_limits, self._rows())

    def _open(
        self, path: Path, paths: list[Path], fields: Sequence[str], layout: Layout, joined: Path | None
    ) -> Callable[[], Iterable[TableRow]]:
        rows: Iterable[TableRow]
        match self.format:
            case "label-studio":
                return lambda: label_studio.read(path, layout)
            case "opinions":
                return lambda: opinions.read(path, layout)
            case "doccano":
                rows = list(doccano.read(paths, layout))
            case "sheets":
                rows = sheets.Sheets(paths, layout, joined)
            case "eraser":
                rows = Eraser(path, layout.encoding)
            case "questions":
                rows = Questions(paths, joined)
            case _:
                rows = Table(path, fields, layout, keys=("text", "words"))
                self.flat = rows.flat
        return lambda: rows


def _require_fitting_flags(format: Format, layout: Layout) -> None:
    counts_characters = format == "doccano" and layout.span_unit in CHARACTER_UNITS
    if layout.annotators or (layout.span_unit and not counts_characters):
        raise InvalidInput(f"the format {format} has its own marks; leave --span-unit and --span-column out")


def is_read_from_folder(path: Path) -> bool:
    """Excel's lock files start with ~$."""
    return path.suffix.lower() in (".xlsx", ".csv", ".tsv", ".jsonl") and not path.name.startswith((".", "~$"))


def _format_of(path: Path, layout: Layout) -> Format:
    """A file that cannot be read counts as a table, whose reader says why."""
    if not path.is_file():
        return "table"
    try:
        if doccano.is_archive(path):
            return "doccano"
        if not layout.columns and sheets.is_sheet(path, layout):
            return "sheets"
        if path.suffix.lower() in (".xlsx", ".parquet"):
            return "table"
        if not files.is_json(path, layout.encoding):
            return "questions" if not layout.columns and questions.is_codah(path) else "table"
        for row in islice(files.records(path, layout.encoding), _GLANCE):
            if found := _format_of_record(row, layout):
                return found
    except TooLarge:
        raise
    except (InvalidInput, OSError):
        pass
    return "table"


def _format_of_record(row: TableRow, layout: Layout) -> Format | None:
    """Keys that flags name or skip are the user's own."""
    record = {key: value for key, value in row.fields.items() if key not in layout.skip}
    if {"annotation_id", "evidences"} <= record.keys():
        return "eraser"
    if label_studio.is_task(record):
        return "label-studio"
    record = {key: value for key, value in record.items() if key not in layout.columns.values()}
    if doccano.is_example(record):
        return "doccano"
    if {"text", "opinions"} <= record.keys():
        return "opinions"
    return "questions" if questions.is_foreign(record) else None
