"""What to do after reading a report. No word is ever called a shortcut, unless the user has named it as one."""

from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.debugging.report import DebugReport
from whyword.text.phrases import Phrase
from whyword.views.debugging.commands import NEW_MODEL, SERVED_MODEL, TRAINING_TABLE, commands, is_of_a_served_model
from whyword.views.debugging.names import quoted

_SOME_WORD = "WORD"


class Step(NamedTuple):
    """Both are marked as names.py says."""

    advice: str
    command: Sequence[str] = ()
    """Its lines."""


def next_steps(report: DebugReport) -> list[Step]:
    """In the order in which to take them. There is always one."""
    if not report.finished:
        return [Step("Run the same command again. It goes on where this run stopped.")]
    named = [word.text for word in report.ignored]
    if any(word.moves_predictions for word in report.ignored):
        return _repair_and_prove(report, named, "Make the words that you named stop mattering.")
    if report.gate and not report.gate.passed:
        return [Step("Keep the old model until what fails the gate is mended. Then run the same command again.")]
    if report.gate:
        return [Step("The gate asks for no repair. Read the words that the model leans on now, before you release it.")]

    named_phrases = set(map(Phrase.of, named))
    suspects = [word.text for word in report.causes_errors if Phrase.of(word.text) not in named_phrases]
    if suspects:
        advice = (
            f"First decide whether {quoted(suspects[0])} ought to matter: it stands here only as an example. If it "
            "ought to, name other words in its place, or stop here."
        )
        return _repair_and_prove(report, [*named, suspects[0]], advice)
    if report.relies_on:
        advice = f"If one of these words ought not to matter, put it in the place of {_SOME_WORD}. If none, stop here."
        return _repair_and_prove(report, [*named, _SOME_WORD], advice)
    more = "gold labels and more texts" if report.accuracy is None else "more texts"
    option = "ignore=" if report.arguments is None else "--ignore"
    return [Step(f"To look further, give {more}, best from real use. To test a word you suspect, name it in {option}.")]


def _repair_and_prove(report: DebugReport, words: Sequence[str], advice: str) -> list[Step]:
    repair, proof = commands(report, words)
    if report.trainable:
        return [
            Step(
                f"{advice} This trains a copy of the model on {TRAINING_TABLE}, the texts that it learnt from:", repair
            ),
            Step("Then prove it, on texts that neither model was trained on:", proof),
        ]
    obstacle = "whyword cannot train this model."
    proving = f"Train {NEW_MODEL} on that copy. Then prove it, on texts that neither model was trained on"
    if is_of_a_served_model(report):
        obstacle = "whyword cannot train a model through its service."
        proving += f". {SERVED_MODEL} is the folder or name from which the service loads {quoted(report.debugged)}"
    return [
        Step(f"{advice} {obstacle} This writes an edited copy of its {TRAINING_TABLE}:", repair),
        Step(f"{proving}:", proof),
    ]
