import json
import os
import subprocess
import sys

import pytest

from loadtests.accuracy import accuracy, everyday_sets
from whyword.bundles.store import EMBEDDED, embedded_names

NAMES = ["mbert-sentiment", "xlmr-sentiment"]


def test_each_shipped_model_is_small_pinned_and_described():
    assert embedded_names() == sorted([*NAMES, "xlmr-commonsense"])
    for folder in (EMBEDDED / name for name in embedded_names()):
        assert sum(file.stat().st_size for file in folder.iterdir()) < 5_000_000
        assert len(json.loads((folder / "adapter_config.json").read_text())["revision"]) == 40
        assert "whyword train" in (folder / "README.md").read_text()


@pytest.mark.embedded
@pytest.mark.parametrize("name", NAMES)
def test_plain_sentiment_is_right_in_three_languages(embedded, name):
    texts = [
        "dull and bad",
        "En fantastisk og smuk film.",
        "Un film terribile e stupido.",
        "A wonderful, moving story.",
    ]

    assert [p.label for p in embedded(name).predict(texts)] == ["negative", "positive", "negative", "positive"]


@pytest.mark.embedded
@pytest.mark.parametrize("language", ["en", "da", "it"])
def test_the_default_model_is_right_on_everyday_sentences_and_on_negated_ones(embedded, language):
    test_sets = everyday_sets()

    assert accuracy(embedded(), test_sets[f"everyday {language}"]) >= 0.9
    assert accuracy(embedded(), test_sets[f"everyday {language}, negated"]) >= 0.9


@pytest.mark.embedded
def test_the_default_model_takes_not_bad_for_praise_and_terrible_for_blame(embedded):
    praise = ["Not bad at all", "Slet ikke dårligt", "Non è affatto male", "Gar nicht schlecht"]
    blame = ["Not good at all", "Terrible food."]

    assert {prediction.label for prediction in embedded().predict(praise)} == {"positive"}
    assert {prediction.label for prediction in embedded().predict(blame)} == {"negative"}


@pytest.mark.embedded
@pytest.mark.parametrize("method", ["shap", "lime", "shapley", "lrp"])
def test_a_danish_sentence_is_explained_as_a_person_would(embedded, method):
    rationale = {"span": ["varm", "sjov"], "rank": ["sjov", "varm"]}

    result = embedded().explain("En varm, sjov film.", method=method, rationale=rationale)

    assert result.label == "positive"
    assert result.agreement.roc_auc >= 0.75
    assert result.agreement.rbo_ext > 0.5
    assert [word.text for word in result.words if word.highlight > 0.6] == ["varm", "sjov"]


@pytest.mark.embedded
def test_the_cases_hold_with_the_real_tokenizers(embedded):
    xlmr, text = embedded(), "en fin , men lang film 😡"

    result = xlmr.explain(text, method="shap")
    unknown = embedded("mbert-sentiment").explain("the parcel came today 😡", unit="subword", method="lrp")

    assert result.base_value + sum(word.score for word in result.words) == pytest.approx(
        xlmr.predict([text])[0].probabilities[result.label], abs=1e-5
    )
    assert xlmr.explain("good film", method="lime", samples=5000).provenance.rows <= 4
    assert ("".join(word.text for word in unknown.words), unknown.warnings[0].code) == (
        "theparcelcametoday😡",
        "unknown_words",
    )
    ids = xlmr.classifier.backend.tokens.encode(("good </s> bad <mask> <s> <pad> ＜/s＞",)).row.ids
    assert not {0, 1, 2, 250_001} & set(ids[1:-1])


@pytest.mark.embedded
def test_after_first_use_neither_the_network_nor_the_base_model_is_needed(embedded, users_cache, tmp_path):
    embedded("mbert-sentiment")
    environment = os.environ | {"WHYWORD_CACHE": str(users_cache), "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "whyword_cli", "predict", "dull and bad", "--model", "mbert-sentiment"]

    assert subprocess.check_output(command, env=environment, text=True).startswith("negative")
