"""Where the time of `lime` and `shap` goes in float32, and how near the model comes to the machine's limit."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import whyword
from loadtests.timing import ModelClock, seconds


def print_shares(model: whyword.Model, config: Any, text: str) -> None:
    """`config` is the model's in transformers."""
    clock = ModelClock(model)
    print()
    for method in "lime", "shap":
        explain = partial(model.explain, method=method, precision="float32")
        explain("Warm up")
        rate = _matrix_rate()
        clock.reset()
        spent = seconds(partial(explain, text))
        share_of_rate = _useful_flops(config, clock.rows, clock.tokens) / clock.forward / rate
        print(
            f"{method}: {1 - clock.total / spent:.1%} of the time is outside the model, "
            f"which runs at {share_of_rate:.1%} of the matrix rate of {rate / 1e9:.0f} GFLOP/s"
        )


def _matrix_rate() -> float:
    """The best float32 rate of numpy and torch on a feed-forward layer's product, in FLOP/s."""
    a, b = np.ones((1024, 768), np.float32), np.ones((768, 3072), np.float32)
    products: list[Callable[[], object]] = [
        partial(np.matmul, a, b),
        partial(torch.matmul, torch.tensor(a), torch.tensor(b)),
    ]
    times = [statistics.median(seconds(product) for _ in range(20)) for product in products]
    time.sleep(0.5)  # Their threads spin on for a moment.
    return 2 * a.size * b.shape[1] / min(times)


def _useful_flops(config: Any, rows: int, tokens: int) -> float:
    """The matrix products that the packed graph does. Attention's own are not counted."""
    width, inner = config.hidden_size, config.intermediate_size
    before, after = 6 * width * width, 2 * width * width + 4 * width * inner
    return float(tokens * (config.num_hidden_layers * (before + after) - after) + rows * after)
