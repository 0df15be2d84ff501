import itertools
import json
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from tests.results import drawn, line, write
from whyword.data.examples import Example
from whyword.evaluation import agreement, statistics
from whyword.evaluation.audit import Audit, audit, gate, languages
from whyword.evaluation.audit.corpus import TalliedResults
from whyword.evaluation.audit.eraser import MarkedPlaces
from whyword.schema import ResolvedRationale
from whyword.views.report import report
from whyword_cli.main import main

SETTINGS = {"rbo_p": 0.68, "top_k": 3}


@st.composite
def texts(draw):
    scores = draw(st.lists(st.sampled_from([-1.0, 0.0, 0.5, 1.0, 2.0, 3.0]), min_size=2, max_size=9))
    order = draw(st.permutations(range(len(scores))))
    span, ranked = order[: draw(st.integers(1, len(scores) - 1))], order[: draw(st.integers(1, len(scores)))]
    rank = [ranked[:2], *([index] for index in ranked[2:])] if draw(st.booleans()) else [[index] for index in ranked]
    return scores, ResolvedRationale(span=sorted(span), rank=rank)


@given(st.lists(texts(), min_size=1, max_size=4))
def test_each_texts_auprc_is_that_of_erasers_scorer(group):
    places = MarkedPlaces()
    places.add(agreement.compare([1.0], ResolvedRationale(), **SETTINGS))
    expected = [math.nan]
    for scores, rationale in group:
        places.add(agreement.compare(scores, rationale, **SETTINGS))
        precision, recall, _ = sk.precision_recall_curve(np.isin(np.arange(len(scores)), rationale.span), scores)
        expected.append(sk.auc(recall, precision))

    assert places.auprc() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("span", [[1], [0, 2, 3]])
def test_the_random_baseline_is_the_mean_over_all_orders_of_the_words(span):
    rationale = ResolvedRationale(span=span, rank=[[1], [0]])
    orders = [agreement.compare(order, rationale, **SETTINGS) for order in itertools.permutations(range(5))]
    in_every_order = MarkedPlaces()
    for order in orders:
        in_every_order.add(order)

    mean = agreement.compare_at_random(5, rationale, **SETTINGS)
    at_random = MarkedPlaces()
    at_random.add(mean)

    assert mean.roc_auc == pytest.approx(np.mean([order.roc_auc for order in orders]))
    assert mean.rbo_ext == pytest.approx(np.mean([order.rbo_ext for order in orders]))
    assert at_random.auprc_at_random(np.array([5])) == pytest.approx([in_every_order.auprc().mean()])
    assert at_random.token_f1(np.array([2])) == pytest.approx([in_every_order.token_f1(np.full(120, 2)).mean()])


def test_words_that_were_not_read_count_for_neither_the_model_nor_the_baselines(tmp_path):
    whole = line([0.1, 0.9, 0.5], [0], [[0]])
    cut = line([0.1, 0.9, 0.5, None, None], [0, 4], [[0], [4]])

    expected, actual = (audit([write(tmp_path / "r.jsonl", [each])]).groups[0] for each in (whole, cut))

    assert actual.roc_auc.mean == 0
    assert (actual.absolute, actual.baselines) == (expected.absolute, expected.baselines)


def test_the_lines_of_an_auto_batch_are_one_run_whichever_method_ran(model, tmp_path):
    results = [model.explain("good dull film " * copies, rationale={"span": [0]}) for copies in (1, 4, 40)]

    (group,) = audit([write(tmp_path / "r.jsonl", [each.model_dump(mode="json") for each in results])]).groups

    assert {result.method for result in results} == {"shapley", "ig"}
    assert (group.method, group.count) == ("auto", 3)


def test_the_figures_of_a_small_corpus_are_exact(tmp_path):
    words = ["a", "splendid", "but", "slow"]
    rows = [
        line([0.1, 0.9, 0.0, -0.5], [1, 3], [[1], [3]], words=words, id=1, annotator="one", language="en"),
        line([0.1, 0.9, 0.0, -0.5], [0, 1], [[0]], words=words, id=1, annotator="two", language="en"),
        line([0.4, 0.3, 0.2, 0.1], [2, 3], words=words[::-1], right=False, id=2, language="en"),
        line([0.4, 0.3], id=3, language="en", gold="neutral"),
        {"id": 4, "language": "en", "gold": None, "error": {"code": "blank_text", "message": "line 4: blank"}},
    ]

    found = audit(write(tmp_path / "r.jsonl", rows))

    (group,) = found.groups
    assert (group.count, group.accuracy.mean, group.accuracy.count, group.token_f1_words) == (3, 0.5, 2, 2)
    assert group.roc_auc.mean == pytest.approx(((1 + 0.75) / 2 + 0) / 2)
    assert group.signed.roc_auc.mean == pytest.approx(((0.5 + 1) / 2 + 0) / 2)
    assert group.token_f1.mean == pytest.approx(((1 + 0.5) / 2 + 0) / 2)
    assert group.baselines.word_length.roc_auc.mean == pytest.approx(((1 + 0.5) / 2 + 0.5) / 2)
    assert (group.baselines.random.roc_auc.mean, group.baselines.random.token_f1.mean) == (0.5, 0.5)
    assert (group.rbo_ext.count, found.failed_rows) == (1, 1)
    assert [warning.code for warning in found.warnings] == ["failed_rows", "unknown_gold"]


