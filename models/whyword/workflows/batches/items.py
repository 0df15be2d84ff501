"""From a table's rows to explain requests."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

from whyword.data.tables import TableRow, as_list, as_number
from whyword.errors import InvalidInput
from whyword.methods.registry import all_methods
from whyword.schema import ExplainRequest, parse
from whyword.text.counting import MEANINGS
from whyword.text.span_units import SpanUnit
from whyword.text.unit_evidence import MarkedText, count_from_one, likelier_unit
from whyword.workflows.batches.rationale_columns import (
    SPAN_FIELDS,
    NumberedMarks,
    marks_in_cell,
    numbered_marks,
    with_rationale,
)
from whyword.workflows.batches.rows import TAGS, TaggedRows, without_tags
from whyword.workflows.memory import Data

log = logging.getLogger("whyword")

_SELECTION = ("layout", "format", "joined", "language", "subset", "only")
_NOT_OPTIONS = {"text", "model"}
_NUMBER_FIELDS = ("samples", "seed", "timeout", "rbo_p", "top_k", "tolerance")
_FLAG_FIELDS = ("settle", "faithfulness", "counterfactual")
_KEYWORD_FIELDS = ("unit", "importance", "scale", "long_text", "precision")
_OFTEN_A_TABLES_OWN = ("scale", "long_text", "precision", "counterfactual")
"""Data sets have columns of these names, such as a rating's scale or an edited text."""
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# How much of a table is read to tell what its marks count.
_ROWS_OF_EVIDENCE = 1000
_CHARACTERS_OF_EVIDENCE = 2_000_000


