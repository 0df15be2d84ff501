"""Labelled texts, for training and for measuring accuracy."""

import random
from dataclasses import dataclass
from pathlib import Path

from whyword.text import treebank

SHORT_PHRASE = 8
"""The most words in a phrase that `phrases` draws."""


@dataclass(frozen=True)
class Example:
    """A text with its label. `label` is a tuple in multi-label data, where a text has any number."""

    text: str
    label: str | tuple[str, ...]
    text_pair: str | None = None


def read_examples(path: Path, *, phrases: int = 0, seed: int = 0) -> list[Example]:
    trees = [treebank.phrases(line) for line in path.read_text().split("\n") if line]
    sentences = [Example(tree[-1].text, tree[-1].label) for tree in trees if tree[-1].label]
    short = {
        phrase.text: phrase.label
        for tree in trees
        for phrase in tree[:-1]
        if phrase.label and len(phrase.words) <= SHORT_PHRASE
    }
    drawn = random.Random(seed).sample(sorted(short.items()), min(phrases, len(short)))
    return sentences + [Example(text, label) for text, label in drawn]
