"""The default method on sentences: what it costs beside `shap`, and how close it comes to exact Shapley values."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

import whyword
from loadtests import corpus, exact
from loadtests.shapley import by_definition

SENTENCES_A_LENGTH = 6
SEEDS = 3


def held_out(every: list[corpus.Sentence], fewest: int, most: int) -> list[str]:
    """The first sentences of each length, without those that `shapley` was tuned on."""
    tuned_on = {sentence.id for sentence in exact.sentences(every)[0]}
    texts = []
    for words in range(fewest, most + 1):
        unseen = [sentence.text for sentence in corpus.of_length(every, words, words) if sentence.id not in tuned_on]
        texts += unseen[:SENTENCES_A_LENGTH]
    return texts


def compare_tokens(model: whyword.Model, texts: Sequence[str]) -> None:
    auto = np.array([model.explain(text).provenance.tokens for text in texts])
    shap = np.array([model.explain(text, method="shap").provenance.tokens for text in texts])
    print(f"{len(texts)} sentences: auto runs {auto.sum() / shap.sum():.1%} of shap's tokens", end="")
    print(f", and on one sentence at most {(auto / shap).max():.1%}")


def compare_with_exact(model: whyword.Model, texts: Sequence[str]) -> None:
    relative_errors, held = [], []
    correlations: dict[str, list[float]] = {"ig": [], "lrp": []}
    for text in texts:
        truth = by_definition(logit(exact.table(model, text)))
        for seed in range(SEEDS):
            explanation = model.explain(text, seed=seed)
            misses = np.abs(exact.scores(explanation) - truth)
            errors = np.array([word.error for word in explanation.words])
            relative_errors.append(np.linalg.norm(misses) / np.linalg.norm(truth))
            held += list(misses <= 1.96 * errors)
        correlations["ig"].append(np.corrcoef(exact.scores(model.explain(text, method="ig")), truth)[0, 1])
        correlations["lrp"].append(np.corrcoef(exact.scores(model.explain(text, method="lrp")), truth)[0, 1])
    print(f"{len(texts)} sentences and {SEEDS} seeds, against exact Shapley values of the log-odds")
    print(f"auto: relative error {np.mean(relative_errors):.3f}; the 95% intervals hold {np.mean(held):.1%}")
    for method, values in correlations.items():
        print(f"{method}: correlation {np.mean(values):.3f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}")


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("part", choices=["tokens", "exact"])
    args = parser.parse_args()
    model, sentences = whyword.load(), corpus.read(args.data)
    if args.part == "tokens":
        compare_tokens(model, held_out(sentences, 15, 19))
    else:
        compare_with_exact(model, held_out(sentences, 10, 12))


if __name__ == "__main__":
    main()
