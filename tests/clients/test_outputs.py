"""No output destroys anything, and every kind of target is written as its owner would expect."""

import json
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import whyword
from tests import tiny
from tests.results import write
from whyword.data.files import replacing, write_text
from whyword.evaluation.calibrator import Calibrator
from whyword_cli.main import main

SAMPLES = Path(__file__).parents[1] / "formats" / "1"
AUDIT = ["audit", "batch/finished.jsonl"]
EVALUATE = ["evaluate", "evaluation/questions.jsonl", "--model", "choice-bundle"]
SCORE = ["forward", "score", "forward/key.json", "forward/answers.csv"]
MCP = ["mcp", "corpus/built/mickey_de.jsonl", "corpus/built/mickey_en.jsonl"]
WRITERS = {
    "audit.json": [*AUDIT, "--json"],
    "audit.html": [*AUDIT, "--html"],
    "evaluation/evaluation.json": [*EVALUATE, "--json"],
    "evaluation/predictions.jsonl": [*EVALUATE, "--predictions"],
    "forward/score.json": [*SCORE, "--json"],
    "mcp.jsonl": [*MCP, "--output"],
}
"""Each command, by the file that holds its earlier output."""
OTHER_FILES = [
    "batch/texts.jsonl",
    "batch/finished.jsonl",
    "batch/finished.jsonl.run",
    "batch/finished.csv",
    "choice-bundle/whyword.json",
    "choice-bundle/tokenizer.json",
    "choice-bundle/weights.bin",
    "bundle/calibrator.json",
    "evaluation/questions.jsonl",
    "forward/key.json",
    "training/run/training.json",
    "corpus/truths.txt",
    "recipe.toml",
]


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("own", WRITERS)
def test_a_command_replaces_its_own_earlier_output_and_no_other_file(own):
    for earlier, command in WRITERS.items():
        assert main([*command, earlier]) == 0
    before = contents()

    for name in [*OTHER_FILES, *WRITERS.keys() - {own}]:
        assert main([*WRITERS[own], name]) == 2, name

    assert contents() == before
    assert main([*WRITERS[own], own]) == 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["reviews.csv", "reviews.jsonl", "reviews.jsonl.run"])
def test_an_audit_spares_its_batchs_files_under_any_name(link, name):
    Path("reviews.csv").write_text("text,span\nA good film.,good\n")
    assert main(["batch", "reviews.csv", "reviews.jsonl", "--model", "bundle", "--method", "lrp"]) == 0
    link(name, "other.json")
    before = contents()

    assert [main(["audit", "reviews.jsonl", "--json", output]) for output in (name, "other.json")] == [2, 2]

    assert contents() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_data_in_a_json_file_is_not_taken_for_an_earlier_report(encoding):
    Path("export.json").write_text(json.dumps([{"text": "good"}], indent=2), encoding=encoding)

    assert main([*AUDIT, "--json", "export.json"]) == 2


def test_two_outputs_cannot_share_a_new_file():
    Path("link").symlink_to("report")

    assert main([*AUDIT, "--json", "report", "--html", "link"]) == 2


def test_the_librarys_writers_spare_other_files(model):
    explanation, calibrator = model.explain("good", method="lrp"), Calibrator.read(Path("bundle/calibrator.json"))
    before = contents()

    for save in (explanation.save_html, calibrator.write, model.save):
        for name in ("batch/finished.csv", "batch/finished.jsonl.run", "bundle/whyword.json", "batch"):
            with pytest.raises(whyword.InvalidInput):
                save(Path(name))

    assert contents() == before
    for _ in range(2):
        explanation.save_html("page")
        calibrator.write(Path("bundle/calibrator.json"))


def test_calibrating_spares_the_calibrator_of_another_model(capsys):
    data = write(Path("rows.jsonl"), [{"text": f"a good film {n}", "span": ["good"]} for n in range(40)])
    tiny.edit(shutil.copytree(Path("bundle"), Path("other")) / "calibrator.json", fingerprint="0" * 16)
    before = contents()

    assert main(["calibrate", str(data), "--model", "bundle", "--output", "other"]) == 2

    assert "belongs to another model" in capsys.readouterr().err
    assert contents() == before
    assert main(["calibrate", str(data), "--model", "other"]) == 0


