"""What can be seen of CUDA without a GPU: placement, arithmetic, kernels, copies and memory.

Run it under a tool that stands in for CUDA's libraries, and logs their calls to the file that `CUDA_DRY_RUN_LOG`
names, in the form that `cuda_log.py` describes. It prints JSON, and its exit status is 0 if the bounds hold.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict
from unittest import mock

from loadtests.gpu import checks
from loadtests.gpu.calls import CALL_KINDS, CallKind
from loadtests.gpu.cuda_log import CudaLog
from loadtests.gpu.random_models import Models, add_architecture_option, write_models
from whyword.backends.calls import ModelCall
from whyword.backends.graphs import TOKEN_COST
from whyword.backends.onnx import backend as onnx_backend
from whyword.backends.onnx import devices, runtime
from whyword.bundles.row_lengths import LONG_ROW

_MOST_MIB_BESIDE_WEIGHTS = 2048
_LONGEST_BOUNDED_ROW = 4096
"""A longer row is a call of its own in a backward graph, and takes what it takes."""
_MIB = 2**20
_RANDOM_MIXES = 5
_LENGTHS_IN_A_SMALL_CALL = (24, 17, 9)


@dataclass
class OpenedSessions:
    """What the sessions that were opened have in all."""

    nodes_by_provider: Counter[str] = field(default_factory=Counter)
    weight_bytes: int = 0
    """What opening them left on the device."""


@dataclass
class MadeCalls:
    """What the model calls did on the device."""

    last_events: Counter[str] = field(default_factory=Counter)
    needless_copies: int = 0


class Figures(TypedDict):
    """Of one architecture."""

    ran: list[str]
    nodes: Counter[str]
    """By provider, with those in branches and loops."""
    tf32_products: int
    needless_copies: int
    """Between host and device, beyond one for each input and output of a call."""
    mib_of_weights: int
    mib_beside_weights: int
    mib_after_a_row_that_fills_the_window: dict[str, int]
    """Beside the weights, after each kind of call in turn. What one has taken serves the next."""
    a_call: dict[str, Counter[str]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_architecture_option(parser)
    parser.add_argument("--quick", action="store_true", help="tiny models")
    args = parser.parse_args()
    if "CUDA_DRY_RUN_LOG" not in os.environ:
        parser.error("CUDA_DRY_RUN_LOG is not set; run this under the stand-in libraries")

    # Each has a process of its own, since the block of memory for calls never shrinks.
    by_architecture = {}
    for architecture in args.architecture:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            by_architecture[architecture] = process.submit(_dry_run, architecture, tiny=args.quick).result()
    print(json.dumps(by_architecture, indent=1))
    return 0 if all(map(_bounds_hold, by_architecture.values())) else 1


def _bounds_hold(figures: Figures) -> bool:
    all_on_cuda = set(figures["nodes"]) == {devices.CUDA.provider}
    fits = figures["mib_beside_weights"] < _MOST_MIB_BESIDE_WEIGHTS
    return all_on_cuda and fits and not figures["tf32_products"] and not figures["needless_copies"]


def _dry_run(architecture: str, *, tiny: bool) -> Figures:
    log = CudaLog(Path(os.environ["CUDA_DRY_RUN_LOG"]))
    devices.choose("cuda")
    with tempfile.TemporaryDirectory() as scratch, _watching_sessions(log) as opened, _watching_calls(log) as calls:
        os.environ["WHYWORD_CACHE"] = str(Path(scratch, "cache"))
        written = write_models(Path(scratch), architecture, tiny=tiny)
        window = written.shape.window
        models = written.load("cuda")
        cases = list(checks.cases(window))
        for case in cases:
            for precision in case.precisions:
                case.ask(models, precision)

        a_call = {}
        for name, kind in CALL_KINDS.items():
            _make_call(kind, models, _LENGTHS_IN_A_SMALL_CALL)
            a_call[name] = calls.last_events
            # Rows take the most memory just before they count as long.
            for longest in sorted({min(window, LONG_ROW), min(window, _LONGEST_BOUNDED_ROW)}):
                _make_full_calls(kind, models, longest)
        mib_beside_weights = (log.peak_bytes - opened.weight_bytes) // _MIB

        after_a_full_row = {}
        for name in sorted(CALL_KINDS, key=lambda name: TOKEN_COST[CALL_KINDS[name].graph]):
            _make_call(CALL_KINDS[name], models, [window])
            after_a_full_row[name] = (log.held_bytes - opened.weight_bytes) // _MIB

    return Figures(
        ran=[case.name for case in cases],
        nodes=opened.nodes_by_provider,
        tf32_products=log.tf32_products,
        needless_copies=calls.needless_copies,
        mib_of_weights=opened.weight_bytes // _MIB,
        mib_beside_weights=mib_beside_weights,
        mib_after_a_row_that_fills_the_window=after_a_full_row,
        a_call=a_call,
    )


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


@contextmanager
def _watching_calls(log: CudaLog) -> Iterator[MadeCalls]:
    calls = MadeCalls()

    def run_watched(session: runtime.Session, inputs: runtime.Inputs, **options: Any) -> Any:
        log.read()
        outputs = runtime.run_session(session, inputs, **options)
        events = calls.last_events = log.read()
        calls.needless_copies += max(0, events["copies from host to device"] - len(session.get_inputs()))
        calls.needless_copies += max(0, events["copies from device to host"] - len(outputs))
        return outputs

    with mock.patch.object(onnx_backend, "run_session", run_watched):
        yield calls


def _make_call(kind: CallKind, models: Models, lengths: Sequence[int]) -> None:
    kind.call(models[kind.head].head().backend, [kind.row(length) for length in lengths])


def _make_full_calls(kind: CallKind, models: Models, longest: int) -> None:
    """Fill calls as the service does, with rows in the order in which they come."""
    backend = models[kind.head].head().backend
    budget = backend.budget(kind.graph, kind.precision)
    for lengths in _mixes_of_lengths(longest, row_count=budget.tokens // 2):
        row_by_length = {length: kind.row(length) for length in set(lengths)}
        call = ModelCall(budget)
        for length in lengths:
            call.add(row_by_length[length])
        kind.call(backend, call.rows)


def _mixes_of_lengths(longest: int, *, row_count: int) -> list[list[int]]:
    """Rows of one length, mixes that leave the most slots of their lanes empty, and random ones."""
    over_half = longest // 2 + 1
    uniform = [[length] * row_count for length in (2, 8, 9, 24, longest // 4, over_half, longest)]
    long_then_short = [longest] + [3] * row_count
    short_then_long = [3] * 100 + [longest] * row_count
    alternating = [longest, over_half] * row_count
    generator = random.Random(0)
    at_random = [generator.choices(range(2, longest + 1), k=row_count) for _ in range(_RANDOM_MIXES)]
    return [*uniform, long_then_short, short_then_long, alternating, *at_random]


if __name__ == "__main__":
    sys.exit(main())
