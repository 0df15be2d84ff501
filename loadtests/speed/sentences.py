"""The benchmark's sentences. They are chosen by their length alone, before anything is measured."""

from collections.abc import Sequence

import whyword
from loadtests import corpus

LENGTHS = range(15, 20)


def typical(model: whyword.Model, every: list[corpus.Sentence], lengths: Sequence[int]) -> list[str]:
    """For each number of words, the sentence with the median number of tokens.

    Our time follows that number, and the stock tools' hardly does.
    """
    chosen = []
    for words in lengths:
        texts = [sentence.text for sentence in corpus.of_length(every, words, words)]
        texts.sort(key=lambda text: len(model.classifier.backend.tokens.offsets(text)))
        chosen.append(texts[len(texts) // 2])
    return chosen


def first(every: list[corpus.Sentence], count: int) -> list[str]:
    """The languages take turns. No sentence is another's translation, so that a standard error is honest."""
    texts_by_id: dict[int, str] = {}
    for sentence in corpus.of_length(every, LENGTHS[0], LENGTHS[-1]):
        texts_by_id.setdefault(sentence.id, sentence.text)
    return list(texts_by_id.values())[:count]
