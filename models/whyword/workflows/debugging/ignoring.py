"""Whether a word that should not matter moves predictions."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from whyword.evaluation.debugging.outcomes import Answer
from whyword.evaluation.debugging.report import IgnoredWord
from whyword.evaluation.debugging.trials import Trial, outcome_of, p_of_no_more_than_controls
from whyword.text.phrases import Phrase
from whyword.workflows.debugging.editing import Edit, Editor, examples_of
from whyword.workflows.debugging.stages import IGNORING, Timetable
from whyword.workflows.debugging.study import StudiedText, Study

_MOST_DELETIONS = 250
_MOST_INSERTIONS = 500
_CONTROLS_OF_AN_EDIT = 2
_TEXTS_A_STEP = 25
_MOST_HARMLESS_RATE = 0.02


def check_ignored(
    phrases: Sequence[Phrase], study: Study, editor: Editor, timetable: Timetable, *, alpha: float
) -> list[IgnoredWord]:
    """A word moves predictions if an edit with it flips over 2% of texts, and more than control words do.

    Each word has two tests, of deleting and of inserting, and all the tests share `alpha`.
    """
    editor.strong_words.update(word for phrase in phrases for word in phrase.words)
    return [_check(phrase, study, editor, timetable, alpha / (2 * len(phrases))) for phrase in phrases]


def _check(phrase: Phrase, study: Study, editor: Editor, timetable: Timetable, alpha: float) -> IgnoredWord:
    holders = study.holding(phrase)
    hosts = study.lacking(holders)[:_MOST_INSERTIONS]
    # A cased model may know the word only as the table writes it.
    as_written = study.spelled(phrase.words, holders) if holders and not phrase.is_found_by_letters else phrase

    deletions: list[Edit] = []
    insertions: list[Edit] = []
    deletable = holders[:_MOST_DELETIONS]
    control_counts = dict.fromkeys(deletable + hosts, _CONTROLS_OF_AN_EDIT)
    starts = range(0, max(len(deletable), len(hosts)), _TEXTS_A_STEP)
    for start in timetable.steps(IGNORING, starts, total=len(starts)):
        deleted = editor.delete(phrase, deletable[start : start + _TEXTS_A_STEP])
        inserted = editor.insert(as_written, hosts[start : start + _TEXTS_A_STEP])
        deletions += editor.with_controls(deleted, phrase, count=len(holders), how_many=control_counts)
        insertions += editor.with_controls(inserted, phrase, count=len(holders), how_many=control_counts)

    deletion_trials = [edit.trial(_is_flip) for edit in deletions]
    insertion_trials = [edit.trial(_is_flip) for edit in insertions]
    in_turns = filter(None, chain.from_iterable(zip_longest(insertions, deletions)))
    return IgnoredWord(
        text=phrase.text,
        count=len(holders),
        deletion=outcome_of(deletion_trials),
        insertion=outcome_of(insertion_trials),
        moves_predictions=_moves(deletion_trials, alpha) or _moves(insertion_trials, alpha),
        examples=examples_of((edit for edit in in_turns if _is_flip(edit.text, edit.answer)), study.model.labels),
    )


def _is_flip(text: StudiedText, answer: Answer) -> bool:
    return answer.chosen != text.answer.chosen


def _moves(trials: Sequence[Trial], alpha: float) -> bool:
    flips = sum(trial.hit for trial in trials)
    return flips > _MOST_HARMLESS_RATE * len(trials) and p_of_no_more_than_controls(trials) < alpha