@pytest.mark.parametrize("name", ["tables.md", "mcp-seed0.jsonl"])
def test_an_experiment_spares_a_project_that_happens_to_have_a_models_folder(heads, name, capsys):
    Path("models").mkdir()
    Path(name).write_text("mine\n")
    questions = '{ data = ["evaluation/questions.jsonl"] }'
    Path("choice.toml").write_text(
        f"""task = "choice"
        models = [{json.dumps(str(heads("mask", "bert")))}]
        mcp = {{ data = ["corpus/built/mickey_*.jsonl"] }}
        train = {questions}
        test.dev = {questions}"""
    )
    before = contents()

    assert main(["experiment", "choice.toml", "."]) == 2

    assert f"{name} is in the way" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_a_pipe_gets_what_a_file_would(command):
    os.mkfifo("pipe")
    assert main([*command, "file"]) == 0
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)

    with os.fdopen(reader, "rb") as pipe, ThreadPoolExecutor() as pool:
        with Path("pipe").open("wb"):  # Without a writer, the reader would see the end at once.
            received = pool.submit(pipe.read)
            status = main([*command, "pipe"])
        assert (status, received.result()) == (0, Path("file").read_bytes())

    assert Path("pipe").is_fifo()


def test_standard_output_as_an_output_is_added_to_and_holds_nothing_else():
    Path("stdout").symlink_to("/dev/fd/1")
    Path("log").write_text("earlier\n")

    with Path("log").open("a") as log:
        command = [sys.executable, "-m", "whyword_cli", *SCORE, "--json", "stdout"]
        done = subprocess.run(command, stdout=log, stderr=subprocess.PIPE, text=True, check=True)

    earlier, figures = Path("log").read_text().split("\n", 1)
    assert (earlier, json.loads(figures)["blank"]) == ("earlier", 0)
    assert "Right answers" in done.stderr


def test_a_link_is_followed_and_stays(model):
    Path("report.json").write_text("old")
    Path("empty").mkdir()
    links = {"to-file": "report.json", "to-nothing": "new/report.json", "to-folder": "empty"}
    for link, target in links.items():
        Path(link).symlink_to(target)

    assert [main([*AUDIT, "--json", link]) for link in ("to-file", "to-nothing")] == [0, 0]
    model.save("to-folder")

    assert {link: str(Path(link).readlink()) for link in links} == links
    assert json.loads(Path("report.json").read_text()) == json.loads(Path("new/report.json").read_text())
    assert whyword.load(Path("empty")).labels == model.labels


@pytest.mark.parametrize("permissions", [0o600, 0o640, 0o664])
def test_a_file_keeps_its_mode_and_is_private_while_it_is_written(permissions):
    target = Path("audit.json")
    target.chmod(permissions)

    with replacing(target) as partial:
        partial.write_text("new")
        assert not mode(partial) & 0o077 or not mode(partial.parent) & 0o077

    assert (target.read_text(), mode(target)) == ("new", permissions)


def test_an_empty_folder_keeps_its_mode_and_a_new_file_gets_the_usual_one(model):
    Path("private").mkdir(mode=0o700)
    Path("usual").touch()

    model.save("private")
    write_text(Path("new"), "text")

    assert (mode(Path("private")), mode(Path("new"))) == (0o700, mode(Path("usual")))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner_and_group():
    os.chown("audit.json", 1234, 5678)

    write_text(Path("audit.json"), "new")

    status = Path("audit.json").stat()
    assert (status.st_uid, status.st_gid) == (1234, 5678)


@pytest.mark.parametrize("flag", ["--json", "--predictions"])
def test_the_longest_name_that_a_file_can_have_is_written(flag):
    name = "x" * os.pathconf(".", "PC_NAME_MAX")

    assert main([*EVALUATE, flag, name]) == 0

    assert '"fingerprint"' in Path(name).read_text()
