import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import check_grad
from scipy.special import expit

from whyword.methods.coalitions import Pool
from whyword.methods.masked import MaskedText
from whyword.methods.shapley import shapley
from whyword.methods.surrogate import Surrogate


def game(active, seed=0):
    """A saturating model with interactions, which reads the first `active` words alone."""
    random = np.random.default_rng(seed)
    first, second = random.normal(size=(active, 6)) * random.exponential(size=(active, 1)), random.normal(size=6)
    return lambda masks: expit(np.tanh(masks[:, :active] @ first) @ second * 1.5)


def exact(model, words):
    """By the definition: each word's mean contribution over the sizes of a set, and over the sets of a size."""
    masks = np.array(list(itertools.product([False, True], repeat=words)))
    values, sizes = model(masks), masks.sum(axis=1)
    return np.array(
        [
            np.mean([values[own & (sizes == k + 1)].mean() - values[~own & (sizes == k)].mean() for k in range(words)])
            for own in masks.T
        ]
    )


def explain(model, words, **options):
    rows = []
    text = MaskedText(["w"] * words, lambda masks: rows.extend(masks) or model(masks))
    return shapley(text, **{"seed": 0} | options), len(rows)


@pytest.mark.parametrize("words", [1, 2, 3, 6, 9])
def test_the_values_are_exact_when_the_budget_covers_every_mask(words):
    found, rows = explain(game(words), words, samples=2**words)

    np.testing.assert_allclose(found.scores, exact(game(words), words), atol=1e-10)
    assert (found.stopped, rows, found.errors.max()) == ("exact", 2**words, 0)


@settings(max_examples=40)
@given(st.integers(1, 70), st.integers(300, 600))
def test_a_pool_is_distinct_pairs_and_recovers_a_sum_exactly(words, size):
    random = np.random.default_rng(words)
    pool, effects = Pool.draw(words, size, random), random.normal(size=words)

    assert len(np.unique(pool.masks, axis=0)) == len(pool.masks) == min(size - size % 2, 2**words)
    assert (pool.masks[::2] != pool.masks[1::2]).all()
    np.testing.assert_allclose(pool.operator @ (3 + pool.masks @ effects), effects, atol=1e-8)


def test_the_surrogates_gradient_is_that_of_its_loss_and_its_draws_have_its_spread():
    random = np.random.default_rng(0)
    masks = np.unique(random.random((60, 8)) < 0.5, axis=0).astype(float)
    surrogate = Surrogate(masks[10:], game(8)(masks[10:]))

    draws = np.hstack([surrogate.deviations(masks[:10], 100, random) for _ in range(40)])
    np.testing.assert_allclose(draws.std(axis=1), surrogate.predict(masks[:10])[1], rtol=0.1)
    point = surrogate._parameters + 0.3
    assert check_grad(lambda p: surrogate._loss(p)[0], lambda p: surrogate._loss(p)[1], point) < 1e-3


@pytest.mark.parametrize(("words", "samples"), [(11, 150), (30, 250)])
def test_the_intervals_hold_most_exact_values_without_being_wide(words, samples):
    misses, errors, truths = [], [], []
    for seed in range(6):
        truths.append(np.r_[exact(game(11, seed), 11), np.zeros(words - 11)])
        found, rows = explain(game(11, seed), words, samples=samples, seed=seed)
        assert (found.stopped, rows) == ("samples", samples)
        misses.append(found.scores - truths[-1])
        errors.append(found.errors)

    assert np.mean(np.abs(misses) <= 1.96 * np.array(errors)) > 0.85
    assert np.linalg.norm(errors) < 2.5 * np.linalg.norm(misses) < 0.5 * np.linalg.norm(truths)


def test_a_budget_beyond_what_the_surrogate_fits_is_spent_and_helps():
    truth = np.r_[exact(game(12), 12), 0]
    few, many = (explain(game(12), 13, samples=samples) for samples in (300, 7000))

    assert many[1] == 7000
    assert np.linalg.norm(many[0].scores - truth) < np.linalg.norm(few[0].scores - truth) / 2


def test_it_stops_at_a_tolerance_and_says_so():
    found, rows = explain(game(12), 12, samples=700, tolerance=0.01)

    assert (found.stopped, found.errors.max() <= 0.01, rows < 700) == ("tolerance", True, True)
    assert explain(game(12), 12, samples=100, tolerance=1e-9)[0].stopped == "samples"


def test_it_stops_when_the_top_words_are_settled_and_not_while_they_are_tied():
    def two_matter(masks):
        return expit(masks @ np.r_[3, -2.5, np.full(10, 0.1)])

    found, rows = explain(two_matter, 12, samples=500, top_k=2)

    assert (found.stopped, set(np.argsort(-np.abs(found.scores))[:2]), rows < 200) == ("settled", {0, 1}, True)
    assert explain(two_matter, 12, samples=150, top_k=5)[0].stopped == "samples"


@pytest.mark.parametrize("value", [0.0, 0.3, 1.0])
def test_a_model_that_ignores_its_words_gives_them_nothing(value):
    found, _ = explain(lambda masks: np.full(len(masks), value), 12, samples=100)

    np.testing.assert_allclose([found.scores, found.errors], 0, atol=1e-5)


def test_a_reply_carries_errors_intervals_and_why_it_stopped(model):
    text, rationale = "the plot is dull but a warm funny cast and great music", {"span": [3, 6, 7], "rank": [7, 3]}

    rough, early = (
        model.explain(text, method="shapley", rationale=rationale, samples=64, tolerance=t) for t in (None, 1)
    )

    assert (rough.provenance.stopped, early.provenance.stopped) == ("samples", "tolerance")
    assert all(word.error > 0 for word in rough.words)
    for name in ("rbo_ext", "roc_auc"):
        interval = getattr(rough.agreement, f"{name}_interval")
        assert interval.low <= getattr(rough.agreement, name) <= interval.high != interval.low
