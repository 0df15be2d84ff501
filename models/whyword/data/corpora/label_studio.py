"""Label Studio's JSON and JSON-MIN exports: Labels on a plain Text, and Choices for the class.

In Label Studio's words, a task has `data` and an annotation for each person. An annotation's `result` lists what that
person gave to each control, such as Choices, and a region is a result that has offsets.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from whyword.data.corpora import files
from whyword.data.corpora.conversion import ForeignRecord, RowFields, convert_row, shaped_like
from whyword.data.corpora.offsets import locate
from whyword.data.tables import Layout, TableRow
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.schema import quote_some

_KIND = "a Label Studio task"
_FILE_ADDRESS = re.compile(r"(/data/(upload|local-files)/|upload/\d+/|(https?|s3|gs|azure-blob)://)\S*")
_NO_CONTROL = ""
"""Equal to no control's name. None is the name of a control that the export leaves unnamed."""
_MOST_KEYS_QUOTED = 10


class _Choice(NamedTuple):
    """What a person chose in one Choices control."""

    control: str | None
    classes: Any


def is_task(record: ForeignRecord) -> bool:
    """Whether a JSON record is a task of the full export, or a row of JSON-MIN."""
    has_annotations = "annotations" in record or "completions" in record
    is_full = isinstance(record.get("data"), dict) and has_annotations
    return is_full or {"annotator", "annotation_id"} <= record.keys()


def read(path: Path, layout: Layout) -> Iterator[TableRow]:
    """A row for each annotation that was not skipped, or one without a rationale for a task that has none."""
    gold_control = _find_gold_control(path, layout)
    for row in files.records(path, layout.encoding):
        if not isinstance(row.fields.get("data"), dict):
            yield convert_row(row, _KIND, partial(_fill_from_json_min, layout))
            continue
        for annotation in _annotations(row.fields) or [None]:
            yield convert_row(row, _KIND, partial(_fill_from_task, layout, gold_control, annotation))


def _annotations(task: ForeignRecord) -> list[Any]:
    annotations = task.get("annotations", task.get("completions")) or []  # The latter is their earlier name.
    if not isinstance(annotations, list):
        annotations = [annotations]
    return [annotation for annotation in annotations if not _was_skipped(annotation)]


def _was_skipped(annotation: Any) -> bool:
    return isinstance(annotation, dict) and bool(annotation.get("was_cancelled"))


def _choices(annotation: ForeignRecord) -> list[_Choice]:
    """Those for the whole text. A choice with offsets describes one region."""
    choices = []
    for result in annotation["result"]:
        value = result.get("value", {})
        if "choices" in value and "start" not in value:
            choices.append(_Choice(result.get("from_name"), value["choices"]))
    return choices


def _find_gold_control(path: Path, layout: Layout) -> str | None:
    """The Choices control that gives the class. It is chosen once, so that a task which lacks it takes no other."""
    named = layout.columns.get("gold")
    controls: set[str | None] = set()
    data_has_gold = False
    for row in files.records(path, layout.encoding):
        with suppress(InvalidInput), shaped_like(_KIND):  # A malformed task fails later, by itself.
            data = row.fields.get("data", row.fields)
            data_has_gold |= (named or "gold") in data
            for annotation in _annotations(row.fields):
                controls.update(choice.control for choice in _choices(annotation))
    controls -= set(layout.skip)

    names = quote_some(sorted(map(str, controls)), _MOST_KEYS_QUOTED)
    if named:
        if named in controls or data_has_gold:
            return named
        raise unreadable(f"{path}: no Choices control or key is called {named!r}; its controls are {names or 'none'}")
    if len(controls) > 1 and not data_has_gold:
        raise unreadable(f"{path}: it has the Choices controls {names}; name the class's with --gold-column")
    return controls.pop() if len(controls) == 1 else _NO_CONTROL


def _fill_from_task(
    layout: Layout, gold_control: str | None, annotation: ForeignRecord | None, task: ForeignRecord, fields: RowFields
) -> None:
    fields["id"] = task.get("id")
    if annotation is None:
        _fill_from_data(layout, task["data"], fields)
        return
    fields["annotator"] = _annotator_of(annotation)
    text_key = _fill_from_data(layout, task["data"], fields)
    choices = [choice for choice in _choices(annotation) if choice.control == gold_control]
    if fields["gold"] is None:
        fields["gold"] = _gold_of(choices)
    regions = [result for result in annotation["result"] if "start" in result.get("value", {})]
    regions_on_text = _regions_on(text_key, task["data"], regions)
    fields["span"] = _span(fields["text"], [region["value"] for region in regions_on_text])


