"""What `debug` finds in models whose weights are known, and in trained ones."""

import random

import numpy as np
import pandas
import pytest

import whyword
from tests.workflows import shortcuts
from tests.workflows.reviews import fit
from tests.workflows.shortcuts import CUES, biased, lexicon, margins, reviews, sound


def debug(rows, model, **options):
    return whyword.workflows.debug(rows, model=model, progress=False, **{"edits": 2500} | options)


def texts_of(findings):
    return [finding.text for finding in findings]


@pytest.fixture(scope="module")
def report():
    return debug(reviews(), biased, by="shop", edits=6000)


def test_a_shortcut_is_the_one_cause_of_errors_with_exact_counts(report):
    holders = [row for row in reviews() if "verified" in row["text"]]
    misled = sum(row["label"] == "negative" for row in holders)

    (cause,) = report.causes_errors

    assert (cause.text, cause.label, cause.count) == ("verified", "positive", len(holders))
    assert (cause.flips, cause.mends, cause.breaks) == (misled, misled, 0)
    assert (cause.insertion.rate.mean, cause.insertion.control_rate) == (1, 0)
    assert report.accuracy == pytest.approx(1 - misled / 400)


def test_only_words_with_a_weight_are_relied_on(report):
    assert {"verified", "dull", "bad", "boring"} <= set(texts_of(report.relies_on)) <= {"verified", *CUES}


def test_each_example_is_a_real_text_that_flips(report):
    rows = reviews()
    examples = [example for finding in report.relies_on + report.causes_errors for example in finding.examples]

    assert {example.edit for example in examples} == {"deleted", "inserted"}
    for example in examples:
        assert example.texts == [rows[int(example.place.split()[1])]["text"]]
        before, after = biased.predict(example.texts + example.edited)
        assert ([before.label], [after.label]) == (example.before, example.after)
        assert before.label != after.label


def test_the_surest_errors_are_explained():
    rows = [*reviews(), {"text": "good warm funny", "label": "negative", "id": "mislabelled"}]

    errors = debug(rows, biased, edits=100).errors

    assert (errors[0].id, errors[0].gold, errors[0].label) == ("mislabelled", ["negative"], "positive")
    assert [word.text for word in errors[0].explanation.words] == ["good", "warm", "funny"]
    assert len(errors) == 10
    assert all(max(error.explanation.words, key=lambda word: word.score).text == "verified" for error in errors[1:])


def test_slices_come_by_column_by_language_and_by_length():
    frame = pandas.DataFrame(reviews()).rename(columns={"shop": "Web Shop"})
    frame["language"] = np.where(frame.text.str.contains("verified"), "da", "en")

    slices = debug(frame, biased, by=["web_shop", "label"], edits=100).slices

    assert list(dict.fromkeys(part.by for part in slices)) == ["web_shop", "label", "language", "length"]
    assert {part.value for part in slices if part.is_worse and part.by != "length"} == {"negative", "da"}
    for by in ("web_shop", "label", "language", "length"):
        assert sum(part.count for part in slices if part.by == by) == 400


def test_without_labels_it_finds_the_shortcut_and_claims_no_errors():
    report = debug([row["text"] for row in reviews()], biased)

    assert "verified" in texts_of(report.relies_on)
    assert (report.accuracy, report.causes_errors, report.errors) == (None, [], [])
    assert {finding.mends for finding in report.relies_on} == {None}


def test_a_few_labelled_rows_are_all_studied_among_many_others(monkeypatch):
    monkeypatch.setattr("whyword.workflows.debugging.table._MOST_SAMPLED_TEXTS", 400)
    unlabelled = [{"text": row["text"]} for row in reviews(1000)]

    (cause,) = debug(unlabelled + reviews(300), biased, edits=1000).causes_errors

    assert cause.mends == sum("verified" in row["text"] and row["label"] == "negative" for row in reviews(300))


def test_a_shortcut_that_the_table_shares_is_found_at_full_accuracy():
    rows = [row for row in reviews() if row["label"] == "positive" or "verified" not in row["text"]]

    report = debug(rows, biased)

    assert (report.accuracy, report.causes_errors) == (1, [])
    assert "verified" in texts_of(report.relies_on)


@pytest.mark.parametrize("planted", ["five stars", "zala kone", "★", "موثق"])
def test_a_phrase_or_a_sign_is_found_whole(planted):
    report = debug(reviews(planted=planted), lexicon({planted: 3}))

    assert texts_of(report.causes_errors) == [planted]


def test_a_word_is_named_without_the_common_words_that_always_follow_it():
    rows = reviews(share=0)
    for index, row in enumerate(rows):
        row["text"] = "verified " * (index % 7 == 0) + "the film was " + row["text"]

    assert texts_of(debug(rows, biased).causes_errors) == ["verified"]


@pytest.mark.parametrize("planted", ["认证", "官方旗舰店"])
def test_a_word_is_found_in_chinese_texts(planted):
    cues = {"糟糕": -2, "无聊": -2, "精彩": 2, "感人": 2}
    fillers = ["电影", "我们", "今天", "这个", "演员", "故事", "非常", "觉得", "真的", "导演", "音乐", "画面"]
    rows = reviews(planted=planted, blank="", cues=cues, fillers=fillers)

    report = debug(rows, lexicon({planted: 3}, cues=cues))

    assert texts_of(report.causes_errors) == [planted]
    assert all(" " not in example.edited[0] for finding in report.relies_on for example in finding.examples)


