import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import whyword
from whyword.evaluation import agreement
from whyword.methods.normalise import normalise, ranks
from whyword.schema import ResolvedRationale, ScoreRequest
from whyword.tasks.score import score

OPTIONS = {"rbo_p": 0.68, "top_k": 2}
# Letters that stand together are tied. Tied values are those of Corsi and Urbano's reference code, variant a.
RBO_CASES = [
    ("a b c d e", "a b c d e", 1.0),
    ("a b c", "x y z v w", 0.0),
    ("a", "a", 1.0),
    ("a", "b", 0.0),
    ("a", "a b c d e", 1.0),
    ("a", "b a c d e", 0.22604),
    ("a", "b c d e a", 0.042763),
    ("a b c", "a b c d e", 1.0),
    ("a b c d e", "b a c d e", 0.68),
    ("a b c", "b x a y c", 0.459829),
    ("a b", "x a y z b", 0.382763),
    ("a b c", "c a b", 0.5712),
    ("a b c", "x y z a b", 0.11068),
    ("ab c", "ab c", 0.84),
    ("ac b d", "a bc d", 0.7856),
    ("a b c", "a bx c y", 0.859384),
    ("ab c", "b x a y c", 0.619829),
    ("a", "ab", 0.67),
    ("a b", "abcde", 0.415252),
    ("a b c", "a bcxy", 0.815414),
]


def ranking(spelled):
    return [list(group) if len(group) > 1 else group for group in spelled.split()]


@pytest.mark.parametrize(("a", "b", "expected"), RBO_CASES)
def test_rbo_has_the_reference_values_both_ways(a, b, expected):
    assert whyword.rbo_ext(ranking(a), ranking(b), p=0.68) == pytest.approx(expected, abs=1e-6)
    assert whyword.rbo_ext(ranking(b), ranking(a), p=0.68) == pytest.approx(expected, abs=1e-6)


def equation_32(short, long, p):
    def x(depth):
        return len(set(short[:depth]) & set(long[:depth]))

    s, n = len(short), len(long)
    seen = sum(x(d) / d * p**d for d in range(1, n + 1))
    unseen = sum(x(s) * (d - s) / (s * d) * p**d for d in range(s + 1, n + 1))
    return (1 - p) / p * (seen + unseen) + ((x(n) - x(s)) / n + x(s) / s) * p**n


lists = st.lists(st.integers(0, 9), min_size=1, unique=True)


@given(lists, lists, st.floats(0.05, 0.95))
def test_rbo_without_ties_is_webbers_equation(a, b, p):
    assert whyword.rbo_ext(a, b, p) == pytest.approx(equation_32(*sorted((a, b), key=len), p))


@given(st.permutations(range(7)), st.permutations(range(7)))
def test_a_tie_scores_the_mean_of_its_orders(a, b):
    orders = [whyword.rbo_ext([a[0], *tie, a[4]], b[:5]) for tie in itertools.permutations(a[1:4])]

    assert whyword.rbo_ext([a[0], a[1:4], a[4]], b[:5]) == pytest.approx(np.mean(orders))


@pytest.mark.parametrize(
    ("a", "p", "cause"),
    [([], 0.5, "at least one"), (["a", ["a"]], 0.5, "twice"), (["a"], 1, "between"), (["a"], np.nan, "between")],
)
def test_rbo_refuses_what_has_no_value(a, p, cause):
    with pytest.raises(whyword.InvalidInput, match=cause):
        whyword.rbo_ext(a, ["a"], p)


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1))
def test_auc_is_scikit_learns(words):
    scores, marked = map(np.array, zip(*words, strict=True))

    measured, _ = agreement.measure(scores / 10, ResolvedRationale(span=np.flatnonzero(marked).tolist()), **OPTIONS)

    assert measured.roc_auc == (None if len(set(marked)) == 1 else pytest.approx(roc_auc_score(marked, scores)))


