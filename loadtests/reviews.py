"""Long texts for the benchmarks: the IMDb reviews of Kaushik, Hovy and Lipton 2020."""

import csv
from pathlib import Path


def read(data: Path, split: str = "test") -> list[str]:
    """The first review of each pair, in the file's order. HTML line breaks become line breaks."""
    by_pair: dict[str, str] = {}
    with (data / "imdb-counterfactual" / f"{split}_paired.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            by_pair.setdefault(row["batch_id"], row["Text"].replace("<br />", "\n"))
    return list(by_pair.values())


def of_length(reviews: list[str], fewest: int, most: int) -> list[str]:
    """By the words between blanks."""
    return [review for review in reviews if fewest <= len(review.split()) <= most]


def joined(reviews: list[str], words: int) -> str:
    """A text of exactly so many words, from reviews of 100 words or more, end to end."""
    every_word = [word for review in of_length(reviews, 100, 10_000) for word in review.split()]
    return " ".join(every_word[:words])
