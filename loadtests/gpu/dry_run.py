"""What can be seen of CUDA without a GPU: placement, arithmetic, kernels, copies and memory.

Run it under a tool that stands in for CUDA's libraries, and logs their calls to the file that `CUDA_DRY_RUN_LOG`
names. A line of that log has a process id, a kind (kernel, call, math, alloc, free or copy) and details, between tabs.
It prints JSON, and its exit status is 0 if the bounds hold.
"""

import argparse
import json
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from loadtests.gpu import checks
from loadtests.gpu.calls import CALL_KINDS, CallKind
from loadtests.gpu.random_models import TINY, XLMR, Models, write_models
from loadtests.loaded import backend_of
from whyword.backends.calls import ModelCall
from whyword.backends.onnx import devices
from whyword.backends.onnx.backend import OnnxBackend

_MOST_MIB = 2048
_TF32_MATH_MODE = "3"
_RANDOM_MIXES = 5


class CudaLog:
    """Reads on from where it last stopped."""

    def __init__(self, file: Path) -> None:
        self._file, self._position = file, 0
        self._sizes: dict[str, int] = {}
        self.peak_bytes = self.tf32_products = 0

    @property
    def held_bytes(self) -> int:
        return sum(self._sizes.values())

    def read(self) -> Counter[str]:
        """How often each kind of event, and each direction of copy, has happened since."""
        events = Counter[str]()
        with self._file.open() as lines:
            lines.seek(self._position)
            for line in lines.readlines():
                _, kind, detail, *others = line.rstrip("\n").split("\t")
                events[f"copies from {detail}" if kind == "copy" else kind] += 1
                if kind == "alloc":
                    self._sizes[detail] = int(others[0])
                    self.peak_bytes = max(self.peak_bytes, self.held_bytes)
                elif kind == "free":
                    self._sizes.pop(detail, None)
                elif kind == "math":
                    self.tf32_products += detail == _TF32_MATH_MODE
            self._position = lines.tell()
        return events


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny models")
    shape = TINY if parser.parse_args().quick else XLMR
    if "CUDA_DRY_RUN_LOG" not in os.environ:
        parser.error("CUDA_DRY_RUN_LOG is not set; run this under the stand-in libraries")
    log = CudaLog(Path(os.environ["CUDA_DRY_RUN_LOG"]))
    devices.choose("cuda")

    with tempfile.TemporaryDirectory() as scratch, _watching_sessions(log) as opened:
        os.environ["WHYWORD_CACHE"] = str(Path(scratch, "cache"))
        models = write_models(Path(scratch), shape).load("cuda")
        cases = list(checks.cases(shape.window))
        for case in cases:
            for precision in case.precisions:
                case.ask(models, precision)
        events = {name: _events_of_a_call(kind, models, log) for name, kind in CALL_KINDS.items()}
        for kind in CALL_KINDS.values():
            _make_full_calls(kind, backend_of(models[kind.head]), shape.window)
        log.read()

    mib_beside_weights = (log.peak_bytes - opened.weight_bytes) >> 20
    figures = {
        "ran": [case.name for case in cases],
        "nodes": opened.nodes,
        "tf32_products": log.tf32_products,
        "mib_of_weights": opened.weight_bytes >> 20,
        "mib_beside_weights": mib_beside_weights,
        "a_call": events,
    }
    print(json.dumps(figures, indent=1))
    all_on_cuda = set(opened.nodes) == {devices.CUDA.provider}
    return 0 if all_on_cuda and not log.tf32_products and mib_beside_weights < _MOST_MIB else 1


class OpenedSessions:
    """Their nodes by provider, and what opening them left on the device."""

    def __init__(self) -> None:
        self.nodes = Counter[str]()
        self.weight_bytes = 0


@contextmanager
def _watching_sessions(log: CudaLog) -> Iterator[OpenedSessions]:
    import onnxruntime  # Only after `devices` has turned its telemetry off.

    opened, open_session = OpenedSessions(), onnxruntime.InferenceSession

    def open_watched(graph: Any, options: Any, *others: Any, **named: Any) -> Any:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        log.read()
        held_before = log.held_bytes
        session = open_session(graph, options, *others, **named)
        log.read()
        opened.weight_bytes += log.held_bytes - held_before
        is_only_inspected = options.graph_optimization_level == onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for part in [] if is_only_inspected else session.get_provider_graph_assignment_info():
            opened.nodes[part.ep_name] += len(part.get_nodes())
        return session

    with mock.patch.object(onnxruntime, "InferenceSession", open_watched):
        yield opened


def _events_of_a_call(kind: CallKind, models: Models, log: CudaLog) -> Counter[str]:
    """Of the second, since the first may open a session."""
    engine, rows = backend_of(models[kind.head]), kind.rows([24, 17, 9])
    kind.call(engine, rows)
    log.read()
    kind.call(engine, rows)
    return log.read()


def _make_full_calls(kind: CallKind, engine: OnnxBackend, window: int) -> None:
    """Fill calls as the service does, with rows in the order in which they come."""
    budget, generator = engine.budget(kind.graph, kind.precision), random.Random(0)
    many = budget.tokens // 2
    mixes = [[length] * many for length in (2, 8, 9, 24, window // 4, window // 2 + 1, window)]
    mixes += [[window, *[3] * many], [*[3] * 100, *[window] * many], [window, window // 2 + 1] * many]
    mixes += [generator.choices(range(2, window + 1), k=many) for _ in range(_RANDOM_MIXES)]
    for lengths in mixes:
        rows_by_length = dict(zip(set(lengths), kind.rows(list(set(lengths))), strict=True))
        call = ModelCall(budget)
        for length in lengths:
            call.add(rows_by_length[length])
        kind.call(engine, call.rows)


if __name__ == "__main__":
    sys.exit(main())
