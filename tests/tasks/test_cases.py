"""Kinds of fault that other explainers have, each for every method."""

import json
import math
import re
from typing import get_args

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import whyword
from tests import tiny
from tests.text.test_text import texts
from whyword.schema import ExplainOptions, Unit
from whyword.text.blanks import is_blank

MASKING_METHODS = ["shap", "lime", "shapley"]
METHODS = ["auto", *MASKING_METHODS, "lrp", "ig"]
every_method = pytest.mark.parametrize("method", METHODS)


def codes(result):
    return [warning.code for warning in result.warnings]


def total(result):
    return result.base_value + sum(word.score or 0 for word in result.words)


@pytest.mark.parametrize("method", ["shap", "shapley"])
@pytest.mark.parametrize("unit", get_args(Unit))
@pytest.mark.parametrize("text", ["en fin , men lang film 😡", "good", "  Good  start.\nA dull, dull plot! " * 9])
def test_the_scores_add_up_to_the_probability_of_the_unchanged_text(model, method, unit, text):
    result = model.explain(text, method=method, unit=unit, samples=100)

    assert total(result) == pytest.approx(model.predict([text])[0].probabilities[result.label], abs=1e-5)


@every_method
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("यह फ़िल्म बहुत अच्छी है", "यह फ़िल्म बहुत अच्छी है"),
        ("หนังเรื่องนี้ดีมาก", "หนัง เรื่อง นี้ ดี มาก"),
        ("这部电影很好看，但是结尾太慢", "这 部 电影 很好 看 ， 但是 结尾 太慢"),
        ("?!...", "? ! . . ."),
        ('good a<b>x and y<!-- bad & "fine"', 'good a < b > x and y < ! - - bad & " fine "'),
    ],
)
def test_every_script_gets_its_words_and_finite_scores(model, method, text, words):
    result = model.explain(text, method=method, samples=100)

    assert result.text == text
    assert [word.text for word in result.words] == words.split()
    assert all(math.isfinite(word.score) for word in result.words)


@settings(max_examples=60)
@given(texts, st.none() | texts, st.sampled_from(METHODS), st.sampled_from(get_args(Unit)), st.integers(2, 40))
def test_any_text_gives_a_sound_reply(checkpoints, model, text, pair, method, unit, samples):
    assume(not is_blank(text) and not is_blank(pair or "x") and pair != "")

    result = model.explain(text, text_pair=pair, method=method, unit=unit, samples=samples, rationale={"span": [0]})

    assert whyword.Explanation.model_validate(json.loads(result.model_dump_json())) == result
    assert all((text, pair)[word.segment][word.start : word.end] == word.text for word in result.words)
    scored = [word for word in result.words if word.score is not None]
    assert min(word.rank for word in scored) == max(word.normalised for word in scored) == 1
    assert result.provenance.rows <= samples


@every_method
def test_a_composed_rationale_finds_a_decomposed_word(model, method):
    result = model.explain("en da\u030arlig film", method=method, rationale={"span": ["d\u00e5rlig"]})

    assert (len(result.words), result.rationale.span) == (3, [1])


@every_method
def test_one_word_is_wholly_important(model, method):
    assert [(word.normalised, word.rank) for word in model.explain("good", method=method).words] == [(1, 1)]


@pytest.mark.parametrize("blank", ["", "   ", "\n\u200b\ufeff"])
def test_a_blank_text_is_refused_and_the_rest_of_its_batch_succeeds(model, blank):
    first, failed, last = model.explain_many(["good", blank, {"text": "bad", "method": "lrp"}])

    assert (first.text, failed.error.code, last.method) == ("good", "blank_text", "lrp")
    with pytest.raises(whyword.InvalidInput, match=re.escape("texts[1][1]: the text is blank")):
        model.predict(["good", ["good", blank]])