class BatchItems(TaggedRows[ExplainRequest]):
    """Each row's explain request. `keywords` are those of `TaggedRows`, and the requests' defaults."""

    verb = "explain"
    known_fields = (*ExplainRequest.model_fields, *TAGS, *SPAN_FIELDS, "rank")
    stock_defaults = ExplainRequest(text="").model_dump(mode="json", exclude=_NOT_OPTIONS, exclude_none=True)

    def __init__(self, data: Data, **keywords: Any) -> None:
        selection = {name: keywords.pop(name) for name in _SELECTION if name in keywords}
        self.defaults = parse(ExplainRequest, {**keywords, "text": ""})
        options = self.defaults.model_dump(mode="json", exclude=_NOT_OPTIONS, exclude_unset=True, exclude_none=True)
        super().__init__(data, options, **selection)
        self._span_unit = self.layout.span_unit if self.source.format == "table" else None
        if "label" in self.layout.columns:
            self.label_is_gold = False  # Named by a flag, the column holds the class to explain.
        own_columns = list(filter(self._is_own_column, _OFTEN_A_TABLES_OWN))
        for name in own_columns:
            log.warning(
                "%s: the column %s is passed over, since it does not hold that option's values", self.name, name
            )
        self._pass_over(own_columns)

    @property
    def may_ask_for_counterfactuals(self) -> bool:
        """By the options, or by a column."""
        return self.defaults.counterfactual or "counterfactual" in self.filled_fields

    def check_before_first_run(self) -> None:
        """Refuse a table whose marks fit another way of counting better than the default one."""
        if "counterfactual" in self.filled_fields and self.source.flat:
            log.warning(
                "%s: a yes in the column counterfactual asks for a search for one, which takes time; "
                "if the column is the table's own, give --skip-columns counterfactual",
                self.name,
            )
        if self.source.format != "table" or self._span_unit or self.defaults.unit != "word":
            return
        rows_by_unit = self._evidence_of_unit()
        for default, rows in rows_by_unit.items():
            if rival := likelier_unit(rows, default):
                raise InvalidInput(
                    f"{self.name}: its marks seem to count {MEANINGS[rival]}, and by default they count "
                    f"{MEANINGS[default]}; give --span-unit {rival}, or --span-unit {default} if that is right",
                    code="invalid_file",
                )
        if count_from_one(rows_by_unit.get("word", [])):
            raise InvalidInput(
                f"{self.name}: its marks seem to count from 1, and whyword counts from 0; "
                "subtract 1 from each, or give --span-unit word if they are right",
                code="invalid_file",
            )

    def _is_own_column(self, field: str) -> bool:
        """Whether half of its cells or more are no value of the field. Fewer are slips, which fail their rows."""
        if field not in self.filled_fields or not self.source.flat:
            return False
        fits = Counter(_is_value_of(field, row.fields[field]) for row in self._rows() if field in row.fields)
        return fits[False] >= fits[True]

    def _evidence_of_unit(self) -> dict[SpanUnit, list[MarkedText]]:
        """The first rows that have numbers for marks, by what those count by default."""
        rows_by_unit: dict[SpanUnit, list[MarkedText]] = {}
        characters = 0
        numbered_rows = filter(None, map(self._numbered_marks, self._rows()))
        for default_unit, marked in islice(numbered_rows, _ROWS_OF_EVIDENCE):
            rows_by_unit.setdefault(default_unit, []).append(marked)
            characters += marked.text.length
            if characters >= _CHARACTERS_OF_EVIDENCE:
                break
        return rows_by_unit

    def _numbered_marks(self, row: TableRow) -> NumberedMarks | None:
        try:
            return None if row.fault else numbered_marks(self._values(without_tags(row.fields)))
        except InvalidInput:
            return None  # The row fails by itself, later.

    def _request(self, fields: Mapping[str, Any]) -> ExplainRequest:
        for name in fields:  # Only JSON still has the keys that are not read.
            if name in self.known_fields and name not in self.read_fields:
                raise InvalidInput("unknown field in the version that began this batch", field=name)
        of_row = with_rationale(self._values(fields), self._span_unit)
        return parse(ExplainRequest, {**self._defaults, **self.options, "model": self.defaults.model, **of_row})

    def _advice(self, fields: Mapping[str, Any]) -> str:
        has_unknown_keys = bool(fields.keys() - set(self.known_fields))
        has_misfits = any(not _is_value_of(name, fields[name]) for name in _OFTEN_A_TABLES_OWN if name in fields)
        may_have_own_keys = has_unknown_keys or (has_misfits and not self.source.flat)
        return "; --skip-columns passes over keys of your own" if may_have_own_keys else ""

    def _values(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """With the lists and numbers that cells spell, and with a text for a row that has only words."""
        if self.source.flat:
            values = {name: _from_cell(name, fields, self._span_unit) for name in fields}
        else:
            values = dict(fields)
        words = values.get("words")
        if "text" not in values and isinstance(words, list) and all(isinstance(word, str) for word in words):
            values["text"] = " ".join(words)
        return values


def _is_value_of(field: str, cell: Any) -> bool:
    try:
        parse(ExplainRequest, {"text": "", field: _from_cell(field, {field: cell}, None)})
    except InvalidInput:
        return False
    return True


def _from_cell(name: str, cells: Mapping[str, Any], span_unit: SpanUnit | None) -> Any:
    cell = cells[name]
    if not isinstance(cell, str) or name in ("text", "text_pair"):
        return cell
    if name in _NUMBER_FIELDS:
        return as_number(cell, name)
    if name in _FLAG_FIELDS:
        return _TRUTHS.get(cell.strip().lower(), cell)
    if name in ("span", "rank", "ranges"):
        texts = " ".join(str(cells.get(field, "")) for field in ("text", "text_pair", "words"))
        return marks_in_cell(cell, texts, None if name == "ranges" else span_unit)
    if name == "options":
        return as_list(cell)
    if name in ("words", "mask", "weights"):
        return _one_for_each_word(name, cells)
    if name == "rationale":
        return _json_rationale(cell)
    if name == "method":
        return _method_name(cell.strip())
    return cell.strip().lower() if name in _KEYWORD_FIELDS else cell.strip()


def _one_for_each_word(name: str, cells: Mapping[str, Any]) -> list[Any]:
    """Beside a mask or weights, blanks are enough to part the entries."""
    cell = cells[name]
    entries = as_list(cell)
    has_numbers = "mask" in cells or "weights" in cells
    if has_numbers and entries == [cell.strip()]:
        return list(cell.split() if name == "words" else cell.strip("[] ").split())
    return entries


def _json_rationale(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise InvalidInput('must be JSON such as {"span": ["varm"]}; or use a span column', field="rationale") from None


def _method_name(cell: str) -> str:
    """`LIME` is lime, but a method that was registered with capitals keeps them."""
    return cell if cell.islower() or cell in all_methods() else cell.lower()