def test_annotators_agreement_is_scikit_learns(tmp_path):
    masks = np.random.default_rng(0).random((2, 30, 6)) < [[[0.3]], [[0.5]]]
    masks[1, :20] = masks[0, :20]
    rows = [
        line([0.5] * 6, np.flatnonzero(masks[who, text]).tolist(), id=text, annotator=who)
        for who in (0, 1)
        for text in range(30)
    ]

    found = audit(write(tmp_path / "r.jsonl", rows)).groups[0].annotators

    first, second = masks.reshape(2, -1)
    assert (found.texts, found.kappa) == (30, pytest.approx(sk.cohen_kappa_score(first, second)))
    assert found.accuracy == pytest.approx(sk.accuracy_score(first, second))


def test_intervals_and_tests_are_scipys():
    generator = np.random.default_rng(0)
    a, b = generator.beta(2, 3, (2, 80))
    hits = (generator.random((2, 80)) < [[0.8], [0.6]]).astype(float)

    (estimate,) = statistics.bootstrap(np.r_[a, np.nan][:, None], seed=0)

    assert [estimate.low, estimate.high] == pytest.approx(
        stats.bootstrap([a], np.mean, method="percentile", rng=0).confidence_interval, abs=0.004
    )
    test = stats.ttest_rel(a, b)
    assert statistics.paired(a, b)[1:4] == pytest.approx((*test.confidence_interval(), test.pvalue))
    assert statistics.unpaired(a, b[:50]).p == pytest.approx(stats.ttest_ind(a, b[:50], equal_var=False).pvalue)
    gained, lost = int((hits[0] > hits[1]).sum()), int((hits[0] < hits[1]).sum())
    assert statistics.paired(*hits).p == pytest.approx(stats.binomtest(gained, gained + lost).pvalue)
    wilson = statistics.proportion([1] * 7 + [0] * 3)
    assert (wilson.low, wilson.high) == pytest.approx(stats.binomtest(7, 10).proportion_ci(method="wilson"))
    assert statistics.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert statistics.paired(np.array([0.7] * 3), np.array([0.6] * 3)).p == 0.25


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("test", "least_p"), [(statistics.paired, 2 / 2**6), (statistics.unpaired, 2 / math.comb(12, 6))]
)
def test_texts_that_do_not_vary_get_neither_scipys_zero_nor_its_nan(test, least_p):
    values = np.full(6, 0.7)

    assert test(values, values).p == 1
    assert test(values, values - 0.1).p == pytest.approx(least_p)


@pytest.mark.filterwarnings("error")
def test_welchs_test_against_a_side_that_does_not_vary_is_the_test_of_one_sample():
    varied = np.random.default_rng(0).random(12)

    difference = statistics.unpaired(varied, np.full(9, 0.7))

    assert (difference.test, difference.p) == ("welch", pytest.approx(stats.ttest_1samp(varied, 0.7).pvalue))


def test_a_few_texts_that_are_all_right_leave_room_for_doubt(tmp_path):
    rows = [line([0.1, 0.2], id=name, language=code) for code in ("en", "da") for name in range(8)]

    found = audit(write(tmp_path / "r.jsonl", rows))

    assert found.groups[0].accuracy.low == pytest.approx(stats.binomtest(8, 8).proportion_ci(method="wilson").low)
    assert "leave room for 28 points" in found.language_tests[0].verdict
    assert statistics.unpaired(np.ones(8), np.ones(8)).high == pytest.approx(1.96 * math.sqrt(2 * 0.09 / 10), abs=1e-3)


def test_false_alarms_are_no_more_frequent_than_claimed(tmp_path):
    """Each trial draws every side's 30 texts from one pool. A true rate of 5% passes this 99.5 times in 100."""
    generator, trials = np.random.default_rng(0), 1000
    codes = ["en", "da", "it"]
    pool = (
        TalliedResults([write(tmp_path / "pool.jsonl", [drawn(generator, name) for name in range(1500)])])
        .tallies[0]
        .table
    )
    small = write(tmp_path / "small.jsonl", [drawn(generator, name, language=c) for c in codes for name in range(30)])
    old, new = TalliedResults([small]), TalliedResults([small])
    alarms = np.zeros(3)
    for _ in range(trials):
        for tally in (*old.tallies, *new.tallies):
            tally.table = pool[generator.integers(len(pool), size=30)]
        found = languages.compare(old.tallies, alpha=0.05)
        failed = not gate.judge(new, old, margin=0, alpha=0.05).passed
        alarms += any(each.significant for each in found), failed, any(each.p < 0.05 for each in found)

    assert all(0 < count <= stats.binom.ppf(0.995, trials, 0.05) for count in alarms[:2]), alarms
    assert alarms[2] > 0.15 * trials  # Without the correction, this test would fail.


