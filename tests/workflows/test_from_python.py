"""The workflows on lists and frames, and on wrapped models."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas
import pyarrow
import pytest

import whyword
from tests.batches import lines
from tests.workflows.reviews import count_cues, lexicon, pipeline, reviews
from whyword import workflows
from whyword.evaluation.audit import audit
from whyword_cli.main import main
from whyword_client import AsyncClient, Client

PIPELINE = "python:tests.workflows.reviews:pipeline"
FRAME = reviews(24)
MANUAL = Path(__file__).parents[2] / "docs" / "workflows.md"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHYWORD_DATA", str(tmp_path / "data"))


def counting(calls, stop_after=None):
    """The lexicon, which notes its texts and may be interrupted."""

    def classify(texts):
        if stop_after is not None and len(calls) >= stop_after:
            raise KeyboardInterrupt
        calls.append(texts)
        return count_cues(texts)

    return whyword.wrap(classify, labels=lexicon.labels, fingerprint="v1")


@pytest.mark.parametrize(
    "as_data",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("id"),
        lambda frame: frame.to_dict("records"),
        lambda frame: {name: frame[name].to_numpy() for name in frame},
        pyarrow.Table.from_pandas,
        lambda frame: frame.assign(span=frame.span.map(np.array), notes="mine", text_pair=""),
    ],
    ids=["frame", "index", "dicts", "columns", "arrow", "arrays and a column of one's own"],
)
def test_data_in_memory_gives_what_the_command_gives_for_a_file(as_data, tmp_path):
    FRAME.to_csv("reviews.csv", index=False)
    assert main(["batch", "reviews.csv", "command.jsonl", "--model", PIPELINE]) == 0

    results = workflows.batch(as_data(FRAME), model=PIPELINE)

    expected = [line | {"id": int(line["id"])} for line in lines(tmp_path / "command.jsonl")]
    assert list(results.journal.lines()) == expected
    assert [result.gold for result in results] == list(FRAME.label.astype(str))


def test_a_list_of_texts_gives_the_models_own_explanations_and_writes_nothing(tmp_path):
    results = workflows.batch(["a good film", " ", None, "dull plot"], model=lexicon, method="shap", top_k=1)

    assert results[0].words == lexicon.explain("a good film", method="shap").words
    assert isinstance(results[1], whyword.Failure)
    assert (len(results), results.failed, results[-1].prediction.label) == (4, 2, "negative")
    assert str(results).startswith("4 rows by lexicon, in memory\n2 of them failed. The first: the data, row 1: text:")
    frame = results.to_dataframe()
    assert list(frame.top_words.dropna()) == [["good"], ["dull"]]
    assert list(frame.error_code.dropna()) == ["blank_text", "invalid_input"]
    assert list(tmp_path.iterdir()) == []


def test_columns_are_named_and_labels_renamed_as_with_the_flags():
    frame = pandas.DataFrame({"Review": ["good", "bad", "a film"], "stars": [5, 1, np.nan], "text": "not this"})

    results = workflows.batch(
        frame, model=lexicon, text_column="review", gold_column="stars", gold_map={5: "positive", 1: "negative"}
    )

    assert [(row.text, row.gold) for row in results] == [("good", "positive"), ("bad", "negative"), ("a film", None)]


@pytest.mark.parametrize(("workflow", "calls_before"), [(workflows.batch, 20), (workflows.predict, 4)])
def test_an_interrupted_frame_resumes_and_another_is_refused(workflow, calls_before):
    frame = reviews(300) if workflow is workflows.predict else FRAME
    frame = frame.assign(text=frame.text + " " + frame.id.astype(str))
    with pytest.raises(KeyboardInterrupt):
        workflow(frame, "out.jsonl", model=counting([], stop_after=calls_before))
    calls = []

    results = workflow(frame.assign(mine=1), "out.jsonl", model=counting(calls))

    assert 0 < results.earlier < len(frame)
    assert frame.text[0] not in [text for texts in calls for text in texts]
    assert list(results) == list(workflow(frame, model=counting([])))
    with pytest.raises(whyword.InvalidInput, match="the input's content"):
        workflow(frame.assign(label=1 - frame.label), "out.jsonl", model=counting([]))


def test_results_in_memory_are_audited_as_their_file_is():
    in_a_file = workflows.batch(FRAME, "out.jsonl", model=lexicon)

    in_memory = workflows.batch(FRAME, model=lexicon)

    assert in_memory.audit() == in_a_file.audit() == audit(in_a_file.path)
    english = FRAME[FRAME.language == "en"]
    assert in_memory.audit().groups[0].accuracy.mean == np.mean(count_cues(english.text).argmax(1) == english.label)
    assert in_memory.audit(against=in_a_file).gate.passed


@pytest.mark.parametrize("model", [lexicon, whyword.wrap(pipeline)], ids=["function", "pipeline"])
def test_a_wrapped_model_is_calibrated_in_memory(model, tmp_path):
    calibration = workflows.calibrate(reviews(40), model=model)

    assert (calibration.method, calibration.total, calibration.path) == ("auto", 40, None)
    assert list(calibration.to_dataframe().language) == ["en", "da"]
    assert calibration.measures["da"].roc_auc > 0.95
    assert "highlight, ROC AUC" in str(calibration)
    assert list(tmp_path.iterdir()) == []


def test_an_installed_calibrator_serves_the_model_when_it_is_wrapped_again():
    workflows.calibrate(reviews(40), model=whyword.wrap(pipeline), install=True)

    words = whyword.wrap(pipeline).explain("the plot is very boring").words

    assert [word.highlight > 0.5 for word in words] == [False, False, False, False, True]


def test_a_client_gives_the_rows_of_the_local_model(server, model):
    texts = ["good film", " ", "en dårlig film"]

    with Client(server.url) as client:
        served = workflows.batch(texts, model=client, method="lrp").to_dataframe()
        assert workflows.batch(texts, model=client, served_model="bert", method="lrp")[0].provenance.model == "bert"
        with pytest.raises(whyword.InvalidInput, match="give its name or a Model"):
            workflows.calibrate(FRAME, model=client)

    local = workflows.batch(texts, model=model, method="lrp").to_dataframe()
    assert served.scores[2] == pytest.approx(local.scores[2], abs=1e-4)
    assert served.error_message[1] == local.error_message[1]


@pytest.mark.parametrize(
    ("data", "keywords", "cause"),
    [
        ([], {}, "holds no rows"),
        ({"good", "bad"}, {}, "a set has no order"),
        (7, {}, "must be a path, a list or a data frame"),
        ({"text": "good"}, {}, "put a single row in a list"),
        (FRAME.rename(columns={"text": "review"}), {}, "no column is called 'text'"),
        (FRAME[["text", "text"]], {}, "two columns have the same name"),
        ("a good film", {}, "cannot read a good film"),
        (FRAME, {"topk": 3}, "did you mean top_k"),
        (FRAME, {"sheet": "one"}, "are for files"),
        (FRAME, {"method": "lrp"}, "lexicon has no lrp"),
        (FRAME, {"model": pipeline}, "call whyword.wrap"),
        (FRAME, {"model": AsyncClient()}, "not an AsyncClient"),
        (FRAME, {"served_model": "bert"}, "give a Client"),
        (FRAME, {"ray": "auto"}, "each Ray node loads the model itself"),
    ],
)
def test_wrong_use_is_refused_with_its_cause(data, keywords, cause):
    with pytest.raises(whyword.InvalidInput, match=cause):
        workflows.batch(data, **{"model": lexicon, **keywords})


def test_no_bar_is_drawn_without_progress(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)

    workflows.predict(["good"], model=lexicon, progress=False)
    assert capsys.readouterr().err == ""
    workflows.predict(["good"], model=lexicon)
    assert "1/1" in capsys.readouterr().err


MODULE_WITH_A_METHOD = """
import numpy as np, whyword
from tests.workflows.reviews import lexicon

