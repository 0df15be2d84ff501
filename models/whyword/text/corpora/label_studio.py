"""Label Studio's JSON and JSON-MIN exports: Labels on a plain Text, and Choices for the class."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema import quote_some
from whyword.text.corpora import files, marks
from whyword.text.tables import Layout, Row

Record = Mapping[str, Any]
_KIND = "a Label Studio task"


def is_task(record: Record) -> bool:
    full = isinstance(record.get("data"), dict) and not record.keys().isdisjoint({"annotations", "completions"})
    return full or {"annotator", "annotation_id"} <= record.keys()


def read(path: Path, layout: Layout) -> Iterator[Row]:
    """A row for each annotation that was not skipped, or one without a rationale for a task that has none."""
    for row in files.records(path, layout.encoding):
        task = row.fields
        if isinstance(task.get("data"), dict):
            listed = task.get("annotations", task.get("completions", []))
            done = [a for a in listed if not (isinstance(a, dict) and a.get("was_cancelled"))] if listed else []
            for annotation in done or [None]:
                yield marks.filled(row, {}, _KIND, partial(_from_task, layout, annotation))
        else:
            yield marks.filled(row, {}, _KIND, partial(_from_flat, layout))


def _from_task(layout: Layout, annotation: Record | None, task: Record, fields: dict[str, Any]) -> None:
    fields["id"] = task.get("id")
    if annotation is not None:
        who = annotation.get("completed_by") or annotation.get("id")
        fields["annotator"] = who.get("email") or who["id"] if isinstance(who, dict) else who
    _from_data(layout, task["data"], fields)
    if annotation is not None:
        values = [result["value"] for result in annotation["result"] if "value" in result]
        # A choice with offsets describes one region, and not the text.
        classes = [value["choices"] for value in values if "choices" in value and "start" not in value]
        if len(classes) > 1 and fields["gold"] is None:
            raise InvalidInput(f"it has {len(classes)} sets of choices; export JSON-MIN and give --gold-column")
        if classes and fields["gold"] is None:
            fields["gold"] = classes[0] if len(classes[0]) != 1 else classes[0][0]
        fields["span"] = _span(fields["text"], [value for value in values if "start" in value])


def _from_flat(layout: Layout, task: Record, fields: dict[str, Any]) -> None:
    """JSON-MIN has the data and each control's result side by side, so only --gold-column can name the class."""
    fields["annotator"] = task.get("annotator") or None
    _from_data(layout, task, fields)
    if isinstance(fields["gold"], dict):
        fields["gold"] = fields["gold"]["choices"]
    if fields["annotator"] is not None:
        lists = [value for value in task.values() if isinstance(value, list)]
        fields["span"] = _span(
            fields["text"], [v for each in lists for v in each if isinstance(v, dict) and "start" in v]
        )


def _from_data(layout: Layout, data: Record, fields: dict[str, Any]) -> None:
    for name in ("id", "language", "gold"):
        fields[name] = data.get(layout.columns.get(name, name), fields.get(name))
    key, texts = layout.columns.get("text", "text"), [name for name, value in data.items() if isinstance(value, str)]
    if key not in data and (len(texts) != 1 or "text" in layout.columns):
        raise InvalidInput(f"its data has no {key!r}, only {quote_some(list(data), 10)}; give --text-column")
    fields["text"] = data[key if key in data else texts[0]]


def _span(text: str, regions: list[Record]) -> list[dict[str, int]]:
    if not all(isinstance(region["start"], int) for region in regions):
        raise InvalidInput("its marks are on HTML, paragraphs or sound; only those on a plain Text can be read")
    return [marks.located(text, region["start"], region["end"], quote=region.get("text")) for region in regions]
