"""`shapley` and `shap.KernelExplainer` against exact Shapley values, on sentences of 12 words."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shap

import whyword
from loadtests import corpus, exact
from loadtests.figures import ERRORS_IN_95_PERCENT, table_head, table_row
from whyword.arrays import Floats
from whyword.methods.masked import MaskedText
from whyword.methods.shapley import shapley

SEEDS = 5
ROW_COUNTS = (64, 128, 256, 512)


def kernel_shap(values: Floats, rows: int, seed: int) -> Floats:
    """The shap package's estimate from so many rows of a sentence's table, [words]."""
    np.random.seed(seed)
    explainer = shap.KernelExplainer(exact.as_model(values), np.zeros((1, exact.WORDS)))
    # By default it would keep ten words and give the others zero.
    return np.asarray(explainer.shap_values(np.ones(exact.WORDS), nsamples=rows, l1_reg=False, silent=True))


def compare(tables: Sequence[Floats], truths: Sequence[Floats], rows: int) -> str:
    """The report's line for estimates from so many rows."""
    their_errors = []
    our_errors = []
    is_held: list[bool] = []
    for (values, truth), seed in itertools.product(zip(tables, truths, strict=True), range(SEEDS)):
        their_errors.append(exact.relative_error(kernel_shap(values, rows, seed), truth))
        ours = shapley(MaskedText(["word"] * exact.WORDS, exact.as_model(values)), samples=rows, seed=seed)
        assert ours.errors is not None
        our_errors.append(exact.relative_error(ours.scores, truth))
        is_held.extend(np.abs(ours.scores - truth) <= ERRORS_IN_95_PERCENT * ours.errors)
    return table_row(rows, f"{np.mean(their_errors):.3f}", f"{np.mean(our_errors):.3f}", f"{np.mean(is_held):.1%}")


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the sentences that the estimator was tuned on")
    parser.add_argument("--save", type=Path, metavar="FILE.npz", help="write the tables, for shapiq_rivals.py")
    args = parser.parse_args()
    model = whyword.load()
    split = exact.split(corpus.read(args.data))
    sentences = split.tuning if args.tuning else split.held_out
    tables = [exact.table(model, sentence.text) for sentence in sentences]
    truths = [exact.shapley_values(values) for values in tables]
    if args.save:
        np.savez(args.save, tables=tables, truths=truths)

    print(f"{len(tables)} sentences, {SEEDS} seeds. Relative error, and the share of exact values in the 95% intervals")
    print(table_head("Rows", "KernelExplainer", "shapley", "Held"))
    for rows in ROW_COUNTS:
        print(compare(tables, truths, rows), flush=True)


if __name__ == "__main__":
    main()
