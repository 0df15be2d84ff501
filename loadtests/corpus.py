"""The rationale corpus of Jørgensen, Caccavale, Igel and Søgaard 2022, for the benchmarks."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whyword.data.corpora.source import CorpusSource
from whyword.data.tables import Layout
from whyword.text.words import split_words

LANGUAGES = ("en", "da", "it")


@dataclass(frozen=True)
class Sentence:
    id: int
    language: str
    text: str
    gold: str | None
    words: list[str]
    """The annotators' word list, which `span` and `rank` index."""
    span: list[int]
    rank: list[list[int]]

    @property
    def request(self) -> dict[str, Any]:
        return {"text": self.text, "words": self.words, "rationale": {"span": self.span, "rank": self.rank}}


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser that takes the data's folder, and says so when that is absent."""

    def folder(name: str) -> Path:
        if not all((Path(name) / part).is_dir() for part in ("sst", "sst-rationales")):
            sys.exit(f"{name} does not hold sst/ and sst-rationales/; docs/benchmarks.md says where to get them")
        return Path(name)

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=folder, help="the folder that holds sst/ and sst-rationales/")
    return parser


def read(data: Path) -> list[Sentence]:
    """250 sentences in each of English, Danish and Italian. An id is a line of SST's dev split."""
    source = CorpusSource(data / "sst-rationales", (), Layout(), format="sheets", joined=data / "sst" / "dev.txt")
    return sorted((Sentence(**row.fields) for row in source), key=lambda sentence: LANGUAGES.index(sentence.language))


def of_length(sentences: list[Sentence], fewest: int, most: int) -> list[Sentence]:
    """By whyword's count of words, in which a punctuation mark is one. The languages take turns."""
    fitting = [sentence for sentence in sentences if fewest <= len(split_words([sentence.text])) <= most]
    seen = dict.fromkeys(LANGUAGES, 0)

    def turn(sentence: Sentence) -> int:
        seen[sentence.language] += 1
        return seen[sentence.language]

    return sorted(fitting, key=turn)
