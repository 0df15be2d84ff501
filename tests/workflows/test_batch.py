import csv
import json
import re
import resource
import shutil

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from tests.batches import assert_same, count_lines, lines, running, wait_for_lines, write_rows
from whyword.data.journal import claim
from whyword.data.tables import writing
from whyword.workflows.batches import BatchItems
from whyword.workflows.explaining import explain_items
from whyword_cli.main import main

TEXT = "En varm, sjov film."


@pytest.fixture
def batch(tmp_path, checkpoints, monkeypatch):
    """Runs the command in a scratch folder, and returns its status."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: main(["batch", "--model", str(checkpoints()), "--method", "lrp", *map(str, arguments)])


@pytest.fixture
def rows(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", 20)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.jsonl"


def snapshot(folder):
    files = [path for path in folder.iterdir() if path.suffix != ".lock"]
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_a_line_is_the_explanation_with_its_rows_tags(batch, tmp_path, output, model):
    request = {"text": TEXT, "method": "lime", "samples": 20, "rationale": {"span": ["varm"]}}
    tags = {"id": 7, "language": "da", "gold": "positive"}
    (tmp_path / "in.jsonl").write_text(json.dumps(tags | request) + '\n"dull\\u2028film"\n')

    assert batch("in.jsonl", output) == 0

    first, second = map(json.loads, output.read_text(encoding="utf-8").splitlines())
    assert first == tags | model.explain(**request).model_dump(mode="json")
    assert (second["id"], second["text"], second["method"]) == (None, "dull\u2028film", "lrp")


@pytest.mark.parametrize(
    ("row", "code", "cause"),
    [
        ('{"id": 2, "text": " "}', "blank_text", "text"),
        ('{"id": 2, "text": "a", "methd": "lime"}', "invalid_input", "did you mean method?"),
        ('{"id": 2, "text": "a", "rbo_p": NaN}', "invalid_input", "rbo_p"),
        ('{"id": 2, "text": "\\ud800"}', "invalid_input", "surrogate"),
        ('{"id": 2, "text": "a", "gold": ["\\ud800"]}', "invalid_input", "gold"),
        ('{"id": 2, "text": "a", "language": 5}', "invalid_input", "language"),
        ('{"id": 2, "text": "a", "span": ["b"]}', "invalid_rationale", "'b' is not a word"),
        ('{"id": 2, "text": "a", "span": [0], "rationale": {}}', "invalid_input", "not both"),
        ('{"id": NaN, "text": "a"}', "invalid_input", "id: must be"),
        ('{"text": "a"', "invalid_row", "not JSON"),
    ],
)
def test_a_bad_row_has_its_error_on_its_line(batch, tmp_path, output, capsys, row, code, cause):
    (tmp_path / "in.jsonl").write_text(f'"first"\n\n{row}\n"last"\n')

    assert batch("in.jsonl", output) == 1

    first, bad, last = lines(output)
    assert (first["text"], last["text"]) == ("first", "last")
    assert list(bad) == ["id", "language", "gold", "error"]
    assert (bad["id"], bad["error"]["code"]) == (2 if '"id": 2' in row else None, code)
    assert bad["error"]["message"].startswith("in.jsonl, line 3: ")
    assert cause in bad["error"]["message"]
    assert "1 of them failed" in capsys.readouterr().err


def test_cells_hold_rationales_words_and_numbers(batch, tmp_path, output):
    (tmp_path / "in.csv").write_text(
        "Review;Label;Span;Rank;Words;RBO p;Faithfulness;Rationale;Note\n"
        f"{TEXT}; Positive ;varm|sjov;sjov|varm;;0,5;TRUE;;x\n"
        f"{TEXT};;;[[1, 2], 0];En|varm,|sjov|film.\n"
        f'{TEXT};;;;;;;{{"span": [4]}}\n'
    )

    assert batch("in.csv", output, "--text-column", "review", "--gold-column", "label") == 0

    first, second, third = lines(output)
    assert (first["gold"], first["settings"]["rbo_p"], "faithfulness" in first) == ("positive", 0.5, True)
    assert first["rationale"] == {"span": [1, 3], "rank": [[3], [1]]}
    assert (second["rationale"]["rank"], len(second["words"])) == ([[1, 2], [0]], 4)
    assert third["rationale"]["span"] == [4]


def test_parquet_holds_lists_as_they_are(batch, tmp_path, output):
    rows = [{"id": 1, "text": TEXT, "rationale": {"span": ["sjov"]}}, {"id": 2, "text": TEXT, "rationale": None}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "in.parquet")

    assert batch("in.parquet", output) == 0

    assert [line["rationale"] for line in lines(output)] == [{"span": [3], "rank": None}, None]


def test_unknown_keys_can_be_skipped(batch, tmp_path, output):
    (tmp_path / "in.jsonl").write_text('{"text": "good", "source": "web"}\n')

    assert batch("in.jsonl", output, "--skip-columns", "source") == 0


def test_a_finished_batch_is_left_alone(batch, tmp_path):
    (tmp_path / "in.txt").write_text("good\nbad\n")
    batch("in.txt", "out.csv")
    before = snapshot(tmp_path)

    assert batch("in.txt", "out.csv", "--seed", "0") == 0

    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_torn_output_is_resumed(batch, rows, output, tmp_path, share):
    batch(rows, output)
    whole = shutil.copy(output, tmp_path / "whole")
    output.write_bytes(output.read_bytes()[: int(share * output.stat().st_size)])

    assert batch(rows, output) == 1

    assert_same(output, whole)


def test_killed_three_times_it_gives_the_rows_of_an_undisturbed_run(batch, tmp_path, output, checkpoints):
    rows = write_rows(tmp_path / "rows.jsonl", 800)
    batch(rows, "whole.jsonl")

    for _ in range(3):
        before = count_lines(output)
        with running(rows, output, "--model", checkpoints(), "--method", "lrp") as process:
            wait_for_lines(process, output, before + 30)
        assert count_lines(output) < 800
    kept = output.read_bytes().rpartition(b"\n")[0]
    batch(rows, output)

    assert output.read_bytes().startswith(kept)
    assert_same(output, tmp_path / "whole.jsonl")


def test_a_full_disk_stops_the_run_and_loses_nothing(batch, rows, output, tmp_path, checkpoints):
    batch(rows, "whole.jsonl")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    with running(rows, output, "--model", checkpoints(), "--method", "lrp", preexec_fn=limit) as process:
        assert process.stderr.read().endswith("[storage_error]\n")
    batch(rows, output)

    assert_same(output, tmp_path / "whole.jsonl")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("input", "the input's content"),
        ("weights", "the model (was xlm-roberta with fingerprint"),
        ("--method shap", "method (was lrp)"),
        ("--seed 1", "seed (was 0)"),
        ("--skip-columns rationale", "skip (was the default)"),
        ("deleted line", "line 2: it is not the result of that row"),
        ("damaged line", "line 2: it is no result"),
        ("newer record", "a newer whyword"),
        ("no record", "is in the way"),
    ],
)
def test_it_refuses_to_resume_after_a_change(batch, rows, output, tmp_path, checkpoints, capsys, change, cause):
    batch(rows, output)
    written, record = output.read_bytes().splitlines(keepends=True)[:4], tmp_path / "out.jsonl.run"
    flags = change.split() if change.startswith("--") else []
    match change:
        case "input":
            rows.write_text(rows.read_text().replace("warm", "cold"))
        case "weights":
            flags = ["--model", checkpoints(initializer_range=0.1)]
        case "deleted line":
            del written[1]
        case "damaged line":
            written[1] = b"\0\0\0\n"
        case "newer record":
            record.write_text(record.read_text().replace('"format": 2', '"format": 99'))
        case "no record":
            record.unlink()
    output.write_bytes(b"".join(written))
    before = snapshot(tmp_path)

    assert batch(rows, output, *flags) == 2

    assert cause in capsys.readouterr().err
    assert snapshot(tmp_path) == before


def test_an_input_that_changes_during_the_run_stops_it(rows, output, model):
    def explain_and_edit(requests):
        for done, result in enumerate(model.explain_many(requests)):
            if done == 2:
                rows.write_text('"other"\n' * 20)
            yield result

    with pytest.raises(whyword.InvalidInput, match="changed during the run"):
        explain_items(BatchItems(rows, method="lrp"), output, explain_and_edit, model.info())

    assert count_lines(output) == 2


def test_results_of_other_weights_are_not_mixed_in(rows, output, model):
    expected = model.info().model_copy(update={"fingerprint": "before"})

    with pytest.raises(whyword.InvalidInput, match="changed during the batch"):
        explain_items(BatchItems(rows, method="lrp"), output, model.explain_many, expected)

    assert count_lines(output) == 0


def test_a_second_run_on_one_output_is_refused(rows, output, checkpoints):
    with claim(output), running(rows, output, "--model", checkpoints()) as second:
        assert second.stderr.read().endswith("[output_in_use]\n")
        assert second.wait() == 2

    assert not output.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.csv out.jsonl", "cannot read missing.csv"),
        ("mine.csv out.jsonl", "holds no rows"),
        ("rows.jsonl rows.jsonl", "is the input"),
        ("rows.jsonl rows.csv", "is the input"),
        ("rows.jsonl mine.csv", "is in the way"),
        ("rows.jsonl .", "is a folder"),
        ("rows.jsonl out.xlsx", ".jsonl, .csv or .parquet"),
        ("rows.jsonl out.jsonl --samples 1", "samples"),
        ("rows.jsonl out.jsonl --label neutral", "has no 'neutral'"),
        ("rows.jsonl out.jsonl --ray auto --url http://127.0.0.1:1", "not both"),
        ("rows.jsonl out.jsonl --ray local", "a Ray address is"),
    ],
)
def test_wrong_use_is_refused_and_writes_nothing(batch, rows, tmp_path, capsys, arguments, cause):
    (tmp_path / "mine.csv").write_text("text\n")
    before = snapshot(tmp_path)

    assert batch(*arguments.split()) == 2

    assert cause in capsys.readouterr().err
    assert snapshot(tmp_path) == before


def test_csv_and_parquet_hold_the_same_results(batch, tmp_path, output):
    rows = [{"id": "@x", "text": "=1+1 varm", "span": ["varm"]}, {"id": 2, "text": ""}]
    (tmp_path / "in.json").write_text(json.dumps(rows))

    assert [batch("in.json", name) for name in ("out.csv", "out.parquet")] == [1, 1]

    line = lines(output)[0]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        good, bad = csv.DictReader(file)
    exact, failed = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert (good["id"], good["text"], exact["text"]) == ("'@x", "'=1+1 varm", "=1+1 varm")
    assert json.loads(good["scores"]) == exact["scores"] == [word["score"] for word in line["words"]]
    assert float(good["roc_auc"]) == exact["roc_auc"] == line["agreement"]["roc_auc"]
    assert exact["top_words"][0] == next(word["text"] for word in line["words"] if word["rank"] == 1)
    assert bad["error_code"] == failed["error_code"] == "blank_text"


@given(st.text(st.sampled_from('=+-@ ;,"\t\r\na')))
def test_no_text_becomes_a_formula_under_any_separator(text):
    for cell in writing.csv_cell(text), writing.csv_cell([text]):
        assert not any(re.match(r'\s*"*[=+@-]', part) for part in re.split(r"[;\t\r\n]", cell))
    assert writing.csv_cell(text).replace("'", "") == text
    assert json.loads(writing.csv_cell([text])) == [text]


def test_a_terminal_gets_a_progress_bar(batch, rows, output, capsys, monkeypatch):
    batch(rows, "logged.jsonl")
    assert "20/20" not in capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)

    batch(rows, output)

    assert re.search("20/20.*5 failed", capsys.readouterr().err)
