"""`evaluate` on a labelled table, against scikit-learn and scipy."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import whyword
from tests.workflows.reviews import count_cues, fit, lexicon, pipeline, reviews
from whyword import workflows
from whyword_cli.main import main

FRAME = reviews(200)
PIPELINE = "python:tests.workflows.reviews:pipeline"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_scored_as_scikit_learn(score, truth, predicted, labels=None):
    expected = metrics.precision_recall_fscore_support(truth, predicted, labels=labels, zero_division=np.nan)
    figures = np.array([[label.precision, label.recall, label.f1, label.support] for label in score.labels], float)
    np.testing.assert_allclose(figures.T, expected)
    assert score.accuracy.mean == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert score.macro_f1 == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))


def test_each_language_has_scikit_learns_figures_and_wilsons_interval():
    figures = workflows.evaluate(FRAME, model=whyword.wrap(pipeline)).figures

    assert [score.language for score in figures.languages] == ["en", "da"]
    for score in [figures.overall, *figures.languages]:
        rows = FRAME if score is figures.overall else FRAME[FRAME.language == score.language]
        predicted = pipeline.predict(rows.text)
        assert_scored_as_scikit_learn(score, rows.label, predicted)
        assert score.majority.mean == DummyClassifier().fit(rows, rows.label).score(rows, rows.label)
        wilson = binomtest(int(sum(predicted == rows.label)), len(rows)).proportion_ci(method="wilson")
        assert (score.accuracy.low, score.accuracy.high) == pytest.approx(wilson)


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (["0", "1"], [0, 1]),
        (["1", "0"], [1, 0]),
        ([1.0, 0.0], [1, 0]),
        ([False, True], [0, 1]),
        (["negative", "positive"], [0, 1]),
        (None, [0, 1]),
        (["positive"], [1]),
    ],
)
@pytest.mark.parametrize("kind", [int, float, str])
def test_gold_numbers_meet_the_models_labels(labels, columns, kind):
    model = whyword.wrap(lambda texts: count_cues(texts)[:, columns], labels=labels)

    evaluated = workflows.evaluate(FRAME.assign(label=FRAME.label.astype(kind)), model=model)

    assert evaluated.figures.overall.accuracy.mean == np.mean(count_cues(FRAME.text).argmax(1) == FRAME.label)


@pytest.mark.parametrize("written_as", ["flags", "names", "a file"])
def test_a_multi_label_model_has_scikit_learns_figures(written_as):
    names = np.array(["liked", "plot", "rare"])
    truth = np.column_stack([FRAME.label, FRAME.text.str.contains("plot"), FRAME.id % 40 == 0]).astype(int)
    tagger = fit(FRAME.text, truth, OneVsRestClassifier(LogisticRegression()))
    data = FRAME.assign(label=list(truth) if written_as == "flags" else [names[row == 1].tolist() for row in truth])
    if written_as == "a file":
        data.assign(label=data.label.str.join("|")).to_csv("tags.csv")
        data = "tags.csv"

    score = workflows.evaluate(data, model=whyword.wrap(tagger, labels=names)).figures.overall

    assert_scored_as_scikit_learn(score, truth, tagger.predict(FRAME.text))
    assert score.majority.mean == np.unique(truth, axis=0, return_counts=True)[1].max() / len(truth)


def test_a_label_that_the_model_lacks_counts_as_wrong_and_is_named(caplog):
    truth = ["positive", "neutral", "negative", "negative"]

    score = workflows.evaluate({"text": ["good", "good", "bad", "warm"], "gold": truth}, model=lexicon).figures.overall

    predicted = ["positive", "positive", "negative", "positive"]
    assert_scored_as_scikit_learn(score, truth, predicted, labels=["negative", "positive", "neutral"])
    assert "lexicon has no label 'neutral'" in caplog.text


def test_a_text_counts_once_however_many_people_marked_it():
    rows = [{"id": 1, "text": "good", "gold": "positive", "annotator": name} for name in "abc"]

    score = workflows.evaluate([*rows, {"text": "good", "gold": "negative"}], model=lexicon).figures.overall

    assert (score.count, score.accuracy.mean) == (2, 0.5)


def test_the_command_prints_and_writes_the_figures_and_leaves_out_what_it_cannot_score(capsys):
    frame = FRAME.rename(columns={"label": "mood"})
    frame.loc[0, "text"] = " "
    frame.loc[1, "mood"] = None
    frame.to_csv("reviews.csv")
    command = f"evaluate reviews.csv --gold-column mood --model {PIPELINE} --json figures.json --predictions out.csv"

    assert [main(command.split()), main(command.split())] == [1, 1]

    figures = json.loads(Path("figures.json").read_text())
    accuracy = pipeline.score(FRAME.text[2:], FRAME.label[2:])
    assert (figures["failed_rows"], figures["unlabelled_rows"]) == (1, 1)
    assert figures["overall"]["accuracy"]["mean"] == pytest.approx(accuracy)
    printed = capsys.readouterr()
    assert f"198   {100 * accuracy:.1f} [" in printed.out
    assert "200 from earlier runs" in printed.err
    assert "1 rows have no label" in printed.err


def test_predictions_that_go_to_a_device_are_scored_too():
    assert workflows.evaluate(FRAME, os.devnull, model=lexicon).figures.overall.count == 200


def test_questions_in_a_list_are_scored_as_those_in_a_file(heads):
    questions = [{"question": text, "options": ["good", "bad film"], "answer": 1} for text in FRAME.text[:8]]
    Path("questions.jsonl").write_text("".join(json.dumps(question) + "\n" for question in questions))
    model = whyword.load(heads("choice"))

    evaluated = workflows.evaluate(questions, model=model)

    assert evaluated.figures == workflows.evaluate("questions.jsonl", model=model).figures
    expected = [model.choose(question["question"], question["options"]).index for question in questions]
    assert [row.index for row in evaluated] == list(evaluated.to_dataframe()["index"]) == expected
    with pytest.raises(whyword.InvalidInput, match=r"^the data, line 1: the answer is option 5"):
        workflows.evaluate([questions[0] | {"answer": 5}], model=model)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("text,mood\ngood,1\n", "", "no row has a label to score"),
        ("review,label\ngood,1\n", "", "--text-column"),
        ("text,label\ngood,up\nbad,down\n", "", "say which is which"),
        ("text,label\ngood,5\nbad,1\n", "", "say which is which"),
        ("text,label\ngood,1\n", "rows.csv", "holds no questions"),
        ("text,label\ngood,1\n", "--max-options 2", "only questions have options"),
        ("text,label\ngood,1\n", "--json out.jsonl --predictions out.csv", "another output"),
        ("question,options,answer\nwhy,a|b,0\n", "", "a classifier is scored on a table of texts and labels"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_its_cause(capsys, content, flags, cause):
    Path("rows.csv").write_text(content)

    assert main(["evaluate", "rows.csv", *flags.split(), "--model", PIPELINE]) == 2

    assert cause in capsys.readouterr().err
