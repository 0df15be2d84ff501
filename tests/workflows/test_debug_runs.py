"""How a run of `debug` resumes, keeps to its time, and treats its files."""

import pandas
import pytest

import whyword
from tests.views.debug_reports import finding
from tests.workflows import shortcuts
from tests.workflows.shortcuts import biased, lexicon, reviews
from whyword.evaluation.debugging.report import DebugReport
from whyword.workflows.debugging import table as table_module
from whyword_client import Client


@pytest.fixture(autouse=True)
def memos(tmp_path, monkeypatch):
    """The files in which runs keep their progress."""
    monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path / "cache"))
    return lambda: list((tmp_path / "cache" / "debug").glob("*.sqlite*"))


def debug(rows, model, **options):
    return whyword.workflows.debug(rows, model=model, progress=False, **{"edits": 600} | options)


class Interrupting(list):
    def extend(self, texts):
        if len(self) > 700:
            raise KeyboardInterrupt
        super().extend(texts)


def test_an_interrupted_run_goes_on_to_the_same_report_and_leaves_nothing(memos):
    whole_calls, resumed_calls = [], []
    whole = debug(reviews(), lexicon({"verified": 3}, calls=whole_calls))
    with pytest.raises(KeyboardInterrupt):
        debug(reviews(), lexicon({"verified": 3}, calls=Interrupting()))
    stored = b"".join(path.read_bytes() for path in memos())

    resumed = debug(reviews(), lexicon({"verified": 3}, calls=resumed_calls))

    assert resumed == whole
    assert len(resumed_calls) < len(whole_calls) - 650
    assert b"positive" in stored
    assert b"verified" not in stored
    assert memos() == []


def test_runs_that_each_have_no_time_add_up_to_the_whole_report(memos):
    rows = reviews(150)
    whole = debug(rows, biased, edits=200)
    reports = [debug(rows, biased, edits=200, budget=1e-9)]
    while not reports[-1].finished:
        assert len(reports) < 30
        assert memos()
        reports.append(debug(rows, biased, edits=200, budget=1e-9))

    assert len(reports) > 2
    assert "unfinished" in [warning.code for warning in reports[0].warnings]
    assert reports[-1] == whole


def test_a_run_that_is_cut_short_is_not_misled_by_a_sorted_table():
    rows = sorted(reviews(2000), key=lambda row: row["label"])

    report = debug(rows, biased, budget=1e-9)

    assert (report.rows, report.overall.count) == (2000, 128)
    assert 40 < report.overall.labels[0].support < 88


def test_a_wrapped_model_that_changed_behind_its_fingerprint_is_asked_again():
    debug(reviews(), lexicon(fingerprint="same"), budget=1e-9)

    report = debug(reviews(), lexicon(cues={}, fingerprint="same"))

    assert report.overall.predicted == {"negative": 0, "positive": 400}


def test_a_large_table_is_counted_whole_and_studied_in_a_sample(monkeypatch):
    monkeypatch.setattr(table_module, "_MOST_SAMPLED_TEXTS", 300)
    rows = reviews(1500)

    report = debug(rows, biased, edits=1500)

    assert (report.studied_texts, report.overall.count) == (300, 1500)
    assert report.accuracy == pytest.approx(
        sum("verified" not in row["text"] or row["label"] == "positive" for row in rows) / 1500
    )
    assert report.causes_errors[0].text == "verified"


def test_damaged_progress_is_named(memos):
    debug(reviews(), biased, budget=1e-9)
    (path,) = memos()
    path.write_bytes(b"damaged" * 1000)

    with pytest.raises(whyword.StorageError, match=f"{path.name}.*delete that file"):
        debug(reviews(), biased)


def test_a_wrong_row_fails_alone_and_is_named():
    report = debug([*reviews(), {"text": " ", "label": "positive"}], biased)

    assert (report.rows, report.failed_rows, report.overall.count) == (401, 1, 400)
    assert "row 400" in report.warnings[0].message


def test_a_file_with_its_own_names_gives_the_same_and_tells_later_commands_how_to_read_it(tmp_path):
    frame = pandas.DataFrame(reviews()).rename(columns={"text": "review"})
    frame["label"] = frame.label.map({"negative": -1, "positive": 1})
    frame.to_csv(tmp_path / "reviews.csv", sep=";", index=False, encoding="utf-16")
    name = "python:tests.workflows.shortcuts:biased"
    reading = {"text_column": "review", "gold_map": {-1: "negative", 1: "positive"}}

    report = debug(tmp_path / "reviews.csv", name, json=tmp_path / "report.json", **reading)

    assert report.overall == debug(reviews(), biased).overall
    assert report.arguments[1:] == [
        "--model",
        name,
        "--text-column",
        "review",
        "--gold-map",
        "-1=negative",
        "1=positive",
    ]
    assert not report.trainable
    assert DebugReport.model_validate_json((tmp_path / "report.json").read_text()) == report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "region"}, "has no column 'region'"),
        ({"ignore": ["verified", " "]}, "holds no word"),
        ({"budget": 0}, "budget"),
        ({"alpha": 5}, "alpha"),
        ({"json": "reviews.json"}, "is an input"),
        ({"json": "same.out", "html": "same.out"}, "another output"),
        ({"html": "notes.txt"}, "is in the way"),
    ],
)
def test_wrong_use_is_refused_before_any_work(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    pandas.DataFrame(reviews(20)).to_json("reviews.json", orient="records")
    (tmp_path / "notes.txt").write_text("mine")
    calls = []

    with pytest.raises(whyword.InvalidInput, match=message):
        debug("reviews.json", lexicon(calls=calls), **options)

    assert calls == []


def test_what_cannot_be_debugged_says_why():
    regression = whyword.wrap(lambda texts: [[len(text)] for text in texts], labels=["length"], regression=True)

    with pytest.raises(whyword.InvalidInput, match="gives values"):
        debug(["a text"], regression)
    with pytest.raises(whyword.InvalidInput, match="pairs=True"):
        debug([("one", "two")], shortcuts.sound)
    with pytest.raises(whyword.InvalidInput, match="--gold-map"):
        debug([{"text": "good", "label": "nice"}], shortcuts.sound)


def test_the_next_steps_for_a_served_model_are_commands(heads_server, tmp_path):
    pandas.DataFrame(reviews(40)).to_csv(tmp_path / "in.csv", index=False)

    with Client(heads_server.url) as client:
        report = debug(tmp_path / "in.csv", client, edits=100)
    printed = str(report.model_copy(update={"causes_errors": [finding("verified")]}))

    assert "whyword repair TRAINING_TABLE edited.csv --table-only --ignore verified" in printed
    assert "in.csv --model NEW_MODEL --against OLD_MODEL --ignore verified" in printed
    assert "OLD_MODEL is the folder or name from which the service loads “xlm-roberta”" in printed


def test_a_served_model_is_debugged_as_a_local_one(heads_server, model):
    rows = reviews(40)

    with Client(heads_server.url) as client:
        served = debug(rows, client, edits=100)

    assert served.overall.predicted == debug(rows, model, edits=100).overall.predicted
    assert all(error.explanation for error in served.errors)


def test_a_text_that_several_annotators_marked_counts_once():
    rows = [row | {"id": index} for index, row in enumerate(reviews(30))]
    annotated = [row | {"annotator": name} for name in "abc" for row in rows]

    assert debug(annotated, biased, edits=100).overall == debug(rows, biased, edits=100).overall
