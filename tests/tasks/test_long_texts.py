"""Texts past the model's window."""

import time
from itertools import pairwise

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax

import whyword
from loadtests.long_texts import neutral_sentences
from tests import tiny
from tests.results import scores
from whyword.tasks.windows import WindowedText
from whyword.text.windows import cut_windows

REVIEW = " ".join(tiny.SENTENCES[:4] * 2)
METHODS = ["auto", "ig", "lrp", "shap", "lime", "shapley"]
FRAGMENTS = ["good", "film", "engaging", ". ", "! ", " ", " ", "\n\n", "这部电影", "😡", "x" * 40, "a\u030a", "\u200b"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=120).map(lambda parts: "word" + "".join(parts))


def windows_of(model, *passage, long_text=None):
    return [window.texts for window in WindowedText(model.classifier, passage, long_text).windows]


@pytest.mark.parametrize("family", ["xlm-roberta", "bert", "roberta"])
@given(passage=st.lists(texts, min_size=1, max_size=2), room=st.integers(16, 60), aim=st.sampled_from([None, 8]))
def test_windows_fit_and_leave_out_nothing_but_blanks(checkpoints, family, passage, room, aim):
    offsets = whyword.load(checkpoints(family)).classifier.backend.tokens.offsets

    windows = cut_windows(passage, offsets, room, aim=aim)

    for pieces in windows:
        held = [text[piece.start : piece.end] for text, piece in zip(passage, pieces, strict=True)]
        assert sum(len(offsets(text)) for text in held) <= room
    for text, pieces in zip(passage, zip(*windows, strict=True), strict=True):
        edges = [0, *(edge for piece in dict.fromkeys(pieces) for edge in (piece.start, piece.end)), len(text)]
        assert all(start <= end for start, end in pairwise(edges))
        left_out = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        assert not left_out.replace("\u200b", "").strip()


def test_windows_end_with_sentences_and_the_shorter_text_of_a_pair_stays_whole(model):
    alone, paired = windows_of(model, REVIEW), windows_of(model, "good film", REVIEW)

    assert " ".join(text for (text,) in alone) == REVIEW
    assert len(alone) > 2
    assert all(text[-1] in ".!?" for (text,) in alone)
    assert {first for first, _ in paired} == {"good film"}
    assert " ".join(second for _, second in paired) == REVIEW


def test_mean_averages_torchs_logits_of_the_windows_by_their_tokens(model, checkpoints):
    windows = windows_of(model, REVIEW)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoints())
    lengths = [len(tokenizer.tokenize(text)) for (text,) in windows]
    expected = softmax(np.average(tiny.torch_logits(checkpoints(), windows), axis=0, weights=lengths))

    (prediction,) = model.predict([REVIEW])

    assert list(prediction.probabilities.values()) == pytest.approx(expected, abs=1e-5)
    assert prediction.warnings == []


def test_with_max_the_surest_window_decides(model, checkpoints):
    by_window = softmax(tiny.torch_logits(checkpoints(), windows_of(model, REVIEW, long_text="max")), axis=1)

    (prediction,) = model.predict([REVIEW], long_text="max")

    surest = by_window[by_window.max(axis=1).argmax()]
    assert list(prediction.probabilities.values()) == pytest.approx(surest, abs=1e-5)


