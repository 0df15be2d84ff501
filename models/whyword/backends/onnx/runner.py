"""How one request's rows reach an engine. The service puts its scheduler here."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.devices import Device
from whyword.backends.onnx.engine import Engine, Trace
from whyword.backends.onnx.packing import Row, split_calls
from whyword.errors import DeadlineExceeded

T = TypeVar("T")


def lrp_budget(device: Device) -> int:
    """The most tokens in a call of the LRP graph, which keeps every layer's activations."""
    return min(device.budget // 2, 4096)


class Runner(Protocol):
    """Runs any number of rows, in as many calls as they need, and blocks until they are done."""

    def logits(self, rows: Sequence[Row]) -> Floats: ...

    def traces(self, rows: Sequence[Row], labels: Sequence[int | None]) -> list[Trace]: ...


class Remembering:
    """A runner that takes logits from `known` where it can, and adds the others."""

    def __init__(self, runner: Runner, known: dict[Row, Floats]) -> None:
        self._runner, self._known = runner, known

    def logits(self, rows: Sequence[Row]) -> Floats:
        if new := [row for row in rows if row not in self._known]:
            self._known.update(zip(new, self._runner.logits(new), strict=True))
        return np.array([self._known[row] for row in rows])

    def traces(self, rows: Sequence[Row], labels: Sequence[int | None]) -> list[Trace]:
        return self._runner.traces(rows, labels)


class DirectRunner:
    """Calls the engine from the caller's thread, and stops at the first call after `timeout` seconds."""

    def __init__(self, engine: Engine, timeout: float | None = None) -> None:
        self._engine, self._timeout = engine, timeout
        self._began = time.monotonic()

    def logits(self, rows: Sequence[Row]) -> Floats:
        engine = self._engine
        return np.array(self._run(rows, engine.device.budget, lambda call: [*engine.logits([rows[i] for i in call])]))

    def traces(self, rows: Sequence[Row], labels: Sequence[int | None]) -> list[Trace]:
        def run(call: list[int]) -> list[Trace]:
            return self._engine.traces([rows[index] for index in call], [labels[index] for index in call])

        return self._run(rows, lrp_budget(self._engine.device), run)

    def _run(self, rows: Sequence[Row], budget: int, run: Callable[[list[int]], list[T]]) -> list[T]:
        results: dict[int, T] = {}
        for call in split_calls(rows, budget, padded=self._engine.padded):
            if self._timeout is not None and time.monotonic() - self._began > self._timeout:
                raise DeadlineExceeded(f"timeout: the work took more than {self._timeout:g} s; allow more time")
            results.update(zip(call, run(call), strict=True))
        return [results[index] for index in range(len(rows))]