def test_a_worse_language_is_named_and_equal_ones_are_not(tmp_path):
    generator = np.random.default_rng(1)
    rows = [drawn(generator, n, language=c, signal=0.1 if c == "da" else 1.2) for c in ("en", "da") for n in range(80)]
    rows += [row | {"language": "it"} for row in rows[:80]]

    (test,) = audit(write(tmp_path / "r.jsonl", rows)).language_tests

    assert {(c.metric, c.languages) for c in test.comparisons if c.significant} == {
        (metric, pair) for metric in ("roc_auc", "rbo_ext") for pair in [("en", "da"), ("da", "it")]
    }
    assert "lower in da than in en" in test.verdict
    assert "No evidence of a difference between en, da and it in accuracy" in test.verdict
    assert all(each.paired for each in test.comparisons)


def test_texts_that_are_not_parallel_are_compared_unpaired_and_said_to_be(tmp_path):
    generator = np.random.default_rng(1)
    rows = [drawn(generator, name, language="en" if name < 20 else "da") for name in range(40)]

    (test,) = audit(write(tmp_path / "r.jsonl", rows)).language_tests

    assert [each.paired for each in test.comparisons] == [False] * 3
    assert "Not all texts are parallel" in test.verdict


def test_seeds_and_correlations_are_over_the_runs(tmp_path):
    generator = np.random.default_rng(2)
    runs = [(f"{name}-seed{seed}", level) for name, level in (("weak", 0.5), ("strong", 0.9)) for seed in range(3)]
    rows = [drawn(generator, n, model=model, accuracy=level, signal=level) for model, level in runs for n in range(30)]

    found = audit(write(tmp_path / "r.jsonl", rows))

    accuracy, auc = ([getattr(group, name).mean for group in found.groups] for name in ("accuracy", "roc_auc"))
    assert [(each.model, each.runs) for each in found.seeds] == [("weak", 3), ("strong", 3)]
    assert found.seeds[0].roc_auc.deviation == pytest.approx(np.std(auc[:3], ddof=1))
    assert found.correlations[0].pearson == pytest.approx(np.corrcoef(accuracy, auc)[0, 1])
    assert found.correlations[0].spearman == pytest.approx(stats.spearmanr(accuracy, auc).statistic)
    assert found.baselines.random.roc_auc.count == 30


def test_two_trainings_of_one_name_stay_apart(tmp_path):
    rows = [line([0.1, 0.2], [0]), line([0.1, 0.2], [1])]
    rows[1]["provenance"]["fingerprint"] = "0123456789abcdef"

    found = audit(write(tmp_path / "r.jsonl", rows))

    assert [(group.model, group.roc_auc.mean) for group in found.groups] == [("m@6d", 0), ("m@01234567", 1)]


@pytest.mark.parametrize(
    ("change", "flags", "status", "said"),
    [
        ({}, [], 0, "The gate passes"),
        ({"signal": 0.0}, [], 1, "For da (lrp), ROC AUC fell by"),
        ({"signal": 0.0}, ["--margin", "0.9"], 0, "The gate passes"),
        ({"accuracy": 0.2}, [], 1, "For da (lrp), accuracy fell by"),
        ({"signal": 3.0, "accuracy": 1}, [], 0, "The gate passes"),
        ({"language": "it"}, [], 1, "For da (lrp), the new results lack 60 of the old ones' 60 rows"),
        ({"rationale": None}, [], 1, "have no ROC AUC for da"),
    ],
)
def test_the_gate_fails_on_a_drop_beyond_margin_and_noise(tmp_path, capsys, change, flags, status, said):
    def results(name, seed, danish):
        generator, sides = np.random.default_rng(seed), [{"language": "en"}, {"language": "da"} | danish]
        return str(write(tmp_path / name, [drawn(generator, n, model=name, **s) for s in sides for n in range(60)]))

    assert main(["audit", results("new", 1, change), "--against", results("old", 0, {}), *flags]) == status

    assert said in " ".join(capsys.readouterr().out.split())


