"""Where to look in a text that is too long to take in at a glance. The page's excerpts.js does the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyword.schema import Word

_MOST_WORDS_AT_A_GLANCE = 150
_MOST_EXCERPTS = 3
_WORDS_EACH_SIDE = 7


def is_long(words: Sequence[Word]) -> bool:
    """Whether a view should show the text's strongest passages before the whole of it."""
    return len(words) > _MOST_WORDS_AT_A_GLANCE


def strongest_excerpts(words: Sequence[Word]) -> list[list[int]]:
    """The indices of the words around each of the strongest words, the strongest first. No word is in two excerpts."""
    scored = [index for index, word in enumerate(words) if word.rank is not None]
    excerpts: list[list[int]] = []
    taken: set[int] = set()
    for centre in sorted(scored, key=lambda index: words[index].rank or 0):
        if centre in taken:
            continue
        around = range(max(0, centre - _WORDS_EACH_SIDE), min(len(words), centre + _WORDS_EACH_SIDE + 1))
        excerpt = [index for index in around if index not in taken and words[index].segment == words[centre].segment]
        excerpts.append(excerpt)
        taken.update(excerpt)
        if len(excerpts) == _MOST_EXCERPTS:
            break
    return excerpts
