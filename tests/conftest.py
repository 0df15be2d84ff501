import os

os.environ |= {"BENTOML_DO_NOT_TRACK": "true", "ORT_DISABLE_TELEMETRY": "1", "RAY_USAGE_STATS_ENABLED": "0"}

import functools

import pytest
from hypothesis import settings

import whyword

settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def users_cache(tmp_path_factory):
    """Tiny models' bundles go to a scratch cache. The value is the user's own, which the embedded models keep."""
    from whyword.bundles.cache import cache_folder

    own = cache_folder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHYWORD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("WHYWORD_DATA", str(tmp_path_factory.mktemp("data")))
        yield own


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """`checkpoints(family, **options)` is the folder of a tiny model, named after its family. Do not change it."""
    from tests import tiny

    @functools.cache
    def build(family="xlm-roberta", **options):
        return tiny.checkpoint(tmp_path_factory.mktemp("model") / family, family, **options)

    return build


@pytest.fixture(scope="session")
def model(checkpoints):
    """A tiny XLM-R with the labels negative and positive."""
    return whyword.load(checkpoints(), device="cpu")


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    """`heads(head, family)` is the folder of a tiny model for "choice" or "mask". Do not change it."""
    import transformers

    from tests import tiny

    @functools.cache
    def build(head, family="xlm-roberta", **options):
        kind = {"choice": transformers.AutoModelForMultipleChoice, "mask": transformers.AutoModelForMaskedLM}[head]
        return tiny.checkpoint(tmp_path_factory.mktemp("model") / f"{family}-{head}", family, head=kind, **options)

    return build


@pytest.fixture(scope="session")
def heads_server(checkpoints, heads):
    """A service with a masked language model, a classifier and a multiple-choice model, in that order."""
    from tests.serving import serve

    with serve(heads("mask"), checkpoints(), heads("choice")) as running:
        yield running


@pytest.fixture(scope="session")
def embedded(users_cache):
    """`embedded(name)` is a shipped model. Mark a test that uses it with `embedded`."""

    @functools.cache
    def load(name="xlmr-sentiment"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("WHYWORD_CACHE", str(users_cache))
            return whyword.load(name, device="cpu")

    return load


@pytest.fixture(scope="session")
def server(checkpoints):
    """One service for all tests that need no settings of their own: `model`'s checkpoint, and then a tiny BERT."""
    from tests.serving import serve

    with serve(checkpoints(), checkpoints("bert")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Chromium, or the Chromium or Firefox that `TEST_BROWSER` names.

    Playwright keeps an event loop running on this thread, so it must be gone before other modules' tests.
    """
    from playwright.sync_api import sync_playwright

    from tests.browsers import find_browser, launch

    chosen = os.environ.get("TEST_BROWSER")
    program = find_browser(chosen)
    if program is None:
        is_required = chosen or os.environ.get("CI") == "true"
        (pytest.fail if is_required else pytest.skip)(f"install {chosen or 'chromium'}, or set TEST_BROWSER to another")
    with sync_playwright() as playwright:
        launched = launch(playwright, program)
        yield launched
        launched.close()
