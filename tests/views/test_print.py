"""What `print` shows of a result."""

import json
import subprocess
import sys
import unicodedata

import pytest

from tests.results import corpus, line, write
from whyword.evaluation.audit import audit
from whyword.schema import Choice, Explanation, Failure, Prediction, Probe

HOSTILE = "a\x1b[2J\x9b31m\x07\x08\r\n\u2028\u202e\x00b"
IN_A_LIGHT_INSTALL = """
import sys
for name in ("numpy", "rich", "jinja2", "pandas", "scipy"):
    sys.modules[name] = None
import whyword
result = whyword.Explanation.model_validate_json(sys.argv[1])
print(result, result.prediction, whyword.Failure.of(whyword.InvalidInput("no")), result._repr_html_(), sep="\\n")
try:
    result.save_html("card.html")
except whyword.Error as error:
    print(error)
"""


def explanation(*arguments, **fields):
    return Explanation.model_validate(line(*arguments, **fields))


def control_characters(text):
    return {letter for letter in text if unicodedata.category(letter).startswith("C")}


def probe(texts):
    statements = [
        {"text": text, "log_likelihood": -9.5 + index, "rank": len(texts) - index, "tokens": 1, "words": []}
        for index, text in enumerate(texts)
    ]
    return Probe(statements=statements)


def test_an_explanation_shows_its_prediction_strongest_words_caption_agreement_and_warnings():
    result = explanation(
        [0.01, 0.9, None, -0.5, 0.2, 0.1, -0.05],
        words=["a", "warm", "and", "slow", "film", "to", "see"],
        caption="Each word's share of the lead.",
        agreement={"roc_auc": 0.75, "rbo_ext": None},
        warnings=[{"code": "truncated", "message": "one word was not read"}],
    )

    assert str(result).splitlines() == [
        "up 95.0% (down 5.0%)",
        "Strongest words for (+) and against (-) up, by lrp:",
        "  +0.900  warm",
        "  -0.500  slow",
        "  +0.200  film",
        "  +0.100  to",
        "  -0.050  see",
        "Each word's share of the lead.",
        "Agreement with the rationale: ROC AUC 0.75, RBO_EXT undefined",
        "warning: one word was not read [truncated]",
    ]
    assert repr(result).startswith("Explanation(text='a warm and slow film to see', ")


def test_tiny_scores_are_not_shown_as_zero():
    assert "  -2.50e-05  w1\n  +1.00e-06  w0" in str(explanation([1e-6, -2.5e-5]))


def test_a_huge_result_takes_a_few_short_lines():
    result = explanation(
        [1.0] * 10_000,
        words=["long" * 100] * 10_000,
        prediction={"label": "0", "probabilities": {str(label): 0.001 for label in range(1000)}},
        warnings=[{"code": "c", "message": f"{number} " * 1000} for number in range(100)],
    )

    lines = str(result).splitlines()

    assert lines[0] == "0 0.1% (1 0.1%, 2 0.1%, 3 0.1%, and 996 more)"
    assert lines[-1] == "and 95 more in `warnings`"
    assert len(lines) < 15
    assert max(map(len, lines)) < 320


@pytest.mark.parametrize(("labels", "shown"), [(["a", "c"], "a 90.0%, c 60.0% (b 20.0%)"), ([], "no label (a 90.0%, ")])
def test_a_multi_label_prediction_names_every_label_that_was_chosen(labels, shown):
    prediction = Prediction(label="a", probabilities={"a": 0.9, "b": 0.2, "c": 0.6}, labels=labels)

    assert str(prediction).startswith(shown)


def test_a_choice_and_a_probe_put_the_best_first():
    assert str(Choice(index=1, probabilities=[0.2, 0.8])) == "option 1 80.0% (option 0 20.0%)"
    assert str(probe(["In trees.", "In water."])).splitlines()[1:] == [
        "  1    -8.50  In water.",
        "  2    -9.50  In trees.",
    ]
    assert str(probe(["x"] * 50)).endswith("and 40 more")


def test_an_audit_shows_each_languages_figures_and_the_verdicts(tmp_path):
    rows = [*corpus({"en": 30, HOSTILE: 30}, accuracy=1, model=HOSTILE), {"error": {"code": "x", "message": HOSTILE}}]
    results = write(tmp_path / "r.jsonl", rows)
    audited = audit(results, against=results)

    shown = str(audited)

    _, english, _, _, against_baselines, gate, warning = shown.splitlines()
    auc = audited.groups[0].roc_auc
    assert english.startswith(f"  en: 30 texts, accuracy 100.0 [88.6, 100.0], ROC AUC {100 * auc.mean:.1f} [")
    assert against_baselines.startswith("  ROC AUC and RBO_EXT are above random and word length in en and a\ufffd[2J")
    assert gate.startswith("The gate passes")
    assert warning.endswith("[failed_rows]")
    assert control_characters(shown) == {"\n"}
    assert repr(audited).startswith("Audit(format=2, ")


def views_of(name):
    notice = {"code": name, "message": name}
    prediction = {"label": name, "probabilities": {name: 0.9, name * 2: 0.1}, "warnings": [notice]}
    return [
        str(explanation([1.0], words=[name], label=name, method=name, caption=name, prediction=prediction)),
        str(Prediction(**prediction)),
        str(Failure(error=notice)),
        str(Choice(index=0, probabilities=[0.5, 0.5], warnings=[notice])),
        str(probe([name])),
    ]


def test_no_control_character_and_no_line_of_a_users_reaches_the_terminal():
    for hostile, harmless in zip(views_of(HOSTILE), views_of("a"), strict=True):
        assert len(hostile.splitlines()) == len(harmless.splitlines())
        assert control_characters(hostile) <= {"\n"}
        assert "a\ufffd[2J" in hostile


def test_replies_print_with_pydantic_alone(tmp_path):
    result = line([0.5, -0.25])
    command = [sys.executable, "-c", IN_A_LIGHT_INSTALL, json.dumps(result)]

    printed = subprocess.check_output(command, text=True, cwd=tmp_path)

    assert printed.removeprefix(str(Explanation.model_validate(result))).splitlines()[1:] == [
        "up 95.0% (down 5.0%)",
        "error: no [invalid_input]",
        "None",
        "HTML needs one more package: pip install jinja2",
    ]
