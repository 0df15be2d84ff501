"""Clocks for the benchmarks."""

import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import whyword
from whyword.backends.onnx.packing import Row

_INTEGER_EXTENSIONS = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


def cpu_name() -> str:
    """On Linux, with the extensions on which the speed of int8 depends."""
    description = Path("/proc/cpuinfo")
    if not description.exists():
        return platform.processor() or platform.machine()
    lines = (line.partition(":") for line in description.read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # A virtual machine may name no more than the brand.
        name += f", family {fields['cpu family']}, model {fields['model']}"
    flags = fields.get("flags", fields.get("Features", "")).split()
    return f"{name} ({', '.join(extension for extension in _INTEGER_EXTENSIONS if extension in flags)})"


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