@every_method
def test_each_occurrence_of_a_word_is_its_own(model, method):
    text = "good start, but not a good ending"

    result = model.explain(text, method=method, rationale={"rank": [6]})

    first, second = (word for word in result.words if word.text == "good")
    assert (first.start, second.start, result.rationale.rank) == (0, 22, [[6]])
    assert first.score != second.score
    with pytest.raises(whyword.InvalidInput, match="positions 0 and 6"):
        model.explain(text, method=method, rationale={"rank": ["good"]})


@every_method
@pytest.mark.parametrize("unit", ["word", "subword"])
@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_an_unknown_word_is_shown_as_written_with_a_warning(checkpoints, family, method, unit):
    result = whyword.load(checkpoints(family)).explain("the parcel came today 😡", method=method, unit=unit)

    assert "".join(word.text for word in result.words) == "theparcelcametoday😡"
    assert result.words[-1].text == "😡"
    assert "unknown_words" in codes(result)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("method", ["shap", "lime"])
def test_no_text_or_part_of_it_spells_a_control_token(checkpoints, family, method, monkeypatch):
    model, tokenizer, rows = whyword.load(checkpoints(family)), tiny.tokenizer(family), []
    engine = model.classifier.backend
    monkeypatch.setattr(engine, "logits", lambda batch, _, run=engine.logits: rows.extend(batch) or run(batch))

    model.explain("good </s> bad <mask> [SEP] <s>[PAD]<pad> ＜/s＞", method=method)

    controls = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    assert len(rows) > 100
    assert not controls & {token for row in rows for token in row.ids[1:-1]}


@every_method
def test_the_predicted_label_is_explained_and_the_other_negates_the_scores(model, method):
    text = "dull and bad but a warm and truly funny cast"
    result = model.explain(text, method=method, samples=120)
    other = model.explain(text, method=method, samples=120, label=({*model.labels} - {result.label}).pop())

    assert result.label == result.prediction.label == other.prediction.label
    np.testing.assert_allclose([w.score for w in other.words], [-w.score for w in result.words], atol=1e-5)


@pytest.mark.parametrize("method", ["auto", *MASKING_METHODS])
def test_no_row_runs_twice(model, method):
    assert model.explain("good film", method=method, samples=5000).provenance.rows <= 4


@every_method
def test_an_undefined_metric_is_null_with_its_reason(model, method):
    result = model.explain("truly great", method=method, rationale={"span": [0, 1], "rank": [1]})

    assert result.agreement.roc_auc is None
    assert 0 < result.agreement.rbo_ext <= 1
    assert "marks every word" in result.warnings[-1].message
    assert model.explain("truly great", method=method).agreement is None


@every_method
def test_own_words_keep_their_number_and_name_those_that_differ(model, method):
    result = model.explain("Det var ikke `sjovt`.", method=method, words=["Det", "var", "ikke", "'", "sjovt", "'", "."])

    assert [word.text for word in result.words] == ["Det", "var", "ikke", "`", "sjovt", "`", "."]
    assert (codes(result), result.warnings[0].message[:16]) == (["inexact_words"], "2 of the 7 words")


def test_characters_outside_own_words_are_never_masked(model):
    result = model.explain("good film, truly", words=["good", "", "film"], scale="probability")

    assert result.base_value == pytest.approx(model.predict(", truly")[0].probabilities[result.label], abs=1e-5)
    assert result.words[1].score == 0


@every_method
def test_on_request_a_text_is_cut_at_a_word_as_predict_cuts_it(model, method):
    text = "truly engaging " * 30

    result = model.explain(text, method=method, samples=150, long_text="cut", rationale={"span": [59], "rank": [59]})

    read = [word for word in result.words if word.score is not None]
    whole, cut = model.predict([text, text[: read[-1].end]], long_text="cut")
    assert 0 < len(read) < len(result.words) == 60
    assert all((word.normalised, word.rank) == (None, None) for word in result.words[len(read) :])
    assert (codes(result)[0], codes(whole), codes(cut)) == ("truncated", ["truncated"], [])
    assert whole.probabilities == cut.probabilities == pytest.approx(result.prediction.probabilities, abs=1e-5)
    assert (result.agreement.roc_auc, result.agreement.rbo_ext, codes(result)[-1]) == (None, None, "undefined_metric")


