"""What `print` shows of a reply: a few lines, however long the text is. The light install has all that this needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whyword.schema.requests import SCALE_NAMES
from whyword.views.deletions import quoted_deletions
from whyword.views.strings import one_printable_line, shortened
from whyword.views.thresholds import shown_thresholds
from whyword.views.values import colour_keys, shown_values

if TYPE_CHECKING:
    from whyword.schema import Agreement, Choice, Explanation, Failure, Notice, Prediction, Probe, Word

_MOST_WORDS = 5
_MOST_LISTED = 10
_MOST_OTHER_LABELS = 3
_MOST_WARNINGS = 5
_LONGEST_NAME = 60
_LONGEST_MESSAGE = 300
_LEAST_DECIMAL_SCORE = 0.01


def explanation_text(explanation: Explanation) -> str:
    """The prediction, the strongest words, what their scores mean, what else was asked for, and the warnings."""
    strongest = explanation.strongest_words(_MOST_WORDS)
    keys = colour_keys(explanation)
    sides = "that raise (+) and lower (-)" if keys.above_zero == "raises" else "for (+) and against (-)"
    lines = [
        _verdict(explanation.prediction),
        f"Strongest {explanation.settings.unit}s {sides} {_name(keys.subject)}, by {_name(explanation.method)}:",
        *_score_lines(strongest),
        _message(score_meaning(explanation)),
    ]
    if counterfactual := explanation.counterfactual:
        lines.append(f"Without {quoted_deletions(explanation, counterfactual)}: {_verdict(counterfactual.prediction)}")
    if explanation.agreement:
        lines.append(_agreement_line(explanation.agreement))
    return "\n".join(lines + warning_lines([*explanation.prediction.warnings, *explanation.warnings]))


def prediction_text(prediction: Prediction) -> str:
    """As in "positive 97.3% (negative 2.7%)", with the warnings below."""
    return "\n".join([_verdict(prediction), *warning_lines(prediction.warnings)])


def failure_text(failure: Failure) -> str:
    """The whole message, since it says how to mend the fault, and the code."""
    return one_printable_line(f"error: {failure.error.message} [{failure.error.code}]")


def choice_text(choice: Choice) -> str:
    """As in "option 1 80.0% (option 0 20.0%)". A reply does not hold the options, so they go by their indices."""
    probabilities = {f"option {index}": probability for index, probability in enumerate(choice.probabilities)}
    verdict = _chosen_and_others([f"option {choice.index}"], probabilities)
    return "\n".join([verdict, *warning_lines(choice.warnings)])


def probe_text(probe: Probe) -> str:
    """The likeliest statements, each with its rank and log-likelihood."""
    likeliest_first = sorted(probe.statements, key=lambda statement: statement.rank)
    lines = ["Statements by log-likelihood:"]
    for statement in likeliest_first[:_MOST_LISTED]:
        lines.append(f"{statement.rank:>3} {statement.log_likelihood:8.2f}  {_name(statement.text)}")
    if len(likeliest_first) > _MOST_LISTED:
        lines.append(f"  and {len(likeliest_first) - _MOST_LISTED:,} more")
    warnings = [warning for statement in probe.statements for warning in statement.warnings]
    return "\n".join(lines + warning_lines(warnings))


def warning_lines(warnings: Sequence[Notice]) -> list[str]:
    """A line for each of the first few warnings. One that is repeated is said once."""
    lines = [f"warning: {_message(warning.message)} [{_name(warning.code)}]" for warning in dict.fromkeys(warnings)]
    if len(lines) > _MOST_WARNINGS:
        return [*lines[:_MOST_WARNINGS], f"and {len(lines) - _MOST_WARNINGS:,} more in `warnings`"]
    return lines


def score_meaning(explanation: Explanation) -> str:
    """Its caption. A result that was stored without one gets a sentence that holds for any method."""
    return explanation.caption or f"Each word's effect on the {SCALE_NAMES[explanation.settings.scale]}."


def threshold_note(prediction: Prediction) -> str:
    """As in "thresholds: insult 15%, toxic 60%", for the labels of the verdict. Empty if all of theirs are 0.5."""
    chosen = prediction.chosen_labels()
    others = labels_not_chosen(chosen, prediction.probabilities)
    shown = shown_thresholds(prediction, [*chosen[:_MOST_LISTED], *others[:_MOST_OTHER_LABELS]])
    listed = ", ".join(f"{_name(label)} {percentage}" for label, percentage in shown.items())
    return listed and f"thresholds: {listed}"


def _verdict(prediction: Prediction) -> str:
    if prediction.value is None:
        verdict = _chosen_and_others(prediction.chosen_labels(), prediction.probabilities)
        note = threshold_note(prediction)
        return f"{verdict}; {note}" if note else verdict
    own, *others = [f"{_name(name)} {number}" for name, number in shown_values(prediction)]
    if len(others) > _MOST_LISTED:
        others = [*others[:_MOST_LISTED], f"and {len(others) - _MOST_LISTED:,} more"]
    return f"{own} ({', '.join(others)})" if others else own


def _chosen_and_others(chosen: Sequence[str], probabilities: dict[str, float]) -> str:
    def listed(labels: Sequence[str], most: int) -> str:
        phrases = [f"{_name(label)} {probabilities[label]:.1%}" for label in labels[:most]]
        if len(labels) > most:
            phrases.append(f"and {len(labels) - most:,} more")
        return ", ".join(phrases)

    others = labels_not_chosen(chosen, probabilities)
    verdict = listed(chosen, _MOST_LISTED) or "no label"
    return f"{verdict} ({listed(others, _MOST_OTHER_LABELS)})" if others else verdict


def labels_not_chosen(chosen: Sequence[str], probabilities: dict[str, float]) -> list[str]:
    """The likeliest first."""
    likeliest_first = sorted(probabilities, key=lambda label: -probabilities[label])
    return [label for label in likeliest_first if label not in chosen]


def _score_lines(words: Sequence[Word]) -> list[str]:
    """A confident model's probability hardly moves, so scores that three decimals would hide get an exponent."""
    largest = max((abs(word.score or 0) for word in words), default=0)
    number_format = "+.2e" if 0 < largest < _LEAST_DECIMAL_SCORE else "+.3f"
    lines = []
    for word in words:
        place = "  (second text)" if word.segment else ""
        lines.append(f"  {word.score:{number_format}}  {_name(word.text)}{place}")
    return lines


def _agreement_line(agreement: Agreement) -> str:
    def figure(value: float | None) -> str:
        return "undefined" if value is None else f"{value:.2f}"

    return f"Agreement with the rationale: ROC AUC {figure(agreement.roc_auc)}, RBO_EXT {figure(agreement.rbo_ext)}"


def _name(text: str) -> str:
    return shortened(one_printable_line(text), _LONGEST_NAME)


def _message(text: str) -> str:
    return shortened(one_printable_line(text), _LONGEST_MESSAGE)