def leave_one_out(text, *, samples, seed):
    words = len(text.words)
    values = text(np.vstack([np.ones(words, bool), ~np.eye(words, dtype=bool)]))
    return whyword.Attribution(values[0] - values[1:], 0.0)

whyword.register_method("LeaveOneOut", leave_one_out)
"""


def test_a_method_that_the_models_module_registers_runs_in_every_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("whyword.methods.registry._registered", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "with_a_method.py").write_text(MODULE_WITH_A_METHOD)
    FRAME.to_csv("reviews.csv", index=False)
    flags = "--model", "python:with_a_method:lexicon", "--method", "LeaveOneOut"

    assert main(["explain", "a good film", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["words"][1]["score"] == pytest.approx(1 / (1 + np.exp(-2)) - 0.5)
    assert main(["batch", "reviews.csv", "out.jsonl", *flags]) == 0
    assert {line["method"] for line in lines(tmp_path / "out.jsonl")} == {"LeaveOneOut"}
    assert main(["calibrate", "reviews.csv", "--dry-run", *flags]) == 0
    assert "Platt on LeaveOneOut" in capsys.readouterr().out
    by_cell = workflows.batch([{"text": "good", "method": name} for name in ("LeaveOneOut", "LIME")], model=lexicon)
    assert [result.method for result in by_cell] == ["LeaveOneOut", "lime"]


@pytest.mark.parametrize("command", ["explain good", "batch reviews.csv out.jsonl", "calibrate reviews.csv"])
def test_a_wrong_method_is_refused_before_the_model_loads(command, monkeypatch, capsys):
    FRAME.to_csv("reviews.csv", index=False)
    monkeypatch.setattr(whyword, "load", lambda *_, **__: pytest.fail("loaded"))

    assert main([*command.split(), "--method", "shapely"]) == 2

    assert "whyword: --method: there is no 'shapely'; use one of auto, " in capsys.readouterr().err


def test_the_manuals_examples_run(capsys):
    reviews(200).drop(columns="span").to_csv("reviews.csv", index=False)
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)

    exec("\n".join(examples), {})

    printed = capsys.readouterr().out
    assert "macro F1" in printed
    assert "top_words" in printed


@pytest.mark.parametrize("workflow", [workflows.batch, workflows.predict, workflows.evaluate])
def test_the_results_line_up_with_a_shuffled_part_of_a_frame(workflow):
    part = FRAME.sample(10, random_state=0)

    table = workflow(part, model=lexicon).to_dataframe()

    assert part.assign(text=table.text).equals(part)
    assert list(part.merge(table, on="id").text_y) == list(part.text)


def test_a_series_is_a_list_of_texts():
    texts = FRAME.text[::-2]

    assert list(workflows.predict(texts, model=lexicon).to_dataframe().text.items()) == list(texts.items())
