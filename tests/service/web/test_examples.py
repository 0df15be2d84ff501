"""The shipped models get each of the page's examples right, by a clear margin."""

import numpy as np
import pytest

from tests.serving import ROOT

pytestmark = pytest.mark.embedded

LABELS = {
    "English": "positive",
    "Dansk": "negative",
    "Italiano": "positive",
    "العربية": "negative",
    "हिन्दी": "positive",
    "中文": "positive",
    "ไทย": "negative",
    "Emoji": "positive",
    "One sentence, three languages": "negative",
}
ANSWERS = {"English": "airport", "Dansk": "bibliotek", "Italiano": "cucina", "中文": "医院"}
TRUTHS = {
    "English": "You can drink water.",
    "Dansk": "Vi spiser brød til morgenmad.",
    "العربية": "تشرق الشمس في الصباح.",
    "中文": "鸟在天上飞。",
}


@pytest.fixture(scope="module")
def examples(browser):
    """What examples.js exports."""
    source = (ROOT / "service" / "whyword_service" / "web" / "examples.js").read_text("utf-8")
    exports = """async source => {
        const {EXAMPLES, QUESTIONS, STATEMENTS} = await import(`data:text/javascript,${encodeURIComponent(source)}`);
        return {EXAMPLES, QUESTIONS, STATEMENTS};
    }"""
    return browser.new_page().evaluate(exports, source)


def test_each_text_gets_its_label(examples, embedded):
    for example in examples["EXAMPLES"]:
        for prediction in embedded().predict(list(example["texts"].values())):
            assert prediction.probabilities[LABELS[example["name"]]] > 0.9, example


def test_each_answer_is_four_times_as_likely_as_any_other(examples, embedded):
    for name, example in examples["QUESTIONS"].items():
        probabilities = embedded("xlmr-commonsense").choose(**example).probabilities
        right = probabilities.pop(example["options"].index(ANSWERS[name]))
        assert right > 4 * max(probabilities), example


@pytest.mark.parametrize("masking", ["word", "token"])
def test_each_true_statement_is_a_hundred_times_as_likely_as_any_other(examples, embedded, masking):
    for name, example in examples["STATEMENTS"].items():
        statements = embedded("xlmr").probe(**example, masking=masking).statements
        log_likelihoods = {statement.text: statement.log_likelihood for statement in statements}
        true = log_likelihoods.pop(TRUTHS[name])
        assert true > max(log_likelihoods.values()) + np.log(100), example
