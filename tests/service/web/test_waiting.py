"""While an answer is on its way or out of date: stale figures, progress, stand-ins and cancelling."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.web.using import (
    TEXT,
    agreement,
    ask,
    click,
    compare_translations,
    explain,
    field,
    figures,
    hold,
    looks_stale,
    press,
    settle,
    wait_for_held,
    words,
)
from tests.serving import wait_until
from whyword.schema import ExplainRequest
from whyword.tasks.job import prepare_job
from whyword_service.clock import Clock
from whyword_service.metrics import Metrics
from whyword_service.scheduler import Scheduler
from whyword_service.tickets import TicketRunner


@pytest.mark.parametrize(
    ("view", "name", "figures_shown"),
    [
        ("explain", "text", ".ww-verdict, .ww-text, .ww-row"),
        ("choose", "options", ".ww-verdict, .ww-text, .ww-row"),
        ("probe", "statements", ".ranking li"),
    ],
)
def test_figures_look_stale_while_the_form_holds_something_else(tab, heads_server, view, name, figures_shown):
    tab.goto(f"{heads_server.url}/#{view}")
    settle(tab)
    sent = field(tab, name).input_value()

    field(tab, name).fill(f"{sent}\ngood")
    assert set(looks_stale(tab, figures_shown)) == {True}
    field(tab, name).fill(sent)
    assert set(looks_stale(tab, figures_shown)) == {False}

    field(tab, name).fill(f"{sent}\ngood")
    press(tab, "Update")
    settle(tab)
    assert set(looks_stale(tab, figures_shown)) == {False}


def test_only_the_cards_that_an_edit_concerns_look_stale(page):
    compare_translations(page, "good film", "god film")

    field(page, "translations").fill("god bog")
    assert looks_stale(page, ".ww-verdict") == [False, True]
    press(page, "Options")
    field(page, "samples").fill("40")
    assert looks_stale(page, ".ww-verdict") == [True, True]


def test_an_answer_that_arrives_after_an_edit_looks_stale(tab, heads_server):
    tab.goto(f"{heads_server.url}/#choose")
    settle(tab)
    held = hold(tab, "choose")
    press(tab, "Dansk")

    field(tab, "question").fill("Is it good?")
    wait_for_held(tab, held).continue_()
    settle(tab)

    assert looks_stale(tab, ".options, .ww-verdict") == [True, True]


@pytest.mark.parametrize(
    ("tool", "route", "figure"), [("Mark", "agreement", ".ww-metric b"), ("Strike out", "predict", ".without b")]
)
def test_a_figure_looks_stale_until_it_has_caught_up_with_the_marks(page, tool, route, figure):
    click(page, tool, 1)
    held = hold(page, route)

    words(page).nth(3).click()
    assert looks_stale(page, figure) == [True]
    assert looks_stale(page, ".ww-text") == [False]

    wait_for_held(page, held).continue_()
    settle(page)
    assert looks_stale(page, figure) == [False]


def test_a_late_answer_does_not_replace_a_newer_one(page, server):
    explain(page)
    held = hold(page, "agreement")
    words(page).nth(3).click()
    late = wait_for_held(page, held)

    click(page, "Rank", 5)
    late.fulfill(status=500, json={"error": {"code": "late", "message": "late"}})
    page.evaluate("fetch('v1/models')")

    assert figures(page) == agreement(ask(server, rationale={"span": [3], "rank": [5]}))


def test_lrp_stands_in_for_a_slow_method_which_can_be_cancelled(page, server):
    explain(page, f"{TEXT} {TEXT}")
    hung_up = server.metric("whyword_requests_total", status="499")

    with server.holding_calls():  # The stand-in comes from the cache, and lime cannot end.
        field(page, "method").select_option("lime")
        expect(page.locator("progress[value]")).to_be_visible()
        expect(page.get_by_text("lrp, standing in for lime")).to_be_visible()
        assert looks_stale(page, ".ww-bars") == [True]
        press(page, "Cancel")
        wait_until(lambda: server.metric("whyword_requests_total", status="499") > hung_up)

    expect(page.get_by_text("Cancelled.")).to_be_visible()
    expect(page.get_by_role("button", name="Try again")).to_be_focused()
    wait_until(lambda: server.metric("whyword_queue_requests") == 0)


def test_the_bar_only_rises_and_is_seen_full(page, server):
    lines = [json.dumps({"progress": share}) for share in (0.4, 0.3, 0.66)] + [ask(server).model_dump_json()]
    held = hold(page, "explain")
    press(page, "Explain")
    page.locator("progress").evaluate("""bar => {
        window.shares = [];
        const record = changes => shares.push(...changes.map(change => change.oldValue));
        new MutationObserver(record).observe(bar, {attributeFilter: ["value"], attributeOldValue: true});
        new MutationObserver(() => requestAnimationFrame(() => window.seen ??= bar.isConnected && bar.value))
            .observe(bar.closest(".panel").querySelector(".body"), {childList: true});
    }""")

    wait_for_held(page, held).fulfill(content_type="application/x-ndjson", body="\n".join(lines) + "\n")
    settle(page)

    assert page.evaluate("shares") == [None, "0.4", "0.4", "0.66"]
    assert page.evaluate("seen") == 1


@pytest.mark.parametrize("method", ["shap", "shapley"])
def test_the_services_progress_rises_with_every_call_though_its_estimate_is_half_the_work(model, monkeypatch, method):
    classifier = model.head()
    job = prepare_job(classifier, ExplainRequest(text=TEXT, method=method), None)
    scheduler = Scheduler(Metrics(), Clock(), max_requests=1, max_seconds=None, max_bytes=2**30)
    ticket = scheduler.admit(classifier.backend, job.cost * 0.5, is_urgent=False, deadline=Clock().now() + 3600)
    shares_left = []
    call = classifier.backend.call

    def recording_call(*arguments):
        shares_left.append(ticket.share_left)
        return call(*arguments)

    monkeypatch.setattr(classifier.backend, "call", recording_call)
    job.run(TicketRunner(ticket, scheduler.run))
    scheduler.close()

    assert len(shares_left) > 3
    assert shares_left[0] == 1
    assert (np.diff(shares_left) < 0).all()
