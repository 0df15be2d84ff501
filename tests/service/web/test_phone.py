"""The page on a small screen."""

import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    choose,
    click,
    explain,
    field,
    open_view,
    press,
    send,
    settle,
)

PHONE = {"width": 390, "height": 600}
ANSWERS = {"explain": ".ww-text", "choose": ".options", "probe": ".ranking li"}


@pytest.mark.parametrize(
    ("view", "text_field", "choice"),
    [
        ("explain", "text", {"method": "lrp"}),
        ("choose", "question", {"method": "lrp"}),
        ("probe", "statements", {"masking": "token"}),
    ],
)
def test_every_way_of_asking_brings_the_answer_into_view(tab, heads_server, view, text_field, choice):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{heads_server.url}/#{view}")
    settle(tab)
    assert tab.evaluate("scrollY") == 0
    field(tab, text_field).fill("my own film")

    for way_of_asking in (
        lambda: press(tab, "Dansk"),
        lambda: tab.get_by_role("button", name="my own film").click(),
        lambda: choose(tab, **choice),
        lambda: field(tab, text_field).press("Control+Enter"),
        lambda: send(tab),
    ):
        tab.evaluate("scrollTo(0, 0)")
        way_of_asking()
        settle(tab)
        expect(tab.locator(ANSWERS[view]).first).to_be_in_viewport(ratio=0.99)


def test_a_picked_option_and_an_opened_text_come_into_view(tab, heads_server):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{heads_server.url}/#choose")
    settle(tab)

    press(tab, "bakery")
    expect(tab.locator(".ww-text")).to_be_in_viewport(ratio=0.99)

    click(tab, "Mark", 0)
    open_view(tab, "explain")
    press(tab, "Open")
    settle(tab)
    expect(tab.locator(".options")).to_be_in_viewport(ratio=0.99)


def test_asking_for_translations_leads_to_their_field(page):
    page.set_viewport_size(PHONE)

    choose(page, compare="translations")

    expect(field(page, "translations")).to_be_focused()
    expect(field(page, "translations")).to_be_in_viewport()


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    press(page, "Options")
    choose(page, compare="model")
    explain(page, f"good {'Donaudampfschiff' * 3} 这部电影")
    expect(page.locator(".ww-text").first).to_be_in_viewport()
    click(page, "Mark", 1)
    click(page, "Strike out", 1)
    press(page, "Copy as curl")
    field(page, "text_pair").fill("Donaudampfschiff" * 5)
    press(page, "Options")

    assert page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
