"""Starting an installed browser, with its telemetry and background networking off."""

import shutil
from pathlib import Path

_CHROMIUMS = ("chromium", "chromium-browser", "google-chrome")
_QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_QUIET_FIREFOX = {
    "network.dns.disabled": True,  # Tests name loopback by its number, so no other host can be reached.
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}
_TESTABLE_FIREFOX = {
    "dom.events.testing.asyncClipboard": True,
    "browser.sessionhistory.max_total_viewers": 0,  # Back loads a page anew, as in Playwright's Chromium.
}


def find_browser(chosen):
    """The path of the `chosen` program, or with none chosen of a Chromium. None if it is not installed."""
    paths = map(shutil.which, [chosen] if chosen else _CHROMIUMS)
    return next(filter(None, paths), None)


def launch(playwright, program):
    if "firefox" not in Path(program).name:
        return playwright.chromium.launch(executable_path=program, args=_QUIET_CHROMIUM)
    # This channel drives a stock Firefox over WebDriver BiDi.
    preferences = _QUIET_FIREFOX | _TESTABLE_FIREFOX
    return playwright.firefox.launch(channel="moz-firefox", executable_path=program, firefox_user_prefs=preferences)


def is_chromium(browser):
    return browser.browser_type.name == "chromium"
