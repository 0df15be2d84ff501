"""Long texts for the benchmarks: the IMDb reviews of Kaushik, Hovy and Lipton 2020.

A word here is what stands between blanks.
"""

import csv
from pathlib import Path

_TYPICAL_LENGTHS = range(70, 131)
_SHORTEST_TO_JOIN = 100


def read(data: Path) -> list[str]:
    """The first review of each pair in the test split, in the file's order. HTML line breaks become line breaks."""
    by_pair: dict[str, str] = {}
    with (data / "imdb-counterfactual" / "test_paired.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            by_pair.setdefault(row["batch_id"], row["Text"].replace("<br />", "\n"))
    return list(by_pair.values())


def of_typical_length(reviews: list[str]) -> list[str]:
    """Those of 70 to 130 words."""
    return [review for review in reviews if len(review.split()) in _TYPICAL_LENGTHS]


def joined(reviews: list[str], word_count: int) -> str:
    """A text of exactly so many words, from reviews of 100 words or more, end to end."""
    long_reviews = [review for review in reviews if len(review.split()) >= _SHORTEST_TO_JOIN]
    words = " ".join(long_reviews).split()
    return " ".join(words[:word_count])
