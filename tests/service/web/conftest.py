import re

import pytest
from playwright.sync_api import expect

from tests.browsers import is_chromium
from tests.service.web.using import choose, settle

_LOCAL_ADDRESS = re.compile(r"(blob:)?http://127\.0\.0\.1:|file:|data:")
# Playwright gets neither a request's body nor a download from Firefox, so the page itself records both.
_RECORDER = """{
    const [fetchUnrecorded, createUnrecorded] = [fetch, URL.createObjectURL];
    window.sent = [];
    window.fetch = (route, options) => {
        sent.push({route, body: options?.body});
        return fetchUnrecorded(route, options);
    };
    URL.createObjectURL = blob => createUnrecorded(window.lastBlob = blob);
}"""

expect.set_options(timeout=30_000)


@pytest.fixture
def tab(browser):
    """A blank tab. Its test fails on a script's error, a breach of the policy or a request to another host."""
    context = browser.new_context(viewport={"width": 1200, "height": 900})
    if is_chromium(browser):
        context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.add_init_script(_RECORDER)
    tab = context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda said: re.search("Content.Security", said.text) and faults.append(said.text))
    tab.on("request", lambda request: _LOCAL_ADDRESS.match(request.url) or faults.append(request.url))
    yield tab
    context.close()
    assert not faults


@pytest.fixture
def server(driven):
    return driven


@pytest.fixture
def page(tab, server):
    """The page, set to `lrp`, which has no stand-in and so makes one request."""
    tab.goto(server.url)
    settle(tab)
    choose(tab, method="lrp")
    return tab
