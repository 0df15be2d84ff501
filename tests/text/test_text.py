import re
import unicodedata

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import whyword
from whyword.data import treebank
from whyword.schema import Rationale
from whyword.text.alignment import align
from whyword.text.blanks import is_blank
from whyword.text.masking import MaskablePassage, delete
from whyword.text.rationales import resolve
from whyword.text.words import Span, clusters, split_sentences, split_subwords, split_words

PIECES = [
    *"ab1.,'-",
    " ",
    "  ",
    "\n",
    "\u00a0",
    "\u200b",
    "a\u030a",
    "\u0301",
    "😡",
    "👩‍👩‍👧",
    "🇩🇰",
    "电影",
    "ดี",
    "फ़ि",
    "جيد",
]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


def words_of(text, split=split_words):
    return [span.text([text]) for span in split([text])]


def test_offsets_count_code_points_and_joined_emoji_stay_whole():
    assert words_of("😡 a 👩‍👩‍👧🇩🇰 it's") == ["😡", "a", "👩‍👩‍👧", "🇩🇰", "it's"]
    assert words_of("😡 Fin film.  Men lang!", split_sentences) == ["😡 Fin film.", "Men lang!"]


@given(texts, st.sampled_from(["word", "sentence", "subword"]))
def test_units_cover_all_that_is_visible_once_and_in_order(model, text, unit):
    split = {"word": split_words, "sentence": split_sentences}.get(unit)
    spans = split([text]) if split else split_subwords([text], model.classifier.backend.tokens.offsets)

    edges = [0, *(edge for span in spans for edge in span[1:]), len(text)]

    assert edges == sorted(edges)
    assert all(is_blank(text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True))
    assert not any(is_blank(span.text([text])) for span in spans)
    assert {span.end for span in spans} <= {end for _, end in clusters(text)}


@pytest.mark.parametrize(
    ("text", "absent", "left"),
    [
        (" En  varm, sjov film. ", [], " En  varm, sjov film. "),
        ("En varm, sjov film.", [1], "En , sjov film."),
        ("En varm, sjov film.", [0, 1, 5], ", sjov film"),
        ("En varm, sjov film.", [2, 3], "En varm film."),
        ("a  b c\nd", [2], "a  b d"),
        ("这部电影很好看", [2], "这部很好看"),
        ("a b", [0, 1], ""),
    ],
)
def test_deleting_collapses_only_the_blanks_left_behind(text, absent, left):
    words = split_words([text])

    assert delete((text,), [words[index] for index in absent]) == (left,)


@given(st.lists(st.tuples(st.sampled_from(["a", "bb", "ø"]), st.booleans()), min_size=1))
def test_deleting_blank_separated_words_is_joining_the_rest(words):
    text = " ".join(word for word, _ in words)
    absent = [span for span, (_, kept) in zip(split_words([text]), words, strict=True) if not kept]

    assert delete((text, "x y"), absent) == (" ".join(word for word, kept in words if kept), "x y")


def deleted_by_the_rule(text, spans):
    """Mark each deleted span. A run of marks and blanks then becomes one blank, or nothing."""
    for _, start, end in reversed(spans):
        text = f"{text[:start]}\0{text[end:]}"

    def replacement(gap):
        is_at_an_end = gap.start() == 0 or gap.end() == len(text)
        return "" if is_at_an_end or not gap[0].strip("\0") else " "

    return re.sub(r"\s*\0[\s\0]*", replacement, text)


@given(st.tuples(texts, texts), st.sampled_from([split_words, split_sentences]), st.integers(0, 2**32))
def test_many_masks_at_once_follow_the_rule_and_leave_what_no_span_covers(passage, split, seed):
    random = np.random.default_rng(seed)
    spans = [span for span in split(passage) if random.random() < 0.8]
    masks = random.random((12, len(spans))) < random.random((12, 1))

    for mask, masked in zip(masks, MaskablePassage(passage, spans).masked(masks), strict=True):
        absent = [span for span, is_present in zip(spans, mask, strict=True) if not is_present]
        for segment, text in enumerate(passage):
            assert masked[segment] == deleted_by_the_rule(text, [span for span in absent if span.segment == segment])


def test_a_span_that_a_window_clipped_to_blanks_deletes_nothing():
    assert delete((" a b ",), [Span(0, 0, 1), Span(0, 5, 5)]) == (" a b ",)


@pytest.mark.parametrize(
    ("text", "words", "found"),
    [
        ("Si sfoza molto", ["Si", "sforza", "molto"], ["Si", "sfoza", "molto"]),
        ("a fillm here", ["a", "film", "here"], ["a", "fillm", "here"]),
        ("a filmm here", ["a", "film", "here"], ["a", "filmm", "here"]),
        ("En fin film.", ["En", "fin", "film"], ["En", "fin", "film"]),
        ("En fin film", ["En", "fin", "film", "."], ["En", "fin", "film", ""]),
        ("En fin film", ["En", "", "fin", "film"], ["En", "", "fin", "film"]),
        ("«ja» sagde hun", ['"', "ja", '"', "sagde", "hun"], ["«", "ja", "»", "sagde", "hun"]),
    ],
)
def test_a_slightly_wrong_word_list_is_forgiven_with_a_warning(text, words, found):
    spans, warnings = align((text,), words)

    assert [span.text([text]) for span in spans] == found
    assert [warning.code for warning in warnings] == ["inexact_words"]


