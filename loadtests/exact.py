"""The model's answer to every mask of some short sentences: the truth behind the Shapley benchmarks.

A sentence's table holds those answers, [2 ** words]. Bit i of an index into it says that word i is present. With 12
words it takes about a minute on two cores, so tables are kept in the cache, and a run resumes.
"""

import hashlib
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import whyword
from loadtests import corpus
from loadtests.explanations import masked_text
from whyword import fingerprints
from whyword.arrays import Floats, Masks
from whyword.bundles.cache import cache_folder
from whyword.data.files import replacing

WORDS = 12
TUNING_COUNT = 9
HELD_OUT_COUNT = 15
UNSEEN_TEXTS_A_LENGTH = 6


class Split(NamedTuple):
    """Sentences of `WORDS` words. None is another's translation."""

    tuning: list[corpus.Sentence]
    """Those that `shapley` was tuned on."""
    held_out: list[corpus.Sentence]


def split(sentences: list[corpus.Sentence]) -> Split:
    """Choose among the corpus's sentences. The languages take turns, while each has one left."""
    candidates = corpus.of_length(sentences, WORDS, WORDS)
    chosen = []
    for language in itertools.islice(itertools.cycle(corpus.LANGUAGES), TUNING_COUNT + HELD_OUT_COUNT):
        in_the_language = [sentence for sentence in candidates if sentence.language == language]
        choice = (in_the_language or candidates)[0]
        chosen.append(choice)
        candidates = [sentence for sentence in candidates if sentence.id != choice.id]
    return Split(chosen[:TUNING_COUNT], chosen[TUNING_COUNT:])


def unseen_texts(sentences: list[corpus.Sentence], lengths: range) -> list[str]:
    """The first texts of each length, without those that `shapley` was tuned on or their translations."""
    tuning_ids = {sentence.id for sentence in split(sentences).tuning}
    texts = []
    for words in lengths:
        unseen = [sentence for sentence in corpus.of_length(sentences, words, words) if sentence.id not in tuning_ids]
        texts += [sentence.text for sentence in unseen[:UNSEEN_TEXTS_A_LENGTH]]
    return texts


def table(model: whyword.Model, text: str) -> Floats:
    """The predicted label's probability under every mask of the text."""
    fingerprint = model.info().fingerprint[: fingerprints.SHORT_DIGITS]
    key = hashlib.sha256(f"{fingerprint} {text}".encode()).hexdigest()[:16]
    file = cache_folder() / "benchmarks" / f"{key}.npy"
    if not file.exists():
        masked = masked_text(model, text)
        with replacing(file) as partial, partial.open("wb") as stream:
            np.save(stream, masked(_every_mask(len(masked))))
    return np.asarray(np.load(file))


def as_model(values: Floats) -> Callable[[Masks], Floats]:
    """A function from masks to values that only looks them up in a table."""
    bits = 1 << np.arange(_word_count(values))
    return lambda masks: values[masks.astype(int) @ bits]


def shapley_values(values: Floats) -> Floats:
    """By their definition, [words]: each word's weighted mean contribution, over every set of the others."""
    words = _word_count(values)
    word_sets = np.arange(len(values))
    weight_by_size = np.array([1 / (words * math.comb(words - 1, size)) for size in range(words)])
    scores = np.zeros(words)
    for word in range(words):
        bit = 1 << word
        sets_without = word_sets[(word_sets & bit) == 0]
        contributions = values[sets_without | bit] - values[sets_without]
        scores[word] = weight_by_size[np.bitwise_count(sets_without)] @ contributions
    return scores


def relative_error(scores: Floats, truth: Floats) -> float:
    """The distance from the exact values, as a share of their size."""
    return float(np.linalg.norm(scores - truth) / np.linalg.norm(truth))


def _every_mask(words: int) -> Masks:
    indices = np.arange(2**words)
    bits = 1 << np.arange(words)
    return np.asarray((indices[:, None] & bits) > 0)


def _word_count(values: Floats) -> int:
    return len(values).bit_length() - 1
