"""doccano's JSONL exports of sequence labelling, relations, and intent detection with slot filling.

An export is a zip with a file for each member, or all.jsonl where they share their annotations. Its offsets count
UTF-16 units (doccano's issue 2290), or graphemes if the project says so, which the export does not tell.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from whyword.data.corpora import files, marks
from whyword.data.tables import Layout, TableRow
from whyword.data.tables.archives import Archive
from whyword.data.tables.columns import unreadable
from whyword.data.tables.decoding import reading
from whyword.data.tables.limits import within_limits
from whyword.text.span_units import SpanUnit

Record = Mapping[str, Any]
_UNITS: Sequence[SpanUnit] = ("utf16", "grapheme", "character")
_LISTS = ("label", "labels", "entities", "annotations")


def is_example(record: Record) -> bool:
    lists = [record[key] for key in _LISTS if isinstance(record.get(key), list)]
    ranged = any(isinstance(e, list) or (isinstance(e, dict) and "start_offset" in e) for each in lists for e in each)
    return ranged or (bool(lists) and "Comments" in record)


def is_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_members(archive))
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return False


def read(paths: Sequence[Path], layout: Layout) -> Iterator[TableRow]:
    """A row for each text and each member who marked it, or one without a rationale if nobody did."""
    by_text: dict[str, list[tuple[str | None, TableRow]]] = {}
    for member, name, record in _records(paths, layout):
        row = within_limits(record)
        place = f"{name}, {row.place}" if name else row.place
        key = str(row.fields.get("id", row.fields.get("text", place)))
        by_text.setdefault(key, []).extend((who, each._replace(place=place)) for who, each in _by_user(member, row))
    for copies in by_text.values():
        marked = [
            (who, row) for who, row in copies if row.fault or any(row.fields.get(key) for key in (*_LISTS, "cats"))
        ]
        for who, row in marked or [(None, copies[0][1])]:
            yield marks.filled(row, {"annotator": who}, "a doccano example", partial(_fill, layout))


def _members(archive: zipfile.ZipFile) -> list[str]:
    return sorted(name for name in archive.namelist() if name.endswith(".jsonl") and "__MACOSX" not in name)


def _records(paths: Sequence[Path], layout: Layout) -> Iterator[tuple[str | None, str | None, TableRow]]:
    """Each record's member, and its file's name where there are several."""
    for path in paths:
        if not zipfile.is_zipfile(path):
            several = len(paths) > 1
            for row in files.records(path, layout.encoding):
                yield path.stem if several else None, path.name if several else None, row
            continue
        with reading(path):
            yield from _archived_records(path)


def _archived_records(path: Path) -> Iterator[tuple[str | None, str, TableRow]]:
    try:
        with Archive(path) as archive:
            for name in _members(archive):
                archive.measure(name)
            for name in _members(archive):
                member = PurePosixPath(name).stem
                with io.TextIOWrapper(archive.open(name), "utf-8-sig", "surrogateescape", "") as file:
                    yield from ((None if member == "all" else member, name, row) for row in files.records_in(file))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise unreadable(f"it is damaged or has a password ({error}); export it again") from error


def _by_user(member: str | None, row: TableRow) -> list[tuple[str | None, TableRow]]:
    """Early versions wrote all members' marks into one list, each with its `user`."""
    listed = row.fields.get("annotations")
    if not (listed and isinstance(listed, list) and all(isinstance(e, dict) and "user" in e for e in listed)):
        return [(member, row)]
    return [
        (user, row._replace(fields=row.fields | {"annotations": [e for e in listed if str(e["user"]) == user]}))
        for user in dict.fromkeys(str(entry["user"]) for entry in listed)
    ]


def _fill(layout: Layout, record: Record, fields: dict[str, Any]) -> None:
    for name in ("id", "language", "gold"):
        fields[name] = record.get(layout.columns.get(name, name))
    fields["text"] = text = record["data"] if "data" in record and "text" not in record else record["text"]
    entries = [entry for key in _LISTS if isinstance(record.get(key), list) for entry in record[key]]
    if fields["gold"] is None and (classes := record.get("cats") or [e for e in entries if isinstance(e, str)]):
        fields["gold"] = classes if len(classes) > 1 else classes[0]
    ranges = [
        (entry["start_offset"], entry["end_offset"]) if isinstance(entry, dict) else entry[:2]
        for entry in entries
        if not isinstance(entry, str)
    ]
    units = [layout.span_unit] if layout.span_unit else _UNITS
    if ranges:
        fields["span"] = [marks.located(text, start, end, units=units) for start, end in ranges]
