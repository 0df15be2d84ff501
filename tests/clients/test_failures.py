"""Whatever goes wrong, a command ends with one line that names the cause, and with the right exit status."""

import errno
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import peft
import pytest
import torch

import whyword
from tests import tiny
from whyword_cli.main import main

SAMPLES = Path(__file__).parents[1] / "formats" / "1"
PREDICT = ["predict", "A good film.", "--device", "cpu", "--model"]
LONG = "x" * 300


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))


@pytest.fixture
def fails(capsys):
    def fails(command, status, cause):
        capsys.readouterr()
        assert main([str(argument) for argument in command]) == status
        last_line = capsys.readouterr().err.splitlines()[-1]
        assert last_line.startswith("whyword: ")
        assert cause in last_line

    return fails


def shell(arguments, redirect, **options):
    command = ["sh", "-c", f'exec "$@" {redirect}', "sh", sys.executable, "-m", "whyword_cli", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def with_a_full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("arguments", [[*PREDICT, "bundle"], [*PREDICT, "bundle", "--json"]], ids=["table", "json"])
def test_standard_output_on_a_full_disk(arguments):
    done = shell(arguments, ">output", preexec_fn=with_a_full_disk, env=os.environ | {"WHYWORD_THREADS": "1"})

    assert done.returncode == 1
    assert done.stderr.endswith(f"whyword: cannot write the output: {os.strerror(errno.EFBIG)} [storage_error]\n")
    assert "Traceback" not in done.stderr


def test_a_result_that_a_closed_standard_output_loses_is_a_failure():
    done = shell([*PREDICT, "bundle"], ">&-")

    assert done.returncode == 1
    assert done.stderr == f"whyword: cannot write the output: {os.strerror(errno.EBADF)} [storage_error]\n"


def test_a_command_that_prints_no_result_needs_no_standard_streams():
    done = shell(["forward", "sheets", "results.jsonl", "study", "--show", "model"], "<&- >&- 2>&-")

    assert (done.returncode, Path("study/key.json").is_file()) == (0, True)


@pytest.mark.parametrize("redirect", ["2>&-", "2>errors"])
def test_wrong_use_keeps_its_status_when_standard_error_is_closed_or_full(redirect):
    done = shell(["explain", "good", "--rationale", "{"], redirect, preexec_fn=with_a_full_disk)

    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize(
    ("name", "cause"),
    [(LONG, "too long"), ("a\0b", "null byte"), ("loop", "symbolic links"), ("recipe.toml/x", "Not a directory")],
    ids=["long", "nul", "loop", "below a file"],
)
@pytest.mark.parametrize(
    "command",
    [
        "batch NAME out.jsonl --model bundle",
        "batch batch/texts.jsonl NAME --model bundle",
        "audit results.jsonl NAME",
        "audit results.jsonl --html NAME",
        "train training/examples.jsonl NAME",
        "experiment NAME",
    ],
)
def test_a_name_that_no_file_can_have(fails, command, name, cause):
    Path("loop").symlink_to("loop")

    fails([name if argument == "NAME" else argument for argument in command.split()], 2, cause)


def test_a_folder_in_the_place_of_a_file(fails):
    fails(["audit", "results.jsonl", "--json", "batch"], 2, "batch is a folder")
    fails(["experiment", "batch"], 2, "Is a directory")


def test_an_output_that_may_not_be_written_is_refused_before_the_work(fails, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "evaluation.json")  # Root may do anything.

    fails(["evaluate", "missing.jsonl", "--json", "evaluation/evaluation.json"], 1, "no permission")


@pytest.mark.parametrize(("name", "cause"), [("~nouser/model", "~nouser is unknown"), (f"./{LONG}", "too long")])
def test_a_model_whose_name_cannot_be_looked_up(fails, name, cause):
    fails([*PREDICT, name], 2, cause)
    with pytest.raises(whyword.ModelNotFound, match=cause):
        whyword.load(name, device="cpu")


@pytest.mark.parametrize("variable", ["WHYWORD_CACHE", "WHYWORD_DATA"])
def test_a_setting_under_an_unknown_home(fails, monkeypatch, variable):
    monkeypatch.setenv(variable, "~nouser/whyword")

    fails([*PREDICT, "bundle"], 2, variable)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": ["bad", "fair", "good"]}, "2 outputs, and there are 3 labels"),
        ({"labels": ["same", "same"]}, "distinct"),
        ({"labels": [], "head": "choice"}, "2 outputs"),
        ({"labels": [], "head": "mask"}, "mask_id"),
        ({"labels": [], "head": "mask", "mask_id": 4}, "the head mask"),
        ({"layout": "padded"}, "the layout padded"),
        ({"window": 0}, "window"),
        ({"window": 500}, "cannot run"),
    ],
)
def test_a_manifest_that_does_not_fit_its_bundle(fails, changes, cause):
    tiny.edit(Path("bundle/whyword.json"), **changes)

    fails(["predict", "good film " * 100, "--model", "bundle"], 2, cause)


