"""What `debug` found, in plain words, for the page and the terminal alike. Names are marked as names.py says."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit.wording import counted, listed
from whyword.evaluation.debugging.report import (
    LENGTH,
    ConfidentError,
    DebugReport,
    IgnoredWord,
    NewReliance,
    Slice,
    WordFinding,
)
from whyword.text.phrases import Phrase, fold
from whyword.views.debugging import names
from whyword.views.debugging.names import first_few, quoted
from whyword.views.grids import percent

_MOST_WORDS = 5
_MOST_SLICES = 3
_MOST_LABELS = 3
_MOST_PLACES = 3
_FEWEST_ERRORS_OF_A_PATTERN = 3


class Finding(NamedTuple):
    """A short sentence that can be read alone, and the figures behind it."""

    headline: str
    detail: str = ""


def findings(report: DebugReport) -> list[Finding]:
    """All but the gate's verdict, which stands before them."""
    candidates = [
        _unfinished(report),
        _accuracy(report),
        _worse_slices(report),
        _ignored_words(report),
        _new_reliances(report),
        _words_that_cause_errors(report),
        _words_that_decide(report),
        _empty_lists(report),
        _need_to_judge(report),
        _confident_errors(report),
    ]
    return [finding for finding in candidates if finding]


def _unfinished(report: DebugReport) -> Finding | None:
    if report.finished:
        return None
    return Finding(
        "This run is unfinished, so findings may be missing.",
        f"Its time ran out with {report.overall.count:,} of {counted(report.rows, 'row')} predicted and "
        f"{counted(report.tested_words, 'word')} tested.",
    )


def _accuracy(report: DebugReport) -> Finding | None:
    accuracy = report.overall.accuracy
    if not accuracy:
        return Finding(
            "How often the model is right is not known.",
            f"No row has a gold label, so neither errors nor their causes were sought. {_predicted_shares(report)}",
        )
    is_right = "gets every label right in" if report.multi_label else "is right on"
    detail = f"The 95% interval runs from {percent(accuracy.low)}% to {percent(accuracy.high)}%."
    if accuracy.count < report.overall.count:
        detail += f" The other {report.overall.count - accuracy.count:,} have no gold label."
    if report.accuracy_without_ignored:
        detail += f" With the ignored words deleted, it is right on {percent(report.accuracy_without_ignored.mean)}%."
    return Finding(f"The model {is_right} {percent(accuracy.mean)}% of {counted(accuracy.count, 'text')}.", detail)


def _predicted_shares(report: DebugReport) -> str:
    total = report.overall.count
    commonest = Counter(report.overall.predicted).most_common(_MOST_LABELS)
    shares = [f"{quoted(label)} for {percent(count / total)}%" for label, count in commonest if count]
    return f"Of {counted(total, 'text')}, it predicts {listed(shares) if shares else 'no label for any'}."


def _worse_slices(report: DebugReport) -> Finding | None:
    measured = [(part.accuracy, part) for part in report.slices if part.accuracy]
    slices_a_column = Counter(part.by for _, part in measured)
    compared_columns = [names.name(by) for by, count in slices_a_column.items() if count > 1]
    if not compared_columns:
        return None
    worst_first = sorted(measured, key=lambda pair: pair[0].mean)
    worse = [
        f"{_where(part, report.by)} ({percent(accuracy.mean)}% of {counted(accuracy.count, 'text')})"
        for accuracy, part in worst_first
        if part.is_worse
    ]
    if not worse:
        return Finding(
            "No kind of text is clearly worse than the rest.",
            f"They were compared by {first_few(compared_columns, _MOST_WORDS)}.",
        )
    kinds = "one kind" if len(worse) == 1 else f"{len(worse):,} kinds"
    return Finding(f"It does worse on {kinds} of text.", f"It is right less often {first_few(worse, _MOST_SLICES)}.")


def _where(part: Slice, asked_columns: Sequence[str]) -> str:
    if part.value is None:
        return f"where {names.name(part.by)} is empty"
    if part.by == LENGTH and LENGTH not in asked_columns:
        return f"in texts of {names.name(part.value)}"
    return f"where {names.name(part.by)} is {quoted(part.value)}"


def _ignored_words(report: DebugReport) -> Finding | None:
    moving = [word for word in report.ignored if word.moves_predictions]
    if moving:
        verb = "moves" if len(moving) == 1 else "move"
        return Finding(f"{_words(moving)} should not matter, but {verb} predictions.", _edits_with_ignored(moving))
    tested = [word for word in report.ignored if word.deletion.texts or word.insertion.texts]
    if tested:
        verb = "was" if len(tested) == 1 else "were"
        return Finding(f"{_words(tested)} {verb} not seen to move predictions.", _edits_with_ignored(tested))
    return None