def test_own_words_may_split_and_join_ours_and_run_on_into_a_pair():
    passage = ("It doesn't work in New York", "da\u030arlig film")

    spans, warnings = align(passage, ["It", "does", "n't", "work", "in", "New York", "dårlig", "film"])

    assert [span.text(passage) for span in spans][1:] == [
        "does",
        "n't",
        "work",
        "in",
        "New York",
        "da\u030arlig",
        "film",
    ]
    assert (spans[-1].segment, warnings) == (1, [])


@pytest.mark.parametrize("words", [["the", "food", "was", "good"], [""], ["xyz"]])
def test_the_words_of_another_text_are_refused(words):
    with pytest.raises(whyword.InvalidInput, match="does not spell"):
        align(("the film was bad",), words)


@given(texts, st.lists(st.sampled_from(PIECES), max_size=2), st.randoms())
def test_any_accepted_list_keeps_its_number_and_order(text, strays, random):
    words = words_of(text)
    assume(words)
    for stray in strays:
        words.insert(random.randint(0, len(words)), stray)
    try:
        spans, _ = align((text,), words)
    except whyword.InvalidInput:
        assert strays
        return

    edges = [edge for span in spans for edge in span[1:]]
    assert len(spans) == len(words)
    assert edges == sorted(edges)


TEXT = "good start, but not a good ending"


def resolved(text=TEXT, split=split_words, unit="word", **rationale):
    return resolve(Rationale(**rationale), (text,), split([text]), unit=unit)


def test_a_rationale_names_words_by_index_text_phrase_or_range():
    found = resolved(span=["not a good", {"start": 7, "end": 11}, 0], rank=["ending", [6, {"start": 0, "end": 4}]])

    assert (found.span, found.rank) == ([0, 1, 2, 4, 5, 6], [[7], [0, 6]])


def test_a_whole_word_wins_over_its_letters_in_another():
    assert resolved("art at the start", rank=["art"]).rank == [[0]]


def test_a_mark_may_lie_inside_a_word_where_people_disagree_on_words():
    assert resolved("这部电影很好看", span=["影"]).span == [2]


def test_ranked_words_in_one_sentence_rank_it_once():
    found = resolved("Dull plot. Warm, funny cast.", split_sentences, "sentence", rank=["funny", "Dull", "Warm"])

    assert found.rank == [[1], [0]]


@pytest.mark.parametrize(
    ("rationale", "message"),
    [
        ({"span": ["endng"]}, "span[0]: 'endng' is not a word or phrase of the text; did you mean 'ending'"),
        ({"span": ["art"]}, "'art' is not a word"),
        ({"span": [""]}, "'' is not a word"),
        ({"span": [1, "good"]}, "span[1]: 'good' is in the text 2 times, at positions 0 and 6"),
        ({"span": [8]}, "from 0 to 7"),
        ({"span": [{"start": 4, "end": 5}]}, "touch no word"),
        ({"span": [{"start": 4, "end": 2}]}, "4 to 2 is no range"),
        ({"span": [{"start": 4, "end": 99}]}, "33 characters"),
        ({"span": [{"start": 0, "end": 1, "segment": 1}]}, "needs a text_pair"),
        ({"rank": ["but not"]}, "covers the words [3, 4]"),
        ({"rank": [3, ["but"]]}, "rank[1]: ranks word 3 a second time"),
    ],
)
def test_a_rationale_that_does_not_fit_is_refused_by_its_place(rationale, message):
    with pytest.raises(whyword.InvalidInput, match=re.escape(message)):
        resolved(**rationale)


@pytest.mark.parametrize(("written", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_either_spelling_of_an_accent_finds_the_other(written, typed):
    text, mark = unicodedata.normalize(written, "på en dårlig film"), unicodedata.normalize(typed, "dårlig")

    assert resolved(text, span=[mark]).span == [2]


def test_a_tree_gives_every_phrase_with_its_label():
    found = treebank.phrases("(1 (2 -LRB-) (0 (3 2\u00a01\\/2) (1 bad)))")

    assert [(p.text, p.label) for p in found[1:]] == [
        ("2\u00a01/2", "positive"),
        ("bad", "negative"),
        ("2\u00a01/2 bad", "negative"),
        ("( 2\u00a01/2 bad", "negative"),
    ]


@pytest.mark.parametrize("tree", ["", "(1 a", "(1 a))", "(7 a)", "(1 a) (1 b)", "a"])
def test_a_broken_tree_is_refused(tree):
    with pytest.raises(whyword.InvalidInput, match="tree"):
        treebank.phrases(tree)