@st.composite
def nearly_tied_texts(draw):
    """Scores that are equal, or just within or just beyond a tie, and a ranking with ties of its own."""
    levels = [-1.0, 0.0, 0.5, 0.5 + 6e-7, 0.5 + 12e-7, 0.5 + 3e-6, 1.0, *np.linspace(0.6, 0.9, 30)]
    scores = draw(st.lists(st.sampled_from(levels), min_size=2, max_size=40))
    ranked = draw(st.permutations(range(len(scores))))[: draw(st.integers(1, len(scores) - 1))]
    cuts = sorted({0, len(ranked), *draw(st.sets(st.integers(0, len(ranked))))})
    return scores, ResolvedRationale(span=ranked, rank=[ranked[start:end] for start, end in itertools.pairwise(cuts)])


@pytest.mark.parametrize("copies", [1, 60], ids=["short", "long"])
@given(text=nearly_tied_texts(), top_k=st.integers(1, 150))
def test_agreement_goes_by_the_ranks_that_a_reply_shows(copies, text, top_k):
    scores, rationale = text
    scores = scores * copies
    rank = ranks(np.array(scores))
    top_ties = [np.flatnonzero(rank == place).tolist() for place in np.unique(rank) if place <= top_k]

    compared = agreement.compare(scores, rationale, rbo_p=0.8, top_k=top_k)

    assert compared.rbo_ext == whyword.rbo_ext(rationale.rank, top_ties, 0.8)
    assert compared.roc_auc == pytest.approx(roc_auc_score(np.isin(np.arange(len(rank)), rationale.span), -rank))


def test_the_work_of_agreement_is_linear_in_the_words():
    def lines_run(word_count):
        """Half of the words tie, every third is marked, and every tenth is ranked."""
        scores = np.random.default_rng(0).normal(size=word_count).clip(0)
        indices = list(range(word_count))
        rationale = ResolvedRationale(span=indices[::3], rank=[[index] for index in indices[::10]])
        events = itertools.count()

        def count_event(*_):
            next(events)
            return count_event

        tracer = sys.gettrace()
        sys.settrace(count_event)
        try:
            agreement.measure(scores, rationale, rbo_p=0.9, top_k=word_count)
        finally:
            sys.settrace(tracer)
        return next(events)

    assert lines_run(10_000) < 11 * lines_run(1_000)


def test_close_scores_share_a_rank_and_the_next_rank_skips():
    assert ranks(np.array([0.2, 0.5, 0.5 + 4e-7, 0.5 - 1e-6])).tolist() == [4, 1, 1, 3]


def test_normalising_is_min_max_and_equal_scores_all_get_one():
    assert normalise(np.array([-1.0, 0.0, 3.0])).tolist() == [0, 0.25, 1]
    assert normalise(np.array([0.3, 0.3 + 1e-7])).tolist() == [1, 1]


def test_a_tie_that_crosses_top_k_is_kept_whole():
    compared = agreement.compare([0.9, 0.5, 0.5, 0.5, 0.1], ResolvedRationale(rank=[[3], [4]]), **OPTIONS)

    assert compared.rbo_ext == whyword.rbo_ext([3, 4], [0, [1, 2, 3]]) > 0


@pytest.mark.parametrize(("rank", "top_k"), [([[1]], 5), ([[0], [2, 3]], 2), ([[0, 1], [2], [3]], 3), ([[4], [0]], 9)])
def test_chance_is_the_mean_over_every_order_of_the_words(rank, top_k):
    rationale, options = ResolvedRationale(span=[1, 2], rank=rank), {"rbo_p": 0.68, "top_k": top_k}
    orders = [agreement.measure(np.array(o, float), rationale, **options)[0] for o in itertools.permutations(range(5))]

    chance = agreement.by_chance(5, rationale, **options)

    assert chance.rbo_ext == pytest.approx(np.mean([order.rbo_ext for order in orders]))
    assert chance.roc_auc == pytest.approx(np.mean([order.roc_auc for order in orders]))


@pytest.mark.parametrize("importance", ["absolute", "signed"])
def test_existing_scores_get_the_agreement_that_explain_gives(model, importance):
    options = {"rationale": {"span": [0, 2, 90], "rank": [2, [0, 90]]}, "importance": importance}
    explained = model.explain("good dull film " * 40, method="lrp", long_text="cut", **options)

    scored = score(ScoreRequest(scores=[word.score for word in explained.words], **options))

    assert explained.words[90].score is None
    assert (scored.agreement, scored.rationale) == (explained.agreement, explained.rationale)
