"""A row's rationale, from the columns that hold its parts."""

import re
from collections.abc import Mapping
from typing import Any

from whyword.data.corpora import marks
from whyword.data.tables import as_list
from whyword.errors import InvalidInput
from whyword.schema.requests import SURROGATE
from whyword.text.counting import CountedText, Marked, NumberRun, runs_of
from whyword.text.letters import canonical
from whyword.text.span_units import SpanUnit

SPANS = ("span", "mask", "weights", "ranges")
"""The fields that can each give the marked words."""

_NUMBERS_ALONE = re.compile(r"[\[(]?\s*\d+(\.0)?([\s,;|]+\d+(\.0)?)*\s*[\])]?")
_RANGE = re.compile(r"(\d+)\s*[:-]\s*(\d+)")


def marks_in_cell(cell: str, text: str, unit: SpanUnit | None) -> list[Any]:
    """Those of a span, a rank or ranges. A number between bars is a word, unless `unit` says what it counts."""
    cell = cell.strip()
    if _NUMBERS_ALONE.fullmatch(cell) and (unit or cell[0] in "[("):
        return [int(number) for number in re.findall(r"(?<![.\d])\d+", cell)]
    listed = as_list(cell)
    if listed != [cell] or _is_phrase_of(text, cell):
        return listed
    for separator in "\n;,":
        if separator in cell:
            return [part.strip() for part in cell.split(separator) if part.strip()]
    return listed


def with_rationale(fields: Mapping[str, Any], unit: SpanUnit | None) -> dict[str, Any]:
    """The parts of a rationale may stand beside the other fields, as a flat file needs."""
    spans = [name for name in SPANS if name in fields]
    if "rationale" in fields and (spans or "rank" in fields):
        raise InvalidInput(f"give rationale, or {spans[0] if spans else 'span'} and rank, but not both")
    if len(spans) > 1:
        raise InvalidInput(f"{' and '.join(spans)} each give the marked words; keep one")
    others = {name: value for name, value in fields.items() if name not in (*SPANS, "rank")}
    text = _counted(fields)

    if {"mask", "weights"} & set(spans):
        rationale, own_unit = _from_weights(fields, spans[0], text, unit)
        rationale = _recounted(rationale, text, own_unit)
        rationale |= _recounted({"rank": fields["rank"]}, text, unit) if "rank" in fields else {}
        return others | {"rationale": rationale}
    rationale = _given(fields)
    if len(span := _listed(rationale.get("span"))) > 2 and all(mark in (0, 1) for mark in span):
        raise InvalidInput("it has a 0 or a 1 for each word, and not indices; name it with --mask-column", field="span")
    if "ranges" in fields:
        rationale["span"] = marks.from_ranges(fields["ranges"])
    return others | ({"rationale": _recounted(rationale, text, unit)} if rationale else {})


def numbered_marks(fields: Mapping[str, Any]) -> tuple[SpanUnit, Marked] | None:
    """A row's numbers, with the unit that they count by default. None if its own `words` leave no doubt."""
    given = _given(fields)
    span = marks.from_ranges(fields["ranges"]) if "ranges" in fields else given.get("span")
    entries = [*_listed(span), *(mark for tie in _listed(given.get("rank")) for mark in _listed(tie) or [tie])]
    if not (text := _counted(fields)):
        return None
    if ranges := [run for entry in entries if isinstance(entry, dict) and (run := _run(entry))]:
        return "character", Marked(text, ranges)
    numbers = [entry for entry in entries if type(entry) is int]
    counts_words = "words" not in fields and fields.get("unit", "word") == "word"
    return ("word", Marked(text, runs_of(numbers))) if numbers and counts_words else None


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(fields.get("rationale"), dict):
        return dict(fields["rationale"])
    return {name: fields[name] for name in ("span", "rank") if name in fields}


def _counted(fields: Mapping[str, Any]) -> CountedText | None:
    passage = tuple(fields[name] for name in ("text", "text_pair") if name in fields)
    are_texts = "text" in fields and all(isinstance(text, str) and not SURROGATE.search(text) for text in passage)
    return CountedText(passage) if are_texts else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_phrase_of(text: str, phrase: str) -> bool:
    return canonical(phrase).casefold() in canonical(text).casefold()


def _from_weights(
    fields: Mapping[str, Any], name: str, text: CountedText | None, unit: SpanUnit | None
) -> tuple[dict[str, Any], SpanUnit | None]:
    """The marks, and what they count. Without `words`, the number of weights says which words they are for."""
    weights = fields[name]
    if isinstance(fields.get("words"), list):
        return marks.from_weights(weights, len(fields["words"]), name), None
    if text is None:
        return {}, None
    units: list[SpanUnit] = [unit] if unit else ["whitespace", "word"]
    fitting = next((each for each in units if text.count(each) == len(_listed(weights))), units[0])
    return marks.from_weights(weights, text.count(fitting), name), fitting


def _recounted(rationale: dict[str, Any], text: CountedText | None, unit: SpanUnit | None) -> dict[str, Any]:
    """With its numbers in that `unit` turned into ranges of code points. What is no number stays as it is."""
    if unit is None or text is None:
        return rationale
    recounted = dict(rationale)
    if isinstance(span := rationale.get("span"), list):
        recounted["span"] = [mark for entry in span for mark in _marks(entry, text, unit, "span")]
    if isinstance(rank := rationale.get("rank"), list):
        ties = ([mark for entry in _listed(tie) or [tie] for mark in _marks(entry, text, unit, "rank")] for tie in rank)
        recounted["rank"] = [tie for tie in ties if tie]
    return recounted


def _marks(entry: Any, text: CountedText, unit: SpanUnit, field: str) -> list[Any]:
    run = _run(entry)
    if run is None or (unit == "word" and type(entry) is int):
        return [entry]
    in_second_text = isinstance(entry, dict) and entry.get("segment") == 1
    try:
        spans = (text.second() if in_second_text else text).spans(unit, run)
    except InvalidInput as error:
        raise InvalidInput(f"{error.message}", code="invalid_rationale", field=field) from None
    return [span._replace(segment=span.segment + in_second_text)._asdict() for span in spans]


def _run(entry: Any) -> NumberRun | None:
    """A number, or a range as [3, 7], "3:7" or {"start": 3, "end": 7}."""
    if type(entry) is int:
        return entry, entry + 1
    if isinstance(entry, str) and (bounds := _RANGE.fullmatch(entry)):
        return int(bounds[1]), int(bounds[2])
    if isinstance(entry, dict):
        entry = [entry.get("start"), entry.get("end")]
    is_range = isinstance(entry, list | tuple) and len(entry) == 2 and all(type(bound) is int for bound in entry)
    return (entry[0], entry[1]) if is_range else None
