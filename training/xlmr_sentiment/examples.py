"""The English examples of the second stage."""

import csv
import random
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from whyword.data import treebank
from whyword.data.examples import Example, read_examples

LABELS = ("negative", "positive")
TEST_SET = Path(__file__).parents[2] / "loadtests" / "everyday.tsv"

_PAIRS = Path(__file__).with_name("pairs.tsv")
_FRAMES = Path(__file__).with_name("frames.toml")
_NEGATION = re.compile(r"\b(not|no|never|nothing|nobody|none|neither|nor|without|hardly|cannot)\b|n't\b", re.IGNORECASE)
_A_BEFORE_A_VOWEL = re.compile(r"\ba (?=[aeio]|u[^s])")

_PHRASES_OF_THE_FIRST_STAGE = 4000
_REPLAYED = 2800
_COPIES_OF_A_PAIR = 3
_COMPOSED_PER_LABEL = {"plain": 700, "negated": 600}
_NEGATED_PHRASES_PER_LABEL = 450
_MOST_WORDS_IN_A_NEGATED_PHRASE = 10
_NEGATED_SENTENCES_PER_LABEL = 150
_SHARE_CAPITALISED = 0.8


class SecondStage(NamedTuple):
    """What the second stage trains on."""

    labelled: list[Example]
    replayed: list[str]
    """Texts of the first stage with no negation, on which the model is to keep its answers."""


def second_stage(trees: Path, seed: int) -> SecondStage:
    """Draw from SST's training `trees` and from the model-labelled examples. No text is one of the test set's."""
    generator = random.Random(seed)
    first_stage = read_examples(trees, phrases=_PHRASES_OF_THE_FIRST_STAGE)
    without_negation = [example.text for example in first_stage if not _NEGATION.search(example.text)]
    replayed = _at_most(_REPLAYED, without_negation, generator)
    labelled = [
        *_written(generator),
        *_composed(generator),
        *_negated(_short_phrases(trees), _NEGATED_PHRASES_PER_LABEL, generator),
        *_negated(read_examples(trees), _NEGATED_SENTENCES_PER_LABEL, generator),
    ]

    test_wordings = {_wording(row["en"]) for row in _read_tsv(TEST_SET)}
    return SecondStage(
        labelled=[example for example in labelled if _wording(example.text) not in test_wordings],
        replayed=[text for text in replayed if _wording(text) not in test_wordings],
    )


def _written(generator: random.Random) -> list[Example]:
    """The sentences of pairs.tsv, each as it is written and in other spellings."""
    examples = []
    for pair in _read_tsv(_PAIRS):
        for label, text in pair.items():
            examples.append(Example(text, label))
            examples += [Example(_as_typed(text, generator), label) for _ in range(_COPIES_OF_A_PAIR - 1)]
    return examples


def _composed(generator: random.Random) -> list[Example]:
    """Sentences from frames.toml. A frame occurs with both labels, so that it gives neither away."""
    frames = tomllib.loads(_FRAMES.read_text(encoding="utf-8"))
    topics = list(frames["topics"].values())
    examples = []
    for kind, count in _COMPOSED_PER_LABEL.items():
        adjective_labels = LABELS[::-1] if kind == "negated" else LABELS
        for _ in range(count):
            frame = generator.choice(frames[kind])
            topic = generator.choice(topics)
            noun = generator.choice(topic["nouns"])
            for label, adjective_label in zip(LABELS, adjective_labels, strict=True):
                text = frame.format(noun=noun, adjective=generator.choice(topic[adjective_label]))
                text = _A_BEFORE_A_VOWEL.sub("an ", text)
                examples.append(Example(_as_typed(text, generator), label))
    return examples


def _short_phrases(trees: Path) -> list[Example]:
    """Those that are not neutral, with "is n't" joined as people write it."""
    label_by_text = {}
    for tree in trees.read_text(encoding="utf-8").splitlines():
        for phrase in treebank.phrases(tree):
            if phrase.label and len(phrase.words) <= _MOST_WORDS_IN_A_NEGATED_PHRASE:
                label_by_text[phrase.text.replace(" n't", "n't")] = phrase.label
    return [Example(text, label) for text, label in sorted(label_by_text.items())]


def _negated(examples: Sequence[Example], per_label: int, generator: random.Random) -> list[Example]:
    """As many of each label, since in SST a negation alone speaks for `negative`."""
    drawn = []
    for label in LABELS:
        texts = [example.text for example in examples if example.label == label and _NEGATION.search(example.text)]
        drawn += [Example(text, label) for text in _at_most(per_label, texts, generator)]
    return drawn


def _at_most(count: int, texts: Sequence[str], generator: random.Random) -> list[str]:
    return generator.sample(texts, min(count, len(texts)))


def _as_typed(text: str, generator: random.Random) -> str:
    """With or without a capital and a closing mark, so that neither tells the label."""
    is_capitalised = generator.random() < _SHARE_CAPITALISED
    text = text[0].upper() + text[1:] if is_capitalised else text.lower()
    if text.endswith("?"):
        return text
    return text.rstrip(".!") + generator.choice(["", "", ".", ".", "!"])


def _wording(text: str) -> str:
    """The same for texts that differ only in case, punctuation, blanks or "n't" for "not"."""
    return re.sub(r"\W", "", text.casefold().replace("n't", "not"))


def _read_tsv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
