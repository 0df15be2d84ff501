"""The bracketed trees of the Stanford Sentiment Treebank (Socher et al. 2013), read as two classes."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from whyword.errors import InvalidInput

_LABEL_BY_GRADE = {"0": "negative", "1": "negative", "2": None, "3": "positive", "4": "positive"}
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "``": '"', "''": '"', "\\/": "/", "\\*": "*"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
# Only a plain blank separates: a few of the treebank's words hold a no-break space.
_PIECE = re.compile(r"\((?P<grade>[0-4]) |(?P<closing>\))|(?P<word>[^() ]+)| ")


@dataclass(frozen=True)
class Phrase:
    """A node of a tree. Its label is None when it is neutral."""

    words: tuple[str, ...]
    label: str | None

    @property
    def text(self) -> str:
        """Its words with a blank between each two."""
        return " ".join(self.words)


class _OpenBracket(NamedTuple):
    first_word: int
    label: str | None


def is_tree(line: str) -> bool:
    """Whether a line starts and ends as a tree does."""
    return re.fullmatch(r"\([0-4] .*\)", line.strip()) is not None


def phrases(tree: str) -> list[Phrase]:
    """Every phrase of one tree, children before their parent, so the whole sentence is last."""
    tree = tree.strip()
    words: list[str] = []
    open_brackets: list[_OpenBracket] = []
    closed_phrases: list[Phrase] = []
    position = 0
    while position < len(tree):
        piece = _PIECE.match(tree, position)
        opens_root = position == 0 and piece is not None and piece["grade"]
        if piece is None or not (open_brackets or opens_root):
            raise InvalidInput(f"not a sentiment tree at character {position + 1}", code="invalid_file")
        if piece["grade"]:
            open_brackets.append(_OpenBracket(len(words), _LABEL_BY_GRADE[piece["grade"]]))
        elif piece["closing"]:
            bracket = open_brackets.pop()
            closed_phrases.append(Phrase(tuple(words[bracket.first_word :]), bracket.label))
        elif piece["word"]:
            words.append(_ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], piece["word"]))
        position = piece.end()
    if open_brackets or not closed_phrases:
        raise InvalidInput("a bracket of the sentiment tree is never closed", code="invalid_file")
    return closed_phrases
