"""A row's rationale, from the columns that hold its parts."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from whyword.data.corpora import marks
from whyword.data.tables import as_list
from whyword.errors import InvalidInput
from whyword.schema.requests import SURROGATE
from whyword.text.counting import CountedText, NumberRun, runs_of
from whyword.text.letters import canonical
from whyword.text.span_units import SpanUnit
from whyword.text.unit_evidence import MarkedText

SPAN_FIELDS = ("span", "mask", "weights", "ranges")
"""The fields that can each give the marked words."""

_NUMBERS_ALONE = re.compile(r"[\[(]?\s*\d+(\.0)?([\s,;|]+\d+(\.0)?)*\s*[\])]?")
_WHOLE_PART = re.compile(r"(?<![.\d])\d+")
_RANGE = re.compile(r"(\d+)\s*[:-]\s*(\d+)")
_PHRASE_SEPARATORS = "\n;,"


class NumberedMarks(NamedTuple):
    """The numbers among a row's marks, and what they count unless the user says otherwise."""

    default_unit: SpanUnit
    marked: MarkedText


def marks_in_cell(cell: str, text: str, unit: SpanUnit | None) -> list[Any]:
    """Those of a span, a rank or ranges. A number between bars is a word, unless `unit` says what it counts."""
    cell = cell.strip()
    if _NUMBERS_ALONE.fullmatch(cell) and (unit or cell[0] in "[("):
        return list(map(int, _WHOLE_PART.findall(cell)))
    entries = as_list(cell)
    if entries != [cell] or _is_phrase_of(text, cell):
        return entries
    for separator in _PHRASE_SEPARATORS:
        if separator in cell:
            return [part.strip() for part in cell.split(separator) if part.strip()]
    return entries


def with_rationale(fields: Mapping[str, Any], unit: SpanUnit | None) -> dict[str, Any]:
    """The fields of a request. A flat file has the parts of `rationale` beside the others, and they are put in it."""
    span_fields = [name for name in SPAN_FIELDS if name in fields]
    span_field = span_fields[0] if span_fields else "span"
    if "rationale" in fields and (span_fields or "rank" in fields):
        raise InvalidInput(f"give rationale, or {span_field} and rank, but not both")
    if len(span_fields) > 1:
        raise InvalidInput(f"{' and '.join(span_fields)} each give the marked words; keep one")
    request = {name: value for name, value in fields.items() if name not in (*SPAN_FIELDS, "rank")}
    text = _counted_text(fields)

    if span_field in ("mask", "weights"):
        request["rationale"] = _from_weights(fields, span_field, text, unit)
        if "rank" in fields:
            request["rationale"] |= _recounted({"rank": fields["rank"]}, text, unit)
        return request

    rationale = _span_and_rank(fields)
    if _looks_like_a_mask(_listed(rationale.get("span"))):
        raise InvalidInput("it has a 0 or a 1 for each word, and not indices; name it with --mask-column", field="span")
    if span_field == "ranges":
        rationale["span"] = marks.from_ranges(fields["ranges"])
    if rationale:
        request["rationale"] = _recounted(rationale, text, unit)
    return request


def numbered_marks(fields: Mapping[str, Any]) -> NumberedMarks | None:
    """None if the row has no numbers, or if its own `words` leave no doubt of what they count."""
    rationale = _span_and_rank(fields)
    span = marks.from_ranges(fields["ranges"]) if "ranges" in fields else rationale.get("span")
    entries = list(_listed(span))
    for tie in _listed(rationale.get("rank")):
        entries += _members(tie)
    text = _counted_text(fields)
    if text is None:
        return None

    objects = [entry for entry in entries if isinstance(entry, dict)]
    ranges = list(filter(None, map(_number_run, objects)))
    if ranges:
        return NumberedMarks("character", MarkedText(text, ranges))
    numbers = [entry for entry in entries if type(entry) is int]
    counts_words = "words" not in fields and fields.get("unit", "word") == "word"
    return NumberedMarks("word", MarkedText(text, runs_of(numbers))) if numbers and counts_words else None