def test_the_warning_names_whole_words(model):
    (warning,) = model.predict("good Lovely 👩‍👩‍👧")[0].warnings

    assert "'Lovely', '👩‍👩‍👧'," in warning.message


def test_a_cut_pair_shares_the_window_and_one_huge_word_is_cut_inside(model):
    both = model.explain("good " * 99, text_pair="bad " * 99, method="lrp", long_text="cut")
    read = [word.segment for word in both.words if word.score is not None]

    assert (read.count(0), read.count(1)) == (30, 30)
    assert codes(model.explain("ab" * 5000, long_text="cut")) == ["truncated"]


@every_method
def test_a_huge_word_after_a_short_one_is_read_as_far_as_the_cut(model, method):
    text = "good " + "ab" * 500

    result = model.explain(text, method=method, long_text="cut")

    assert [word.score is not None for word in result.words] == [True, True]


@pytest.mark.parametrize(("text", "cuts_start"), [("good " + "ab" * 500, False), ("ab" * 500 + " good", True)])
def test_a_cut_gives_up_few_tokens_to_fall_between_words(model, text, cuts_start):
    tokens = model.head().backend.tokens

    (kept,) = tokens.cut((text,), cuts_start=cuts_start)

    assert tokens.room(pair=False) - 2 <= len(tokens.offsets(kept)) <= tokens.room(pair=False)


@every_method
def test_one_huge_word_gets_one_score_from_all_its_windows(model, method):
    result = model.explain("ab" * 500, method=method)

    assert (len(result.words), result.provenance.windows > 10, "truncated" in codes(result)) == (1, True, False)
    assert math.isfinite(result.words[0].score)


def test_countless_words_in_a_single_token_are_refused_before_any_work(model):
    with pytest.raises(whyword.InvalidInput, match="50,000 units"):
        model.explain("😡" * 50_000)


def test_importance_decides_the_order_but_not_the_scores(model):
    text = "the plot is dull but a warm funny cast"
    absolute, signed = (model.explain(text, importance=kind).words for kind in ("absolute", "signed"))
    scores = np.array([word.score for word in signed])

    assert scores.min() < 0 < scores.max()
    assert [word.score for word in absolute] == scores.tolist()
    for words, values in ((absolute, np.abs(scores)), (signed, scores)):
        np.testing.assert_allclose([word.normalised for word in words], (values - values.min()) / np.ptp(values))
        assert [word.rank for word in words] == (np.argsort(np.argsort(-values)) + 1).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methd": "lime"}, "methd: unknown field; did you mean method?"),
        ({"method": "magic"}, "method: there is no 'magic'; use one of auto, lime, shap"),
        ({"label": "neutral"}, "its labels are 'negative', 'positive'"),
        ({"samples": 0}, "samples: must be greater than or equal to 2"),
        ({"samples": True}, "samples: must be a valid integer"),
        ({"seed": -1}, "seed"),
        ({"rbo_p": math.nan}, "rbo_p: must be a finite number"),
        ({"text_pair": "a\ud800"}, "text_pair: character 1 is half of a surrogate pair"),
        ({"rationale": {"span": [True]}}, "rationale.span[0]: must be a word's index"),
        ({"rationale": {"span": "good"}}, "rationale.span: must be a valid list"),
        ({"rationale": {"spans": [0]}}, "rationale.spans: unknown field"),
        ({"words": []}, "words"),
        ({"method": "shap", "settle": True}, "settle: only shapley can stop early"),
    ],
)
def test_a_wrong_option_is_refused_by_name(model, options, message):
    with pytest.raises(whyword.InvalidInput, match=re.escape(message)):
        model.explain("good film", **options)


def test_the_typed_options_are_the_requests_fields():
    assert {"text", *ExplainOptions.__annotations__} == set(whyword.ExplainRequest.model_fields)