def test_each_label_of_a_multi_label_model_takes_its_own_best_window_by_default(checkpoints):
    folder = checkpoints("bert", labels=("a", "b", "c"), problem_type="multi_label_classification")
    model = whyword.load(folder)
    by_window = expit(tiny.torch_logits(folder, windows_of(model, REVIEW)))

    (prediction,) = model.predict([REVIEW])

    assert len(set(by_window.argmax(axis=0))) > 1
    assert list(prediction.probabilities.values()) == pytest.approx(by_window.max(axis=0), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("long_text", ["mean", "max"])
def test_every_method_scores_every_word_and_explains_the_whole_texts_prediction(model, method, long_text):
    result = model.explain(REVIEW, method=method, long_text=long_text, samples=100, faithfulness=True)

    (prediction,) = model.predict([REVIEW], long_text=long_text)
    assert result.prediction.probabilities == pytest.approx(prediction.probabilities, abs=1e-5)
    assert (result.settings.long_text, result.provenance.windows > 2) == (long_text, True)
    assert np.count_nonzero(scores(result)) == len(result.words)
    probability = prediction.probabilities[result.label]
    whole = logit(probability) if result.settings.scale == "logit" else probability
    assert result.base_value + scores(result).sum() == pytest.approx(whole, abs=1e-4)


def test_under_mean_the_scores_are_each_windows_own_by_its_share_of_the_tokens(model):
    parts = [model.explain(text, method="ig", label="positive") for (text,) in windows_of(model, REVIEW)]
    lengths = [len(model.classifier.backend.tokens.offsets(part.text)) for part in parts]
    expected = np.concatenate([scores(part) * length for part, length in zip(parts, lengths, strict=True)])

    whole = model.explain(REVIEW, label="positive")

    np.testing.assert_allclose(scores(whole), expected / sum(lengths), atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_text_that_fits_one_window_has_the_same_result_with_any_long_text(model, method):
    text = " ".join(tiny.SENTENCES[:2])[:100]

    results = [model.explain(text, method=method, samples=60, long_text=rule) for rule in (None, "mean", "max", "cut")]

    assert all(result == results[0] for result in results)


def test_with_cut_agreement_is_measured_on_the_words_that_were_read(model):
    result = model.explain(REVIEW, method="ig", long_text="cut")
    read = [word for word in result.words if word.score is not None]
    weakest = read.index(max(read, key=lambda word: word.rank))

    marked = model.explain(REVIEW, method="ig", long_text="cut", rationale={"span": [weakest, len(result.words) - 1]})

    assert len(read) < len(result.words) / 2
    assert marked.agreement.roc_auc == 0
    assert marked.warnings[0].code == "truncated"


def test_a_long_question_is_read_whole_with_each_option(heads):
    model, options = whyword.load(heads("choice")), ["bad", "a warm film"]

    result = model.explain(REVIEW, options=options)

    choice = model.choose(REVIEW, options)
    assert list(result.prediction.probabilities.values()) == pytest.approx(choice.probabilities, abs=1e-5)
    assert choice.probabilities != pytest.approx(model.choose(REVIEW, options, long_text="cut").probabilities)
    assert np.count_nonzero(scores(result)) == len(result.words)


def test_the_tokens_that_run_grow_no_faster_than_the_text(model):
    def tokens(words):
        return model.explain(" ".join(neutral_sentences(words))).provenance.tokens

    assert 9 < tokens(2000) / tokens(200) < 11


def test_the_longest_text_is_read_whole_or_refused_at_once(model, monkeypatch):
    text = " ".join(neutral_sentences(12_000) * 2)[:100_000]
    assert len(text) == 100_000
    assert all(word.score is not None for word in model.explain(text, method="lrp").words)
    monkeypatch.setattr(model.classifier.backend, "idle_seconds_per_token", lambda: 0.01)
    began = time.process_time()

    with pytest.raises(whyword.InvalidInput) as refusal:
        model.explain(text, timeout=60)

    assert refusal.value.code == "too_slow"
    assert time.process_time() - began < 5


@pytest.mark.embedded
def test_with_max_one_deciding_sentence_among_neutral_ones_sets_the_label_and_holds_the_top_word(embedded):
    neutral = ["The film is set in a town."] * 100
    text = " ".join([*neutral[:40], "Avoid this awful film.", *neutral[40:]])

    result = embedded().explain(text, long_text="max")

    assert result.label == "negative"
    assert min(result.words, key=lambda word: word.rank).text in ("Avoid", "awful")
