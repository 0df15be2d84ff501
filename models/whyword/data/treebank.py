"""The bracketed trees of the Stanford Sentiment Treebank (Socher et al. 2013), read as two classes."""

import re
from dataclasses import dataclass

from whyword.errors import InvalidInput

_LABELS = {"0": "negative", "1": "negative", "2": None, "3": "positive", "4": "positive"}
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "``": '"', "''": '"', "\\/": "/", "\\*": "*"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
# Only a plain blank separates: a few of the treebank's words hold a no-break space.
_PIECE = re.compile(r"\(([0-4]) |(\))|([^() ]+)| ")


@dataclass(frozen=True)
class Phrase:
    """A node of a tree. Its label is None when it is neutral."""

    words: tuple[str, ...]
    label: str | None

    @property
    def text(self) -> str:
        return " ".join(self.words)


def is_tree(line: str) -> bool:
    """Whether a line starts and ends as a tree does."""
    return re.fullmatch(r"\([0-4] .*\)", line.strip()) is not None


def phrases(tree: str) -> list[Phrase]:
    """Every phrase of one tree, children before their parent, so the whole sentence is last."""
    tree = tree.strip()
    words: list[str] = []
    opened: list[tuple[int, str]] = []
    found: list[Phrase] = []
    position = 0
    while position < len(tree):
        piece = _PIECE.match(tree, position)
        if piece is None or (not opened and (found or not piece[1])):
            raise InvalidInput(f"not a sentiment tree at character {position + 1}", code="invalid_file")
        if piece[1]:
            opened.append((len(words), piece[1]))
        elif piece[2]:
            first, grade = opened.pop()
            found.append(Phrase(tuple(words[first:]), _LABELS[grade]))
        elif piece[3]:
            words.append(_ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], piece[3]))
        position = piece.end()
    if opened or not found:
        raise InvalidInput("a bracket of the sentiment tree is never closed", code="invalid_file")
    return found
