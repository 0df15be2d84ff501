"""What can be seen of CUDA without a GPU: placement, arithmetic, kernels, copies and memory.

Run it under a tool that stands in for CUDA's libraries, and logs their calls to the file that `CUDA_DRY_RUN_LOG`
names, in the form that `cuda_log.py` describes. It prints JSON, and its exit status is 0 if the bounds hold.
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
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from loadtests.gpu import checks
from loadtests.gpu.calls import CALL_KINDS, CallKind
from loadtests.gpu.cuda_log import CudaLog
from loadtests.gpu.random_models import TINY, XLMR, Models, write_models
from whyword.backends.calls import ModelCall
from whyword.backends.onnx import devices

_MOST_MIB_BESIDE_WEIGHTS = 2048
_MIB = 2**20
_RANDOM_MIXES = 5
_LENGTHS_IN_A_SMALL_CALL = (24, 17, 9)


@dataclass
class OpenedSessions:
    """What the sessions that were opened have in all."""

    nodes_by_provider: Counter[str] = field(default_factory=Counter)
    weight_bytes: int = 0
    """What opening them left on the device."""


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
            _make_full_calls(kind, models, shape.window)
        log.read()

    mib_beside_weights = (log.peak_bytes - opened.weight_bytes) // _MIB
    figures = {
        "ran": [case.name for case in cases],
        "nodes": opened.nodes_by_provider,
        "tf32_products": log.tf32_products,
        "mib_of_weights": opened.weight_bytes // _MIB,
        "mib_beside_weights": mib_beside_weights,
        "a_call": events,
    }
    print(json.dumps(figures, indent=1))
    all_on_cuda = set(opened.nodes_by_provider) == {devices.CUDA.provider}
    bounds_hold = all_on_cuda and not log.tf32_products and mib_beside_weights < _MOST_MIB_BESIDE_WEIGHTS
    return 0 if bounds_hold else 1


@contextmanager
def _watching_sessions(log: CudaLog) -> Iterator[OpenedSessions]:
    import onnxruntime  # Only after whyword has turned its telemetry off.

    opened = OpenedSessions()
    open_unwatched = onnxruntime.InferenceSession

    def open_watched(graph: Any, options: Any, *arguments: Any, **keywords: Any) -> Any:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        log.read()
        held_before = log.held_bytes
        session = open_unwatched(graph, options, *arguments, **keywords)
        log.read()
        opened.weight_bytes += log.held_bytes - held_before
        is_only_inspected = options.graph_optimization_level == onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if not is_only_inspected:
            for subgraph in session.get_provider_graph_assignment_info():
                opened.nodes_by_provider[subgraph.ep_name] += len(subgraph.get_nodes())
        return session

    with mock.patch.object(onnxruntime, "InferenceSession", open_watched):
        yield opened


def _events_of_a_call(kind: CallKind, models: Models, log: CudaLog) -> Counter[str]:
    """Of the second, since the first may open a session."""
    backend = models[kind.head].head().backend
    rows = [kind.row(length) for length in _LENGTHS_IN_A_SMALL_CALL]
    kind.call(backend, rows)
    log.read()
    kind.call(backend, rows)
    return log.read()


def _make_full_calls(kind: CallKind, models: Models, window: int) -> None:
    """Fill calls as the service does, with rows in the order in which they come."""
    backend = models[kind.head].head().backend
    budget = backend.budget(kind.graph, kind.precision)
    for lengths in _mixes_of_lengths(window, row_count=budget.tokens // 2):
        row_by_length = {length: kind.row(length) for length in set(lengths)}
        call = ModelCall(budget)
        for length in lengths:
            call.add(row_by_length[length])
        kind.call(backend, call.rows)


def _mixes_of_lengths(window: int, *, row_count: int) -> list[list[int]]:
    """Rows of one length, mixes that leave the most slots of their lanes empty, and random ones."""
    over_half = window // 2 + 1
    uniform = [[length] * row_count for length in (2, 8, 9, 24, window // 4, over_half, window)]
    long_then_short = [window] + [3] * row_count
    short_then_long = [3] * 100 + [window] * row_count
    alternating = [window, over_half] * row_count
    generator = random.Random(0)
    at_random = [generator.choices(range(2, window + 1), k=row_count) for _ in range(_RANDOM_MIXES)]
    return [*uniform, long_then_short, short_then_long, alternating, *at_random]


if __name__ == "__main__":
    sys.exit(main())
