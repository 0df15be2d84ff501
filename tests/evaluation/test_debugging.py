"""The statistics of `debug`, against scikit-learn, scipy, enumeration and simulation."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from whyword.evaluation.debugging.figures import figures_of, slices_of
from whyword.evaluation.debugging.gate import accuracy_changes
from whyword.evaluation.debugging.outcomes import Answer, OutcomeTally
from whyword.evaluation.debugging.slicing import SliceColumn, SliceRows
from whyword.evaluation.debugging.trials import Trial, p_of_no_more_than_controls
from whyword.evaluation.statistics import benjamini_hochberg


def outcomes_of(probabilities, golds):
    labels = [str(index) for index in range(probabilities.shape[1])]
    tally = OutcomeTally(labels, multi_label=False)
    for index, (row, gold) in enumerate(zip(probabilities, golds, strict=True)):
        tally.add(
            (str(index),),
            Answer(row, frozenset([labels[row.argmax()]])),
            None if gold is None else frozenset([str(gold)]),
        )
    return tally.outcomes()


@pytest.mark.parametrize("seed", range(5))
def test_the_figures_are_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    golds = generator.integers(3, size=300)
    weights = generator.integers(1, 6, (300, 3)) + 2 * np.eye(3)[golds]  # Few values, so that many tie.
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)

    figures = figures_of(outcomes_of(np.vstack([probabilities, probabilities[:7]]), [*golds, *[None] * 7]), {})

    assert (figures.count, figures.accuracy.count) == (307, 300)
    assert figures.accuracy.mean == pytest.approx(metrics.accuracy_score(golds, predicted))
    assert figures.roc_auc.mean == pytest.approx(metrics.roc_auc_score(golds, probabilities, multi_class="ovr"))
    precisions, recalls, _, supports = metrics.precision_recall_fscore_support(golds, predicted)
    assert [label.precision.mean for label in figures.labels] == pytest.approx(precisions)
    assert [label.recall.mean for label in figures.labels] == pytest.approx(recalls)
    assert [label.support for label in figures.labels] == list(supports)
    for label, ((negatives, false_positives), _) in zip(
        figures.labels, metrics.multilabel_confusion_matrix(golds, predicted), strict=True
    ):
        wilson = stats.binomtest(false_positives, negatives + false_positives).proportion_ci(method="wilson")
        assert label.false_positives == false_positives
        assert (label.false_positive_rate.low, label.false_positive_rate.high) == pytest.approx(tuple(wilson))


@pytest.mark.parametrize("separation", [0.5, 2.5])
def test_the_interval_of_roc_auc_holds_the_true_area(separation):
    generator = np.random.default_rng(0)
    true_area = stats.norm.cdf(separation / np.sqrt(2))
    golds = np.arange(120) % 2
    covered = []
    for _ in range(300):
        positive = stats.norm.cdf(generator.normal(size=120) + separation * golds - 1)
        area = figures_of(outcomes_of(np.column_stack([1 - positive, positive]), golds), {}).roc_auc
        covered.append(area.low <= true_area <= area.high)

    assert 0.91 <= np.mean(covered) <= 0.985


def test_a_perfect_area_on_few_rows_is_not_certain():
    area = figures_of(outcomes_of(np.array([[0.9, 0.1], [0.2, 0.8]] * 3), [0, 1] * 3), {}).roc_auc

    assert (area.mean, area.high) == (1, 1)
    assert area.low < 0.6


def test_only_a_slice_that_is_really_worse_is_called_so():
    is_wrong = np.r_[np.arange(100) < 40, np.arange(100) < 12, np.arange(100) < 10]
    outcomes = outcomes_of(np.tile([0.9, 0.1], (300, 1)), is_wrong.astype(int))
    parts = [SliceRows("shop", str(index), np.arange(300) // 100 == index) for index in range(3)]

    assert [part.is_worse for part in slices_of(outcomes, parts, {}, alpha=0.05)] == [True, False, False]


def sliced(values):
    column = SliceColumn("column")
    for value in values:
        column.add(value)
    return {part.value: int(part.rows.sum()) for part in column.slices()}


def test_every_row_is_in_one_slice_of_a_column():
    assert sliced(["b", "a", "a", None]) == {"a": 2, "b": 1, None: 1}
    assert sliced([*map(str, range(1, 101)), None]) == {
        "1 to 25": 25,
        "26 to 50": 25,
        "51 to 75": 25,
        "76 to 100": 25,
        None: 1,
    }
    assert sliced([f"user {index}" for index in range(80)])["(all others)"] == 30
    assert len(sliced([*map(str, range(1, 13)), None])) == 13
    assert sliced([*map(str, range(20)), *["100"] * 80, "n/a"]) == {"0 to 19": 20, "100": 80, "n/a": 1}
    assert sum(sliced([*map(str, range(20)), "nan", "inf", "-inf"]).values()) == 23


@pytest.mark.parametrize("seed", range(10))
def test_the_p_value_is_the_share_of_all_ways_to_pick_the_word(seed):
    generator = np.random.default_rng(seed)
    texts = [list(generator.random(generator.integers(1, 4)) < 0.5) for _ in range(7)]
    observed = sum(hits[0] for hits in texts)

    p = p_of_no_more_than_controls([Trial(hits[0], hits[1:]) for hits in texts])

    assert p == pytest.approx(np.mean([sum(picks) >= observed for picks in itertools.product(*texts)]))


def test_with_one_control_the_test_is_a_binomial_one():
    trials = [Trial(True, [False])] * 14 + [Trial(False, [True])] * 2 + [Trial(True, [True]), Trial(False, [False])] * 9

    p = p_of_no_more_than_controls(trials, odds_ratio=2)

    assert p == pytest.approx(stats.binomtest(14, 16, 2 / 3, alternative="greater").pvalue)


def test_untested_words_count_against_a_discovery():
    assert benjamini_hochberg([0.004, 0.001, 0.5], hypotheses=10) == pytest.approx([0.02, 0.01, 1])
    assert benjamini_hochberg([], hypotheses=10) == []


def gate_fails(new, old, slice_count=0):
    parts = [SliceRows("by", str(index), np.arange(len(new)) % slice_count == index) for index in range(slice_count)]
    outcomes = outcomes_of(np.ones((len(new), 1)), [0] * len(new))
    changes = accuracy_changes(np.array(new, float), np.array(old, float), outcomes, parts, margin=0.01, alpha=0.05)
    return [change.value for change in changes if change.failed]


def test_the_gate_seldom_fails_an_equal_model():
    generator = np.random.default_rng(0)
    failures = [bool(gate_fails(*(generator.random((2, 400)) < 0.85), slice_count=4)) for _ in range(150)]

    assert np.mean(failures) <= 0.06


def test_the_gate_finds_a_fall_in_a_slice_that_a_gain_elsewhere_hides():
    rows = np.arange(400)
    old = ~((rows % 2 == 0) & (rows < 60))
    new = ~((rows % 2 == 1) & (rows < 60))

    assert gate_fails(new, old, slice_count=2) == ["1"]


def test_a_sure_fall_within_the_margin_passes():
    assert gate_fails(np.arange(5000) >= 40, np.ones(5000)) == []
    assert gate_fails(np.arange(5000) >= 60, np.ones(5000)) == [None]
