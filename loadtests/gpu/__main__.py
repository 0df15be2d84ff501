"""Check and time whyword on a GPU, with no network and no data. The exit status is 0 if every part passed."""

import argparse
import dataclasses
import gc
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import whyword
from loadtests.gpu import checks, sweep, timings
from loadtests.gpu.random_models import Models, RandomModels, add_architecture_option, write_models
from loadtests.gpu.report import GpuReport
from loadtests.gpu.stock import time_stock_tools
from loadtests.timing import cpu_name
from whyword.backends.onnx import devices


@dataclasses.dataclass(frozen=True)
class Effort:
    """How large the models and batches are, and how long each timing lasts."""

    tiny: bool
    batch_items: int
    seconds_a_timing: float


FULL = Effort(tiny=False, batch_items=512, seconds_a_timing=0.5)
QUICK = Effort(tiny=True, batch_items=8, seconds_a_timing=0)

_ONLY_CHECKED = {"deberta-v2"}  # Its shape is that of no real model.
_WITH_FUSED_ATTENTION = {"xlm-roberta", "modernbert"}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m loadtests.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    add_architecture_option(parser)
    parser.add_argument("--quick", action="store_true", help="tiny models and single timings, to test this command")
    parser.add_argument("--json", type=Path, default=Path("gpu.json"), metavar="FILE", help="(default: gpu.json)")
    args = parser.parse_args(arguments)
    effort = QUICK if args.quick else FULL

    report = GpuReport(args.json)
    if report.measure("machine", partial(_describe_machine, args.device)):
        for architecture in args.architecture:
            # The stock tools are slow to start, even on a tiny model.
            with_stock = not args.quick or architecture == args.architecture[0]
            with report.section(architecture), tempfile.TemporaryDirectory() as scratch:
                _run(report, architecture, Path(scratch), args.device, effort, with_stock=with_stock)
                gc.collect()  # The next models need the GPU's memory.
    passed = report.finish()
    print(f"{'Passed' if passed else 'FAILED'}; see {args.json}")
    return 0 if passed else 1


def _run(report: GpuReport, architecture: str, scratch: Path, device: str, effort: Effort, *, with_stock: bool) -> None:
    os.environ["WHYWORD_CACHE"] = str(scratch / "cache")
    written = report.attempt("models", partial(write_models, scratch, architecture, tiny=effort.tiny))
    if written is None:
        return
    report.measure("shape", partial(dataclasses.asdict, written.shape))
    models = report.attempt("load", partial(written.load, device))
    if models is None:
        return
    _check(report, written, models)
    if architecture in _ONLY_CHECKED:
        return
    limit = effort.seconds_a_timing
    ours = report.measure("milliseconds", partial(timings.request_milliseconds, models, limit=limit))
    report.measure("items_a_second", partial(timings.items_a_second, models, items=effort.batch_items, limit=limit))
    if with_stock:
        checkpoint = written.classifier_checkpoint
        stock = report.measure("stock", partial(time_stock_tools, checkpoint, device, limit=limit, quick=effort.tiny))
        if ours and stock:
            report.measure("times_faster_than_stock", partial(_speedups, ours, stock["milliseconds"]))
    sweep_limit = limit / 4  # A sweep has many more timings.
    report.measure("budgets", partial(sweep.sweep_budgets, models, limit=sweep_limit))
    if device == "cuda" and architecture in _WITH_FUSED_ATTENTION:
        report.measure("attention_kernels", partial(sweep.sweep_attention, models["classify"], limit=sweep_limit))


def _check(report: GpuReport, written: RandomModels, models: Models) -> None:
    references = report.attempt("load on the CPU", partial(written.load, "cpu"))
    if references is None:
        return
    for case in checks.cases(written.shape.window):
        part = f"check {case.name}"
        outcomes = report.measure(part, partial(checks.check, case, models, references)) or []
        misses = [outcome for outcome in outcomes if not outcome["passed"]]
        if misses:
            errors = ", ".join(f"{miss['error']:.2g} in {miss['ran']}" for miss in misses)
            report.fail(part, f"it differs from float32 on the CPU by {errors}, relative to the values' spread")


def _speedups(ours: dict[str, float], theirs: dict[str, float]) -> dict[str, float]:
    speedups = {name: milliseconds / ours[name] for name, milliseconds in theirs.items()}
    if "shap" in theirs:
        speedups["auto against shap"] = theirs["shap"] / ours["auto"]
    return speedups


def _describe_machine(device: str) -> dict[str, Any]:
    """It raises if the device cannot be used."""
    import onnxruntime  # Only after whyword has turned its telemetry off.

    return {
        "device": dataclasses.asdict(devices.choose(device)),
        "gpus": _gpu_names() if device == "cuda" else None,
        "cpu": cpu_name(),
        "threads": devices.thread_count(),
        "whyword": whyword.__version__,
        "onnxruntime": onnxruntime.__version__,
    }


def _gpu_names() -> list[str] | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True).stdout.splitlines()


if __name__ == "__main__":
    sys.exit(main())
