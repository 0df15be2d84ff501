"""`shapley` and `shap.KernelExplainer` against exact Shapley values, on sentences of 12 words."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shap

import whyword
from loadtests import corpus, exact
from whyword.arrays import Floats, Masks
from whyword.methods.masked import MaskedText
from whyword.methods.shapley import shapley

SEEDS = 5


def by_definition(values: Floats) -> Floats:
    """Each word's weighted mean contribution, over every set of the others."""
    sets, words = np.arange(len(values)), len(values).bit_length() - 1
    weights = np.array([1 / (words * math.comb(words - 1, size)) for size in range(words)])
    without = [sets[sets >> word & 1 == 0] for word in range(words)]
    return np.array(
        [weights[np.bitwise_count(s)] @ (values[s | 1 << word] - values[s]) for word, s in enumerate(without)]
    )


def look_up(values: Floats) -> Callable[[Masks], Floats]:
    return lambda masks: values[masks.astype(int) @ (1 << np.arange(exact.WORDS))]


def kernel_shap(values: Floats, rows: int, seed: int) -> Floats:
    np.random.seed(seed)
    explainer = shap.KernelExplainer(look_up(values), np.zeros((1, exact.WORDS)))
    # By default it would keep ten words and give the others zero.
    return np.asarray(explainer.shap_values(np.ones(exact.WORDS), nsamples=rows, l1_reg=False, silent=True))


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the sentences that the estimator was tuned on")
    parser.add_argument("--save", type=Path, metavar="FILE.npz", help="write the tables, for shapiq_rivals.py")
    args = parser.parse_args()
    model, (tuning, held_out) = whyword.load(), exact.sentences(corpus.read(args.data))
    tables = [exact.table(model, sentence.text) for sentence in (tuning if args.tuning else held_out)]
    truths = np.array([by_definition(values) for values in tables])
    if args.save:
        np.savez(args.save, tables=tables, truths=truths)
    truth = truths.repeat(SEEDS, axis=0)
    runs = [(values, seed) for values in tables for seed in range(SEEDS)]

    def error(scores: list[Floats]) -> float:
        return float(np.mean(np.linalg.norm(scores - truth, axis=1) / np.linalg.norm(truth, axis=1)))

    print(f"{len(tables)} sentences, {SEEDS} seeds. Relative error, and the share of exact values in the 95% intervals")
    print("| Rows | KernelExplainer | shapley | Held |\n|---|---|---|---|")
    for rows in (64, 128, 256, 512):
        ours = [shapley(MaskedText("w" * exact.WORDS, look_up(v)), samples=rows, seed=seed) for v, seed in runs]
        scores = [found.scores for found in ours]
        held = np.mean(np.abs(scores - truth) <= 1.96 * np.array([found.errors for found in ours]))
        stock = error([kernel_shap(values, rows, seed) for values, seed in runs])
        print(f"| {rows} | {stock:.3f} | {error(scores):.3f} | {held:.1%} |", flush=True)


if __name__ == "__main__":
    main()
