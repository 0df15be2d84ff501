"""The binary tree over a text's words in which `shap` shares out the prediction.

Neighbouring runs of words are joined one pair at a time, the most closely bound first. The rules are those of the shap
package's text masker, which takes a second and 100 MB to import. The tests hold the two trees equal.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_CONJUNCTIONS = ("and", "but", "or")
_ENDINGS = ("s", "t")  # After an apostrophe.
_PIECE_MARK = "##"  # The package keeps the pieces of a word together when they are marked as WordPiece marks them.

# What the place between two neighbours adds to their bond, beside -1 for each of their words.
_WITHIN_A_WORD = 20
_AT_AN_APOSTROPHE = 15
_BEFORE_A_LONE_PAUSE = -1
_AT_A_CONJUNCTION = -2
_FROM_AN_OPENING_BRACKET = -2
_ACROSS_A_PAUSE = {",": -10, ".": -20, "?": -20, "!": -20}
_OUTSIDE_AN_UNMATCHED_BRACKET = -100
_WITH_A_CONTROL_TOKEN = -1000


class Node(NamedTuple):
    """The words from `start` up to `end`. It has two children, or none if it is one word."""

    start: int
    end: int
    children: tuple["Node", ...] = ()


def word_tree(words: Sequence[str], joined: Sequence[bool]) -> Node:
    """The root of the words' tree. `joined[i]` says that no blank stands before word i."""
    pieces = _with_piece_marks(words, joined)
    unmatched_brackets = {index for index, piece in enumerate(pieces) if piece in ("(", ")")}
    nodes = [Node(index, index + 1) for index in range(len(pieces))]

    def bond_after(index: int) -> int:
        return _bond(pieces, unmatched_brackets, nodes[index], nodes[index + 1])

    bonds = [bond_after(index) for index in range(len(nodes) - 1)]
    while bonds:
        closest = bonds.index(max(bonds))
        left, right = nodes[closest : closest + 2]
        nodes[closest : closest + 2] = [Node(left.start, right.end, (left, right))]
        del bonds[closest]
        if pieces[left.start] == "(" and pieces[right.end - 1] == ")":
            unmatched_brackets.difference_update([left.start, right.end - 1])
        if closest > 0:
            bonds[closest - 1] = bond_after(closest - 1)
        if closest < len(bonds):
            bonds[closest] = bond_after(closest)
    return nodes[0]


def _with_piece_marks(words: Sequence[str], joined: Sequence[bool]) -> list[str]:
    """The words, with a mark on each that goes on from the letter or digit before it."""
    pieces = []
    for index, (word, is_joined) in enumerate(zip(words, joined, strict=True)):
        continues_a_word = is_joined and re.fullmatch(r"\w\w", words[index - 1][-1] + word[0])
        pieces.append(_PIECE_MARK + word if continues_a_word else word)
    return pieces


def _bond(pieces: Sequence[str], unmatched_brackets: set[int], left: Node, right: Node) -> int:
    """How soon two neighbours are joined: short runs first, and late across punctuation or into open brackets."""
    first = pieces[left.start]
    before_the_gap = pieces[left.end - 1]
    after_the_gap = pieces[right.start]
    last = pieces[right.end - 1]
    right_size = right.end - right.start
    bond = -(right.end - left.start)

    if after_the_gap.startswith(_PIECE_MARK):
        bond += _WITHIN_A_WORD
    if after_the_gap == "'" and (right_size == 1 or (right_size == 2 and last in _ENDINGS)):
        bond += _AT_AN_APOSTROPHE
    if before_the_gap == "'" and after_the_gap in _ENDINGS:
        bond += _AT_AN_APOSTROPHE

    if _looks_like_a_control(first) != _looks_like_a_control(last):
        bond += _WITH_A_CONTROL_TOKEN
    if after_the_gap == "(" and right.start in unmatched_brackets:
        bond += _OUTSIDE_AN_UNMATCHED_BRACKET
    if before_the_gap == ")" and left.end - 1 in unmatched_brackets:
        bond += _OUTSIDE_AN_UNMATCHED_BRACKET
    if first == "(":
        bond += _FROM_AN_OPENING_BRACKET

    if before_the_gap in _CONJUNCTIONS or after_the_gap in _CONJUNCTIONS:
        bond += _AT_A_CONJUNCTION
    bond += _ACROSS_A_PAUSE.get(before_the_gap, 0)
    if after_the_gap in _ACROSS_A_PAUSE:
        bond += _ACROSS_A_PAUSE[after_the_gap] if right_size > 1 else _BEFORE_A_LONE_PAUSE
    return bond


def _looks_like_a_control(piece: str) -> bool:
    return piece.startswith("[") and piece.endswith("]")
