"""Marking, ranking and striking words, and taking those back."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    TEXT,
    agreement,
    ask,
    click,
    compare_translations,
    downloaded_rows,
    explain,
    field,
    figures,
    press,
    sent_bodies,
    settle,
    texts_of,
    verdict,
    words,
)
from whyword.text.masking import delete
from whyword.text.words import split_words


def test_marks_and_ranks_are_scored_without_the_model(page, server):
    explain(page)
    routes = set()
    page.on("request", lambda request: routes.add(request.url.removeprefix(server.url)))

    click(page, "Mark", 0, 11, 0, 3)
    words(page).nth(5).click(modifiers=["Shift"])
    click(page, "Rank", 11, 1, 3, 1, 5)

    assert figures(page) == agreement(ask(server, rationale={"span": [3, 4, 5, 11], "rank": [11, 3, 5]}))
    assert page.locator(".ww-marked").all_text_contents() == ["dull", "and", "bad", "great"]
    expect(page.locator("[data-rank='2']")).to_have_text("dull")
    expect(page.locator("[data-metric=roc_auc]")).to_contain_text("scores 0.50")
    assert routes == {"/v1/agreement"}

    click(page, "Rank", 0, 1, 2)
    expect(page.locator("[data-rank]")).to_have_count(5)
    expect(page.locator("#hint")).to_contain_text("5 words are ranked already")
    press(page, "Clear ranks")
    page.get_by_role("radio", name="Mark").check()
    press(page, "Clear marks")
    expect(page.locator(".ww-marked, [data-rank], .ww-metric b")).to_have_count(0)


def test_a_struck_word_leaves_the_prediction(page, model):
    explain(page, "😡 dull and bad")

    click(page, "Strike out", 1)
    expect(page.locator(".without b")).to_have_text(verdict(model.predict(["😡 and bad"])[0]))
    click(page, "Strike out", 0, 2, 3)
    expect(page.locator(".without")).to_contain_text("No word is left for the model to read.")
    click(page, "Strike out", 0, 1, 2, 3)
    expect(page.locator(".without")).to_be_hidden()


def test_words_are_struck_as_the_explainers_delete_them(page):
    passage = (" 😡 good, (bad)\n end.", "这部电影 很好 看")
    spans = split_words(passage)
    press(page, "Options")
    field(page, "text_pair").fill(passage[1])
    explain(page, passage[0])
    assert page.locator(".ww-text").all_text_contents() == list(passage)
    struck = set()

    for index in (2, 4, 7, 0, 10, 3, 5, len(spans) - 1, 6, 2):
        struck ^= {index}
        words(page).nth(index).press("s")
        assert sent_bodies(page, "predict")[-1]["texts"] == [list(delete(passage, [spans[i] for i in sorted(struck)]))]


def test_the_keyboard_alone_is_enough(page, server):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)
        settle(page)

    tab_to("[name=text]")
    keys("ControlOrMeta+a")
    page.keyboard.insert_text(TEXT)
    keys("Control+Enter")
    tab_to("[name=tool]")
    keys("ArrowRight")
    tab_to(".ww-word")
    keys("End", "Enter", "m", "Home", "ArrowRight", "Space", "m", "ArrowRight", "r")

    assert figures(page) == agreement(ask(server, rationale={"span": [1, 11], "rank": [11, 1, 2]}))
    expect(words(page).nth(1)).to_have_accessible_name(re.compile(r"plot, .*marked, your number 2"))
    keys("Tab")
    expect(page.get_by_role("button", name="What would change this answer?")).to_be_focused()
    tab_to("#download")


def test_a_double_click_on_remove_takes_one_text_which_can_be_had_back(page):
    page.set_viewport_size({"width": 1200, "height": 1800})
    compare_translations(page, "good film", "bad film", "dull plot")
    click(page, "Mark", 0, 2, 4)
    page.get_by_label("Right label").first.select_option("positive")
    rows = downloaded_rows(page)

    page.get_by_role("button", name="Remove", exact=True).first.dblclick()
    assert downloaded_rows(page) == rows[1:]

    page.locator("#marked").get_by_role("button", name="Undo").dblclick()
    assert downloaded_rows(page) == rows
    assert texts_of(page, ".ww-marked") == ["good", "bad", "dull"]


def test_clear_takes_only_what_the_chosen_tool_made_and_each_step_can_be_undone(page):
    def shown():
        return [texts_of(page, selector) for selector in (".ww-marked", "[data-rank]", ".struck")]

    compare_translations(page, "good film", "bad plot")
    click(page, "Mark", 0, 2)
    click(page, "Rank", 3)
    click(page, "Strike out", 1)

    page.locator("#clear").dblclick()
    assert shown() == [["good", "bad"], ["plot"], []]
    click(page, "Mark")
    page.locator("#clear").click()
    assert shown() == [[], ["plot"], []]

    press(page, "Undo")
    assert shown() == [["good", "bad"], ["plot"], []]
    press(page, "Undo")
    assert shown() == [["good", "bad"], ["plot"], ["film"]]
    press(page, "Put back")
    assert shown() == [["good", "bad"], ["plot"], []]


def test_cleared_marks_can_be_had_back_after_another_text(page):
    explain(page, "good film")
    click(page, "Mark", 0)
    page.locator("#clear").click()
    explain(page, "bad plot")

    press(page.locator("#marked"), "Undo")

    assert [row["text"] for row in downloaded_rows(page)] == ["good film"]


def test_marks_stay_on_their_words_when_only_blanks_change(page):
    explain(page, "a good film")
    click(page, "Mark", 1)
    click(page, "Rank", 2)

    for text in ("a good film\n", "\n a   good\nfilm "):
        explain(page, text)
        assert texts_of(page, ".ww-marked, [data-rank]") == ["good", "film"]
        (row,) = downloaded_rows(page)
        ranges = [*row["rationale"]["span"], *row["rationale"]["rank"]]
        assert row["text"] == text
        assert [text[each["start"] : each["end"]] for each in ranges] == ["good", "film"]


def test_the_fewest_deletions_that_change_the_answer_are_struck_out(tab, wrapped):
    tab.goto(wrapped.url)
    explain(tab, "good film good bad plot good")  # The model counts these two words, and a tie is LABEL_0.

    press(tab, "What would change this answer?")

    expect(tab.locator(".struck")).to_have_text(["good", "good"])
    expect(tab.locator(".without b")).to_have_text("LABEL_0 50.0%")
    expect(tab.locator(".search")).to_contain_text("Deleting the 2 words")
    click(tab, "Strike out", 1)
    expect(tab.locator(".search")).not_to_contain_text("Deleting")

    explain(tab, "bad plot")
    press(tab, "What would change this answer?")
    expect(tab.locator(".search")).to_contain_text("No deletion was found")
