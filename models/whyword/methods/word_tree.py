"""The binary tree over a text's words in which `shap` shares out the prediction.

Neighbouring runs of words are joined one pair at a time, the most closely bound first. The rules are those of the shap
package's text masker, which takes a second and 100 MB to import. The tests hold the two trees equal.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_CONJUNCTIONS = ("and", "but", "or")
_ENDINGS = ("s", "t")  # After an apostrophe.
_PAUSES = {",": 10, ".": 20, "?": 20, "!": 20}


class Node(NamedTuple):
    """The words from `start` up to `end`."""

    start: int
    end: int
    children: tuple["Node", ...] = ()


def word_tree(words: Sequence[str], joined: Sequence[bool]) -> Node:
    """`joined[i]` says that no blank stands before word i."""
    # The package keeps the pieces of a word together when they are marked as WordPiece marks them.
    names = [
        f"##{word}" if is_joined and re.fullmatch(r"\w\w", words[index - 1][-1] + word[0]) else word
        for index, (word, is_joined) in enumerate(zip(words, joined, strict=True))
    ]
    unmatched = {index for index, name in enumerate(names) if name in ("(", ")")}
    nodes = [Node(index, index + 1) for index in range(len(names))]
    bonds = [_bond(names, unmatched, nodes[index], nodes[index + 1]) for index in range(len(nodes) - 1)]
    while bonds:
        at = bonds.index(max(bonds))
        left, right = nodes[at : at + 2]
        nodes[at : at + 2] = [Node(left.start, right.end, (left, right))]
        del bonds[at]
        if (names[left.start], names[right.end - 1]) == ("(", ")"):
            unmatched -= {left.start, right.end - 1}
        for beside in range(max(at - 1, 0), min(at + 1, len(bonds))):
            bonds[beside] = _bond(names, unmatched, nodes[beside], nodes[beside + 1])
    return nodes[0]


def _bond(names: Sequence[str], unmatched: set[int], left: Node, right: Node) -> int:
    """How soon two neighbours are joined: short runs first, and late across punctuation or into open brackets."""
    first, last = names[left.start], names[right.end - 1]
    before, after = names[left.end - 1], names[right.start]
    right_size = right.end - right.start
    bond = left.start - right.end

    if after.startswith("##"):
        bond += 20
    if after == "'" and (right_size == 1 or (right_size == 2 and last in _ENDINGS)):
        bond += 15
    if before == "'" and after in _ENDINGS:
        bond += 15

    if _looks_like_a_control(first) != _looks_like_a_control(last):
        bond -= 1000
    if after == "(" and right.start in unmatched:
        bond -= 100
    if before == ")" and left.end - 1 in unmatched:
        bond -= 100
    if first == "(":
        bond -= 2

    if before in _CONJUNCTIONS or after in _CONJUNCTIONS:
        bond -= 2
    bond -= _PAUSES.get(before, 0)
    if after in _PAUSES:
        bond -= _PAUSES[after] if right_size > 1 else 1
    return bond


def _looks_like_a_control(name: str) -> bool:
    return name.startswith("[") and name.endswith("]")
