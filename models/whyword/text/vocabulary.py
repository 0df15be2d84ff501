"""How often a table's words occur, and ordinary words to hold a suspect one against."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from whyword.text.phrases import Phrase, SplitPassage
from whyword.text.words import Passage, is_punctuation

_NEIGHBOURS_TO_DRAW_FROM = 100


class Vocabulary:
    """The folded words of some passages."""

    def __init__(self, passages: Iterable[Passage] = ()) -> None:
        self.text_counts = Counter[str]()
        """For each word, the number of passages that hold it."""
        self.spellings: dict[str, str] = {}
        """For each word, how it was first written."""
        for passage in passages:
            self.add(SplitPassage.of(passage))

    def add(self, split: SplitPassage) -> None:
        self.text_counts.update(dict.fromkeys(split.words, 1))
        for word, span in zip(split.words, split.spans, strict=True):
            if word not in self.spellings:
                self.spellings[word] = span.text(split.passage)


def frequency_distance(first_count: int, second_count: int) -> float:
    """How unlike two words are in the number of texts that hold them. Twice as many is one step."""
    return abs(math.log2((first_count + 1) / (second_count + 1)))


def control_words(
    vocabulary: Vocabulary, *, count: int, how_many: int, length: int = 1, excluded: Collection[Phrase], seed: int
) -> list[Phrase]:
    """Draw so many phrases of `length` words, each of which stands in about `count` texts.

    No punctuation mark is drawn, and no word of the `excluded` phrases. The list is empty if there is no other word.
    """
    pool = _nearest(vocabulary.text_counts, count, excluded)
    if not pool:
        return []
    generator = random.Random(seed)
    generator.shuffle(pool)
    controls = []
    for index in range(how_many):
        words = tuple(pool[(index * length + offset) % len(pool)] for offset in range(length))
        text = " ".join(vocabulary.spellings[word] for word in words)
        controls.append(Phrase(text, words))
    return controls


def _nearest(text_counts: Mapping[str, int], count: int, excluded: Collection[Phrase]) -> list[str]:
    excluded_words = {word for phrase in excluded for word in phrase.words}
    ordinary = [word for word in text_counts if word not in excluded_words and not is_punctuation(word)]
    ordinary.sort(key=lambda word: frequency_distance(text_counts[word], count))
    return ordinary[:_NEIGHBOURS_TO_DRAW_FROM]
