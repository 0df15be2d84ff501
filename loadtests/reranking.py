"""A reranker's raw scores against those of sentence-transformers' `CrossEncoder`, which must be installed."""

import argparse
import importlib
from typing import Any

import numpy as np
import torch

import whyword
from whyword.arrays import Floats
from whyword.schema import LongText

MOST_ERROR = 1e-3
ANSWERS = {
    "How many people live in Berlin?": "Berlin has 3.5 million inhabitants, and is known for its museums.",
    "what causes the tides": "Tides are caused by the gravitational pull of the moon and the sun on the oceans.",
    "boiling point": "At sea level, water boils at 100 °C.",
    "Which of Shakespeare's plays is set in Denmark, and who is its hero?": "Prince Hamlet lives at Elsinore.",
}
FILLER = "The committee met on Tuesday to discuss the budget. Several members raised concerns about parking. "
FILLERS_WITHIN_A_WINDOW = (0, 1, 3, 8, 16, 26)
FILLERS_PAST_A_WINDOW = 40


def pairs_with(filler_counts: tuple[int, ...]) -> list[tuple[str, str]]:
    """Every query with every answer, followed by so many fillers."""
    passages = [f"{answer} {FILLER * count}".strip() for answer in ANSWERS.values() for count in filler_counts]
    return [(query, passage) for query in ANSWERS for passage in passages]


def values_of(model: whyword.Model, pairs: list[tuple[str, str]], long_text: LongText | None = None) -> Floats:
    """[pairs]."""
    return np.array([prediction.value for prediction in model.predict(pairs, long_text=long_text)])


def raw_scores(encoder: Any, pairs: list[tuple[str, str]]) -> Floats:
    """[pairs]."""
    return np.array(encoder.predict(pairs, activation_fn=torch.nn.Identity()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    name = parser.parse_args().model
    encoder = importlib.import_module("sentence_transformers").CrossEncoder(name, device="cpu")
    loaded = whyword.load(name, device="cpu")
    wrapped = whyword.wrap(encoder, device="cpu")

    fitting = pairs_with(FILLERS_WITHIN_A_WINDOW)
    too_long = pairs_with((FILLERS_PAST_A_WINDOW,))
    expected = raw_scores(encoder, fitting)
    errors = {
        "loaded": values_of(loaded, fitting) - expected,
        "wrapped": values_of(wrapped, fitting) - expected,
        "past the window, with long_text cut": values_of(loaded, too_long, "cut") - raw_scores(encoder, too_long),
    }
    lengths = [len(encoder.tokenizer(*pair)["input_ids"]) for pair in fitting]
    print(f"{name}: {min(lengths)} to {max(lengths)} tokens, scores from {expected.min():.1f} to {expected.max():.1f}")
    for case, differences in errors.items():
        print(f"{case}: {len(differences)} pairs within {np.abs(differences).max():.1e}")
    if any(np.abs(differences).max() > MOST_ERROR for differences in errors.values()):
        raise SystemExit(f"a score differs by more than {MOST_ERROR}")


if __name__ == "__main__":
    main()
