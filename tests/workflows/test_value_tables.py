"""Tables of a model that gives values: predict, evaluate, batch and audit, against scipy and scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats
from sklearn import metrics

import whyword
from tests import tiny
from whyword import workflows
from whyword.views import grids
from whyword.views.report import report
from whyword_cli.main import main

WEIGHTS = {"superb": 40.0, "good": 15.0, "dull": -12.5, "film": 0.0}
RANDOM = np.random.default_rng(0)
TEXTS = [" ".join(RANDOM.choice(list(WEIGHTS), 4)) for _ in range(60)]


def points(texts):
    return np.array([sum(WEIGHTS[word] for word in text.split()) for text in texts])


GOLD = points(TEXTS) + RANDOM.normal(0, 20, len(TEXTS))
FRAME = pandas.DataFrame({"text": TEXTS, "label": GOLD})
critic = whyword.wrap(points, labels=["points"], regression=True)
two_critics = whyword.wrap(
    lambda texts: np.column_stack([points(texts), -points(texts)]), labels=["kind", "harsh"], regression=True
)
CRITIC = "python:tests.workflows.test_value_tables:critic"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def reranker(checkpoints):
    return whyword.load(checkpoints("bert", labels=("LABEL_0",)), device="cpu")


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_evaluate_gives_the_figures_of_scipy(dialect, capsys):
    FRAME.to_csv("reviews.csv", index=False, **dialect)

    assert main(["evaluate", "reviews.csv", "--model", CRITIC, "--json", "figures.json"]) == 0

    (score,) = json.loads(Path("figures.json").read_text())["targets"]
    pearson = stats.pearsonr(GOLD, points(TEXTS))
    assert score["pearson"]["mean"] == pytest.approx(pearson.statistic)
    assert (score["pearson"]["low"], score["pearson"]["high"]) == pytest.approx(pearson.confidence_interval())
    assert score["spearman"]["mean"] == pytest.approx(stats.spearmanr(GOLD, points(TEXTS)).statistic)
    assert score["mean_absolute_error"]["mean"] == pytest.approx(metrics.mean_absolute_error(GOLD, points(TEXTS)))
    assert score["root_mean_square_error"] == pytest.approx(metrics.root_mean_squared_error(GOLD, points(TEXTS)))
    assert score["median_baseline"]["mean"] == pytest.approx(np.abs(GOLD - np.median(GOLD)).mean())
    assert f"{pearson.statistic:.3f}" in capsys.readouterr().out


def test_each_target_is_scored_against_its_own_number():
    rows = [{"text": text, "gold": [value, value]} for text, value in zip(TEXTS, points(TEXTS), strict=True)]

    kind, harsh = workflows.evaluate(rows, model=two_critics).figures.targets

    assert (kind.pearson.mean, harsh.pearson.mean) == pytest.approx((1, -1))
    assert kind.mean_absolute_error.mean == 0


@pytest.mark.parametrize(("model", "gold"), [(critic, "positive"), (critic, "1,200"), (two_critics, 3)])
def test_a_gold_that_is_no_value_is_refused(model, gold):
    with pytest.raises(whyword.InvalidInput, match="predicts values"):
        workflows.evaluate([{"text": "good", "gold": gold}], model=model)


def test_a_reranker_gets_correlations_for_grades_and_accuracy_for_flags(reranker):
    values = np.array([prediction.value for prediction in reranker.predict(TEXTS)])
    grades = np.arange(len(TEXTS)) % 4

    (graded,) = workflows.evaluate({"text": TEXTS, "gold": grades}, model=reranker).figures.targets
    flagged = workflows.evaluate({"text": TEXTS, "gold": grades % 2}, model=reranker).figures.overall

    assert graded.spearman.mean == pytest.approx(stats.spearmanr(grades, values).statistic)
    assert graded.mean_absolute_error is None
    assert flagged.accuracy.mean == np.mean((values >= 0) == grades % 2)


@pytest.mark.parametrize(
    ("gold", "advice"),
    [("NaN", "--gold-map NaN= "), ("n/a", "--gold-map n/a= "), ("#DIV/0!", "'#DIV/0!='"), ("1,125", "1125 or 1.125")],
)
def test_a_gold_that_is_no_number_is_named_with_its_line_and_can_be_left_out(reranker, gold, advice):
    Path("grades.csv").write_text(f'text,gold\ngood,3\ndull,0\nfilm,"{gold}"\nsuperb,1\n')

    for model in (critic, reranker):
        with pytest.raises(whyword.InvalidInput, match=r"grades\.csv, (line|row) 4: .* must be a number") as refusal:
            workflows.evaluate("grades.csv", model=model)
        assert advice in refusal.value.message
        assert workflows.evaluate("grades.csv", model=model, gold_map={gold: ""}).figures.unlabelled_rows == 1


def test_a_unicode_minus_is_a_minus():
    rows = {"text": ["dull", "good", "superb"], "gold": ["\N{MINUS SIGN}12.5", "15", "40"]}

    (score,) = workflows.evaluate(rows, model=critic).figures.targets

    assert score.mean_absolute_error.mean == 0


@pytest.mark.parametrize("run", [workflows.predict, workflows.batch])
@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.00", "0.00"), ("True", "FALSE"), (True, False)])
def test_a_rerankers_flags_are_written_as_1_and_0_and_read_back(reranker, run, yes, no):
    texts, flags = ["good film", "dull film", "superb", "dull"], np.array([1, 0, 0, 1])
    sigmoids = np.array([prediction.probabilities["LABEL_0"] for prediction in reranker.predict(texts)])
    model = reranker.with_thresholds({"LABEL_0": np.median(sigmoids)})
    predicted = sigmoids >= np.median(sigmoids)

    run({"text": texts, "gold": [yes if flag else no for flag in flags]}, "out.csv", model=model)

    table = pandas.read_csv("out.csv")
    assert (list(table.gold), list(table.prediction)) == (list(flags), list(predicted.astype(int)))
    figures = workflows.evaluate("out.csv", model=model).figures
    assert (figures.unlabelled_rows, figures.overall.accuracy.mean) == (0, np.mean(predicted == flags))


def test_a_reranker_suggests_a_mapping_that_keeps_both_classes(reranker):
    rows = {"text": ["good", "dull"], "gold": ["relevant", "irrelevant"]}
    with pytest.raises(whyword.InvalidInput, match="--gold-map YES=1 NO=0"):
        workflows.evaluate(rows, model=reranker)

    evaluated = workflows.evaluate(rows, model=reranker, gold_map={"relevant": 1, "irrelevant": 0})

    assert [row.gold for row in evaluated] == [["LABEL_0"], []]


def test_tables_have_values_and_no_probability():
    workflows.predict(TEXTS, "values.csv", model=two_critics)
    workflows.batch(TEXTS, "explained.parquet", model=two_critics, label="harsh")

    predicted, explained = pandas.read_csv("values.csv"), pandas.read_parquet("explained.parquet")
    assert list(predicted.value) == list(predicted.value_kind) == list(points(TEXTS))
    assert list(explained.value) == list(predicted.value_harsh) == list(-points(TEXTS))
    assert not {"prediction", "probability"} & {*predicted, *explained}


def test_an_audit_has_agreement_and_changes_in_value_and_no_accuracy():
    rows = [{"text": f"superb film{' film' * count}", "gold": 3, "rationale": {"span": [0]}} for count in range(30)]

    audited = workflows.batch(rows, model=critic, method="shap", top_k=1, faithfulness=True).audit()

    (group,) = audited.groups
    assert (group.accuracy, group.roc_auc.mean, audited.warnings) == (None, 1, [])
    assert grids.faithfulness([group]).rows[0][2] == "40.000 [40.000, 40.000]"
    assert "probability" not in report(audited)


def test_words_that_lower_the_value_are_as_faithful_as_those_that_raise_it():
    stars = whyword.wrap(
        lambda texts: [3 + 2 * text.count("great") - 2 * text.count("awful") for text in texts], regression=True
    )
    texts = [f"the {thing} was {word}" for thing in ("film", "book", "play") for word in ("great", "awful")]

    audited = workflows.batch(texts, model=stars, top_k=1, faithfulness=True).audit()

    (group,) = audited.groups
    assert group.faithfulness["top_words.comprehensiveness"].mean == 2
    assert group.faithfulness["aopc.comprehensiveness"].mean == 2
    assert group.faithfulness["top_words.sufficiency"].mean == 0
    assert "falls" not in " ".join(grids.faithfulness([group]).head)
    assert "How far the value moves, up or down, when" in report(audited)


def test_a_run_does_not_resume_once_the_function_gives_other_values(monkeypatch):
    workflows.predict(["good", "dull"], "values.jsonl", model=critic)
    Path("values.jsonl").write_text(Path("values.jsonl").read_text().splitlines(keepends=True)[0])
    monkeypatch.setitem(WEIGHTS, "good", 16.0)

    with pytest.raises(whyword.InvalidInput, match="other values"):
        workflows.predict(["good", "dull"], "values.jsonl", model=critic)


@pytest.mark.parametrize(("options", "scale"), [({}, "probability"), ({"method": "lrp"}, "logit")])
def test_a_rerankers_batch_that_the_release_began_goes_on_in_its_scale(reranker, options, scale):
    output, record = Path("old.jsonl"), Path("old.jsonl.run")
    workflows.batch(TEXTS[:2], output, model=reranker, **options)
    output.write_text("")
    tiny.edit(record, format=1, verb=..., defaults=..., label_is_gold=..., calibrator=..., thresholds=...)
    method = options.get("method", "shap")
    (first,) = workflows.batch(TEXTS[:1], model=reranker, method=method, scale="probability").journal.lines()
    output.write_text(json.dumps(first) + "\n")

    resumed = workflows.batch(TEXTS[:2], output, model=reranker, **options)

    assert resumed.earlier == 1
    assert (resumed[1].method, resumed[1].settings.scale) == (method, scale)


def test_the_terminal_shows_the_value(capsys):
    assert main(["explain", "good dull film", "--model", CRITIC]) == 0

    shown = capsys.readouterr().out
    assert shown.startswith("points 2.500\n")
    assert "+15.000" in shown
