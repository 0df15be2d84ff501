"""The default method on sentences: what it costs beside `shap`, and how close it comes to exact Shapley values."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

import whyword
from loadtests import corpus, exact
from loadtests.explanations import errors_of, scores_of
from loadtests.figures import ERRORS_IN_95_PERCENT, correlation, mean_and_error

SEEDS = 3
LENGTHS_WITH_EXACT_VALUES = range(10, 13)


def compare_tokens(model: whyword.Model, texts: Sequence[str]) -> None:
    """Print the tokens that `auto` runs, as a share of those that `shap` runs."""
    auto_tokens = np.array([model.explain(text).provenance.tokens for text in texts])
    shap_tokens = np.array([model.explain(text, method="shap").provenance.tokens for text in texts])
    print(
        f"{len(texts)} sentences: auto runs {auto_tokens.sum() / shap_tokens.sum():.1%} of shap's tokens, "
        f"and on one sentence at most {(auto_tokens / shap_tokens).max():.1%}"
    )


def compare_with_exact(model: whyword.Model, texts: Sequence[str]) -> None:
    """Print the error of `auto` and how honest its error bars are, and how well the gradient methods correlate."""
    relative_errors = []
    is_held: list[bool] = []
    correlations: dict[str, list[float]] = {"ig": [], "lrp": []}
    for text in texts:
        truth = exact.shapley_values(logit(exact.table(model, text)))
        for seed in range(SEEDS):
            explanation = model.explain(text, seed=seed)
            scores = scores_of(explanation)
            relative_errors.append(exact.relative_error(scores, truth))
            is_held.extend(np.abs(scores - truth) <= ERRORS_IN_95_PERCENT * errors_of(explanation))
        for method, by_text in correlations.items():
            by_text.append(correlation(scores_of(model.explain(text, method=method)), truth))

    print(f"{len(texts)} sentences and {SEEDS} seeds, against exact Shapley values of the log-odds")
    print(f"auto: relative error {np.mean(relative_errors):.3f}; the 95% intervals hold {np.mean(is_held):.1%}")
    for method, by_text in correlations.items():
        print(f"{method}: correlation {mean_and_error(by_text, digits=3)}")


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("part", choices=["tokens", "exact"])
    args = parser.parse_args()
    model = whyword.load()
    sentences = corpus.read(args.data)
    if args.part == "tokens":
        compare_tokens(model, exact.unseen_texts(sentences, corpus.TYPICAL_LENGTHS))
    else:
        compare_with_exact(model, exact.unseen_texts(sentences, LENGTHS_WITH_EXACT_VALUES))


if __name__ == "__main__":
    main()
