"""The plot of what editing each word did, with the texts that it flipped. `debugging/words.html` draws it."""

from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit.wording import counted
from whyword.evaluation.debugging.ordering import in_turns
from whyword.evaluation.debugging.report import DebugReport, EditOutcome, Flip, IgnoredWord, WordFinding
from whyword.views.debugging import names
from whyword.views.debugging.flips import ShownFlip, shown_flip

_MOST_WORDS = 15
_MOST_OTHERS = 60
_MOST_EXAMPLES = 3
_REACH = 70


class WordRow(NamedTuple):
    """One word of the plot. `examples` is empty if an earlier section has some, or if the word is harmless."""

    word: str
    facts: list[str]
    deletion: EditOutcome
    insertion: EditOutcome
    examples: list[ShownFlip]


class WordSection(NamedTuple):
    """One list of words."""

    title: str
    caption: str
    rows: list[WordRow]
    others: str
    """The words that the plot has no room for."""


def word_sections(report: DebugReport) -> list[WordSection]:
    """Those of the three lists that have a word."""
    sections = [
        _section(
            "Words that should not matter",
            "These were named to be ignored. Each was deleted and inserted whatever the model had predicted.",
            report.ignored,
        ),
        _section(
            "Words that cause errors",
            "Deleting one of these makes more wrong predictions right than right ones wrong.",
            report.causes_errors,
        ),
        _section(
            "Words that decide predictions",
            "First come those that decide the most texts. In a sound model they are true cues.",
            report.relies_on,
            shown_above=report.causes_errors[:_MOST_WORDS],
        ),
    ]
    return [section for section in sections if section.rows]


def _section(
    title: str, caption: str, words: Sequence[WordFinding | IgnoredWord], shown_above: Sequence[WordFinding] = ()
) -> WordSection:
    texts_above = {word.text for word in shown_above}
    rows = [_row(word, with_examples=word.text not in texts_above) for word in words[:_MOST_WORDS]]
    others = [names.quoted(word.text) for word in words[_MOST_WORDS:]]
    return WordSection(title, caption, rows, names.first_few(others, _MOST_OTHERS) if others else "")


def _row(word: WordFinding | IgnoredWord, *, with_examples: bool) -> WordRow:
    is_harmless = isinstance(word, IgnoredWord) and not word.moves_predictions  # Any word flips a few texts.
    examples = _both_kinds(word.examples) if with_examples and not is_harmless else []
    shown_examples = [shown_flip(flip, word.text, reach=_REACH) for flip in examples]
    return WordRow(names.name(word.text), _facts(word), word.deletion, word.insertion, shown_examples)


def _facts(word: WordFinding | IgnoredWord) -> list[str]:
    found_in = f"in {counted(word.count, 'text')}"
    if isinstance(word, IgnoredWord):
        return ["moves predictions" if word.moves_predictions else "not seen to move predictions", found_in]
    facts = [f"{names.side(word)}, {found_in}"]
    if word.mends is not None:
        facts.append(f"deleted: {word.mends:,} now right, {word.breaks:,} now wrong")
    return facts


def _both_kinds(flips: Sequence[Flip]) -> list[Flip]:
    """Deletions and insertions in turn, so that the first few have both."""
    deletions = [flip for flip in flips if flip.edit == "deleted"]
    insertions = [flip for flip in flips if flip.edit == "inserted"]
    return in_turns(deletions, insertions)[:_MOST_EXAMPLES]
