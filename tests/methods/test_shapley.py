import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import expit, logit
from scipy.stats import multivariate_normal

from tests.noise import with_noise
from whyword.methods.coalitions import MaskPool
from whyword.methods.kernel import Kernel, signs_of
from whyword.methods.kernel_fit import Evidence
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
    pool, effects = MaskPool.draw(words, size, random), random.normal(size=words)

    assert len(np.unique(pool.masks, axis=0)) == len(pool.masks) == min(size - size % 2, 2**words)
    assert (pool.masks[::2] != pool.masks[1::2]).all()
    np.testing.assert_allclose(pool.operator @ (3 + pool.masks @ effects), effects, atol=1e-8)


def covariance(parameters, some, others):
    """The kernel as it is defined, without the roughness."""
    scales, (product, line) = np.exp(parameters[:-4]), np.exp(parameters[-4:-2])
    differs = some[:, None] != others
    return product * np.exp(differs @ -scales) + line * (2 - 2 * differs.mean(axis=2))


def roughness(parameters, masks):
    return np.exp(parameters[-2] + parameters[-1] * (masks.mean(axis=1) - 0.5))


def test_the_kernel_is_fitted_along_the_gradient_of_the_likelihood():
    random = np.random.default_rng(0)
    masks, point = np.unique(random.random((90, 8)) < 0.5, axis=0), random.normal(-1, 0.5, 12)
    targets, noise = game(8)(masks), np.full(len(masks), 0.1)
    evidence = Evidence(signs_of(masks).astype(float), targets, noise)

    def loss(parameters):
        own = np.diag(roughness(parameters, masks) + noise**2)
        return -multivariate_normal(cov=covariance(parameters, masks, masks) + own).logpdf(targets)

    gradient, _ = evidence.gradient_and_curvature(Kernel(point))
    np.testing.assert_allclose(gradient, approx_fprime(point, loss, 1e-6), atol=2e-3)
    first = evidence.fit(None)
    assert loss(evidence.fit(Kernel(point)).parameters) < loss(point) - 10
    assert loss(evidence.fit(first).parameters) < loss(first.parameters)


def test_a_surrogate_that_learnt_in_steps_is_the_textbooks_gaussian_process():
    random = np.random.default_rng(0)
    pool = MaskPool.draw(11, 2048, random)
    rows, others = np.split(random.permutation(2048), [300])
    logits = logit(game(11)(pool.masks[rows]))
    surrogate = Surrogate(pool.masks, np.full(2048, 0.05), 300)
    surrogate.fit(rows[:70], logits[:70])
    surrogate.extend(rows[:110], logits[:110])
    surrogate.extend(rows, logits)

    parameters, centre, unit = surrogate._kernel.parameters, surrogate._centre, surrogate._unit
    prior = covariance(parameters, pool.masks, pool.masks) + np.diag(roughness(parameters, pool.masks))
    of_rows = prior[np.ix_(rows, rows)] + np.eye(300) * (0.05 / unit) ** 2
    shares = np.linalg.solve(of_rows, prior[np.ix_(rows, others)]).T
    posterior = prior[np.ix_(others, others)] - shares @ prior[np.ix_(rows, others)]
    doubt = np.sqrt((logits - centre) @ np.linalg.solve(of_rows, logits - centre) / 300)

    means, spreads = surrogate.predict()
    np.testing.assert_allclose(means[others], centre + shares @ (logits - centre), atol=5e-3)
    np.testing.assert_allclose(spreads[others], doubt * np.sqrt(posterior.diagonal()), rtol=0.02)

    weights = pool.operator * np.isin(np.arange(2048), others)
    shares_of_rows = surrogate.shares_of_rows(weights)
    np.testing.assert_allclose(shares_of_rows, weights[:, others] @ shares, atol=1e-4)
    variances = np.mean([(surrogate.effects(weights, shares_of_rows, random) ** 2).sum(axis=1) for _ in range(20)], 0)
    variances += ((shares_of_rows * 0.05 * doubt / unit) ** 2).sum(axis=1)
    expected = doubt**2 * np.diag(weights[:, others] @ posterior @ weights[:, others].T)
    np.testing.assert_allclose(variances, expected, rtol=0.15)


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


