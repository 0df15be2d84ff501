"""An audit says only what it measured: in the terminal, the report, the JSON and Python."""

import io
import json
import re
from typing import NamedTuple

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from tests.results import corpus, line, write
from whyword.evaluation import statistics
from whyword.evaluation.audit import Audit, audit
from whyword.views.report import report
from whyword_cli import audit_summary, terminal

THREE_LANGUAGES = corpus({"en": 30, "da": 30, "it": 30}, signal=2)
AGREEING, DISAGREEING = [0.9, 0.3, 0.2, 0.1], [0.1, 0.9, 0.3, 0.2]
"""Scores of four words, for a person who marks the first."""


class Told(NamedTuple):
    audit: Audit
    terminal: str
    page: str
    """The report's text, with what its attributes say."""


@pytest.fixture
def told(tmp_path, capsys):
    def tell(rows, **options):
        audited = audit(write(tmp_path / "r.jsonl", rows), **options)
        audit_summary.show(audited)
        body = report(audited).partition("<body")[2].replace("&#39;", "'")
        page = re.sub(r'<[^>]*?(?:(?:title|aria-label|data-heading)="([^"]*)"[^>]*)?>', r" \1 ", body)
        return Told(audited, " ".join("".join(capsys.readouterr()).split()), " ".join(page.split()))

    return tell


def without_rationales(rows, *languages):
    return [row | {"rationale": None} if row["language"] in languages else row for row in rows]


@pytest.mark.parametrize(("annotated", "others"), [("en", ["da", "it"]), ("it", ["en", "da"])])
def test_agreement_is_claimed_only_for_the_language_that_has_rationales(told, annotated, others):
    said = told(without_rationales(THREE_LANGUAGES, *others))

    for text in said.terminal, said.page, said.audit.model_dump_json():
        assert f"ROC AUC and RBO_EXT are above random and word length in {annotated}." in text
        assert "No evidence of a difference between en, da and it in accuracy," in text
        assert f"ROC AUC and RBO_EXT were measured only in {annotated}." in text
        assert "every language" not in text
    assert "agreement differs most" not in said.page
    assert f"No word stands out in {annotated}." in said.page


def test_a_verdict_names_the_languages_of_each_metric(told):
    said = told(without_rationales(THREE_LANGUAGES, "da"))

    verdict = said.audit.language_tests[0].verdict
    assert "between en, da and it in accuracy," in verdict
    assert "between en and it in ROC AUC or RBO_EXT," in verdict


def test_translations_with_rationales_on_other_ids_are_still_compared(told):
    rows = corpus({"en": 40, "da": 40})
    halves = [row if (row["id"] < 20) == (row["language"] == "en") else row | {"rationale": None} for row in rows]

    said = told(halves)

    tests = {each.metric: each.test for each in said.audit.language_tests[0].comparisons}
    assert tests == {"accuracy": "mcnemar", "roc_auc": "welch", "rbo_ext": "welch"}
    assert re.search(r"\d\] \(20 texts\)", said.terminal)
    assert re.search(r"\d\] \(20 texts\)", said.page)


@pytest.mark.parametrize("size", [1, 4])
def test_a_language_of_a_few_texts_has_no_interval_and_proves_nothing(told, size):
    said = told(corpus({"en": 30, "da": 30, "it": size}, signal=5))

    stored = json.loads(said.audit.model_dump_json())["groups"][2]
    for metric in ("accuracy", "roc_auc", "rbo_ext", "token_f1", "auprc"):
        assert (stored[metric]["low"], stored[metric]["high"], stored[metric]["interval"]) == (0, 1, "too_few_texts")
    for text in said.terminal, said.page:
        assert "100.0 [too few texts]" in text
        assert f"Too few texts to compare accuracy, ROC AUC and RBO_EXT in it ({size} text" in text
        assert "above random and word length in en and da. Too few texts to test" in text


def test_one_text_alone_is_too_few(told):
    said = told([line([0.1, 0.2])])

    for text in said.terminal, said.page:
        assert "Too few texts to estimate accuracy (1 text)." in text
        assert "95%" not in text


def test_tests_that_could_not_have_found_a_difference_do_not_clear_the_languages(told):
    texts = [(code, name) for code in ("en", "da") for name in range(6)]
    rows = [line(AGREEING if code == "en" else DISAGREEING, [0], id=name, language=code) for code, name in texts]

    verdict = told(rows).audit.language_tests[0].verdict

    assert verdict == "Too few texts to compare accuracy and ROC AUC in en (6 texts) and da (6 texts)."


def test_texts_that_all_have_one_value_still_leave_room_for_doubt(told):
    erasure = {"comprehensiveness": -0.5, "sufficiency": 0.0}
    rows = [line(AGREEING, [0], faithfulness={"top_words": erasure, "aopc": erasure}) for _ in range(8)]

    said = told(rows)

    (group,) = said.audit.groups
    assert group.roc_auc.low == pytest.approx(stats.binomtest(8, 8).proportion_ci(method="wilson").low)
    comprehensiveness = group.faithfulness["aopc.comprehensiveness"]
    assert -1 < comprehensiveness.low < -0.6 < -0.4 < comprehensiveness.high
    assert not re.search(r"\[(\S+), \1\]", said.page)


@pytest.mark.parametrize("test", [statistics.paired, statistics.unpaired])
def test_a_difference_has_an_interval_with_width_that_stays_on_the_scale(test):
    constant = test(np.full(6, 0.75), np.full(6, 0.5))
    scattered = test(np.array([0.9, 0.1]), np.array([0.1, 0.8]))

    assert constant.low < 0 < 0.5 < constant.high
    assert (scattered.low, scattered.high) == (-1, 1)


