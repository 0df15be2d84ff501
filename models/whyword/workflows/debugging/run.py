"""One run of `debug`, from an open table and open models to the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation.audit.wording import counted
from whyword.evaluation.debugging import gate
from whyword.evaluation.debugging.figures import figures_of, slices_of
from whyword.evaluation.debugging.outcomes import Outcomes
from whyword.evaluation.debugging.report import ConfidentError, DebugReport, Gate, IgnoredWord, NewReliance
from whyword.evaluation.debugging.slicing import SliceRows
from whyword.evaluation.statistics import proportion
from whyword.schema import Notice
from whyword.text.phrases import Phrase
from whyword.workflows.debugging import findings
from whyword.workflows.debugging.counting import RowCounter, SureError
from whyword.workflows.debugging.editing import Editor
from whyword.workflows.debugging.ignoring import check_ignored
from whyword.workflows.debugging.new_reliances import newly_relied_on
from whyword.workflows.debugging.nominating import nominate
from whyword.workflows.debugging.options import DebugOptions
from whyword.workflows.debugging.predictor import Predictor
from whyword.workflows.debugging.stages import COUNTING, EXPLAINING, SAMPLING, Timetable
from whyword.workflows.debugging.study import Study
from whyword.workflows.debugging.table import DebugRow, DebugTable
from whyword.workflows.debugging.word_tests import Effort, WordTester

_FEWEST_TEXTS_TO_FIND_MUCH = 300
_MOST_UNREADABLE_SHARE = 0.05
"""A gate passes over a few blank rows, which are alike for both models."""


class Origin(NamedTuple):
    """What a report needs to name the next command."""

    table: str | None
    arguments: list[str] | None
    trainable: bool


@dataclass(frozen=True)
class DebugRun:
    table: DebugTable
    new: Predictor
    old: Predictor | None
    ignored_phrases: Sequence[Phrase]
    options: DebugOptions
    timetable: Timetable

    def report(self, sample: Sequence[DebugRow], origin: Origin) -> DebugReport:
        alpha = self.options.alpha
        study = self._study(sample)
        editor = Editor(study, self.new, seed=self.options.seed)
        effort = Effort(self.options.edits) if self.options.edits else Effort.usual(self.new.info, len(sample))
        tester = WordTester(study, editor, effort, self.timetable)
        nominations = nominate(study, self.new, self.timetable)
        tested = tester.run(nominations.nominees)
        relies_on = findings.relies_on(
            study, tested, tried=tester.tried_count, possible=nominations.possible_reliances, alpha=alpha
        )
        causes_errors = findings.causes_errors(study, tested, possible=nominations.possible_error_causes, alpha=alpha)

        ignored = check_ignored(self.ignored_phrases, study, editor, self.timetable, alpha=alpha)
        unnamed = [entry for entry in relies_on if entry.tested.suspect.phrase not in self.ignored_phrases]
        newly_relies_on = newly_relied_on(unnamed, self.old, self.timetable, alpha=alpha) if self.old else []
        counter = self._count(study)
        is_all_measured = not self.timetable.cut_stages
        errors = self._explained(counter.surest_errors)

        info = self.new.info
        outcomes = counter.tally.outcomes()
        slices = counter.slices()
        overall = figures_of(outcomes, info.thresholds)
        neutralised = [right for right in counter.new_right if not np.isnan(right)]
        return DebugReport(
            debugged=info.name,
            fingerprint=info.fingerprint,
            labels=info.labels,
            multi_label=info.multi_label,
            by=self.options.by,
            long_text=self.options.long_text,
            seed=self.options.seed,
            alpha=alpha,
            finished=not self.timetable.cut_stages,
            rows=self.table.row_count,
            failed_rows=self.table.faulty_count + counter.refused_count,
            studied_texts=len(study.texts),
            tested_words=tester.tried_count,
            accuracy=overall.accuracy.mean if overall.accuracy else None,
            overall=overall,
            slices=slices_of(outcomes, slices, info.thresholds, alpha=alpha),
            relies_on=[entry.finding for entry in relies_on],
            causes_errors=[entry.finding for entry in causes_errors],
            errors=errors,
            ignored=ignored,
            accuracy_without_ignored=proportion(neutralised) if ignored else None,
            gate=self._gate(counter, outcomes, slices, ignored, newly_relies_on, is_all_measured=is_all_measured),
            warnings=self._warnings(len(sample), counter, ignored),
            **origin._asdict(),
        )

    def _study(self, sample: Sequence[DebugRow]) -> Study:
        answered = []
        for rows in self.timetable.groups(SAMPLING, sample, attrgetter("passage"), total=len(sample)):
            answers = self.new.answers([row.passage for row in rows])
            answered += [(row, answer) for row, answer in zip(rows, answers, strict=True) if answer]
        if not answered:
            raise InvalidInput(f"{self.new.info.name} predicts none of the rows: {self.new.first_refusal}")
        return Study(answered, self.new.info)

    def _count(self, study: Study) -> RowCounter:
        """Of all rows. If time runs out, the top of a sorted table would mislead, so the studied texts stand in."""
        counter = RowCounter(self.new, self.old, ignored=self.ignored_phrases, by=self.options.by)
        for rows in self.timetable.groups(COUNTING, self.table, attrgetter("passage"), total=self.table.row_count):
            counter.add(rows)
        if COUNTING not in self.timetable.cut_stages:
            return counter
        of_sample = RowCounter(self.new, None, ignored=[], by=self.options.by)
        of_sample.add([text.row for text in study.texts])
        return of_sample

    def _explained(self, errors: Sequence[SureError]) -> list[ConfidentError]:
        explanations = [
            self.new.explanation(error.row.passage, error.label, seed=self.options.seed)
            for error in self.timetable.steps(EXPLAINING, errors, total=len(errors))
        ]
        labels = self.new.info.labels
        return [
            ConfidentError(
                place=error.row.place,
                id=error.row.id,
                texts=list(error.row.passage),
                gold=sorted(error.row.gold or ()),
                predicted=[label for label in labels if label in error.answer.chosen],
                label=error.label,
                probability=error.answer.probabilities[labels.index(error.label)],
                explanation=explanations[place] if place < len(explanations) else None,
            )
            for place, error in enumerate(errors)
        ]

    def _gate(
        self,
        counter: RowCounter,
        outcomes: Outcomes,
        slices: Sequence[SliceRows],
        ignored: Sequence[IgnoredWord],
        newly_relies_on: Sequence[NewReliance],
        *,
        is_all_measured: bool,
    ) -> Gate | None:
        if self.old is None:
            return None
        margin = self.options.margin
        gaps = [] if is_all_measured else ["The time ran out before all was measured; run it again to go on."]
        if counter.refused_count:
            gaps.append(f"The model refused {counted(counter.refused_count, 'row')}.")
        if self.table.faulty_count > _MOST_UNREADABLE_SHARE * self.table.row_count:
            gaps.append(f"{self.table.faulty_count:,} of the {self.table.row_count:,} rows could not be read.")
        changes = []
        if counter.old_right:
            rights = np.array(counter.new_right), np.array(counter.old_right)
            changes = gate.accuracy_changes(*rights, outcomes, slices, margin=margin, alpha=self.options.alpha)
        return gate.judge(
            self.old.info, changes=changes, ignored=ignored, newly_relies_on=newly_relies_on, margin=margin, gaps=gaps
        )

    def _warnings(self, text_count: int, counter: RowCounter, ignored: Sequence[IgnoredWord]) -> list[Notice]:
        messages = []
        if self.timetable.cut_stages:
            messages.append(("unfinished", "the time ran out, so words may be missing; run it again to go on"))
        if self.table.faulty_count:
            rows = counted(self.table.faulty_count, "row")
            messages.append(("failed_rows", f"left out {rows} that could not be read; {self.table.first_fault}"))
        if counter.refused_count:
            rows = counted(counter.refused_count, "row")
            cause = f"; {self.new.first_refusal}" if self.new.first_refusal else ""
            messages.append(("failed_rows", f"left out {rows} that the model refused{cause}"))
        if counter.blanked_count:
            rows = counted(counter.blanked_count, "row")
            messages.append(("blank_rows", f"with the ignored words deleted, {rows} had no text left to compare on"))
        if text_count < _FEWEST_TEXTS_TO_FIND_MUCH:
            texts = counted(text_count, "distinct text")
            messages.append(("few_texts", f"with {texts}, only the strongest and commonest words can be found"))
        for word in ignored:
            if not word.count:
                messages.append(("word_not_found", f"no studied text holds {word.text!r}, so it was only inserted"))
        return [Notice(code=code, message=message) for code, message in messages]
