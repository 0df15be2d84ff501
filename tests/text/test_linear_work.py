"""The linear ways to align, mark and compare give what the plain, quadratic ways give."""

import itertools
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from whyword.schema import MOST_CHARACTERS, Rationale
from whyword.tasks.choose import option_labels
from whyword.text.alignment import align
from whyword.text.letters import canonical
from whyword.text.rationales import resolve
from whyword.text.search import occurrences
from whyword.text.words import split_words


@st.composite
def tied_rankings(draw):
    items = draw(st.permutations("abcdef"))[:4]
    cuts = sorted(draw(st.sets(st.integers(1, 3))))
    return [items[start:end] for start, end in itertools.pairwise([0, *cuts, 4])]


def orders(ranking):
    return [list(itertools.chain(*ties)) for ties in itertools.product(*map(itertools.permutations, ranking))]


def rbo_of_equal_lengths(a, b, p):
    agreements = [len(set(a[:depth]) & set(b[:depth])) / depth for depth in range(1, len(a) + 1)]
    return sum((1 - p) * p**place * each for place, each in enumerate(agreements)) + agreements[-1] * p ** len(a)


@given(tied_rankings(), tied_rankings())
def test_ties_in_both_rankings_score_the_mean_over_all_their_orders(a, b):
    expected = np.mean([rbo_of_equal_lengths(one, other, 0.8) for one in orders(a) for other in orders(b)])

    assert whyword.rbo_ext(a, b, 0.8) == pytest.approx(expected)


@given(st.text("ab", min_size=1, max_size=5), st.text("ab", max_size=30), st.integers(0, 5))
def test_every_occurrence_of_a_word_is_found(word, text, start):
    expected = [first for first in range(start, len(text)) if text.startswith(word, first)]

    assert list(occurrences(list(word), list(text), start)) == expected


@given(st.text("ae \u0301\u0323\u030a\u1100\u1161\u11a8\u0915\u093c\u0958\n", min_size=1, max_size=20))
def test_a_long_text_is_composed_as_unicode_says(piece):
    text = (piece + "x") * 150

    assert canonical(text) == " ".join(unicodedata.normalize("NFC", text).split())


@given(st.lists(st.tuples(st.integers(0, 18), st.integers(2, 9)), max_size=6))
def test_overlapping_ranges_cover_the_words_that_any_of_them_touches(ranges):
    text = "a warm, funny film of our time"
    words = split_words([text])
    span = [{"start": start, "end": start + length} for start, length in ranges]
    expected = [
        index
        for index, word in enumerate(words)
        if any(word.start < mark["end"] and mark["start"] < word.end for mark in span)
    ]

    assert resolve(Rationale(span=span), (text,), words).span == expected


@given(st.lists(st.sampled_from(["a", "b", "a (2)", "a (3)", "a (2) (2)"]), max_size=8))
def test_options_get_distinct_labels_and_the_first_of_each_keeps_its_text(options):
    labels = option_labels(options)

    assert len(set(labels)) == len(options)
    assert all(labels[options.index(option)] == option for option in options)


def test_a_long_list_may_leave_out_thousands_of_marks_but_not_differ_without_end():
    text = "A warm, funny film. " * 2000
    words = ["A", "warm", "funny", "film"] * 2000

    spans, _ = align((text,), ["An", *words[1:]])

    assert [span.text([text]) for span in spans] == words
    with pytest.raises(whyword.InvalidInput, match="does not spell"):
        align((text * 3,), ["An", *(words * 3)[1:]])


def test_too_many_marks_as_text_are_refused():
    words = [f"w{number}w" for number in range(2001)]
    passage = (" ".join(words),)

    assert len(resolve(Rationale(span=words[:-1], rank=words[:-1]), passage, split_words(passage)).span) == 2000
    with pytest.raises(whyword.TooLarge, match="at most 2,000 marks"):
        resolve(Rationale(span=words), passage, split_words(passage))


def test_a_text_past_the_limit_fails_alone(model):
    text = "a" * (MOST_CHARACTERS + 1)

    results = list(model.explain_many(["good", text, {"text": "good", "text_pair": text}], method="lrp"))

    assert [getattr(result, "error", None) and result.error.code for result in results] == [None, *["too_large"] * 2]
    with pytest.raises(whyword.TooLarge, match=r"texts\[0\]: 1,000,001 characters"):
        model.predict(text)