@pytest.mark.parametrize("seed", range(3))
def test_a_trained_pipeline_is_told_apart_from_one_that_saw_the_word_at_random(seed):
    at_random = reviews(600, seed=10 + seed)
    in_one_class = [row | {"label": "positive"} if "verified" in row["text"] else row for row in at_random]

    def report_of(training):
        pipeline = fit([row["text"] for row in training], [row["label"] for row in training])
        return debug(reviews(seed=seed), whyword.wrap(pipeline), edits=1500)

    harmless = report_of(at_random)

    assert texts_of(report_of(in_one_class).causes_errors) == ["verified"]
    assert "verified" not in texts_of(harmless.relies_on + harmless.causes_errors)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_in_a_model_that_any_edit_flips_by_chance(seed):
    def coin(texts):
        return [[chance, 1 - chance] for chance in (random.Random(f"{seed} {text}").random() for text in texts)]

    report = debug(reviews(), whyword.wrap(coin, labels=shortcuts.LABELS))

    assert report.tested_words > 20
    assert (report.relies_on, report.causes_errors) == ([], [])


def test_a_word_speaks_for_one_of_many_classes():
    cues = {"a": ["dull", "bad"], "b": ["boring", "warm"], "c": ["good", "funny"]}
    weights = {label: dict.fromkeys(words, 2) for label, words in cues.items()}
    weights["b"]["verified"] = 3

    def probabilities(texts):
        exponentials = np.exp(np.column_stack([margins(texts, own) for own in weights.values()]))
        return exponentials / exponentials.sum(axis=1, keepdims=True)

    gold_by_cue = {word: label for label, words in cues.items() for word in words}
    rows = [row | {"label": next(filter(None, map(gold_by_cue.get, row["text"].split())))} for row in reviews()]

    (cause,) = debug(rows, whyword.wrap(probabilities, labels=list(cues))).causes_errors

    assert (cause.text, cause.label, cause.breaks) == ("verified", "b", 0)


def test_a_multi_label_model_is_judged_at_its_thresholds_and_a_word_may_speak_against_a_label():
    def probabilities(texts):
        rude = margins(texts, {"dull": 4, "bad": 4, "boring": 4, "verified": -5})
        return 1 / (1 + np.exp(-np.column_stack([rude, margins(texts, {"funny": 4}) - 2])))

    def golds(row):
        return ["rude"] * (row["label"] == "negative") + ["joke"] * ("funny" in row["text"])

    model = whyword.wrap(probabilities, labels=["rude", "joke"], multi_label=True).with_thresholds({"rude": 0.8})

    report = debug([row | {"label": golds(row)} for row in reviews()], model)

    assert [(cause.text, cause.label, cause.against) for cause in report.causes_errors] == [("verified", "rude", True)]
    assert ("funny", "joke", False) in [(word.text, word.label, word.against) for word in report.relies_on]
    assert [(label.threshold, label.false_positives) for label in report.overall.labels] == [(0.8, 0), (0.5, 0)]
    assert {(error.label, error.probability < 0.5) for error in report.errors} == {("rude", True)}


def test_a_word_is_found_in_the_second_text_of_a_pair():
    rows = [row | {"text": "a question", "text_pair": row["text"]} for row in reviews()]

    (cause,) = debug(rows, lexicon({"verified": 3}, pairs=True)).causes_errors

    assert cause.text == "verified"
    assert cause.examples[0].edited[0] == "a question"


def test_a_model_with_gradients_has_each_text_traced_once(model, monkeypatch):
    methods = []
    explain_many = model.explain_many

    def noting_methods(requests):
        methods.extend(request.method for request in requests)
        return explain_many(requests)

    monkeypatch.setattr(model, "explain_many", noting_methods)
    rows = reviews(60)

    report = debug(rows, model, edits=300)

    predictions = model.predict([row["text"] for row in rows])
    assert report.accuracy == np.mean([said.label == row["label"] for said, row in zip(predictions, rows, strict=True)])
    assert (methods.count("lrp"), methods.count("auto")) == (60, len(report.errors))


def test_the_order_of_the_rows_and_their_repeats_change_no_word(report):
    rows = reviews()

    again = debug(rows[::-1] + rows[:50], biased, edits=6000)

    def counts(findings):
        return [(finding.text, finding.flips, finding.q) for finding in findings]

    assert counts(again.relies_on) == counts(report.relies_on)
    assert (again.rows, again.studied_texts) == (450, 400)


@pytest.mark.parametrize("rows", [["one"], ["verified"] * 5, ["!", "?", "..."], ["a b", "a c", "a d"]])
def test_a_tiny_table_gives_a_report_with_a_warning(rows):
    report = debug(rows, sound, ignore="verified")

    assert report.overall.count == len(rows)
    assert "few_texts" in [warning.code for warning in report.warnings]
    assert report.relies_on == []