@pytest.mark.parametrize(("source", "target"), [("model.onnx", "lrp.onnx"), ("lrp.onnx", "model.onnx")])
def test_a_graph_in_the_place_of_another(fails, source, target):
    shutil.copy(Path("bundle", source), Path("bundle", target))

    fails(["explain", "good", "--model", "bundle", "--method", "lrp"], 2, f"{target} is another graph")


@pytest.mark.parametrize("name", ["whyword.json", "calibrator.json"])
def test_settings_that_nest_too_deeply(fails, name):
    Path("bundle", name).write_text("[" * 100_000)

    fails([*PREDICT, "bundle"], 2, f"{name} is not JSON")


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("base/config.json", "architectures", 1),
        ("base/tokenizer_config.json", "model_max_length", "long"),
        ("adapter/adapter_config.json", "base_model_name_or_path", ["base"]),
        ("adapter/adapter_config.json", "target_modules", "("),
    ],
)
def test_a_checkpoints_setting_of_the_wrong_type(fails, checkpoints, file, key, value):
    base = shutil.copytree(checkpoints(), Path("base").resolve())
    tiny.adapter(Path("adapter"), base, peft.LoraConfig(task_type="SEQ_CLS"))
    tiny.edit(Path(file), **{key: value})

    fails([*PREDICT, "adapter"], 2, f"{Path(file).name}: {key}")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("batch/texts.jsonl", r"a\u0000b", "test.data: must not be empty or hold a NUL"),
        ("training/examples.jsonl", "training/**.jsonl", "the recipe names"),
        ("training/examples.jsonl", LONG, "too long"),
        ("[0, 1]", "[" * 5000, "not TOML"),
    ],
    ids=["nul", "pattern", "long", "deep"],
)
def test_a_malformed_recipe(fails, old, new, cause):
    recipe = Path("recipe.toml")
    recipe.write_text(recipe.read_text().replace(old, new))

    fails(["experiment", recipe], 2, cause)


def test_a_damaged_training_run_or_base(fails, checkpoints):
    base = shutil.copytree(checkpoints("bert"), Path("base"))
    command = ["train", "training/examples.jsonl", "run", "--base", base]
    assert main([str(argument) for argument in command]) == 0

    tiny.edit(Path("run/training.json"), finished=False)
    Path("run/training-state.pt").write_bytes(b"PK")
    fails(command, 2, "cannot resume from run/training-state.pt")
    (base / "tokenizer.json").write_text("{}")
    fails(command, 2, "transformers cannot load")
    tiny.edit(Path("run/training.json"), base=...)
    fails(command, 2, "training.json is damaged: base")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: bytearray(2**60), "the memory ran out"),
        (lambda: torch.empty(2**58), "the memory ran out"),
        (lambda: 1 / 0, f"unexpected ZeroDivisionError in {__file__}, line"),
    ],
    ids=["python", "torch", "unforeseen"],
)
def test_an_error_that_is_not_whywords(fails, monkeypatch, fault, cause):
    monkeypatch.setattr(whyword, "load", lambda *_, **__: fault())

    fails([*PREDICT, "bundle"], 1, cause)


def test_the_runtimes_lack_of_memory_is_not_blamed_on_the_model(fails, monkeypatch):
    def run(*_):
        raise RuntimeError("Error in execution: Non-zero status code. Status Message: std::bad_alloc")

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run)

    fails([*PREDICT, "bundle"], 1, "[out_of_memory]")
