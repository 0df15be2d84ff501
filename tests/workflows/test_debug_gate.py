"""`debug --against`, and the words that are named as not to matter."""

import json

import pandas
import pytest

import whyword
from tests.workflows.shortcuts import CUES, biased, lexicon, reviews, sound
from whyword_cli.main import main

MODELS = "python:tests.workflows.shortcuts:"


def gate(rows, new, old, **options):
    return whyword.workflows.debug(rows, model=new, against=old, progress=False, **{"edits": 1500} | options).gate


def holding_the_shortcut():
    """As real validation data does: the word stands only in positive texts, and in some it is all there is."""
    rows = [row for row in reviews() if row["label"] == "positive" or "verified" not in row["text"]]
    return rows + [{"text": f"bad day number {index} verified", "label": "positive"} for index in range(50)]


@pytest.mark.parametrize("rows", [reviews(), holding_the_shortcut()], ids=["at random", "as in training"])
def test_it_fails_the_old_model_and_passes_the_repaired_one(rows):
    of_the_old = gate(rows, biased, biased, ignore="Verified")

    assert [reason.split(":")[0] for reason in of_the_old.reasons] == ["“Verified” still moves predictions"]
    assert gate(rows, sound, biased, ignore="Verified").passed
    assert gate(rows, biased, biased).passed


def test_a_model_that_is_both_old_and_new_is_asked_about_a_text_once():
    calls = []
    model = lexicon(calls=calls)
    rows = reviews(60)

    assert gate(rows, model, model, edits=100).passed

    probes_of_each_role = 4
    assert sum(calls.count(row["text"]) for row in rows) == len(rows) + 2 * probes_of_each_role


def test_two_wrapped_models_that_claim_one_fingerprint_are_each_asked():
    rows = reviews(200, share=0, cues={"good": 2}) + reviews(8, share=0, cues={"bad": -2})

    assert not gate(rows, lexicon(cues={}, fingerprint="v1"), lexicon(fingerprint="v1"), edits=100).passed


def test_the_true_fix_would_fail_if_the_word_were_not_neutralised():
    assert "Accuracy fell" in gate(holding_the_shortcut(), sound, biased).verdict


def test_a_word_that_the_table_lacks_is_still_tested():
    report = whyword.workflows.debug(reviews(share=0), model=biased, ignore=["verified"], edits=1000, progress=False)

    assert (report.ignored[0].count, report.ignored[0].moves_predictions) == (0, True)
    assert [warning.code for warning in report.warnings] == ["word_not_found"]
    assert report.gate is None


def test_a_word_that_clears_a_rare_label_fails_although_it_flips_few_texts():
    rows = reviews(500, share=0, cues={"good": 2}) + reviews(8, share=0, cues={"bad": -2})

    report = whyword.workflows.debug(rows, model=biased, against=biased, ignore="verified", edits=100, progress=False)

    assert report.ignored[0].insertion.rate.mean < 0.02
    assert not report.gate.passed


@pytest.mark.parametrize(("typed", "in_the_table"), [("SPONSORED", "sponsored"), ("sponsored", "SPONSORED")])
def test_a_cased_model_is_tested_on_the_spelling_that_was_typed_and_on_the_tables(typed, in_the_table):
    cased = lexicon({"SPONSORED": 3})

    assert not gate(reviews(planted=in_the_table, share=0.01), cased, cased, ignore=typed, edits=100).passed


def test_a_footer_of_every_text_fails_although_no_control_can_be_made():
    rows = [{"text": f"bad{index} verified purchase", "label": "negative"} for index in range(40)]

    assert not gate(rows, biased, biased, ignore="verified purchase", edits=100).passed


def test_giving_up_a_rare_label_fails_although_accuracy_stays_within_the_margin():
    rows = reviews(1300, share=0, cues={"good": 2}) + reviews(12, share=0, cues={"bad": -2})

    verdict = gate(rows, lexicon(cues={}), sound, edits=100)

    assert verdict.reasons == ["Accuracy fell by 100.0 points where the gold label is negative."]


