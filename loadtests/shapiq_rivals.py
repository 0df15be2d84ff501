"""shapiq's estimators on the tables that `loadtests.shapley --save` wrote.

It needs Python 3.12 and `shapiq[proxy,shapleig]`, and not whyword, so run it in an environment of its own.
"""

import sys
import time

import numpy as np
from shapiq import approximator

ROWS = 256


def main() -> None:
    saved = np.load(sys.argv[1])
    words = saved["truths"].shape[1]
    for name in sys.argv[2:] or ["LeverageSHAP", "OddSHAP", "RegressionMSR", "ShaplEIG"]:
        errors, began = [], time.process_time()
        for values, truth in zip(saved["tables"], saved["truths"], strict=True):
            index = {"index": "SV"} if name == "RegressionMSR" else {}
            found = getattr(approximator, name)(n=words, random_state=0, **index).approximate(
                ROWS, lambda masks, values=values: values[np.atleast_2d(masks).astype(int) @ (1 << np.arange(words))]
            )
            errors.append(np.linalg.norm([found[(word,)] for word in range(words)] - truth) / np.linalg.norm(truth))
            seconds = (time.process_time() - began) / len(errors)
            print(f"\r{name}: error {np.mean(errors):.3f} on {len(errors)}, {seconds:.2f} s each", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
