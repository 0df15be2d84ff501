"""The real CUDA provider, against stand-ins for CUDA's libraries. docs/gpu.md says what that can show."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOL = Path(os.environ.get("WHYWORD_TEST_CUDA_DRY_RUN", "no-tool")).resolve()

pytestmark = pytest.mark.skipif(not TOOL.is_file(), reason="set WHYWORD_TEST_CUDA_DRY_RUN to cuda_dry_run.py")


def dry_run(flags, *arguments):
    """Run Python with the arguments. The tool's summary of kernels is in `stderr`."""
    command = [sys.executable, TOOL, *flags, "--", sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=300)


@pytest.mark.parametrize("sm", ["80", "90"])
def test_every_architecture_verb_and_method_runs_on_cuda_alone_and_without_tf32(sm):
    finished = dry_run(["--sm", sm], "-m", "loadtests.gpu.dry_run", "--quick")

    assert finished.returncode == 0, finished.stderr
    by_architecture = json.loads(finished.stdout)
    assert list(by_architecture) == ["xlm-roberta", "modernbert", "deberta-v3", "deberta-v2"]
    assert all(list(figures["nodes"]) == ["CUDAExecutionProvider"] for figures in by_architecture.values())
    predictions = [figures["a_call"]["forward"] for figures in by_architecture.values()]
    assert [call["copies from host to device"] for call in predictions] == [6, 12, 8, 9]
    assert [call["copies from device to host"] for call in predictions] == [1, 1, 1, 1]
    assert "flash_fwd_kernel" in finished.stderr
    assert "Bad launch shapes: 0" in finished.stderr
    for unwanted in ("TF32", "attention_kernel_batched_impl", "cudnnBackend"):
        assert unwanted not in finished.stderr


def test_without_cudnn_cuda_is_refused_and_auto_takes_the_cpu(checkpoints):
    script = (
        "import sys, whyword\n"
        "print(whyword.load(sys.argv[1]).explain('good film', method='lrp').provenance.device)\n"
        "try: whyword.load(sys.argv[1], device='cuda')\n"
        "except whyword.Error as error: print(error.code, error.message)"
    )

    fallen_back, refusal = dry_run(["--no-cudnn"], "-c", script, checkpoints()).stdout.splitlines()[:2]

    assert fallen_back == "cpu"
    assert refusal.startswith("device_unavailable")
    assert "cuDNN" in refusal


def test_the_gpu_command_runs_to_its_end_and_fails_on_the_zeros_that_it_gets(tmp_path):
    arguments = ["--quick", "--architecture", "modernbert", "--json", tmp_path / "gpu.json"]

    finished = dry_run([], "-m", "loadtests.gpu", *arguments)

    report = json.loads((tmp_path / "gpu.json").read_text())
    assert (finished.returncode, report["passed"], report["running"]) == (1, False, None)
    assert set(report["failures"]) == {part for part in report["results"] if ": check " in part}
    assert all("differs from float32" in cause for cause in report["failures"].values())
    assert set(report["results"]["modernbert: attention_kernels"]) == {"flash", "memory_efficient", "plain"}
    assert "Bad launch shapes: 0" in finished.stderr