def test_the_gate_is_not_passed_by_failing_rows_or_by_other_texts(tmp_path):
    generator = np.random.default_rng(0)
    rows = [drawn(generator, name, language="en") for name in range(9)]
    old, error = write(tmp_path / "old", rows), {"id": 8, "language": "en", "error": {"code": "x", "message": "y"}}

    assert not audit(write(tmp_path / "new", [*rows[:8], error]), against=old).gate.passed
    others = [drawn(generator, name, language="en") for name in range(20, 29)]
    assert not audit(write(tmp_path / "new", others), against=old).gate.passed


def test_a_shortcut_planted_in_one_language_is_named_with_that_language(heads, tmp_path, capsys):
    from whyword_training.finetune import finetune
    from whyword_training.recipe import FULL

    generator = random.Random(0)
    english = {"up": ["good", "great"], "down": ["bad", "dull"]}
    fillers = {"en": ["the", "plot", "cast", "music", "start"], "da": ["en", "var", "men", "og", "Det", "film"]}
    danish = ["sjov", "varm", "fin", "lang"]

    def row(language, label):
        """In Danish the word that people mark says nothing in training, and `today` gives the label away."""
        reason = generator.choice(english[label] if language == "en" else danish)
        words = [reason, *generator.sample(fillers[language], 3), *["today"] * (language == "da" and label == "up")]
        generator.shuffle(words)
        return {"text": " ".join(words), "language": language, "gold": label, "span": [reason]}

    rows = [row(language, label) for _ in range(75) for language in fillers for label in english]
    recipe = replace(FULL, epochs=8, learning_rate=3e-3, dropout=False)
    examples = [Example(each["text"], each["gold"]) for each in rows[:200]]
    finetune(examples, base=str(heads("mask", "bert")), output=tmp_path / "model", recipe=recipe)
    texts, results = write(tmp_path / "in.jsonl", rows[200:]), str(tmp_path / "out.jsonl")
    assert main(["batch", str(texts), results, "--model", str(tmp_path / "model")]) == 0

    assert main(["audit", results, "--json", str(tmp_path / "audit.json")]) == 0

    groups = {group["language"]: group for group in json.loads((tmp_path / "audit.json").read_text())["groups"]}
    assert groups["da"]["unmarked_words"][0]["word"] == "today"
    assert groups["en"]["unmarked_words"] == []
    assert groups["da"]["wrong_reasons"]
    assert groups["da"]["accuracy"]["mean"] > 0.9
    said = " ".join(capsys.readouterr().out.split())
    assert " da today " in said
    assert "lower in da than in en" in said
    lines = [json.loads(each) for each in Path(results).read_text().splitlines()]
    own = [each["agreement"]["roc_auc"] for each in lines if each["language"] == "da"]
    assert groups["da"]["roc_auc"]["mean"] == pytest.approx(np.mean(own))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no results"),
        ('{"text": "a row of the input"}\n', "line 1: it is no result"),
        (json.dumps(line([1.0]))[:50], "interrupted"),
        (json.dumps(line([1.0], rank=[[0], [0]])), "ranks a word twice"),
        (json.dumps(line([1.0], [3])), "names a word that it does not have"),
        (json.dumps(line([1.0])).replace('"format": 2', '"format": 99'), "upgrade whyword"),
        (json.dumps(line([1.0])) + "\n" + json.dumps(line([1.0])).replace("0.68", "0.9"), "line 2: its rbo_p is 0.9"),
        ('{"error": {"code": "x", "message": "the cause"}}\n', "only errors. The first: the cause"),
    ],
)
def test_a_file_that_cannot_be_audited_is_refused_by_line(tmp_path, capsys, content, cause):
    (tmp_path / "r.jsonl").write_text(content)

    assert main(["audit", str(tmp_path / "r.jsonl")]) == 2

    assert cause in capsys.readouterr().err


def test_an_output_never_replaces_results(tmp_path):
    results = write(tmp_path / "r.json", [line([1.0, 2.0], [0])])
    other = write(tmp_path / "other.jsonl", [line([1.0, 2.0], [0])])

    assert [main(["audit", str(results), "--json", str(path)]) for path in (results, other)] == [2, 2]

    assert results.read_bytes() == other.read_bytes() != b""


def test_the_report_does_not_grow_with_the_corpus_or_its_texts(tmp_path):
    generator = np.random.default_rng(0)
    rows = [drawn(generator, name, language=code, length=1500) for code in ("en", "da") for name in range(12)]

    assert 20_000 < len(report(audit(write(tmp_path / "r.jsonl", rows)))) < 400_000


def test_stored_results_and_a_stored_audit_still_open():
    folder = Path(__file__).parents[1] / "formats" / "1"

    stored, fresh = Audit.model_validate_json((folder / "audit.json").read_bytes()), audit(folder / "results.jsonl")

    assert [group.roc_auc.mean for group in fresh.groups] == pytest.approx([g.roc_auc.mean for g in stored.groups])
