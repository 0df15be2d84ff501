"""What a person typed or marked outlasts an example, a reload, Back and an upgrade."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    TEXT,
    batch_results,
    choose,
    click,
    compare_translations,
    downloaded_rows,
    explain,
    field,
    press,
    reload,
    send,
    sent_bodies,
    texts_of,
)

TYPED = {
    "explain": {"text": "My own <b>review\nof a film"},
    "choose": {"question": "Is it my own?", "options": "good\nbad"},
    "probe": {"statements": "my own film\nmy own plot"},
}
# As version 1 of the page stored them. It took the first two for different texts.
STORED_MARKS = [
    {
        "text": "good film",
        "labels": ["negative", "positive"],
        "language": "en",
        "gold": "positive",
        "span": [0],
        "rank": [1, 0],
        "struck": [1],
        "ranges": {"0": {"start": 0, "end": 4}, "1": {"start": 5, "end": 9}},
    },
    {
        "text": "good film\n",
        "labels": ["negative", "positive"],
        "language": "",
        "gold": "",
        "span": [1],
        "rank": [],
        "struck": [],
        "ranges": {"1": {"start": 5, "end": 9}},
    },
    {
        "text": "plot",
        "text_pair": "dull",
        "labels": ["LABEL_0"],
        "language": "",
        "gold": "LABEL_0",
        "span": [1],
        "rank": [],
        "struck": [],
        "ranges": {"1": {"start": 0, "end": 4, "segment": 1}},
    },
]


@pytest.mark.parametrize("view", TYPED)
def test_a_typed_text_outlasts_a_reload_and_any_number_of_examples(tab, heads_server, view):
    def held():
        return {name: field(tab, name).input_value() for name in TYPED[view]}

    tab.goto(f"{heads_server.url}/#{view}")
    for name, text in TYPED[view].items():
        field(tab, name).fill(text)

    reload(tab)
    assert held() == TYPED[view]

    press(tab, "Dansk")
    press(tab, "中文")
    reload(tab)
    assert held() != TYPED[view]
    tab.get_by_role("group", name="Your earlier texts").get_by_role("button").click()
    assert held() == TYPED[view]


def test_opening_a_marked_text_sets_aside_all_that_was_typed(page):
    explain(page, "good film")
    click(page, "Mark", 0)
    press(page, "Options")
    field(page, "text_pair").fill("my second text")
    compare_translations(page, "my text", "min tekst")

    press(page, "Open")
    expect(page.locator(".ww-marked")).to_have_text(["good"])
    press(page, "my text · min tekst · my second text")

    expect(page.locator(".ww-text")).to_have_text(["my text", "my second text", "min tekst", "my second text"])


def test_the_form_works_after_back_from_the_api_reference_which_needs_no_other_site(page, server):
    press(page, "Options")
    choose(page, model="bert", label="negative")
    explain(page)
    click(page, "Strike out", 3)

    page.get_by_role("link", name="API reference").click()
    page.get_by_text("List the served models").click()
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text("xlm-roberta")
    page.go_back()
    expect(page.locator(".struck")).to_have_text("dull")

    send(page)
    assert sent_bodies(page, "explain")[-1] == {"text": TEXT, "model": "bert", "method": "lrp", "label": "negative"}


def test_a_stored_choice_that_the_service_no_longer_offers_is_dropped(page):
    draft = {"values": {"text": TEXT, "model": "gone", "method": "gone"}, "isTyped": True, "setAside": []}
    page.evaluate("draft => sessionStorage.setItem('whyword.form.request', draft)", json.dumps(draft))

    reload(page)

    expect(page.locator(".ww-text")).to_have_text(TEXT)
    expect(field(page, "method")).to_have_value("auto")


def test_the_page_asks_before_it_is_left_only_if_it_could_not_store_a_text(page):
    would_ask = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    field(page, "text").fill("stored")
    assert not page.evaluate(would_ask)

    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') } }")
    field(page, "text").fill("not stored")

    assert page.evaluate(would_ask)


def test_marks_that_the_first_version_stored_open_whole(page):
    page.evaluate("marks => sessionStorage.setItem('whyword.marks', marks)", json.dumps(STORED_MARKS))
    reload(page)

    press(page, "Open")

    good, film, dull = {"start": 0, "end": 4}, {"start": 5, "end": 9}, {"start": 0, "end": 4, "segment": 1}
    expect(page.locator(".ww-marked, .struck")).to_have_text(["good", "film"])
    assert texts_of(page, "#marked option:checked") == ["positive", "not given", "a good match"]
    assert downloaded_rows(page, "Download for negative-positive") + downloaded_rows(page, "Download for LABEL_0") == [
        {
            "text": "good film",
            "language": "en",
            "gold": "positive",
            "rationale": {"span": [good], "rank": [film, good]},
        },
        {"text": "good film\n", "rationale": {"span": [film]}},
        {"text": "plot", "text_pair": "dull", "gold": "LABEL_0", "rationale": {"span": [dull]}},
    ]


def test_translations_have_marks_of_their_own_and_download_for_a_batch(page, server, tmp_path):
    texts = ["👍🏽 A warm, funny film", "En varm, sjov film", "Un film lungo"]
    compare_translations(page, texts[0], texts[1], "", texts[2])
    assert texts_of(page, ".ww-text") == texts
    click(page, "Mark", 2, 4, 6 + 3)
    click(page, "Rank", 4, 2)
    page.get_by_label("Language", exact=True).last.fill("da")
    page.get_by_label("Right label").last.select_option("positive")

    reload(page)
    first, second = batch_results(downloaded_rows(page), server, tmp_path)

    assert (first["text"], first["rationale"]) == (texts[0], {"span": [2, 4], "rank": [[4], [2]]})
    assert (second["text"], second["rationale"]) == (texts[1], {"span": [3], "rank": None})
    assert (second["language"], second["gold"]) == ("da", "positive")


def test_a_right_label_outlasts_a_reload_while_no_word_is_marked(page):
    explain(page)
    click(page, "Mark", 0)
    page.get_by_label("Right label").select_option("negative")
    click(page, "Mark", 0)

    reload(page)
    click(page, "Mark", 1)

    assert downloaded_rows(page)[0]["gold"] == "negative"


def test_a_double_click_brings_back_one_text(page):
    explain(page, "my first text")
    press(page, "Dansk")
    explain(page, "my other text")

    page.get_by_role("button", name="my first text").dblclick()

    expect(field(page, "text")).to_have_value("my first text")
