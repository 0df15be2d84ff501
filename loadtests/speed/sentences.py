"""The benchmark's sentences. They are chosen by their length alone, before anything is measured."""

from collections.abc import Sequence

import whyword
from loadtests import corpus


def to_time(model: whyword.Model, sentences: list[corpus.Sentence], lengths: Sequence[int]) -> list[str]:
    """For each number of words, the text with the median number of tokens.

    Our time follows that number, and the stock tools' hardly does.
    """
    tokens = model.classifier.backend.tokens
    chosen = []
    for words in lengths:
        texts = [sentence.text for sentence in corpus.of_length(sentences, words, words)]
        texts.sort(key=lambda text: len(tokens.offsets(text)))
        chosen.append(texts[len(texts) // 2])
    return chosen


def to_judge(sentences: list[corpus.Sentence], count: int) -> list[str]:
    """The first texts of a typical length. None is another's translation, so that a standard error is honest."""
    texts_by_id: dict[int, str] = {}
    for sentence in corpus.of_typical_length(sentences):
        texts_by_id.setdefault(sentence.id, sentence.text)
    return list(texts_by_id.values())[:count]
