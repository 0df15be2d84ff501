"""Made-up texts. A model with random weights reads no meaning into them, so only their lengths matter."""

import random

PROSE = (
    "the film is a warm and funny story about two brothers who inherit a failing hotel by the sea but its second half "
    "drags and nobody in this wonderful cast can rescue an ending that feels borrowed from some other picture although "
    "the music stays surprisingly gentle while every conversation turns into another tiresome argument over money"
)
WORDS = sorted(set(PROSE.split()))
TYPICAL_WORDS = 17
LETTERS_OF_A_TOKEN = 5
"""Longer words take two tokens."""

_WORDS_A_QUESTION = 13
_WORDS_A_STATEMENT = 8
_OPTIONS = 5
_STATEMENTS_A_PROBE = 5


def sentence(words: int = TYPICAL_WORDS, *, seed: int = 0) -> str:
    """So many random words."""
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def sentences(count: int, words: int = TYPICAL_WORDS) -> list[str]:
    """So many sentences, each from a seed of its own."""
    return [sentence(words, seed=seed) for seed in range(count)]


def questions(count: int) -> list[tuple[str, list[str]]]:
    """Each with five options, as in CommonsenseQA."""
    return [
        (sentence(_WORDS_A_QUESTION, seed=seed), random.Random(seed).sample(WORDS, _OPTIONS)) for seed in range(count)
    ]


def probes(count: int) -> list[list[str]]:
    """Each of five statements, as in MickeyProbe. Each word is one token, so that their likelihoods are alike."""
    short_words = [word for word in WORDS if len(word) <= LETTERS_OF_A_TOKEN]
    generator = random.Random(0)

    def statement() -> str:
        return " ".join(generator.choices(short_words, k=_WORDS_A_STATEMENT))

    return [[statement() for _ in range(_STATEMENTS_A_PROBE)] for _ in range(count)]
