"""Errors and warnings are in plain words, and name only controls that the open view has."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    TEXT,
    VIEWS,
    choose,
    click,
    explain,
    field,
    open_view,
    press,
    send,
    settle,
    texts_of,
    words,
)
from tests.serving import ROOT

LABELS_OF_CONTROLS = (
    """labels => labels.filter(label => !label.hidden).map(label => label.firstChild.textContent.trim())"""
)
ADVICE_OF_THE_API = "use unit: sentence, or raise timeout"


def service_codes():
    """Those of the manual's table that have an HTTP status. A missing key gets a form, and no error."""
    errors = (ROOT / "docs" / "api.md").read_text("utf-8").partition("## Errors")[2]
    cells = re.findall(r"^\| \d{3} \|[^|]*\|(.*)\|$", errors, re.MULTILINE)
    return sorted(set(re.findall(r"`([a-z_]+)`", " ".join(cells))) - {"unauthenticated"})


def assert_plain(page, message):
    controls = page.locator("form:not([hidden]) label").evaluate_all(LABELS_OF_CONTROLS)
    assert re.match(r"[A-Z].{15,}\.", message), message
    assert not re.search(r"_|\w: \w|\[\d|undefined|null|false", message), message
    assert set(re.findall("“(.*?)”", message)) <= set(controls), message


@pytest.mark.parametrize("view", VIEWS)
def test_every_code_of_the_service_and_a_lost_connection_are_worded_for_each_view(tab, heads_server, view):
    codes = [*service_codes(), "of_a_later_service"]
    errors = [{"code": code, "message": f"text_pair: it is wrong; {ADVICE_OF_THE_API}"} for code in codes]
    tab.goto(f"{heads_server.url}/#{view}")
    settle(tab)

    messages = tab.evaluate(
        """async errors => {
            const {failure} = await import("./web/notices.js");
            const notices = errors.map(error => failure(error));
            for (const notice of notices) notice.querySelector("details")?.remove();  // It is closed at first.
            return notices.map(notice => notice.textContent);
        }""",
        errors,
    )

    assert len(codes) > 20
    assert len(set(messages)) > 12
    for message in messages:
        assert_plain(tab, message)

    tab.route(f"**/v1/{view}", lambda request: request.abort())
    send(tab)
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    tab.unroute(f"**/v1/{view}")
    press(tab, "Try again")
    settle(tab)
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_real_refusals_and_warnings_of_the_first_view_say_what_to_do_there(page):
    explain(page, "   ")
    expect(page.get_by_role("alert")).to_have_text("The text has no word that the model can read.")
    explain(page, "a" * 100_001)
    expect(page.get_by_role("alert")).to_have_text(
        "The text has 100,001 characters, and the limit is 100,000. Shorten it."
    )

    explain(page, "good 🦩")
    expect(page.locator(".panel .ww-notice")).to_have_text("The model does not know some of the characters in '🦩'.")
    explain(page, "a good film " * 30)
    assert texts_of(page, ".panel .ww-notice") == []
    press(page, "Options")
    choose(page, long_text="cut")
    expect(page.locator(".panel .ww-notice")).to_contain_text("change “Long text” under Options")
    expect(words(page).last).to_have_accessible_name("film, not read by the model")

    choose(page, long_text="")
    field(page, "samples").fill("65536")
    field(page, "text").fill("a good film " * 700)
    choose(page, method="lime")
    offers = r"allows 60\. Set “Method” to lrp, or set “Samples” under Options to \d+, or shorten the text\.$"
    expect(page.get_by_role("alert")).to_have_text(re.compile(offers))


def test_real_refusals_and_warnings_of_the_other_views_name_no_absent_control(tab, heads_server):
    tab.goto(f"{heads_server.url}/#probe")
    send(tab, statements=f"good film\n{'dull plot ' * 100}")
    expect(tab.get_by_role("alert")).to_have_text("Statement 2 is too long for this model. Shorten it.")

    open_view(tab, "choose")
    send(tab, question="Is it good?", options="good\n\u200b")
    expect(tab.get_by_role("alert")).to_have_text("Option 2 has no word that the model can read.")

    message = "timeout: lime on these 9 words needs about 99 s, and the deadline is 60 s; "
    message += "these would fit: method: lrp; unit: sentence; samples: 300"
    too_slow = {"error": {"code": "too_slow", "message": message}}
    tab.route("**/v1/explain", lambda request: request.fulfill(status=400, json=too_slow))
    send(tab, options="good\nbad")
    expect(tab.get_by_role("alert")).to_contain_text("Set “Method” to lrp, or shorten the question or its options.")


@pytest.mark.parametrize(
    ("status", "kind", "body", "message"),
    [
        (200, "x-ndjson", '{"progress": 0.4}\n{"error": {"code": "deadline_exceeded", "message": "x"}}\n', "longer"),
        (200, "x-ndjson", '{"progress": 0.4}\n{"text": "go', "cannot be reached"),
        (502, "xhtml+xml", "<h1>Bad gateway</h1>", "HTTP 502"),
    ],
)
def test_a_reply_that_goes_wrong_can_be_tried_again(page, status, kind, body, message):
    page.route(
        "**/v1/explain",
        lambda route: route.fulfill(status=status, content_type=f"application/{kind}", body=body),
        times=1,
    )

    explain(page)
    expect(page.get_by_role("alert")).to_contain_text(message)
    press(page, "Try again")

    expect(page.locator(".ww-text")).to_have_text(TEXT)


def test_a_figure_that_failed_can_be_tried_again(page):
    page.route("**/v1/agreement", lambda request: request.abort(), times=1)
    click(page, "Mark", 1)

    press(page, "Try again")

    expect(page.locator(".ww-metric b")).to_have_count(1)