def on_scale(model, scale):
    return model if scale == "probability" else lambda masks: logit(model(masks))


@pytest.mark.parametrize("scale", ["logit", "probability"])
@pytest.mark.parametrize(("words", "samples"), [(1, 2), (5, 32), (9, 80), (9, 400)])
def test_the_intervals_and_the_draws_include_the_models_noise(scale, words, samples):
    def nearly_a_sum(masks):  # So that most of the error is the noise's.
        return expit(masks @ np.linspace(0.5, -0.4, words) + 0.05 * masks[:, 0] * masks[:, -1])

    truth = exact(on_scale(nearly_a_sum, scale), words)
    texts = [with_noise(nearly_a_sum, words, scale=scale, noise=0.08, seed=seed) for seed in range(100 // words + 5)]
    runs = [shapley(text, samples=samples, seed=seed) for seed, text in enumerate(texts)]

    misses, errors = np.array([run.scores - truth for run in runs]), np.array([run.errors for run in runs])
    assert np.mean(np.abs(misses) <= 1.96 * errors) > 0.89
    assert np.linalg.norm(errors) < 1.5 * np.linalg.norm(misses)
    np.testing.assert_allclose(runs[0].draws.std(axis=0), runs[0].errors, rtol=0.25)


def test_a_little_noise_leaves_the_default_budgets_rows_and_scores_nearly_as_they_were():
    correlations = []
    for seed in range(10):
        texts = [with_noise(game(17, seed), 17, scale="logit", noise=noise, seed=seed) for noise in (0, 0.06)]
        correlations.append(np.corrcoef([shapley(text, samples=102, seed=seed).scores for text in texts])[0, 1])

    assert np.mean(correlations) > 0.99


def test_a_tolerance_below_the_noise_is_never_said_to_be_met():
    def stop(noise, tolerance):
        text = with_noise(lambda masks: expit(masks.mean(axis=1)), 10, scale="logit", noise=noise, seed=0)
        return shapley(text, samples=500, seed=0, tolerance=tolerance).stopped

    assert (stop(0, 0.005), stop(0.06, 0.005), stop(0.06, 0.03)) == ("tolerance", "samples", "tolerance")


@settings(max_examples=40, deadline=None)
@given(st.integers(1, 40), st.integers(2, 130), st.sampled_from(["logit", "probability"]), st.sampled_from([0, 0.05]))
def test_any_budget_gives_finite_scores_that_add_up_and_repeat_with_the_seed(words, samples, scale, noise):
    texts = [with_noise(game(words), words, scale=scale, noise=noise, seed=0) for _ in range(2)]

    first, second = (shapley(text, samples=samples, seed=3) for text in texts)

    assert texts[0].masks_run == min(samples, 2**words)
    assert first.base_value + first.scores.sum() == pytest.approx(texts[0](np.ones((1, words), bool))[0])
    assert np.isfinite(first.draws).all()
    assert (first.draws == second.draws).all()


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

    found, rows = explain(two_matter, 12, samples=500, settle=True, top_k=2)

    assert (found.stopped, set(np.argsort(-np.abs(found.scores))[:2]), rows < 200) == ("settled", {0, 1}, True)
    assert explain(two_matter, 12, samples=150, settle=True, top_k=5)[0].stopped == "samples"


@pytest.mark.parametrize("value", [0.0, 0.3, 1.0])
def test_a_model_that_ignores_its_words_gives_them_nothing(value):
    found, _ = explain(lambda masks: np.full(len(masks), value), 12, samples=100)

    np.testing.assert_allclose([found.scores, found.errors], 0, atol=1e-5)


@pytest.mark.parametrize("scale", ["logit", "probability"])
def test_equal_values_from_a_noisy_model_have_errors_below_the_noise(scale):
    text = MaskedText(["w"] * 12, lambda masks: np.full(len(masks), 0.375), scale=scale, noise=0.05)

    errors = shapley(text, samples=500, seed=0).errors

    assert 0 < errors.min() <= errors.max() < 0.05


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
