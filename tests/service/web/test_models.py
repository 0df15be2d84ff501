"""Rerankers, regression, multi-label and wrapped models, and outside methods."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    TEXT,
    ask,
    batch_results,
    choose,
    click,
    downloaded_rows,
    explain,
    field,
    figures,
    press,
    reload,
    send,
    sent_bodies,
    settle,
    texts_of,
    verdict,
)
from tests.serving import serve
from whyword_client import Client


@pytest.fixture(scope="module")
def server(checkpoints, tmp_path_factory):
    """A reranker named bert, a regression model named xlm-roberta, and a multi-label model named tagger."""
    reranker = checkpoints("bert", labels=("LABEL_0",))
    regression = checkpoints(labels=("valence", "arousal"), problem_type="regression")
    source = checkpoints("bert", labels=("toxic", "spam", "threat"), problem_type="multi_label_classification")
    tagger = shutil.copytree(source, tmp_path_factory.mktemp("models") / "tagger")
    (tagger / "whyword-thresholds.json").write_text('{"toxic": 1, "threat": 0.0007}')
    with serve(reranker, regression, tagger, driven=True) as running:
        yield running


def test_a_reranker_has_its_passage_in_sight_and_shows_its_value_as_the_library_does(page, server, tmp_path):
    parts = ".ww-verdict b, .ww-text .ww-word, .ww-legend .ww-word, .ww-name.ww-second, .ww-row .ww-number"
    query, passage = (page.get_by_role("textbox", name=name).input_value() for name in ("Query", "Passage"))
    result = ask(server, query, text_pair=passage)
    drawn_by_the_page = texts_of(page, parts)
    with Client(server.grpc_url) as client:
        assert client.explain(query, text_pair=passage, method="lrp") == result

    field(page, "text_pair").fill(TEXT)
    press(page, "Dansk")
    expect(field(page, "text")).to_have_value(re.compile("^Smukke"))
    expect(field(page, "text_pair")).to_have_value(TEXT)

    result.save_html(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())
    assert drawn_by_the_page[0] == f"value {result.prediction.value:.3f}"
    assert texts_of(page, parts) == drawn_by_the_page


def test_a_regression_shows_values_and_has_no_answer_to_change(page, server):
    press(page, "Options")
    choose(page, model="xlm-roberta", label="arousal")
    explain(page, "good film")

    click(page, "Strike out", 0)

    (rest,) = Client(server.url).predict(["film"], model="xlm-roberta")
    expect(page.locator(".without b")).to_have_text(f"arousal {rest.values['arousal']:.3f}")
    expect(page.locator(".ww-legend .ww-word")).to_have_text(["raises arousal", "lowers"])
    assert not re.search("%|What would", page.inner_text(".panel"))


def test_the_page_and_the_card_name_the_thresholds_that_decided(page, server, tmp_path):
    choose(page, model="tagger")
    drawn_by_the_page = texts_of(page, ".ww-verdict > *")

    ask(server, field(page, "text").input_value(), model="tagger").save_html(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())

    assert drawn_by_the_page[-1] == "thresholds: threat 0.07%, toxic 100%"
    assert texts_of(page, ".ww-verdict > *") == drawn_by_the_page


def say_poor_match(page):
    page.get_by_label("Right label").select_option(label="a poor match")


def give_values(page):
    page.get_by_label("Right valence").fill("3.5")
    assert "gold" not in downloaded_rows(page)[0]
    page.get_by_label("Right arousal").fill("-2")


def tick_labels(page):
    for label in ("none", "toxic", "threat"):
        page.get_by_role("checkbox", name=label).check()


@pytest.mark.parametrize(
    ("model_name", "give_gold", "gold"),
    [
        ("bert", say_poor_match, []),
        ("xlm-roberta", give_values, ["3.5", "-2"]),
        ("tagger", tick_labels, ["toxic", "threat"]),
    ],
)
def test_the_right_answer_has_the_form_of_the_models_and_a_batch_reads_it(
    page, server, tmp_path, model_name, give_gold, gold
):
    choose(page, model=model_name)
    click(page, "Mark", 0)
    give_gold(page)
    reload(page)

    (result,) = batch_results(downloaded_rows(page), server, tmp_path, "--model", model_name)

    assert result["gold"] == gold


def test_each_marked_text_opens_with_its_model_and_downloads_with_its_like(page):
    for passage in ("a warm cast", "dull music"):
        send(page, text="good film", text_pair=passage)
        click(page, "Mark", 0)
    choose(page, model="tagger")
    press(page, "Dansk")
    settle(page)
    click(page, "Mark", 0)

    press(page, "Open")

    expect(field(page, "model")).to_have_value("bert")
    assert texts_of(page, "#marked .ww-name")[:4] == ["good film", "a warm cast", "good film", "dull music"]
    assert [row["text_pair"] for row in downloaded_rows(page, "Download for bert")] == ["a warm cast", "dull music"]
    assert [row["language"] for row in downloaded_rows(page, "Download for tagger")] == ["da"]


def test_a_reranker_says_when_its_passage_is_missing_or_wrong(page):
    assert "without a passage" not in page.inner_text(".notices")

    send(page, text="good film", text_pair="")
    expect(page.locator(".notices")).to_contain_text("means nothing without a passage")

    send(page, text_pair="\u200b")
    expect(page.get_by_role("alert")).to_contain_text("The passage has no word")


def offered_methods(page):
    return page.locator("#request [name=method] option").evaluate_all("options => options.map(option => option.value)")


def test_wrapped_models_are_explained_marked_and_struck_and_offer_the_methods_that_they_list(tab, wrapped):
    function, pipeline, converted = Client(wrapped.url).models()
    tab.goto(wrapped.url)
    settle(tab)

    explain(tab, "good film bad good")
    click(tab, "Mark", 0, 2, 3)
    click(tab, "Strike out", 2)
    assert offered_methods(tab) == ["auto", *function.methods]
    assert figures(tab) == ["1.00"]
    expect(tab.locator(".without b")).to_have_text("LABEL_1 88.1%")

    choose(tab, model="pipeline", method="leave-one-out")
    result = ask(wrapped, "good film bad good", model="pipeline", method="leave-one-out")
    assert offered_methods(tab) == ["auto", *pipeline.methods]
    expect(tab.locator(".ww-verdict b").first).to_have_text(verdict(result.prediction))
    expect(tab.locator(".ww-columns")).to_contain_text("The <b>fall</b> in the probability without the word.")
    assert "lrp" not in [body["method"] for body in sent_bodies(tab, "explain")]

    choose(tab, model=converted.name)
    assert sorted(offered_methods(tab)) == sorted(["auto", *converted.methods])
    choose(tab, model=function.name)
    explain(tab, "poison")
    expect(tab.get_by_role("alert")).to_contain_text("The model failed on this input.")
