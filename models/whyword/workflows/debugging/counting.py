"""One pass over rows, which gathers all that the figures, the slices and the gate need."""

import heapq
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyword.evaluation.classification import is_right
from whyword.evaluation.debugging.outcomes import Answer, OutcomeTally, rightness
from whyword.evaluation.debugging.report import LENGTH
from whyword.evaluation.debugging.slicing import SliceColumn, SliceRows, quartile_slices
from whyword.text.blanks import is_blank
from whyword.text.phrases import Phrase, without_phrases
from whyword.text.scripts import script_of
from whyword.text.words import split_words
from whyword.workflows.debugging.predictor import Predictor
from whyword.workflows.debugging.table import DebugRow

_MOST_ERRORS = 10


class SureError(NamedTuple):
    row: DebugRow
    answer: Answer
    label: str
    """The one on which the model is most wrong."""
    sureness: float


class RowCounter:
    """`by` are the columns to slice by. `old` is the model that a gate compares with."""

    def __init__(self, new: Predictor, old: Predictor | None, *, ignored: Sequence[Phrase], by: Sequence[str]) -> None:
        self.tally = OutcomeTally(new.info.labels, multi_label=new.info.multi_label)
        self.refused_count = 0
        self.blanked_count = 0
        self.surest_errors: list[SureError] = []
        self.new_right = array("d")
        self.old_right = array("d")
        """As `new_right`: for each row without the ignored words 1, 0, or NaN if it has no label or no answer."""
        self._new = new
        self._old = old
        self._ignored = ignored
        self._asked = {column: SliceColumn(column) for column in by}
        self._languages = SliceColumn("language")
        self._scripts = SliceColumn("script")
        self._lengths = array("d")

    def add(self, rows: Sequence[DebugRow]) -> None:
        answers = self._new.answers([row.passage for row in rows])
        answered = [(row, answer) for row, answer in zip(rows, answers, strict=True) if answer]
        self.refused_count += len(rows) - len(answered)
        for row, answer in answered:
            self.tally.add(row.passage, answer, row.gold)
            self._add_to_slices(row)
        self._keep_surest_errors(answered)
        if self._ignored or self._old:
            self._add_neutralised([row for row, _ in answered])

    def slices(self) -> list[SliceRows]:
        """Those that were asked for, and then by language, or else by script, and by length.

        An unasked one is left out if it holds all rows, or has the name or the rows of one that was asked for.
        """
        asked = [part for column in self._asked.values() for part in column.slices()]
        by_language = self._languages.slices()
        unasked = by_language if len(by_language) > 1 else self._scripts.slices()
        unasked += quartile_slices(LENGTH, np.array(self._lengths), "words")
        unasked = [part for part in unasked if part.by not in self._asked]
        asked_rows = {part.rows.tobytes() for part in asked}
        return asked + [part for part in unasked if not part.rows.all() and part.rows.tobytes() not in asked_rows]

    def _add_to_slices(self, row: DebugRow) -> None:
        for name, column in self._asked.items():
            column.add(row.cells[name])
        self._languages.add(row.language)
        self._scripts.add(script_of(row.passage))
        self._lengths.append(len(split_words(row.passage)))

    def _add_neutralised(self, rows: Sequence[DebugRow]) -> None:
        passages = [without_phrases(row.passage, self._ignored) for row in rows if row.gold is not None]
        self.blanked_count += sum(any(map(is_blank, passage)) for passage in passages)
        for model, rights in ((self._new, self.new_right), (self._old, self.old_right)):
            if model is None:
                continue
            answers = iter(model.answers(passages))
            for row in rows:
                answer = None if row.gold is None else next(answers)
                rights.append(rightness(answer, row.gold, multi_label=model.info.multi_label))

    def _keep_surest_errors(self, answered: Sequence[tuple[DebugRow, Answer]]) -> None:
        by_passage = {error.row.passage: error for error in self.surest_errors}
        for row, answer in answered:
            if error := self._error_of(row, answer):
                by_passage.setdefault(row.passage, error)
        self.surest_errors = heapq.nlargest(_MOST_ERRORS, by_passage.values(), key=lambda error: error.sureness)

    def _error_of(self, row: DebugRow, answer: Answer) -> SureError | None:
        """None also where the right label is one that the model does not have."""
        info = self._new.info
        if row.gold is None or is_right(answer.chosen, row.gold, info.multi_label):
            return None
        probabilities = dict(zip(info.labels, answer.probabilities, strict=True))
        surenesses = {label: probabilities[label] for label in info.labels if label in answer.chosen - row.gold}
        if info.multi_label:
            surenesses |= {
                label: 1 - probabilities[label] for label in info.labels if label in row.gold - answer.chosen
            }
        elif row.gold.isdisjoint(info.labels):
            return None
        if not surenesses:
            return None
        label = max(surenesses, key=surenesses.__getitem__)
        return SureError(row, answer, label, surenesses[label])
