"""Label Studio's JSON and JSON-MIN exports: Labels on a plain Text, and Choices for the class."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from whyword.data.corpora import files, marks
from whyword.data.tables import Layout, TableRow
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.schema import quote_some

Record = Mapping[str, Any]
_KIND = "a Label Studio task"
_ADDRESS = re.compile(r"(/data/(upload|local-files)/|upload/\d+/|(https?|s3|gs|azure-blob)://)\S*")


def is_task(record: Record) -> bool:
    full = isinstance(record.get("data"), dict) and not record.keys().isdisjoint({"annotations", "completions"})
    return full or {"annotator", "annotation_id"} <= record.keys()


def read(path: Path, layout: Layout) -> Iterator[TableRow]:
    """A row for each annotation that was not skipped, or one without a rationale for a task that has none."""
    control = _gold_control(path, layout)
    for row in files.records(path, layout.encoding):
        if isinstance(row.fields.get("data"), dict):
            for annotation in _annotations(row.fields) or [None]:
                yield marks.filled(row, {}, _KIND, partial(_from_task, layout, control, annotation))
        else:
            yield marks.filled(row, {}, _KIND, partial(_from_flat, layout))


def _annotations(task: Record) -> list[Any]:
    listed = task.get("annotations", task.get("completions")) or []
    return [each for each in (listed if isinstance(listed, list) else [listed]) if not _was_skipped(each)]


def _was_skipped(annotation: Any) -> bool:
    return isinstance(annotation, dict) and bool(annotation.get("was_cancelled"))


def _classes(annotation: Record) -> list[tuple[str | None, Any]]:
    """Each Choices control's name and answer. A choice with offsets describes one region, and not the text."""
    results = [result for result in annotation["result"] if "choices" in result.get("value", {})]
    return [
        (result.get("from_name"), result["value"]["choices"]) for result in results if "start" not in result["value"]
    ]


def _gold_control(path: Path, layout: Layout) -> str | None:
    """The Choices control that gives the class. A task that lacks it must not fall back on another."""
    controls: set[str | None] = set()
    in_data = False
    named = layout.columns.get("gold")
    for row in files.records(path, layout.encoding):
        with suppress(InvalidInput), files.shaped_like(_KIND):  # Such a row fails by itself.
            in_data |= (named or "gold") in row.fields.get("data", row.fields)
            controls.update(name for annotation in _annotations(row.fields) for name, _ in _classes(annotation))
    controls -= set(layout.skip)
    names = quote_some(sorted(map(str, controls)), 10)
    if named and named not in controls and not in_data:
        raise unreadable(f"{path}: no Choices control or key is called {named!r}; its controls are {names or 'none'}")
    if not named and len(controls) > 1 and not in_data:
        raise unreadable(f"{path}: it has the Choices controls {names}; name the class's with --gold-column")
    return named or (next(iter(controls)) if len(controls) == 1 else "")


def _from_task(
    layout: Layout, control: str | None, annotation: Record | None, task: Record, fields: dict[str, Any]
) -> None:
    fields["id"] = task.get("id")
    if annotation is not None:
        who = annotation.get("completed_by") or annotation.get("id")
        fields["annotator"] = who.get("email") or who["id"] if isinstance(who, dict) else who
    text_key = _from_data(layout, task["data"], fields)
    if annotation is not None:
        classes = [choices for name, choices in _classes(annotation) if name == control]
        if len(classes) > 1 and fields["gold"] is None:
            raise InvalidInput(f"it has {len(classes)} sets of choices that have no names to tell them apart")
        if classes and fields["gold"] is None:
            fields["gold"] = classes[0] if len(classes[0]) != 1 else classes[0][0]
        regions = [result for result in annotation["result"] if "start" in result.get("value", {})]
        own = _regions_on(text_key, task["data"], regions)
        fields["span"] = _span(fields["text"], [region["value"] for region in own])


def _regions_on(text_key: str, data: Record, regions: list[Record]) -> list[Record]:
    """A region lies on the Text tag that `to_name` names. The export does not say which key a tag shows."""
    tags = {region.get("to_name") for region in regions}
    other_texts = {key for key, value in data.items() if isinstance(value, str) and key != text_key}
    if len(tags - other_texts) > 1 and text_key not in tags:
        raise InvalidInput(f"its marks lie on the texts {quote_some(sorted(map(str, tags)))}, and only one is read")
    tags_of_the_text = {text_key} if text_key in tags else tags - other_texts
    own = [region for region in regions if region.get("to_name") in tags_of_the_text]
    # A tag may have the name of one key and show another, which the quotes give away.
    misnamed = [region for region in regions if _quotes_alone(region["value"], data, text_key, region.get("to_name"))]
    return own or misnamed


def _quotes_alone(value: Record, data: Record, text_key: str, tag: str | None) -> bool:
    """Whether a region quotes the text, and not the key that its tag is named after."""
    if not type(value["start"]) is type(value["end"]) is int:
        return True  # `_span` says what is wrong with it.
    where = slice(value["start"], value["end"])
    return bool(data[text_key][where] == value.get("text") != str(data.get(tag or "", ""))[where])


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


def _from_data(layout: Layout, data: Record, fields: dict[str, Any]) -> str:
    """Return the key of the text."""
    for name in ("id", "language", "gold"):
        fields[name] = data.get(layout.columns.get(name, name), fields.get(name))
    key, texts = layout.columns.get("text", "text"), [name for name, value in data.items() if isinstance(value, str)]
    if key not in data and (len(texts) != 1 or "text" in layout.columns):
        raise InvalidInput(f"its data has no {key!r}, only {quote_some(list(data), 10)}; give --text-column")
    key = key if key in data else texts[0]
    if isinstance(data[key], str) and _ADDRESS.fullmatch(data[key]):
        raise InvalidInput(f"its {key} is the address of a file, and not a text; export tasks that hold their texts")
    fields["text"] = data[key]
    return key


def _span(text: str, regions: list[Record]) -> list[dict[str, int]]:
    if not all(isinstance(region["start"], int) for region in regions):
        raise InvalidInput("its marks are on HTML, paragraphs or sound; only those on a plain Text can be read")
    # A comment or a choice on a mark repeats its range, and a comment has its own words in place of the quote.
    quoted = [region for region in regions if isinstance(region.get("text"), str)]
    quotes = {(region["start"], region["end"]): region["text"] for region in quoted}
    ranges = dict.fromkeys((region["start"], region["end"]) for region in regions)
    return [marks.located(text, start, end, quote=quotes.get((start, end))) for start, end in ranges]
