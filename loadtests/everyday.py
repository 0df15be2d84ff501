"""Short everyday sentences in four languages, which a model wrote and labelled. They are never trained on."""

import csv
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = ("en", "da", "it", "de")


@dataclass(frozen=True)
class EverydaySentence:
    """One meaning in one language."""

    language: str
    text: str
    gold: str
    is_negated: bool


def read() -> list[EverydaySentence]:
    """100 sentences in each language. Half are positive, and 20 of each label are negated."""
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [
        EverydaySentence(language, row[language], row["label"], is_negated=row["negated"] == "yes")
        for language in LANGUAGES
        for row in rows
    ]
