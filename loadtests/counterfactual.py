"""`counterfactual` against an exhaustive search through `predict`, on the sentences of SST's test split."""

import argparse
import itertools
import random
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import whyword
from loadtests import corpus
from loadtests.figures import table_head, table_row, verdict
from whyword.data.treebank import phrases
from whyword.text.masking import delete
from whyword.text.words import split_words

LEAST_SHARE_AS_SMALL = 0.9


class Trial(NamedTuple):
    """One sentence. A size is None where nothing was found."""

    size: int | None
    fewest: int | None
    is_as_predict: bool
    rows: int
    """Those that the search added to the explanation's."""


def sentences_of(data: Path, lengths: range, count: int) -> list[str]:
    """A seeded sample of those whose number of words is in `lengths`."""
    trees = (data / "sst" / "test.txt").read_text(encoding="utf-8").splitlines()
    sentences = [phrases(tree)[-1].text for tree in trees]
    fitting = [sentence for sentence in sentences if len(split_words([sentence])) in lengths]
    return random.Random(0).sample(fitting, min(count, len(fitting)))


def fewest_deletions(model: whyword.Model, text: str, label: str, most: int) -> int | None:
    """Every deletion of one word, then of two, and so on up to `most`, until one changes the label."""
    words = split_words([text])
    for size in range(1, min(most + 1, len(words))):
        texts = [delete((text,), absent)[0] for absent in itertools.combinations(words, size)]
        if any(prediction.label != label for prediction in model.predict(texts)):
            return size
    return None


def run_trial(model: whyword.Model, text: str, deepest: int) -> Trial:
    """The exhaustive search deletes at most `deepest` words."""
    explanation = model.explain(text, counterfactual=True)
    rows = explanation.provenance.rows - model.explain(text).provenance.rows
    fewest = fewest_deletions(model, text, explanation.label, deepest)
    counterfactual = explanation.counterfactual
    if counterfactual is None:
        return Trial(None, fewest, is_as_predict=True, rows=rows)
    (prediction,) = model.predict(counterfactual.text)
    is_as_predict = prediction == counterfactual.prediction and prediction.label != explanation.label
    return Trial(len(counterfactual.words), fewest, is_as_predict, rows)


def report(trials: Sequence[Trial]) -> bool:
    """Print the figures, and say whether every bar is met."""
    print(table_head("Deletions", "Sentences", "Mean rows of the search"))
    counts = Counter(trial.size for trial in trials)
    for size in sorted(counts, key=lambda size: size or sys.maxsize):
        mean_rows = np.mean([trial.rows for trial in trials if trial.size == size])
        print(table_row(size or "None found", counts[size], f"{mean_rows:,.0f}"))
    print(f"Rows of the search: median {np.median([trial.rows for trial in trials]):,.0f}")

    can_flip = [trial for trial in trials if trial.fewest]
    found = [trial for trial in trials if trial.size]
    flipped = sum(trial.size is not None for trial in can_flip)
    as_small = sum(trial.size == trial.fewest for trial in can_flip)
    as_predict = sum(trial.is_as_predict for trial in found)
    bars = {
        f"flips {flipped} of the {len(can_flip)} that exhaustive search flips": flipped == len(can_flip),
        f"as small in {as_small} of those": as_small >= LEAST_SHARE_AS_SMALL * len(can_flip),
        f"predict gives the same, to the last digit, for {as_predict} of {len(found)}": as_predict == len(found),
    }
    for line, is_met in bars.items():
        print(verdict(is_met), line)
    return all(bars.values())


def arguments() -> argparse.Namespace:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    parser.add_argument("--sentences", type=int, default=40)
    parser.add_argument("--words", type=int, nargs=2, default=[2, 12], metavar=("FEWEST", "MOST"))
    parser.add_argument("--deepest", type=int, default=12, help="the most words that the exhaustive search deletes")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    model = whyword.load(args.model)
    fewest_words, most_words = args.words
    sentences = sentences_of(args.data, range(fewest_words, most_words + 1), args.sentences)
    trials = [run_trial(model, sentence, args.deepest) for sentence in sentences]
    print(f"{model.name}, {len(trials)} sentences of {fewest_words} to {most_words} words")
    return 0 if report(trials) else 1


if __name__ == "__main__":
    sys.exit(main())
