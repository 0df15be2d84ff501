"""How close `precision: fast` comes to float32, on corpus sentences and on reviews."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

import whyword
from loadtests import corpus, exact, reviews
from loadtests.explanations import errors_of, scores_of
from loadtests.figures import ERRORS_IN_95_PERCENT, correlation
from whyword.backends.runner import DirectRunner
from whyword.text.masking import delete
from whyword.text.words import Passage, split_words

REVIEWS = 6
SENTENCES_FOR_SLOW_METHODS = 5
ROWS_FOR_EACH_THAT_RUNS_ALONE = 10
MOST_WORDS_IF_EVERY_MASK_RUNS = 6


def with_random_deletions(texts: Sequence[str]) -> list[Passage]:
    """Each text with a random share of its words deleted, as it would run under a masking method."""
    random = np.random.default_rng(0)
    passages = []
    for text in texts:
        words = split_words([text])
        is_absent = random.random(len(words)) < random.random()
        passages.append(delete((text,), list(compress(words, is_absent))))
    return passages


def compare_log_odds(model: whyword.Model, texts: Sequence[str]) -> None:
    """Print the error of single rows, and whether a row's neighbours in a call change it."""
    classifier = model.classifier
    backend = classifier.backend
    rows = backend.tokens.rows(with_random_deletions(texts))
    fast = DirectRunner(backend).at("fast").logits(rows)
    float32 = DirectRunner(backend).at("float32").logits(rows)
    errors = classifier.log_odds(fast, 0) - classifier.log_odds(float32, 0)
    print(
        f"{len(rows)} rows in {backend.arithmetic('forward', 'fast')}: the log-odds are off by "
        f"{np.sqrt(np.mean(errors**2)):.3f} (root mean square), and at most by {np.abs(errors).max():.2f}"
    )
    print(f"Its own trial found {backend.noise('fast'):.3f}")

    indices = range(0, len(rows), ROWS_FOR_EACH_THAT_RUNS_ALONE)
    alone = np.concatenate([backend.logits([rows[index]], "fast") for index in indices])
    has_the_same_bits = (alone == fast[indices]).all(axis=1)
    print(f"{has_the_same_bits.sum()} of {len(indices)} rows have the same bits alone as in a batch")


def compare_scores(model: whyword.Model, title: str, texts: Sequence[str], *, method: str = "auto") -> None:
    """Print how well a method's scores correlate between the two precisions."""
    correlations = []
    for text in texts:
        fast = model.explain(text, method=method, precision="fast")
        float32 = model.explain(text, method=method, precision="float32")
        correlations.append(correlation(scores_of(fast), scores_of(float32)))
    print(
        f"{title}, {len(texts)} texts: scores correlate at {np.mean(correlations):.4f}, "
        f"and at least at {min(correlations):.3f}",
        flush=True,
    )


def check_error_bars(model: whyword.Model, texts: Sequence[str]) -> None:
    """On texts so short that every mask runs, int8's noise is the only error."""
    is_held: list[bool] = []
    for text in texts:
        fast = model.explain(text)
        float32 = model.explain(text, precision="float32")
        is_held.extend(np.abs(scores_of(fast) - scores_of(float32)) <= ERRORS_IN_95_PERCENT * errors_of(fast))
    print(
        f"{len(texts)} texts whose every mask runs: the 95% intervals hold {np.mean(is_held):.1%} of float32's scores"
    )


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--model", nargs="+", default=["xlmr-sentiment", "mbert-sentiment"])
    args = parser.parse_args()
    sentences = corpus.read(args.data)
    all_texts = [sentence.text for sentence in sentences]
    shortest_texts = [sentence.text for sentence in corpus.of_length(sentences, 2, MOST_WORDS_IF_EVERY_MASK_RUNS)]
    typical_texts = exact.unseen_texts(sentences, corpus.TYPICAL_LENGTHS)
    few_texts = typical_texts[:: len(typical_texts) // SENTENCES_FOR_SLOW_METHODS]
    long_texts = reviews.of_typical_length(reviews.read(args.data))[:REVIEWS]
    for name in args.model:
        print(name)
        model = whyword.load(name, device="cpu")
        compare_log_odds(model, all_texts)
        check_error_bars(model, shortest_texts)
        compare_scores(model, "auto on sentences", typical_texts[::2])
        compare_scores(model, "auto on reviews", long_texts)
        compare_scores(model, "shap", few_texts, method="shap")
        compare_scores(model, "lime", few_texts, method="lime")


if __name__ == "__main__":
    main()
