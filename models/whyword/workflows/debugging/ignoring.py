"""Whether a word that should not matter moves predictions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from whyword.evaluation.debugging.ordering import in_turns
from whyword.evaluation.debugging.outcomes import Answer
from whyword.evaluation.debugging.report import IgnoredWord
from whyword.evaluation.debugging.trials import Trial, outcome_of, p_of_no_more_than_controls
from whyword.text.phrases import Phrase, SplitPassage
from whyword.workflows.debugging.editing import Edit, Editor, examples_of
from whyword.workflows.debugging.stages import IGNORING, Timetable
from whyword.workflows.debugging.study import StudiedText, Study

_MOST_DELETIONS = 250
_MOST_INSERTIONS = 500
_TEXTS_OF_EACH_LABEL = 50
_CONTROLS_OF_AN_EDIT = 2
_TEXTS_A_STEP = 25
_MOST_HARMLESS_RATE = 0.02
_MOST_HARMLESS_RATE_OF_A_LABEL = 0.1
"""A word that clears every spam flips few texts of a table with little spam."""


class _Usage(NamedTuple):
    phrase: Phrase
    holders: list[int]
    spellings: Counter[str]


def check_ignored(
    phrases: Sequence[Phrase], study: Study, editor: Editor, timetable: Timetable, *, alpha: float
) -> list[IgnoredWord]:
    """A word moves predictions if an edit with it flips more than control words do, and more than is harmless.

    Each word is tested by deleting and by inserting, and all the tests share `alpha`.
    """
    if not phrases:
        return []
    editor.strong_words.update(word for phrase in phrases for word in phrase.words)
    each_alpha = alpha / (2 * len(phrases))
    return [_check(usage, study, editor, timetable, each_alpha) for usage in _usages(phrases, study)]


def _usages(phrases: Sequence[Phrase], study: Study) -> list[_Usage]:
    usages = [_Usage(phrase, [], Counter()) for phrase in phrases]
    for index, text in enumerate(study.texts):
        split = SplitPassage.of(text.row.passage)
        for usage in usages:
            if places := usage.phrase.places_in(split):
                usage.holders.append(index)
                usage.spellings.update(place.text(split.passage) for place in places)
    return usages


def _check(usage: _Usage, study: Study, editor: Editor, timetable: Timetable, alpha: float) -> IgnoredWord:
    phrase, holders, spellings = usage
    hosts = _every_prediction_first(study, study.lacking(holders))[:_MOST_INSERTIONS]
    # A cased model may know the word only as the user typed it, or only as the table has it. The two take turns.
    texts_to_insert = dict.fromkeys([phrase.text, *(text for text, _ in spellings.most_common(1))])
    to_insert = cycle(replace(phrase, text=text) for text in texts_to_insert)

    deletions: list[Edit] = []
    insertions: list[Edit] = []
    deletable = _every_prediction_first(study, holders)[:_MOST_DELETIONS]
    control_counts = dict.fromkeys(deletable + hosts, _CONTROLS_OF_AN_EDIT)
    starts = range(0, max(len(deletable), len(hosts)), _TEXTS_A_STEP)
    for start in timetable.steps(IGNORING, starts, total=len(starts)):
        deleted = editor.delete(phrase, deletable[start : start + _TEXTS_A_STEP])
        inserted = editor.insert(next(to_insert), hosts[start : start + _TEXTS_A_STEP])
        deletions += editor.with_controls(deleted, phrase, count=len(holders), how_many=control_counts)
        insertions += editor.with_controls(inserted, phrase, count=len(holders), how_many=control_counts)

    flipping = [edit for edit in in_turns(insertions, deletions) if _is_flip(edit.text, edit.answer)]
    return IgnoredWord(
        text=phrase.text,
        count=len(holders),
        deletion=outcome_of([edit.trial(_is_flip) for edit in deletions]),
        insertion=outcome_of([edit.trial(_is_flip) for edit in insertions]),
        moves_predictions=_moves(deletions, alpha) or _moves(insertions, alpha),
        examples=examples_of(flipping, study.model.labels),
    )


def _is_flip(text: StudiedText, answer: Answer) -> bool:
    return answer.chosen != text.answer.chosen


def _every_prediction_first(study: Study, indices: Sequence[int]) -> list[int]:
    """The same texts, with some of each predicted label moved to the front, so that a rare label is not missed."""
    by_label = defaultdict[str | None, list[int]](list)
    for index in indices:
        for label in _labels_of(study.texts[index]):
            by_label[label].append(index)
    some_of_each = in_turns(*(of_label[:_TEXTS_OF_EACH_LABEL] for of_label in by_label.values()))
    return list(dict.fromkeys([*some_of_each, *indices]))


def _moves(edits: Sequence[Edit], alpha: float) -> bool:
    """Half of `alpha` is for all texts, and the texts of each predicted label share the other."""
    by_label = defaultdict[str | None, list[Trial]](list)
    for edit in edits:
        for label in _labels_of(edit.text):
            by_label[label].append(edit.trial(_is_flip))
    if _exceeds([edit.trial(_is_flip) for edit in edits], _MOST_HARMLESS_RATE, alpha / 2):
        return True
    return any(
        _exceeds(trials, _MOST_HARMLESS_RATE_OF_A_LABEL, alpha / 2 / len(by_label)) for trials in by_label.values()
    )


def _labels_of(text: StudiedText) -> Sequence[str | None]:
    """None stands for a multi-label model's giving no label."""
    return sorted(text.answer.chosen) or [None]


def _exceeds(trials: Sequence[Trial], harmless_rate: float, alpha: float) -> bool:
    """Where no control could be made, nothing excuses a flip."""
    flips = sum(trial.hit for trial in trials)
    controlled = [Trial(trial.hit, trial.control_hits or [False]) for trial in trials]
    return flips > harmless_rate * len(trials) and p_of_no_more_than_controls(controlled) < alpha