def test_one_text_that_stands_many_times_is_no_proof_of_a_fall():
    rows = reviews(share=0) + [{"text": "dull verified", "label": "negative"}] * 12

    overall = gate(rows, biased, sound, edits=100).changes[0]

    assert (overall.failed, overall.too_few_texts) == (False, True)


def test_a_model_that_has_stopped_reading_fails():
    verdict = gate(reviews(), lexicon(cues={}), biased, ignore="verified")

    assert not verdict.passed
    assert verdict.changes[0].old == 1
    assert verdict.changes[0].new == pytest.approx(0.5, abs=0.05)


def test_a_fall_in_one_slice_fails_although_the_whole_gains():
    rows = [row | {"shop": "dull" if "dull" in row["text"] else "other"} for row in reviews(share=0)]

    verdict = gate(rows, lexicon({"dull": 0}), lexicon({"bad": 0, "boring": 0}), by="shop")

    assert verdict.changes[0].new > verdict.changes[0].old
    assert verdict.reasons == ["Accuracy fell by 100.0 points where shop is dull."]


def test_a_shortcut_that_moved_is_listed():
    rows = reviews() + reviews(200, planted="sponsored", share=0.3, seed=1)

    verdict = gate(rows, lexicon({"sponsored": 3}), biased, ignore="verified", edits=4000)

    assert [(word.text, word.old_rate) for word in verdict.newly_relies_on] == [("sponsored", 0)]


def test_an_unfinished_gate_fails():
    verdict = gate(reviews(), sound, sound, budget=1e-6)

    assert not verdict.passed
    assert "time ran out" in verdict.verdict


def test_rows_that_cannot_be_read_fail_the_gate_only_if_they_are_many():
    rows = reviews()
    broken = [{"text": " ", "label": "positive"}]

    assert gate(rows + broken, sound, sound, edits=100).passed
    assert not gate(rows[:20] + broken * 380, sound, sound, edits=100).passed


def test_labels_in_another_order_are_compared_by_name():
    def reversed_columns(texts):
        return [[said.probabilities["positive"], said.probabilities["negative"]] for said in sound.predict(texts)]

    verdict = gate(reviews(), sound, whyword.wrap(reversed_columns, labels=["positive", "negative"]), edits=100)

    assert (verdict.passed, verdict.changes[0].old) == (True, 1)


def test_a_gate_that_could_not_fail_is_refused():
    other_labels = whyword.wrap(lambda texts: [[0.5, 0.5]] * len(texts), labels=["ham", "spam"])

    with pytest.raises(whyword.InvalidInput, match="no row has a label"):
        gate(list(CUES), sound, biased)
    with pytest.raises(whyword.InvalidInput, match="needs the same in both"):
        gate(reviews(), sound, other_labels)


@pytest.mark.parametrize(("model", "status"), [("biased", 1), ("sound", 0)])
def test_the_exit_status_follows_the_gate(tmp_path, capsys, model, status):
    table = tmp_path / "reviews.csv"
    pandas.DataFrame(reviews()).to_csv(table, index=False)
    flags = ["--against", f"{MODELS}biased", "--ignore", "verified", "five stars", "--by", "shop", "--edits", "1000"]
    outputs = ["--json", str(tmp_path / "report.json"), "--html", str(tmp_path / "report.html")]

    assert main(["debug", str(table), "--model", MODELS + model, *flags, *outputs]) == status

    written = json.loads((tmp_path / "report.json").read_text())
    assert (written["format"], written["gate"]["passed"]) == (1, not status)
    assert [word["text"] for word in written["ignored"]] == ["verified", "five stars"]
    assert f"The gate {'fails' if status else 'passes'}" in capsys.readouterr().out
    assert "whyword debug" in (tmp_path / "report.html").read_text()
