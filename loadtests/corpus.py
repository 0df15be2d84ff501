"""The rationale corpus of Jørgensen, Caccavale, Igel and Søgaard 2022, for the benchmarks.

Run as a program, it prints the corpus as rows for `whyword batch` and `whyword calibrate`.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl

from whyword.text import treebank
from whyword.text.words import split_words

SHEETS = {"en": "EN", "da": "DK", "it": "IT"}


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
    trees = (data / "sst" / "dev.txt").read_text(encoding="utf-8").split("\n")
    sentences = []
    for language, code in SHEETS.items():
        book = openpyxl.load_workbook(data / "sst-rationales" / f"Multilingual_Interpretability_{code}.xlsx")
        header, *rows = book.worksheets[0].values
        for row in (dict(zip(header, cells, strict=True)) for cells in rows if cells[0] is not None):
            marks, places = (_numbers(row[column]) for column in ("Span", "Rank"))
            sentences.append(
                Sentence(
                    id=int(row["ID"]),
                    language=language,
                    text=row["Sentence"],
                    gold=treebank.phrases(trees[int(row["ID"])])[-1].label,
                    words=row["Tokens"].split("|"),
                    span=[index for index, mark in enumerate(marks) if mark],
                    rank=[[i for i, p in enumerate(places) if p == place] for place in sorted(set(places) - {0})],
                )
            )
    return sentences


def of_length(sentences: list[Sentence], fewest: int, most: int) -> list[Sentence]:
    """By whyword's count of words, in which a punctuation mark is one. The languages take turns."""
    fitting = [sentence for sentence in sentences if fewest <= len(split_words([sentence.text])) <= most]
    seen = dict.fromkeys(SHEETS, 0)

    def turn(sentence: Sentence) -> int:
        seen[sentence.language] += 1
        return seen[sentence.language]

    return sorted(fitting, key=turn)


def _numbers(cell: str) -> list[int]:
    return [int(number) for number in re.findall(r"\((\d+)\)(?:\||$)", cell.strip())]


if __name__ == "__main__":
    for each in read(arguments(__doc__).parse_args().data):
        print(json.dumps({"id": each.id, "language": each.language, "gold": each.gold, **each.request}))
