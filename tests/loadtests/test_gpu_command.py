"""`python -m loadtests.gpu`, on tiny models and the CPU."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from loadtests.float16 import emulated_gpu
from loadtests.gpu import __main__ as command
from loadtests.gpu import checks, stock
from loadtests.gpu.random_checkpoints import ARCHITECTURES
from loadtests.gpu.random_models import write_models
from whyword.backends.onnx import call_inputs, cuda
from whyword.bundles.store import locate
from whyword.opening import open_bundle


def test_the_quick_run_passes_and_reports_every_part(tmp_path):
    arguments = ["-m", "loadtests.gpu", "--device", "cpu", "--quick", "--json", tmp_path / "gpu.json"]

    finished = subprocess.run([sys.executable, *arguments], capture_output=True, cwd=Path(__file__).parents[2])

    report = json.loads((tmp_path / "gpu.json").read_text())
    results = report["results"]
    assert (finished.returncode, report["passed"], report["failures"]) == (0, True, {})
    for architecture, method in itertools.product(ARCHITECTURES, ("auto", "shapley", "shap", "lime", "ig", "lrp")):
        assert results[f"{architecture}: check explain: {method}"]
    assert all(results["xlm-roberta: times_faster_than_stock"][name] > 0 for name in ("predict", "lime", "shap"))
    for architecture in ("xlm-roberta", "modernbert", "deberta-v3"):
        assert results[f"{architecture}: items_a_second"]["lrp"] > 0
        assert len({call["tokens"] for call in results[f"{architecture}: budgets"]["forward"]}) > 4


@pytest.mark.parametrize(
    ("architecture", "rows_apart"), [*((name, True) for name in ARCHITECTURES), ("xlm-roberta", False)]
)
def test_the_checks_pass_float16_and_catch_rows_that_attend_to_each_other(
    tmp_path, monkeypatch, architecture, rows_apart
):
    written = write_models(tmp_path, architecture, tiny=True)
    pack = call_inputs.pack_without_lanes

    def pack_as_one_row(rows):
        inputs = pack(rows)
        tokens = inputs["bounds"][-1]
        return inputs | {"bounds": inputs["bounds"][[0, -1]], "offsets": np.arange(tokens, dtype=np.int32)[None]}

    if not rows_apart:
        monkeypatch.setattr(call_inputs, "pack_without_lanes", pack_as_one_row)
    cases = [case for case in checks.cases(written.shape.window) if case.name in ("predict", "choose", "probe")]
    references = written.load("cpu")

    with emulated_gpu() as gpu:
        models = {head: open_bundle(locate(bundle), gpu) for head, bundle in written.bundles.items()}
        outcomes = [outcome for case in cases for outcome in checks.check(case, models, references)]

    assert [(outcome["ran"], outcome["passed"]) for outcome in outcomes] == [("float16", rows_apart)] * 3


def test_a_part_that_fails_is_reported_and_the_others_still_run(monkeypatch, tmp_path):
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path))  # The command changes it.
    monkeypatch.setattr(checks, "cases", lambda _: [checks.Case("faulty", lambda *_: 1 / 0)])
    monkeypatch.setattr(command.timings, "request_milliseconds", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(stock, "find_spec", lambda _: None)
    arguments = ["--device", "cpu", "--quick", "--architecture", "deberta-v3"]

    status = command.main([*arguments, "--json", str(tmp_path / "gpu.json")])

    report = json.loads((tmp_path / "gpu.json").read_text())
    assert (status, report["passed"]) == (1, False)
    assert list(report["failures"]) == ["deberta-v3: check faulty", "deberta-v3: milliseconds"]
    assert report["results"]["deberta-v3: stock"]["skipped"] == {"all": "not installed: torch, transformers"}
    assert report["results"]["deberta-v3: budgets"]["lrp"]


def test_without_a_gpu_the_command_fails_and_its_file_says_why(monkeypatch, tmp_path):
    monkeypatch.setattr(cuda, "start", lambda _: "no NVIDIA driver is installed")

    status = command.main(["--json", str(tmp_path / "gpu.json")])

    assert status == 1
    assert "no NVIDIA driver" in json.loads((tmp_path / "gpu.json").read_text())["failures"]["machine"]
