"""How a counterfactual's deletions are shown."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from whyword.views.strings import one_printable_line, shortened

if TYPE_CHECKING:
    from whyword.schema import Counterfactual, Explanation

_MOST_QUOTED = 10
_LONGEST_QUOTATION = 60
_CHARACTERS_AROUND = 60


class Part(NamedTuple):
    """A stretch of a text."""

    text: str
    is_deleted: bool


def deleted_count(explanation: Explanation, counterfactual: Counterfactual) -> str:
    """As in "2 words"."""
    count = len(counterfactual.words)
    return f"{count:,} {explanation.settings.unit}{'' if count == 1 else 's'}"


def quoted_deletions(explanation: Explanation, counterfactual: Counterfactual) -> str:
    """As in `"not", "dull"`: the first few, fit for a terminal's line."""
    words = [explanation.words[index] for index in counterfactual.words[:_MOST_QUOTED]]
    quoted = ", ".join(f'"{shortened(one_printable_line(word.text), _LONGEST_QUOTATION)}"' for word in words)
    unquoted_count = len(counterfactual.words) - len(words)
    return f"{quoted} and {unquoted_count:,} more" if unquoted_count else quoted


def struck_texts(explanation: Explanation, counterfactual: Counterfactual) -> list[list[Part]]:
    """The parts of each text that loses a word. Of a long stretch that stays, only what borders a deletion is there."""
    deleted = [explanation.words[index] for index in counterfactual.words]
    texts = []
    for segment in sorted({word.segment for word in deleted}):
        text = (explanation.text_pair or "") if segment else explanation.text
        parts = []
        position = 0
        for word in deleted:
            if word.segment == segment:
                kept = _borders(text[position : word.start], start=position > 0, end=True)
                parts += [Part(kept, is_deleted=False), Part(word.text, is_deleted=True)]
                position = word.end
        texts.append([*parts, Part(_borders(text[position:], start=True, end=False), is_deleted=False)])
    return texts


def _borders(stretch: str, *, start: bool, end: bool) -> str:
    """With an ellipsis for all but its `start` and its `end`, which lose a broken word if they have blanks."""
    if len(stretch) <= 3 * _CHARACTERS_AROUND:
        return stretch
    first = stretch[:_CHARACTERS_AROUND].rsplit(" ", 1)[0] or stretch[:_CHARACTERS_AROUND]
    last = stretch[-_CHARACTERS_AROUND:].split(" ", 1)[-1] or stretch[-_CHARACTERS_AROUND:]
    return (f"{first} " if start else "") + "…" + (f" {last}" if end else "")
