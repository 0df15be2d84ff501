"""A user's words, labels and column values inside our sentences.

A right-to-left name would reorder the sentence around it. So each stands between Unicode's marks of isolation, which a
page turns into `<bdi>` and plain text drops.
"""

import re
from collections.abc import Sequence

from whyword.evaluation.audit.wording import listed
from whyword.evaluation.debugging.report import NewReliance, WordFinding
from whyword.views.strings import one_printable_line, shortened

_OPENING = "\N{FIRST STRONG ISOLATE}"
_CLOSING = "\N{POP DIRECTIONAL ISOLATE}"
_MARKS = re.compile(f"[{_OPENING}{_CLOSING}]")
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_LIKELY_NAME = re.compile(f"(?<=“)[^”]+(?=”)|{_RIGHT_TO_LEFT}+(?:[ \u200c\u200d]{_RIGHT_TO_LEFT}+)*")
_LONGEST_NAME = 60
_MOST_LABELS = 6


def name(text: str) -> str:
    """On one line, of bounded length, and isolated."""
    return _OPENING + shortened(one_printable_line(text), _LONGEST_NAME) + _CLOSING


def whole(text: str) -> str:
    """Isolated, with every blank and at any length, as a part of a command must be."""
    return _OPENING + " ".join(map(one_printable_line, text.split(" "))) + _CLOSING


def quoted(text: str) -> str:
    """`name`, in quotation marks."""
    return f"“{name(text)}”"


def with_names_isolated(sentence: str) -> str:
    """For a sentence that was written elsewhere, in which only quotation marks or their script tell the names."""
    return _LIKELY_NAME.sub(rf"{_OPENING}\g<0>{_CLOSING}", one_printable_line(sentence))


def plain(sentence: str) -> str:
    """Without the marks, which some terminals draw as boxes."""
    return _MARKS.sub("", sentence)


def first_few(phrases: Sequence[str], most: int) -> str:
    """As in "a, b and 3 more". There must be at least one phrase."""
    if len(phrases) > most:
        return listed([*phrases[:most], f"{len(phrases) - most:,} more"])
    return listed(phrases)


def labels(chosen: Sequence[str]) -> str:
    """A prediction or a row's gold labels, of which a multi-label model may have none or several."""
    shown = [name(label) for label in chosen[:_MOST_LABELS]]
    if len(chosen) > _MOST_LABELS:
        shown.append(f"{len(chosen) - _MOST_LABELS:,} more")
    return " + ".join(shown) or "no label"


def side(word: WordFinding | NewReliance) -> str:
    """As in: for “spam”."""
    return f"{'against' if word.against else 'for'} {quoted(word.label)}"
