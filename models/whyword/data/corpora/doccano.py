"""doccano's JSONL exports of sequence labelling, relations, and intent detection with slot filling.

An export is a zip with a file for each annotator, or all.jsonl where they share their annotations. Its offsets count
UTF-16 units (doccano's issue 2290), or graphemes if the project says so, which the export does not tell.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from whyword.data.corpora import files
from whyword.data.corpora.conversion import ForeignRecord, RowFields, convert_row
from whyword.data.corpora.offsets import locate
from whyword.data.tables import Layout, TableRow
from whyword.data.tables.archives import Archive
from whyword.data.tables.columns import unreadable
from whyword.data.tables.decoding import reading
from whyword.data.tables.limits import within_limits
from whyword.text.span_units import SpanUnit

_LIKELIEST_UNITS: Sequence[SpanUnit] = ("utf16", "grapheme", "character")
_ANNOTATION_KEYS = ("label", "labels", "entities", "annotations")
"""Where doccano lists an example's ranges and classes, depending on its version and on the kind of project."""
_SHARED_FILE_STEM = "all"


class _Copy(NamedTuple):
    """An example as one annotator left it. Each annotator's file has a copy of every example."""

    annotator: str | None
    row: TableRow


def is_example(record: ForeignRecord) -> bool:
    """Whether a JSON record has doccano's ranges, or a list for them beside doccano's key `Comments`."""
    if any(map(_is_range, _annotations(record))):
        return True
    return "Comments" in record and any(isinstance(record.get(key), list) for key in _ANNOTATION_KEYS)


def is_archive(path: Path) -> bool:
    """Whether a file is a zip that holds JSON Lines."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_jsonl_names(archive))
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return False


def read(paths: Sequence[Path], layout: Layout) -> Iterator[TableRow]:
    """A row for each text and each annotator who marked it, or one without a rationale if nobody did."""
    copies_by_example: dict[str, list[_Copy]] = {}
    for copy in _copies(paths, layout):
        record = copy.row.fields
        identity = record.get("id", record.get("text", copy.row.place))
        copies_by_example.setdefault(str(identity), []).extend(_split_by_user(copy))

    fill = partial(_fill, layout)
    for copies in copies_by_example.values():
        worth_a_row = [copy for copy in copies if copy.row.fault or _is_annotated(copy.row.fields)]
        for copy in worth_a_row or [_Copy(None, copies[0].row)]:
            yield convert_row(copy.row, "a doccano example", fill, annotator=copy.annotator)


def _annotations(record: ForeignRecord) -> list[Any]:
    """The example's ranges, and its classes, which are texts."""
    annotations = []
    for key in _ANNOTATION_KEYS:
        if isinstance(record.get(key), list):
            annotations += record[key]
    return annotations


def _is_range(annotation: Any) -> bool:
    return isinstance(annotation, list) or (isinstance(annotation, dict) and "start_offset" in annotation)


def _is_annotated(record: ForeignRecord) -> bool:
    return any(record.get(key) for key in (*_ANNOTATION_KEYS, "cats"))


def _jsonl_names(archive: zipfile.ZipFile) -> list[str]:
    return sorted(name for name in archive.namelist() if name.endswith(".jsonl") and "__MACOSX" not in name)


def _copies(paths: Sequence[Path], layout: Layout) -> Iterator[_Copy]:
    """Where there are several files, each is named after its annotator."""
    for path in paths:
        if zipfile.is_zipfile(path):
            with reading(path):
                yield from _copies_in_archive(path)
            continue
        for row in map(within_limits, files.records(path, layout.encoding)):
            yield _Copy(path.stem, row.in_file(path.name)) if len(paths) > 1 else _Copy(None, row)


def _copies_in_archive(path: Path) -> Iterator[_Copy]:
    try:
        with Archive(path) as archive:
            names = _jsonl_names(archive)
            for name in names:
                archive.measure(name)
            for name in names:
                stem = PurePosixPath(name).stem
                annotator = None if stem == _SHARED_FILE_STEM else stem
                with io.TextIOWrapper(archive.open(name), "utf-8-sig", errors="surrogateescape", newline="") as file:
                    for row in map(within_limits, files.records_in(file)):
                        yield _Copy(annotator, row.in_file(name))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise unreadable(f"it is damaged or has a password ({error}); export it again") from error


def _split_by_user(copy: _Copy) -> list[_Copy]:
    """Early versions wrote all annotators' marks into one list, each with its `user`."""
    annotations = copy.row.fields.get("annotations")
    if not annotations or not isinstance(annotations, list):
        return [copy]
    if not all(isinstance(annotation, dict) and "user" in annotation for annotation in annotations):
        return [copy]
    annotations_by_user: dict[str, list[Any]] = {}
    for annotation in annotations:
        annotations_by_user.setdefault(str(annotation["user"]), []).append(annotation)
    return [
        _Copy(user, copy.row._replace(fields=copy.row.fields | {"annotations": users_annotations}))
        for user, users_annotations in annotations_by_user.items()
    ]


def _fill(layout: Layout, example: ForeignRecord, fields: RowFields) -> None:
    for name in ("id", "language", "gold"):
        fields[name] = example.get(layout.columns.get(name, name))
    text_key = "data" if "data" in example and "text" not in example else "text"
    text = example[text_key]
    fields["text"] = text

    annotations = _annotations(example)
    classes = example.get("cats") or [annotation for annotation in annotations if isinstance(annotation, str)]
    if fields["gold"] is None and classes:
        fields["gold"] = classes if len(classes) > 1 else classes[0]

    ranges = [_bounds(annotation) for annotation in annotations if not isinstance(annotation, str)]
    if ranges:
        units = [layout.span_unit] if layout.span_unit else _LIKELIEST_UNITS
        fields["span"] = [locate(text, start, end, units=units) for start, end in ranges]


def _bounds(annotation: Any) -> Any:
    """The start and the end of a range, which is an object, or a list that ends with its label."""
    if isinstance(annotation, dict):
        return annotation["start_offset"], annotation["end_offset"]
    return annotation[:2]