def _fill_from_json_min(layout: Layout, task: ForeignRecord, fields: RowFields) -> None:
    """JSON-MIN has the data and each control's result side by side, so only --gold-column can name the class."""
    fields["annotator"] = task.get("annotator") or None
    _fill_from_data(layout, task, fields)
    if isinstance(fields["gold"], dict):
        fields["gold"] = fields["gold"]["choices"]
    if fields["annotator"] is None:
        return
    regions: list[ForeignRecord] = []
    for value in task.values():
        if isinstance(value, list):
            regions += [entry for entry in value if isinstance(entry, dict) and "start" in entry]
    fields["span"] = _span(fields["text"], regions)


def _fill_from_data(layout: Layout, data: ForeignRecord, fields: RowFields) -> str:
    """Return the key of the text."""
    for name in ("id", "language", "gold"):
        fields[name] = data.get(layout.columns.get(name, name), fields.get(name))
    key = _text_key(layout, data)
    if isinstance(data[key], str) and _FILE_ADDRESS.fullmatch(data[key]):
        raise InvalidInput(f"its {key} is the address of a file, and not a text; export tasks that hold their texts")
    fields["text"] = data[key]
    return key


def _text_key(layout: Layout, data: ForeignRecord) -> str:
    """The key that the user named. By default it is `text`, or else the only key that holds a text."""
    key = layout.columns.get("text", "text")
    if key in data:
        return key
    keys_of_texts = [name for name, value in data.items() if isinstance(value, str)]
    if len(keys_of_texts) == 1 and "text" not in layout.columns:
        return keys_of_texts[0]
    raise InvalidInput(f"its data has no {key!r}, only {quote_some(list(data), _MOST_KEYS_QUOTED)}; give --text-column")


def _annotator_of(annotation: ForeignRecord) -> Any:
    person = annotation.get("completed_by") or annotation.get("id")
    if isinstance(person, dict):
        return person.get("email") or person["id"]
    return person


def _gold_of(choices: list[_Choice]) -> Any:
    """The one class that was chosen, a list if there are several, or None."""
    if not choices:
        return None
    if len(choices) > 1:
        raise InvalidInput(f"it has {len(choices)} sets of choices that have no names to tell them apart")
    classes = choices[0].classes
    return classes[0] if len(classes) == 1 else classes


def _regions_on(text_key: str, data: ForeignRecord, regions: list[ForeignRecord]) -> list[ForeignRecord]:
    """A region lies on the Text tag that `to_name` names. The export does not say which key a tag shows."""
    tags = {region.get("to_name") for region in regions}
    tags_of_the_text: set[str | None]
    if text_key in tags:
        tags_of_the_text = {text_key}
    else:
        keys_of_other_texts = {key for key, value in data.items() if isinstance(value, str)}
        tags_of_the_text = tags - keys_of_other_texts
    if len(tags_of_the_text) > 1:
        raise InvalidInput(f"its marks lie on the texts {quote_some(sorted(map(str, tags)))}, and only one is read")
    by_tag = [region for region in regions if region.get("to_name") in tags_of_the_text]
    # A tag may have the name of one key and show another, which the quotes give away.
    by_quote = [region for region in regions if _quotes_only(region, text_key, data)]
    return by_tag or by_quote


def _quotes_only(region: ForeignRecord, text_key: str, data: ForeignRecord) -> bool:
    """Whether a region quotes the text at `text_key`, and not the text that its tag is named after."""
    value = region["value"]
    if type(value["start"]) is not int or type(value["end"]) is not int:
        return True  # `_span` says what is wrong with it.
    characters = slice(value["start"], value["end"])
    namesake_of_tag = str(data.get(region.get("to_name") or "", ""))
    quotes_the_text = data[text_key][characters] == value.get("text")
    quotes_the_namesake = namesake_of_tag[characters] == value.get("text")
    return quotes_the_text and not quotes_the_namesake


def _span(text: str, regions: list[ForeignRecord]) -> list[dict[str, int]]:
    if not all(isinstance(region["start"], int) for region in regions):
        raise InvalidInput("its marks are on HTML, paragraphs or sound; only those on a plain Text can be read")
    # A comment or a choice on a mark repeats its range, and a comment has a list of its words in place of the quote.
    quote_by_range: dict[tuple[int, int], str | None] = {}
    for region in regions:
        bounds = (region["start"], region["end"])
        quote_by_range.setdefault(bounds, None)
        if isinstance(region.get("text"), str):
            quote_by_range[bounds] = region["text"]
    return [locate(text, start, end, quote=quote) for (start, end), quote in quote_by_range.items()]
