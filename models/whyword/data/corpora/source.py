"""Telling a corpus's format, and reading it as rows with whyword's own fields."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from whyword.data.corpora import codah, doccano, files, label_studio, opinions, sheets
from whyword.data.corpora.eraser import Eraser
from whyword.data.corpora.highlights import HighlightedQuestions
from whyword.data.corpora.question_formats import is_published_question
from whyword.data.tables import Layout, Table, TableRow
from whyword.data.tables.columns import unreadable
from whyword.data.tables.limits import within_limits
from whyword.errors import InvalidInput, TooLarge
from whyword.text.span_units import CHARACTER_UNITS

log = logging.getLogger("whyword")

Format = Literal["table", "sheets", "eraser", "label-studio", "doccano", "opinions", "questions"]

_RECORDS_TO_TELL_FORMAT_FROM = 200
_FORMATS_OF_FOLDERS = {"sheets", "doccano", "questions"}
_SUFFIXES_IN_FOLDERS = (".xlsx", ".csv", ".tsv", ".jsonl")
_HIDDEN_PREFIXES = (".", "~$")  # Excel's lock files have the latter.


class CorpusSource:
    """The rows of a file or a folder, streamed afresh each time that it is iterated.

    Without a `format`, the content tells it. `fields` are the columns to read from a plain table. `joined` is a second
    file: SST's dev split for the sheets, or CoS-E for questions.

    A row that is past a limit has an `Oversize` fault, and lacks the values that are too long.
    """

    def __init__(
        self, path: Path, fields: Sequence[str], layout: Layout, *, format: Format | None, joined: Path | None
    ) -> None:
        paths = sorted(filter(is_read_from_folder, path.iterdir())) if path.is_dir() else [path]
        formats = {format or _format_of(file, layout) for file in paths}
        if path.is_dir():
            _require_readable_folder(path, formats)
        self.format: Format = formats.pop()
        if self.format != "table":
            log.info("%s: reading it as %s", path, self.format)
            _require_fitting_layout(self.format, layout)
        if joined and self.format not in ("sheets", "questions"):
            raise InvalidInput(f"only the paper's sheets and questions are joined with {joined}; leave it out")
        if self.format == "sheets":
            joined = joined or sheets.find_labels(path)

        self.files = [*paths, joined] if joined else list(paths)
        """Those whose content decides the rows."""
        self.flat = False
        """Whether a cell's text may stand for a list or a number."""
        self._read_rows = self._open(paths, fields, layout, joined)

    def __iter__(self) -> Iterator[TableRow]:
        return map(within_limits, self._read_rows())

    def _open(
        self, paths: list[Path], fields: Sequence[str], layout: Layout, joined: Path | None
    ) -> Callable[[], Iterable[TableRow]]:
        """Return a function that starts a new pass. Only the formats of folders can have more than one path."""
        rows: Iterable[TableRow]
        match self.format:
            case "label-studio":
                return lambda: label_studio.read(paths[0], layout)
            case "opinions":
                return lambda: opinions.read(paths[0], layout)
            case "doccano":
                rows = list(doccano.read(paths, layout))
            case "sheets":
                rows = sheets.Sheets(paths, layout, joined)
            case "eraser":
                rows = Eraser(paths[0], layout.encoding)
            case "questions":
                rows = HighlightedQuestions(paths, joined)
            case _:
                rows = Table(paths[0], fields, layout, keys=("text", "words"))
                self.flat = rows.flat
        return lambda: rows


def is_read_from_folder(path: Path) -> bool:
    """Whether a file counts as a part of the corpus in its folder."""
    return path.suffix.lower() in _SUFFIXES_IN_FOLDERS and not path.name.startswith(_HIDDEN_PREFIXES)


def _require_readable_folder(folder: Path, formats: set[Format]) -> None:
    if len(formats) != 1 or not formats <= _FORMATS_OF_FOLDERS:
        raise unreadable(
            f"{folder}: it is a folder, and not of the paper's sheets, doccano's files or questions; name a file"
        )


def _require_fitting_layout(format: Format, layout: Layout) -> None:
    settles_doccanos_unit = format == "doccano" and layout.span_unit in CHARACTER_UNITS
    if layout.annotators or (layout.span_unit and not settles_doccanos_unit):
        raise InvalidInput(f"the format {format} has its own marks; leave --span-unit and --span-column out")


def _format_of(path: Path, layout: Layout) -> Format:
    """A file that cannot be read counts as a table, whose reader then says why."""
    if not path.is_file():
        return "table"
    try:
        return _format_of_content(path, layout)
    except TooLarge:
        raise
    except (InvalidInput, OSError):
        return "table"


def _format_of_content(path: Path, layout: Layout) -> Format:
    if doccano.is_archive(path):
        return "doccano"
    is_users_own_table = bool(layout.columns)
    if not is_users_own_table and sheets.is_sheet(path, layout):
        return "sheets"
    if path.suffix.lower() in files.BINARY_TABLE_SUFFIXES:
        return "table"
    if not files.is_json(path, layout.encoding):
        return "questions" if not is_users_own_table and codah.is_codah(path) else "table"
    for row in islice(files.records(path, layout.encoding), _RECORDS_TO_TELL_FORMAT_FROM):
        if format := _format_of_record(row, layout):
            return format
    return "table"


def _format_of_record(row: TableRow, layout: Layout) -> Format | None:
    """None if the record shows no format. A key that the layout skips is no sign of one."""
    record = {key: value for key, value in row.fields.items() if key not in layout.skip}
    if {"annotation_id", "evidences"} <= record.keys():
        return "eraser"
    if label_studio.is_task(record):
        return "label-studio"
    # The formats below are told by common keys, such as `labels`. One that the layout names is the user's own.
    record = {key: value for key, value in record.items() if key not in layout.columns.values()}
    if doccano.is_example(record):
        return "doccano"
    if {"text", "opinions"} <= record.keys():
        return "opinions"
    return "questions" if is_published_question(record) else None
