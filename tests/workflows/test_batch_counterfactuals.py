"""`counterfactual` as a batch's flag and column, and in its tables."""

import csv
import json
from pathlib import Path

import pytest

import whyword
from tests.batches import lines
from tests.service.user_code import count_good
from whyword import workflows
from whyword_cli.main import main

MODEL = ["--model", "python:tests.service.user_code:count_good"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_flag_fills_the_columns_and_is_part_of_the_run(capsys):
    Path("in.csv").write_text("text,counterfactual\na good film,\ngood,\na good cast,no\n")

    assert main(["batch", "in.csv", "out.csv", "--counterfactual", *MODEL]) == 0

    found, none_found, unasked = lines(Path("out.jsonl"))
    assert (found["counterfactual"]["words"], none_found["counterfactual"]) == ([1], None)
    assert "counterfactual" not in unasked
    first, second, _ = table("out.csv")
    cells = [first[f"counterfactual_{name}"] for name in ("words", "text", "prediction", "probability")]
    assert cells == ['["good"]', "a film", "LABEL_0", "0.5"]
    assert (second["counterfactual_text"], second["warnings"]) == ("", '["no_counterfactual"]')
    assert main(["batch", "in.csv", "out.csv", *MODEL]) == 2
    assert "counterfactual (was True)" in capsys.readouterr().err


def test_a_column_alone_asks_for_one():
    results = workflows.batch([{"text": "a good film", "counterfactual": True}], model=whyword.wrap(count_good))

    assert results.to_dataframe().counterfactual_text.tolist() == ["a film"]


def test_a_tables_own_column_of_edited_texts_is_passed_over(caplog):
    Path("in.csv").write_text("text,counterfactual\na good film,a bad film\nno good,yes\n")

    results = workflows.batch("in.csv", "out.csv", model=whyword.wrap(count_good))

    assert [result.counterfactual for result in results] == [None, None]
    assert "counterfactual_text" not in table("out.csv")[0]
    assert "the column counterfactual is passed over" in caplog.text


@pytest.mark.parametrize(
    "own", [{"counterfactual": 1}, {"precision": 0.9}, {"scale": "1-5"}, {"long_text": "a good film, at length"}]
)
def test_a_frames_own_column_with_a_fields_name_is_passed_over(own, caplog):
    (result,) = workflows.batch([{"text": "a good film", **own}], model=whyword.wrap(count_good))

    assert (result.counterfactual, result.settings.scale) == (None, "logit")
    assert f"the column {next(iter(own))} is passed over" in caplog.text


def test_a_slip_among_flags_fails_its_row_alone_and_the_column_is_named(caplog):
    Path("in.csv").write_text("text,counterfactual\na good film,yes\na good cast,no\na good plot,yse\n")

    asked, unasked, slip = workflows.batch("in.csv", model=whyword.wrap(count_good))

    assert (asked.counterfactual.text, unasked.counterfactual) == ("a film", None)
    assert "counterfactual" in slip.error.message
    assert "give --skip-columns counterfactual" in caplog.text


def test_a_wrong_flag_in_json_fails_its_row_alone():
    rows = [{"text": "a good film", "counterfactual": flag} for flag in ("maybe", True)]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))

    wrong, right = workflows.batch("in.jsonl", model=whyword.wrap(count_good))

    assert "counterfactual" in wrong.error.message
    assert "--skip-columns" in wrong.error.message
    assert right.counterfactual.text == "a film"


def test_a_regression_model_is_refused_before_any_row():
    model = whyword.wrap(lambda texts: [[len(text)] for text in texts], regression=True)

    with pytest.raises(whyword.InvalidInput, match="has no label to change"):
        workflows.batch(["a film"], model=model, counterfactual=True)