def _edits_with_ignored(words: Sequence[IgnoredWord]) -> str:
    """Of the first word."""
    word = words[0]
    subject = "it" if len(words) == 1 else quoted(word.text)
    sentences = []
    for edit, outcome in (("Deleting", word.deletion), ("Inserting", word.insertion)):
        if outcome.texts:
            share = f"{percent(outcome.flips / outcome.texts)}% of {counted(outcome.texts, 'prediction')}"
            controls = "" if outcome.control_rate is None else f" (other words: {percent(outcome.control_rate)}%)"
            sentences.append(f"{edit} {subject} changed {share}{controls}.")
    return " ".join(sentences)


def _new_reliances(report: DebugReport) -> Finding | None:
    words = report.gate.newly_relies_on if report.gate else []
    if not words:
        return None
    top = words[0]
    return Finding(
        f"It leans on {_words(words)} far more than the old model did.",
        f"Edits with {quoted(top.text)} change {percent(top.new_rate)}% of predictions, and changed "
        f"{percent(top.old_rate)}%. It may have learnt a true cue, or another shortcut.",
    )


def _words_that_cause_errors(report: DebugReport) -> Finding | None:
    words = report.causes_errors
    if not words:
        return None
    mended = counted(words[0].mends or 0, "wrong prediction")
    broken = counted(words[0].breaks or 0, "right one")
    return Finding(
        f"{_words(words)} {'causes' if len(words) == 1 else 'cause'} errors.",
        f"{_side_of_first(words)} Deleting it made {mended} right, and {broken} wrong.",
    )


def _words_that_decide(report: DebugReport) -> Finding | None:
    words = report.relies_on
    if not words:
        return None
    deletion, insertion = words[0].deletion, words[0].insertion
    sentences = [_side_of_first(words)]
    if deletion.texts:
        sentences.append(f"Deleting it changed {deletion.flips:,} of {counted(deletion.texts, 'such prediction')}.")
    if insertion.texts:
        sentences.append(f"Inserting it changed {insertion.flips:,} of {counted(insertion.texts, 'other prediction')}.")
    return Finding(f"{_words(words)} {'decides' if len(words) == 1 else 'decide'} predictions.", " ".join(sentences))


def _side_of_first(words: Sequence[WordFinding]) -> str:
    subject = "It" if len(words) == 1 else quoted(words[0].text)
    return f"{subject} speaks {names.side(words[0])}."


def _empty_lists(report: DebugReport) -> Finding | None:
    not_found = []
    if not report.relies_on:
        not_found.append("to decide predictions")
    if not report.causes_errors and report.accuracy is not None:
        not_found.append("to cause errors")
    if not not_found:
        return None
    if not report.finished:
        return Finding(f"No word has yet been found {listed(not_found, 'or')}.")
    return Finding(
        f"No word was found {listed(not_found, 'or')}.",
        f"That does not prove that there is none. {counted(report.tested_words, 'word')} from "
        f"{counted(report.studied_texts, 'text')} could be tested, and a rare one needs more texts to show.",
    )


def _need_to_judge(report: DebugReport) -> Finding | None:
    if not report.relies_on and not report.causes_errors:
        return None
    return Finding(
        "Only you can say whether a word is a shortcut.",
        "No statistic tells a shortcut from a true cue: “awful” decides a review too, and should. "
        "Read the texts that each word flipped, and ask whether it ought to matter.",
    )


def _confident_errors(report: DebugReport) -> Finding | None:
    if not report.errors:
        return None
    detail = "Where a model is sure and the table disagrees, it is often the table that is wrong."
    if report.causes_errors:
        word = report.causes_errors[0].text
        led_count = sum(_weighs_most(word, error) for error in report.errors)
        if led_count >= _FEWEST_ERRORS_OF_A_PATTERN:
            detail += f" But in {led_count} of the {len(report.errors)} surest, {quoted(word)} weighs most."
    places = [names.name(error.place) for error in report.errors[:_MOST_PLACES]]
    return Finding("Check the labels of its most confident errors.", f"{detail} Start with {listed(places)}.")


def _weighs_most(word: str, error: ConfidentError) -> bool:
    if not error.explanation:
        return False
    strongest = error.explanation.strongest_words(1)
    return any(fold(top.text) in Phrase.of(word).words for top in strongest)


def _words(words: Sequence[IgnoredWord | NewReliance | WordFinding]) -> str:
    return first_few([quoted(word.text) for word in words], _MOST_WORDS)
