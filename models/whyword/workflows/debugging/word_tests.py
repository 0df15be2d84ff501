"""Testing the nominated words: a few edits for many of them, and then many edits, with controls, for the best."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from statistics import fmean
from typing import NamedTuple

from whyword.evaluation.debugging.ordering import in_turns
from whyword.evaluation.debugging.trials import does_net_harm
from whyword.schema import MOST_CHARACTERS, ModelInfo
from whyword.text.phrases import Phrase
from whyword.workflows.debugging.editing import Edit, Editor
from whyword.workflows.debugging.nominating import Nominee
from whyword.workflows.debugging.stages import CONFIRMING, SCREENING, Timetable
from whyword.workflows.debugging.study import FEWEST_HOLDERS, Claim, Study

_SHARE_FOR_SCREENING = 0.3
_SCREENED_TEXTS = 8
"""Of each kind: texts that hold the word, errors that do, and texts to insert it into."""
_LEAST_PROMISING_SHIFT = 0.01
_LEAST_STRONG_SHIFT = 0.1
_TIMES_MORE_FOR_HARM = 3
"""A word that seems to mend more than it breaks is deleted from more texts, since that lead is the least certain."""
_MOST_CONTROLLED_DELETIONS = 30
_CONTROLS_OF_AN_INSERTION = 3
_CONTROLS_OF_AN_ERROR = 5
"""Errors are few, so each has to tell more than another deletion, which gets one."""


@dataclass(frozen=True)
class Effort:
    """How many edited texts a run asks the model about, and how many of them one word may have."""

    edits: int

    @classmethod
    def usual(cls, model: ModelInfo, text_count: int) -> "Effort":
        """A model without a window is a wrapped function, and most of those are cheap."""
        if model.window == MOST_CHARACTERS:
            return cls(15_000)
        return cls(min(max(2 * text_count, 2000), 6000))

    @property
    def deletions(self) -> int:
        return max(60, self.edits // 50)

    @property
    def insertions(self) -> int:
        return max(40, self.edits // 120)


@dataclass(frozen=True)
class Suspect:
    """A phrase and what it may speak for, with the texts in which an edit could show that."""

    phrase: Phrase
    claim: Claim
    count: int
    """Of the texts that hold it."""
    deletable: Sequence[int]
    """The texts that hold it, and of which the claim holds."""
    errors: Sequence[int]
    """Those of them on which the model is wrong."""
    hosts: Sequence[int]
    """Some texts of which neither is true."""


class TestedWord(NamedTuple):
    suspect: Suspect
    deletions: list[Edit]
    insertions: list[Edit]


class _Promise(NamedTuple):
    """What a few edits suggest. Shifts are of the claim's probability, which moves long before a label flips."""

    suspect: Suspect
    shift: float
    reliance: float
    harm: float


