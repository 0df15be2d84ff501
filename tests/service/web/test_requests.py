"""What the first view sends: its options, the cards that it compares, the key, and the code to copy."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    MARKUP,
    TEXT,
    agreement,
    ask,
    choose,
    click,
    compare_translations,
    explain,
    field,
    figures,
    press,
    reload,
    sent_bodies,
    settle,
    texts_of,
    words,
)
from tests.serving import serve
from whyword import Explanation


def copied(page, button):
    press(page, button)
    expect(page.get_by_text("Copied.")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def run_curl(command, **environment):
    return Explanation.model_validate_json(subprocess.check_output(["sh", "-c", command], env=os.environ | environment))


@pytest.mark.parametrize(("compare", "other"), [("method", {"method": "auto"}), ("model", {"model": "bert"})])
def test_two_explanations_of_a_text_share_its_marks(page, server, compare, other):
    explain(page)
    choose(page, compare=compare)

    click(page, "Mark", 1, 5, 11)
    click(page, "Rank", 12 + 11, 12 + 1)

    first, second = page.locator(".panel").all()
    rationale = {"span": [1, 5, 11], "rank": [11, 1]}
    of_first = ask(server, rationale=rationale)
    of_second = ask(server, rationale=rationale, label=of_first.label, **other)
    for panel, result in ((first, of_first), (second, of_second)):
        assert figures(panel) == agreement(result)
        expect(panel.locator(".ww-row").first).to_contain_text(f"{max(abs(word.score) for word in result.words):.3f}")
    assert first.bounding_box()["y"] == second.bounding_box()["y"]


def test_a_colour_has_one_meaning_on_all_cards(tab, wrapped):
    def colour_of_bad(card):
        return words(card).get_by_text("bad").first.evaluate("word => getComputedStyle(word).getPropertyValue('--hue')")

    tab.goto(wrapped.url)
    settle(tab)
    compare_translations(tab, "good good bad", "good bad bad")

    first, second = tab.locator(".panel").all()
    assert texts_of(tab, ".ww-verdict b") == ["LABEL_1 73.1%", "LABEL_0 73.1%"]
    assert texts_of(tab, ".ww-legend .ww-for") == ["for LABEL_1", "for LABEL_1"]
    assert colour_of_bad(first) == colour_of_bad(second)

    press(tab, "Options")
    choose(tab, label="LABEL_1", compare="model")  # The second model has other labels.
    keys = tab.locator(".ww-legend .ww-word").evaluate_all(
        "keys => keys.map(key => getComputedStyle(key).backgroundColor)"
    )
    assert texts_of(tab, ".ww-legend .ww-for") == ["for LABEL_1", "for praise"]
    assert len(set(keys)) == 4


def test_closed_options_show_all_that_they_send(page):
    press(page, "Options")
    field(page, "text_pair").fill("a second text")
    field(page, "samples").fill("40")
    choose(page, label="negative", importance="signed", scale="probability", long_text="cut", precision="float32")
    press(page, "Options")

    explain(page)

    options = {"label": "negative", "importance": "signed", "scale": "probability", "long_text": "cut"}
    options |= {"precision": "float32", "samples": 40, "text_pair": "a second text"}
    assert sent_bodies(page, "explain")[-1] == {"text": TEXT, "model": "xlm-roberta", "method": "lrp", **options}
    reload(page)
    shown = page.get_by_role("group", name="Options that are set").get_by_role("button")
    expect(shown).to_have_count(len(options))
    press(page, "Second text: a second text")
    expect(field(page, "text_pair")).to_be_focused()


def test_the_page_asks_for_the_key_and_never_copies_it(tab, checkpoints):
    with serve(checkpoints(), api_key="open-sesame") as keyed:
        tab.goto(keyed.url)
        field = tab.get_by_label("API key")
        field.fill("wrong 🔑")
        field.press("Enter")
        expect(tab.get_by_text("The service refused that key.")).to_be_visible()
        field.fill("open-sesame")
        field.press("Enter")
        settle(tab)
        tab.reload()
        explain(tab)

        command = copied(tab, "Copy as curl")

        assert "sesame" not in command + copied(tab, "Copy as Python")
        assert run_curl(command, WHYWORD_API_KEY="open-sesame").text == TEXT


def test_copied_code_sends_the_same_request(page):
    text = f"{MARKUP} it's $(echo x) `echo y` \\n '''\n😡 \u202eend"
    press(page, "Options")
    choose(page, model="bert", label="negative", importance="signed")
    explain(page, text)
    click(page, "Mark", 0)

    program, names = copied(page, "Copy as Python"), {}
    exec(program, names)
    names["client"].close()
    result = run_curl(copied(page, "Copy as curl"))

    assert result == names["result"]
    assert (result.text, result.rationale.span, result.provenance.model) == (text, [0], "bert")
    assert (result.label, result.settings.importance) == ("negative", "signed")
    assert "\u202e" not in program