@pytest.mark.parametrize("languages", [{"en": 30}, {"en": 30, "da": 30, "it": 30}])
def test_results_without_rationales_get_no_word_or_key_about_agreement(told, languages):
    rows = [row for seed in (0, 1) for row in corpus(languages, seed=seed, model=f"m-seed{seed}", rationale=None)]
    cut = line([0.1, None], language="en", model="m-seed0")

    said = told([*rows, rows[0], cut])

    about_agreement = "agree|rationale|reason|AUC|RBO|F1|AUPRC|baseline|random|word length|annotator|person|people|mark"
    for text in said.terminal, said.page:
        assert "accuracy" in text
        assert re.findall(f"{about_agreement}|absolute|signed", text, re.IGNORECASE) == []


def test_rationales_without_ranks_or_gold_labels_get_no_word_about_those(told):
    rows = [row | {"gold": None, "rationale": {"span": row["rationale"]["span"]}} for row in THREE_LANGUAGES]

    said = told(rows)

    for text in said.terminal, said.page:
        assert "ROC AUC" in text
        assert re.findall("RBO|ranked|accuracy|right|McNemar", text, re.IGNORECASE) == []


def test_results_with_nothing_to_measure_say_so(told):
    said = told([row | {"gold": None, "rationale": None} for row in THREE_LANGUAGES])

    for text in said.terminal, said.page:
        assert "Nothing was measured" in text
        assert re.findall("interval|percent|too few", text, re.IGNORECASE) == []


def test_a_language_whose_rows_all_failed_is_named(told):
    said = told([*corpus({"en": 5}), {"language": "da", "error": {"code": "x", "message": "y"}}])

    for text in said.terminal, said.page:
        assert "leave out 1 failed row, among them every row in 'da'" in text


def test_only_texts_that_disagree_with_people_are_right_for_the_wrong_reasons(told):
    rows = [line(AGREEING, [0], [[0]], id=name) for name in range(5)]
    rows.append(line([0.8, 0.9, 0.2, 0.1], [0, 1], [[0], [1]], id="another order"))
    rows.append(line([0.8, 0.9, 0.2, 0.1], [0], [[0]], id="second place"))
    assert told(rows).audit.groups[0].wrong_reasons == []

    said = told([*rows, line(DISAGREEING, [0], [[0]], id="last place")])

    assert [(each.id, each.roc_auc) for each in said.audit.groups[0].wrong_reasons] == [("last place", 0)]
    assert re.search("wrong reasons.* for the explained label .* id last place · up 95% · AUC 0 ", said.page)


@pytest.mark.parametrize("first_span", [[0], None])
def test_a_text_is_shown_with_an_annotator_that_it_disagrees_with(told, first_span):
    spans = {"first": first_span, "second": [3], "third": [3]}
    rows = [line(AGREEING, span, id=1, annotator=name) for name, span in spans.items()]

    said = told([*rows, line(AGREEING, [0], id=2)])

    (shown,) = said.audit.groups[0].wrong_reasons
    assert (shown.marked_words, shown.roc_auc) == (["w3"], 0)
    assert "AUC 0 · by second" in said.page


@pytest.mark.parametrize(
    ("accuracies", "methods", "described"),
    [
        ([1, 1], ["wilson", "wilson"], "Intervals Wilson's score interval where every text has the same value. Diff"),
        ([0.6, 0.6], ["bootstrap", "bootstrap"], "bootstrap samples of the texts, with seed 0. Diff"),
        ([0.6, 1], ["bootstrap", "wilson"], "every text has the same value: accuracy in da. Diff"),
    ],
)
def test_an_interval_is_described_by_the_method_that_ran(told, accuracies, methods, described):
    rows = [
        row for code, share in zip(("en", "da"), accuracies, strict=True) for row in corpus({code: 20}, accuracy=share)
    ]

    said = told(without_rationales(rows, "en", "da"))

    assert described in said.page
    assert ("bootstrap" in said.page) == ("bootstrap" in methods)
    assert [group.accuracy.interval for group in said.audit.groups] == methods


def test_a_difference_is_described_by_the_test_that_ran(told):
    rows = [row | {"id": None} for row in corpus({"en": 30, "da": 30})]

    said = told(rows, alpha=0.001)

    assert "Differences Fisher's exact test for accuracy, and Welch's t-test for ROC AUC and RBO_EXT." in said.page
    assert "at most 0.1% of the time" in said.page
    assert "McNemar" not in said.page


def test_a_correlation_rests_on_groups_with_enough_texts_and_has_a_p_that_its_points_can_give(told):
    rows = [
        line(AGREEING if name < level else DISAGREEING, [0], right=name < level, language=f"l{level}")
        for level in range(1, 5)
        for name in range(5)
    ]

    (correlation,) = told([*rows, line(AGREEING, [0], language="one")]).audit.correlations

    assert (correlation.points, correlation.spearman) == (4, 1)
    assert correlation.spearman_p == pytest.approx(2 / 24)


@pytest.mark.parametrize("width", [40, 60, 90])
def test_a_narrow_terminal_shows_every_figure_whole(tmp_path, monkeypatch, width):
    audited, screen = audit(write(tmp_path / "r.jsonl", corpus({"en": 30}, accuracy=1))), io.StringIO()
    monkeypatch.setattr(terminal, "Console", lambda **_: Console(file=screen, width=width, force_terminal=True))

    audit_summary.show(audited)

    for figure in audited.groups[0].accuracy, audited.groups[0].auprc:
        assert f"[{100 * figure.low:.1f}, {100 * figure.high:.1f}]" in screen.getvalue()
    assert "AUPRC" in screen.getvalue()
