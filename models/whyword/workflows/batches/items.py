"""From a table's rows to explain requests."""

import json
import logging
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
        self._has_own_counterfactuals = self._column_holds_texts("counterfactual")
        if self._has_own_counterfactuals:
            log.warning("%s: the column counterfactual is passed over, since it holds more than yes and no", self.name)

    @property
    def may_ask_for_counterfactuals(self) -> bool:
        """By the options, or by a column."""
        by_a_column = "counterfactual" in self.filled_fields and not self._has_own_counterfactuals
        return self.defaults.counterfactual or by_a_column

    def check_before_first_run(self) -> None:
        """Refuse a table whose marks fit another way of counting better than the default one."""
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

    def _column_holds_texts(self, flag: str) -> bool:
        """Whether a column with a flag's name is the table's own, as one of edited texts is."""
        if flag not in self.filled_fields or not self.source.flat:
            return False
        cells = (row.fields.get(flag) for row in self._rows())
        return any(isinstance(cell, str) and cell.strip().lower() not in _TRUTHS for cell in cells)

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
        of_row = with_rationale(self._values(fields), self._span_unit)
        return parse(ExplainRequest, {**self._defaults, **self.options, "model": self.defaults.model, **of_row})

    def _advice(self, fields: Mapping[str, Any]) -> str:
        has_unknown_keys = bool(fields.keys() - set(self.known_fields))
        return "; --skip-columns passes over keys of your own" if has_unknown_keys else ""

    def _values(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """With the lists and numbers that cells spell, and with a text for a row that has only words."""
        if self.source.flat:
            values = {name: _from_cell(name, fields, self._span_unit) for name in fields}
        else:
            values = dict(fields)
        if self._has_own_counterfactuals:
            values.pop("counterfactual", None)
        words = values.get("words")
        if "text" not in values and isinstance(words, list) and all(isinstance(word, str) for word in words):
            values["text"] = " ".join(words)
        return values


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