def _span_and_rank(fields: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(fields.get("rationale"), dict):
        return dict(fields["rationale"])
    return {name: fields[name] for name in ("span", "rank") if name in fields}


def _counted_text(fields: Mapping[str, Any]) -> CountedText | None:
    """None for a row whose texts are wrong, which fails by itself."""
    passage = tuple(fields[name] for name in ("text", "text_pair") if name in fields)
    are_texts = "text" in fields and all(isinstance(text, str) and not SURROGATE.search(text) for text in passage)
    return CountedText(passage) if are_texts else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _members(tie: Any) -> list[Any]:
    """An entry of a rank is one mark, or a list of marks that tie."""
    return _listed(tie) or [tie]


def _looks_like_a_mask(span: list[Any]) -> bool:
    """As indices, three or more zeros and ones would name a word twice."""
    return len(span) > 2 and all(mark in (0, 1) for mark in span)


def _is_phrase_of(text: str, phrase: str) -> bool:
    return canonical(phrase).casefold() in canonical(text).casefold()


def _from_weights(
    fields: Mapping[str, Any], name: str, text: CountedText | None, unit: SpanUnit | None
) -> dict[str, Any]:
    """Without `words` or a `unit`, the number of weights says which words they are for."""
    weights = fields[name]
    if isinstance(fields.get("words"), list):
        return marks.from_weights(weights, len(fields["words"]), name)
    if text is None:
        return {}
    if unit is None:
        weight_count = len(_listed(weights))
        fits_only_words = text.count("whitespace") != weight_count and text.count("word") == weight_count
        unit = "word" if fits_only_words else "whitespace"
    return _recounted(marks.from_weights(weights, text.count(unit), name), text, unit)


def _recounted(rationale: dict[str, Any], text: CountedText | None, unit: SpanUnit | None) -> dict[str, Any]:
    """With its numbers in that `unit` turned into ranges of code points. What is no number stays as it is."""
    if unit is None or text is None:
        return rationale

    def recount(entries: list[Any], field: str) -> list[Any]:
        return [mark for entry in entries for mark in _as_ranges(entry, text, unit, field)]

    recounted = dict(rationale)
    if isinstance(rationale.get("span"), list):
        recounted["span"] = recount(rationale["span"], "span")
    if isinstance(rationale.get("rank"), list):
        ties = [recount(_members(tie), "rank") for tie in rationale["rank"]]
        recounted["rank"] = [tie for tie in ties if tie]
    return recounted


def _as_ranges(entry: Any, text: CountedText, unit: SpanUnit, field: str) -> list[Any]:
    run = _number_run(entry)
    is_word_index = unit == "word" and type(entry) is int
    if run is None or is_word_index:
        return [entry]
    is_in_second_text = isinstance(entry, dict) and entry.get("segment") == 1
    counted_text = text.second() if is_in_second_text else text
    try:
        spans = counted_text.spans(unit, run)
    except InvalidInput as error:
        raise InvalidInput(error.message, code="invalid_rationale", field=field) from None
    first_segment = 1 if is_in_second_text else 0
    return [span._replace(segment=first_segment + span.segment)._asdict() for span in spans]


def _number_run(entry: Any) -> NumberRun | None:
    """Of a number, or of a range as [3, 7], "3:7" or {"start": 3, "end": 7}."""
    if type(entry) is int:
        return entry, entry + 1
    if isinstance(entry, str):
        bounds = _RANGE.fullmatch(entry)
        return (int(bounds[1]), int(bounds[2])) if bounds else None
    if isinstance(entry, dict):
        entry = [entry.get("start"), entry.get("end")]
    is_range = isinstance(entry, list | tuple) and len(entry) == 2 and all(type(bound) is int for bound in entry)
    return (entry[0], entry[1]) if is_range else None
