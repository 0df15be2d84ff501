"""The plot of what editing each word did, with the texts that it flipped. `debugging/words.html` draws it."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from whyword.evaluation.audit.wording import counted
from whyword.evaluation.debugging.report import DebugReport, EditOutcome, Flip, IgnoredWord, WordFinding
from whyword.views.debugging import names
from whyword.views.debugging.flips import ShownFlip, shown_flip

_MOST_WORDS = 15
_MOST_EXAMPLES = 3
_REACH = 70


class WordRow(NamedTuple):
    """One word of the plot. `examples` is empty if an earlier section shows them."""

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


def word_sections(report: DebugReport) -> list[WordSection]:
    """Those of the three lists that have a word."""
    lists: list[tuple[str, str, Sequence[WordFinding | IgnoredWord]]] = [
        ("Words that should not matter", "These were named to be ignored.", report.ignored),
        (
            "Words that cause errors",
            "Deleting one of these makes more wrong predictions right than right ones wrong.",
            report.causes_errors,
        ),
        (
            "Words that decide predictions",
            "These change more predictions than control words do. In a sound model they are true cues.",
            report.relies_on,
        ),
    ]
    sections = []
    shown_earlier: list[list[Flip]] = []
    for title, caption, words in lists:
        shown_words = words[:_MOST_WORDS]
        rows = [_row(word, with_examples=word.examples not in shown_earlier) for word in shown_words]
        shown_earlier += [word.examples for word in shown_words]
        if len(words) > _MOST_WORDS:
            caption += f" Here are the first {_MOST_WORDS} of {len(words):,}, and the JSON has all."
        if rows:
            sections.append(WordSection(title, caption, rows))
    return sections


def _row(word: WordFinding | IgnoredWord, *, with_examples: bool) -> WordRow:
    examples = _both_kinds(word.examples) if with_examples else []
    shown_examples = [shown_flip(flip, word.text, reach=_REACH) for flip in examples]
    return WordRow(names.name(word.text), _facts(word), word.deletion, word.insertion, shown_examples)


def _facts(word: WordFinding | IgnoredWord) -> list[str]:
    found_in = f"in {counted(word.count, 'text')}"
    if isinstance(word, IgnoredWord):
        return ["moves predictions" if word.moves_predictions else "not seen to move predictions", found_in]
    facts = [f"{names.side(word)}, {found_in}"]
    if word.mends is not None:
        facts.append(f"deleting it mends {word.mends:,} and breaks {word.breaks:,}")
    return facts


def _both_kinds(flips: Sequence[Flip]) -> list[Flip]:
    """Deletions and insertions in turn, so that the first few have both."""
    deletions = [flip for flip in flips if flip.edit == "deleted"]
    insertions = [flip for flip in flips if flip.edit == "inserted"]
    in_turn = chain.from_iterable(zip_longest(deletions, insertions))
    return [flip for flip in in_turn if flip][:_MOST_EXAMPLES]
