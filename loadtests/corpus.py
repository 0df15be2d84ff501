"""The rationale corpus of Jørgensen, Caccavale, Igel and Søgaard 2022, for the benchmarks."""

import argparse
import itertools
import sys
from dataclasses import dataclass
from pathlib import Path

from whyword.data.corpora.source import CorpusSource
from whyword.data.tables import Layout
from whyword.text.words import split_words

LANGUAGES = ("en", "da", "it")
TYPICAL_LENGTHS = range(15, 20)
"""In words."""


@dataclass(frozen=True)
class Sentence:
    """One sentence in one language, with its annotator's rationale."""

    id: int
    """Its line in SST's dev split. Its translations have the same."""
    language: str
    text: str
    gold: str | None
    words: list[str]
    """The annotators' word list, which `span` and `rank` index."""
    span: list[int]
    rank: list[list[int]]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that takes the data's folder, and says so when that is absent."""

    def folder(name: str) -> Path:
        if not all((Path(name) / part).is_dir() for part in ("sst", "sst-rationales")):
            sys.exit(f"{name} does not hold sst/ and sst-rationales/; docs/benchmarks.md says where to get them")
        return Path(name)

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=folder, help="the folder that holds sst/ and sst-rationales/")
    return parser


def read(data: Path) -> list[Sentence]:
    """250 sentences in each of English, Danish and Italian, in that order."""
    source = CorpusSource(data / "sst-rationales", (), Layout(), format="sheets", joined=data / "sst" / "dev.txt")
    sentences = [Sentence(**row.fields) for row in source]
    return sorted(sentences, key=lambda sentence: LANGUAGES.index(sentence.language))


def of_length(sentences: list[Sentence], fewest_words: int, most_words: int) -> list[Sentence]:
    """By whyword's count of words, in which a punctuation mark is one. The languages take turns."""
    by_language: dict[str, list[Sentence]] = {language: [] for language in LANGUAGES}
    for sentence in sentences:
        if fewest_words <= len(split_words([sentence.text])) <= most_words:
            by_language[sentence.language].append(sentence)
    in_turns = itertools.chain.from_iterable(itertools.zip_longest(*by_language.values()))
    return [sentence for sentence in in_turns if sentence is not None]


def of_typical_length(sentences: list[Sentence]) -> list[Sentence]:
    """Those of 15 to 19 words, with the languages in turns."""
    return of_length(sentences, TYPICAL_LENGTHS[0], TYPICAL_LENGTHS[-1])