class WordTester:
    def __init__(self, study: Study, editor: Editor, effort: Effort, timetable: Timetable) -> None:
        self.tried_count = 0
        self._study = study
        self._editor = editor
        self._effort = effort
        self._timetable = timetable

    def run(self, nominees: Sequence[Nominee]) -> list[TestedWord]:
        """The words that came through screening, as many as the effort allows."""
        promises = self._screen(nominees)
        self.tried_count = len(promises)
        for promise in promises:
            if promise.shift >= _LEAST_STRONG_SHIFT and len(promise.suspect.phrase.words) == 1:
                self._editor.strong_words.update(promise.suspect.phrase.words)

        screening_edits = self._editor.edit_count
        affordable = takewhile(lambda _: self._editor.edit_count < self._effort.edits, _most_promising_first(promises))
        suspects = self._timetable.steps(
            CONFIRMING,
            affordable,
            total=max(1, self._effort.edits - screening_edits),
            done=lambda: self._editor.edit_count - screening_edits,
        )
        return list(filter(None, map(self._confirm, suspects)))

    def _screen(self, nominees: Sequence[Nominee]) -> list[_Promise]:
        allowed_edits = int(_SHARE_FOR_SCREENING * self._effort.edits)
        affordable = takewhile(lambda _: self._editor.edit_count < allowed_edits, self._suspects(nominees))
        suspects = self._timetable.steps(
            SCREENING, affordable, total=allowed_edits, done=lambda: self._editor.edit_count
        )
        return list(map(self._promise, suspects))

    def _suspects(self, nominees: Iterable[Nominee]) -> Iterator[Suspect]:
        """Words of a script without blanks that were split in two ways are one suspect."""
        seen = set()
        for words, claim in nominees:
            phrase = self._study.spelled(words)
            if (phrase.text, claim) not in seen:
                seen.add((phrase.text, claim))
                yield self._suspect(phrase, claim)

    def _suspect(self, phrase: Phrase, claim: Claim) -> Suspect:
        texts = self._study.texts
        holders = self._study.holding(phrase)
        deletable = [index for index in holders if claim.holds(texts[index].answer.chosen)]
        errors = [index for index in deletable if self._study.is_wrong(texts[index], claim)]
        hosts = (index for index in self._study.lacking(holders) if not claim.holds(texts[index].answer.chosen))
        return Suspect(phrase, claim, len(holders), deletable, errors, list(islice(hosts, self._effort.insertions)))

    def _promise(self, suspect: Suspect) -> _Promise:
        phrase = suspect.phrase
        deletions = self._editor.delete(phrase, suspect.deletable[:_SCREENED_TEXTS])
        insertions = self._editor.insert(phrase, suspect.hosts[:_SCREENED_TEXTS])
        shift = self._mean_shift(suspect.claim, deletions + insertions)
        reliance = shift * math.sqrt(suspect.count)
        if len(suspect.errors) < FEWEST_HOLDERS:
            return _Promise(suspect, shift, reliance, harm=0)

        of_errors = self._editor.delete(phrase, suspect.errors[:_SCREENED_TEXTS])
        of_others = [edit for edit in deletions if edit.index not in suspect.errors]
        mending = len(suspect.errors) * self._mean_shift(suspect.claim, of_errors)
        breaking = (len(suspect.deletable) - len(suspect.errors)) * self._mean_shift(suspect.claim, of_others)
        return _Promise(suspect, shift, reliance, harm=(mending - breaking) / math.sqrt(suspect.count))

    def _mean_shift(self, claim: Claim, edits: Sequence[Edit]) -> float:
        """How much likelier the claim is with the phrase than without it."""
        shifts = []
        for edit in edits:
            rise = self._study.probability(claim, edit.answer) - self._study.probability(claim, edit.text.answer)
            shifts.append(rise if edit.kind == "inserted" else -rise)
        return fmean(shifts) if shifts else 0.0

    def _confirm(self, suspect: Suspect) -> TestedWord | None:
        """None if it flips too few texts for any test to pass. Controls run only where a test can use them."""
        phrase, claim = suspect.phrase, suspect.claim
        deletions = self._editor.delete(phrase, suspect.deletable[: self._effort.deletions])
        insertions = self._editor.insert(phrase, suspect.hosts)
        flips = sum(claim.holds(edit.answer.chosen) == (edit.kind == "inserted") for edit in deletions + insertions)
        if flips < FEWEST_HOLDERS:
            return None

        mends, breaks = mends_and_breaks(self._study, claim, deletions)
        if mends > max(breaks, FEWEST_HOLDERS):
            deletions = self._editor.delete(phrase, suspect.deletable[: _TIMES_MORE_FOR_HARM * self._effort.deletions])
        has_net_harm = does_net_harm(*mends_and_breaks(self._study, claim, deletions))
        errors = suspect.errors[:_MOST_CONTROLLED_DELETIONS] if has_net_harm else []
        control_counts = dict.fromkeys(suspect.deletable[:_MOST_CONTROLLED_DELETIONS], 1)
        control_counts |= dict.fromkeys(errors, _CONTROLS_OF_AN_ERROR)
        control_counts |= dict.fromkeys(suspect.hosts, _CONTROLS_OF_AN_INSERTION)
        return TestedWord(
            suspect,
            self._editor.with_controls(deletions, phrase, count=suspect.count, how_many=control_counts),
            self._editor.with_controls(insertions, phrase, count=suspect.count, how_many=control_counts),
        )


def mends_and_breaks(study: Study, claim: Claim, edits: Sequence[Edit]) -> tuple[int, int]:
    """How many of the edits made a wrong answer right, and how many a right one wrong."""
    wrongness = [(study.is_wrong(edit.text, claim), study.is_wrong(edit.text, claim, edit.answer)) for edit in edits]
    return wrongness.count((True, False)), wrongness.count((False, True))


def _most_promising_first(promises: Sequence[_Promise]) -> list[Suspect]:
    """The likeliest to decide predictions and the likeliest to cause errors take turns."""
    moving = [place for place, promise in enumerate(promises) if promise.shift >= _LEAST_PROMISING_SHIFT]
    by_reliance = sorted(moving, key=lambda place: -promises[place].reliance)
    harmful = [place for place in moving if promises[place].harm > 0]
    by_harm = sorted(harmful, key=lambda place: -promises[place].harm)
    places = dict.fromkeys(in_turns(by_reliance, by_harm))
    return [promises[place].suspect for place in places]
