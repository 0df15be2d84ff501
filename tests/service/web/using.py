"""Using the page as a person does, and asking the service the same directly."""

import json

import httpx

from tests.browsers import is_chromium
from whyword import Explanation
from whyword_cli.main import main

TEXT = "The plot is dull and bad, but the music is great"
MARKUP = 'good a<b>x and y<!-- bad & "fine"'
ARABIC = "الفندق جميل لكن Wi Fi سيئ"
VIEWS = {"explain": "Classify a text", "choose": "Answer a question", "probe": "Rank statements"}

_IS_SETTLED = """() => [...document.querySelectorAll('.panel, .answer .ww-card')].some(card => card.checkVisibility())
    && ![...document.querySelectorAll('.busy, [aria-busy=true]')].some(part => !part.closest('[hidden]'))"""
_OPACITY = """node => {
    let opacity = 1;
    for (; node; node = node.parentElement) opacity *= getComputedStyle(node).opacity;
    return opacity;
}"""


def settle(page):
    page.wait_for_function(_IS_SETTLED)


def press(where, name):
    where.get_by_role("button", name=name, exact=True).first.click()


def field(page, name):
    """Of the open view."""
    return page.locator(f"form[data-view]:not([hidden]) [name={name}]")


def open_view(page, view):
    page.get_by_role("link", name=VIEWS[view]).click()
    page.locator(f"form[data-view={view}]").wait_for()
    settle(page)


def send(page, **texts):
    for name, text in texts.items():
        field(page, name).fill(text)
    page.locator("form:not([hidden]) .primary").click()
    settle(page)


def explain(page, text=TEXT):
    send(page, text=text)


def compare_translations(page, text, *translations):
    choose(page, compare="translations")
    send(page, text=text, translations="\n".join(translations))


def choose(page, **choices):
    for name, value in choices.items():
        field(page, name).select_option(value)
        settle(page)


def reload(page):
    page.reload()
    settle(page)


def words(where):
    return where.locator(".ww-text .ww-word")


def click(page, tool, *indices):
    page.get_by_role("radio", name=tool).check()
    for index in indices:
        words(page).nth(index).click()
    settle(page)


def texts_of(page, selector):
    return page.locator(selector).all_text_contents()


def figures(where):
    return texts_of(where, ".ww-metric b")


def looks_stale(page, selector):
    """For each element, whether it is faded."""
    return [part.evaluate(_OPACITY) < 0.6 for part in page.locator(selector).all()]


def hold(page, route):
    """Keep the next request to a route from the service. The list gets it, for the test to answer or to pass on."""
    held = []
    page.route(f"**/v1/{route}", lambda request: held.append(request), times=1)
    return held


def wait_for_held(page, held):
    while not held:
        page.wait_for_timeout(10)
    return held[0]


def sent_bodies(page, route):
    """Of the page's requests to a route since it was loaded."""
    return [json.loads(request["body"]) for request in page.evaluate("sent") if request["route"] == f"v1/{route}"]


def downloaded_rows(page, button="Download JSON Lines"):
    if is_chromium(page.context.browser):
        with page.expect_download() as download:
            press(page, button)
        content = download.value.path().read_text("utf-8")
    else:
        press(page, button)
        content = page.evaluate("lastBlob.text()")
    return [json.loads(line) for line in content.splitlines()]


def batch_results(rows, server, folder, *flags):
    """What `whyword batch` makes of downloaded rows."""
    source, output = folder / "marked.jsonl", folder / "results.jsonl"
    source.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert main(["batch", str(source), str(output), "--method", "lrp", "--url", server.url, *flags]) == 0
    return [json.loads(line) for line in output.read_text("utf-8").splitlines()]


def ask(server, text=TEXT, **fields):
    reply = httpx.post(f"{server.url}/v1/explain", json={"text": text, "method": "lrp"} | fields, timeout=60)
    return Explanation.model_validate(reply.json())


def agreement(result):
    return [f"{result.agreement.roc_auc:.2f}", f"{result.agreement.rbo_ext:.2f}"]


def verdict(prediction):
    return f"{prediction.label} {prediction.probabilities[prediction.label]:.1%}"
