"""How close `precision: fast` comes to float32, on corpus sentences and on reviews."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import whyword
from loadtests import corpus, exact, reviews
from loadtests.short_texts import held_out
from whyword.backends.runner import DirectRunner
from whyword.text.masking import delete
from whyword.text.words import split_words

REVIEWS = 6
SENTENCES_FOR_SLOW_METHODS = 5


def compare_log_odds(model: whyword.Model, texts: Sequence[str]) -> None:
    """Each text runs with a random share of its words deleted, as it would under a masking method."""
    random, classifier = np.random.default_rng(0), model.classifier
    passages = []
    for text in texts:
        words = split_words([text])
        is_absent = random.random(len(words)) < random.random()
        passages.append(delete((text,), [word for word, gone in zip(words, is_absent, strict=True) if gone]))
    rows = classifier.backend.tokens.rows(passages)
    runner = DirectRunner(classifier.backend)
    fast, float32 = runner.at("fast").logits(rows), runner.at("float32").logits(rows)
    errors = classifier.log_odds(fast, 0) - classifier.log_odds(float32, 0)
    print(f"{len(rows)} rows in {classifier.backend.arithmetic('forward', 'fast')}: the log-odds are off by", end=" ")
    print(f"{np.sqrt(np.mean(errors**2)):.3f} (root mean square), and at most by {np.abs(errors).max():.2f}")
    print(f"Its own trial found {classifier.backend.noise('fast'):.3f}")

    some = range(0, len(rows), 10)
    same = sum((classifier.backend.logits([rows[index]], "fast")[0] == fast[index]).all() for index in some)
    print(f"{same} of {len(some)} rows have the same bits alone as in a batch")


def compare_scores(model: whyword.Model, name: str, texts: Sequence[str], **options: Any) -> None:
    correlations = []
    for text in texts:
        fast = exact.scores(model.explain(text, precision="fast", **options))
        float32 = exact.scores(model.explain(text, precision="float32", **options))
        correlations.append(np.corrcoef(fast, float32)[0, 1])
    print(f"{name}, {len(texts)} texts: scores correlate at {np.mean(correlations):.4f}", end="")
    print(f", and at least at {min(correlations):.3f}", flush=True)


def check_error_bars(model: whyword.Model, texts: Sequence[str]) -> None:
    """On texts so short that every mask runs, int8's noise is the only error."""
    held = []
    for text in texts:
        fast, float32 = model.explain(text), model.explain(text, precision="float32")
        errors = np.array([word.error for word in fast.words])
        held += list(np.abs(exact.scores(fast) - exact.scores(float32)) <= 1.96 * errors)
    print(f"{len(texts)} texts whose every mask runs: the 95% intervals hold {np.mean(held):.1%} of float32's scores")


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--model", nargs="+", default=["xlmr-sentiment", "mbert-sentiment"])
    args = parser.parse_args()
    sentences = corpus.read(args.data)
    typical = held_out(sentences, 15, 19)
    few = typical[:: len(typical) // SENTENCES_FOR_SLOW_METHODS]
    long_texts = reviews.of_length(reviews.read(args.data), 70, 130)[:REVIEWS]
    for name in args.model:
        print(name)
        model = whyword.load(name, device="cpu")
        compare_log_odds(model, [sentence.text for sentence in sentences])
        check_error_bars(model, [sentence.text for sentence in corpus.of_length(sentences, 2, 6)])
        compare_scores(model, "auto on sentences", typical[::2])
        compare_scores(model, "auto on reviews", long_texts)
        compare_scores(model, "shap", few, method="shap")
        compare_scores(model, "lime", few, method="lime")


if __name__ == "__main__":
    main()
