"""shapiq's estimators on the tables that `loadtests.shapley --save` wrote.

It needs Python 3.12 and `shapiq[proxy,shapleig]`, and not whyword, so run it in an environment of its own.
"""

import argparse
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapiq import approximator

ROWS = 256
ESTIMATORS = ["LeverageSHAP", "OddSHAP", "RegressionMSR", "ShaplEIG"]


def estimate(name: str, table: NDArray[Any], words: int) -> NDArray[Any]:
    """One estimator's Shapley values, [words]. Bit i of an index into the table says that word i is present."""
    bits = 1 << np.arange(words)

    def look_up(masks: NDArray[Any]) -> Any:
        return table[np.atleast_2d(masks).astype(int) @ bits]

    options = {"index": "SV"} if name == "RegressionMSR" else {}
    estimator = getattr(approximator, name)(n=words, random_state=0, **options)
    interactions = estimator.approximate(ROWS, look_up)
    return np.array([interactions[(word,)] for word in range(words)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", metavar="FILE.npz")
    parser.add_argument("estimators", nargs="*", default=ESTIMATORS, help="classes of shapiq.approximator")
    args = parser.parse_args()
    saved = np.load(args.tables)
    for name in args.estimators:
        errors = []
        began = time.process_time()
        for table, truth in zip(saved["tables"], saved["truths"], strict=True):
            scores = estimate(name, table, words=len(truth))
            errors.append(np.linalg.norm(scores - truth) / np.linalg.norm(truth))
            seconds = (time.process_time() - began) / len(errors)
            print(f"\r{name}: error {np.mean(errors):.3f} on {len(errors)}, {seconds:.2f} s each", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
