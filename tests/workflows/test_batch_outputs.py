"""What a batch's outputs may not take the place of, and what its exit status says."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import whyword
from tests.batches import lines
from whyword.workflows.batches import BatchItems
from whyword.workflows.explaining import explain_items
from whyword_cli.main import main

QUESTION = {"id": "q", "question": {"stem": "Good?", "choices": [{"label": name, "text": name} for name in "AB"]}}


@pytest.fixture
def batch(tmp_path, checkpoints, monkeypatch):
    """Runs the command in a scratch folder, whose in.jsonl has a good and a bad row."""
    monkeypatch.chdir(tmp_path)
    Path("in.jsonl").write_text('"good"\n" "\n')
    return lambda *arguments: main(["batch", "--model", str(checkpoints()), "--method", "lrp", *map(str, arguments)])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.parquet"])
def test_a_batch_with_a_failed_row_fails_on_every_run(batch, capsys, output):
    statuses = [batch("in.jsonl", output) for _ in range(2)]
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().splitlines(keepends=True)[0])

    assert [*statuses, batch("in.jsonl", output)] == [1, 1, 1]
    assert capsys.readouterr().err.count("1 of them failed") == 3


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.run", "out.csv"])
@pytest.mark.parametrize("source", ["asked.jsonl", "highlights.jsonl"])
def test_no_output_is_a_link_to_an_input(batch, heads, capsys, link, name, source):
    Path("asked.jsonl").write_text(json.dumps(QUESTION))
    Path("highlights.jsonl").write_text('{"id": "q", "explanation": {"selected": "Good"}}')
    link(source, name)
    before = contents()

    assert batch("asked.jsonl", "out.csv", "--highlights", "highlights.jsonl", "--model", heads("choice")) == 2

    assert f"{name} is the input" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    ("make", "output", "cause"),
    [
        (lambda: Path("out.jsonl.run").write_text("notes"), "out.jsonl", "out.jsonl.run is in the way"),
        (lambda: Path("out.jsonl.run").symlink_to("first.jsonl.run"), "out.jsonl", "out.jsonl.run is in the way"),
        (lambda: Path("out.csv").symlink_to("out.jsonl"), "out.csv", "is a link to another of the batch's outputs"),
        (lambda: Path("out.csv").symlink_to("first.csv"), "out.csv", "out.csv is in the way"),
        (lambda: None, "first.jsonl.run", "results are written as"),
        (lambda: None, "later.jsonl.run", "results are written as"),
    ],
)
def test_no_output_takes_the_place_of_another_file(batch, capsys, make, output, cause):
    batch("in.jsonl", "first.csv")
    make()
    before = contents()

    assert batch("in.jsonl", output, "--seed", 1) == 2

    assert cause in capsys.readouterr().err
    assert contents() == before


def test_deleting_the_output_starts_over(batch):
    batch("in.jsonl", "out.jsonl")
    Path("out.jsonl").unlink()

    assert batch("in.jsonl", "out.jsonl", "--top-k", 2) == 1

    assert lines(Path("out.jsonl"))[0]["settings"]["top_k"] == 2


def test_no_output_becomes_a_part_of_the_input_folder(batch, capsys):
    Path("export").mkdir()
    Path("export/all.jsonl").write_text('{"text": "good film", "label": [[0, 4, "x"]]}\n')

    assert batch("export", "export/out.jsonl") == 2

    assert "would be read as a part of the input" in capsys.readouterr().err


def test_a_table_that_appears_during_the_run_is_kept_and_named(batch, model):
    def write_another(requests):
        Path("out.csv").write_text("another command's")
        return model.explain_many(requests)

    with pytest.raises(whyword.InvalidInput, match=r"out\.csv is in the way"):
        explain_items(BatchItems(Path("in.jsonl"), method="lrp"), Path("out.csv"), write_another, model.info())

    assert Path("out.csv").read_text() == "another command's"


@pytest.mark.parametrize(
    ("name", "line_count", "kept"), [("out", 2, []), ("out.csv", 3, ["out.jsonl", "out.jsonl.run"])]
)
def test_a_pipe_gets_the_results_on_every_run(batch, name, line_count, kept):
    os.mkfifo(name)
    for _ in range(2):
        writer_of_last_resort = os.open(
            name, os.O_RDWR
        )  # Without it, a batch that fails would leave the reader waiting.
        with ThreadPoolExecutor() as pool, Path(name).open("rb") as pipe:
            received = pool.submit(pipe.read)
            try:
                status = batch("in.jsonl", name)
            finally:
                os.close(writer_of_last_resort)

            assert (status, len(received.result().splitlines())) == (1, line_count)

    assert stat.S_ISFIFO(Path(name).stat().st_mode)
    assert sorted(map(str, contents())) == ["in.jsonl", *kept]


def test_an_open_descriptor_gets_the_lines_and_no_record(batch):
    with Path("log").open("wb") as log:
        assert batch("in.jsonl", f"/dev/fd/{log.fileno()}") == 1

    assert len(lines(Path("log"))) == 2
    assert sorted(map(str, contents())) == ["in.jsonl", "log"]


def test_a_csv_names_the_rows_that_excel_would_cut(batch, capsys):
    Path("long.txt").write_text("good\ngood" + " " * 40_000 + "film\n")

    assert batch("long.txt", "out.csv") == 0

    assert "Excel cuts those of more than 32,767 characters, in the rows: 3\n" in capsys.readouterr().err
