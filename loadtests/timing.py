"""Clocks for the benchmarks."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import whyword
from whyword.backends.onnx.packing import Row


def seconds(work: Callable[[], object], *, rest: float = 0) -> float:
    """Time one call, after a `rest` in which another library's threads stop spinning."""
    time.sleep(rest)
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


class ModelClock:
    """Adds up a model's calls: `total` seconds in all, and `forward` seconds for the forward graph's `rows`."""

    def __init__(self, model: whyword.Model) -> None:
        engine = model.classifier.engine
        for name in ("logits", "traces", "gate_gradients"):
            setattr(engine, name, self._timed(getattr(engine, name), forward=name == "logits"))
        self.reset()

    def reset(self) -> None:
        self.total = self.forward = 0.0
        self.rows = self.tokens = 0

    def _timed(self, run: Callable[..., Any], *, forward: bool) -> Callable[..., Any]:
        def call(rows: Sequence[Row], *queries: Any) -> Any:
            began = time.perf_counter()
            result = run(rows, *queries)
            self.total += (spent := time.perf_counter() - began)
            if forward:
                self.forward += spent
                self.rows += len(rows)
                self.tokens += sum(len(row.ids) for row in rows)
            return result

        return call
