"""How the page, and the library's HTML, draw an explanation."""

import re

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from loadtests.long_texts import neutral_sentences
from tests.browsers import is_chromium
from tests.results import drawn, write
from tests.service.web.using import (
    ARABIC,
    MARKUP,
    VIEWS,
    ask,
    choose,
    click,
    explain,
    open_view,
    press,
    settle,
    verdict,
    words,
)
from whyword.evaluation.audit import audit
from whyword.text.words import split_words
from whyword.views.excerpts import strongest_excerpts
from whyword.views.report import report

COLOURS = "words => words.map(word => getComputedStyle(word).backgroundColor)"


def test_the_page_draws_an_explanation_as_a_notebook_does(page, server, tmp_path):
    result = ask(server, method="lime")
    parts = ".ww-verdict > *, .ww-text .ww-word, .ww-legend .ww-word, .ww-name, .ww-row .ww-number"
    lefts = "bars => bars.flatMap(bar => ['--from', '--to'].map(end => +bar.style.getPropertyValue(end)))"

    def drawing():
        marks = page.locator(".ww-bar, .ww-whisker").evaluate_all(lefts)
        return page.locator(parts).all_text_contents(), words(page).evaluate_all(COLOURS), marks

    explain(page)
    choose(page, method="lime")
    texts, colours, ends = drawing()
    result.save_html(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())

    assert texts[0] == verdict(result.prediction)
    assert len(set(colours)) > 5
    assert len(ends) == 8 * 2 * 2
    assert drawing() == (texts, colours, pytest.approx(ends, abs=1e-4))


def test_by_default_a_long_text_is_read_whole_and_its_passages_lead_to_their_words(tab, server):
    text = " ".join(neutral_sentences(300))
    result = ask(server, text, method="auto")
    strongest = [word.rank for word in result.words].index(1)
    tab.goto(server.url)
    settle(tab)

    explain(tab, text)
    tab.locator(".ww-excerpt").first.click()

    expect(tab.locator(".ww-head").first).to_contain_text(f"ig · read in {result.provenance.windows} parts")
    expect(tab.locator(".ww-text")).to_have_text(text)
    expect(words(tab).nth(strongest)).to_be_focused()
    expect(words(tab).nth(strongest)).to_be_in_viewport()
    excerpts = [[result.words[index].text for index in indices] for indices in strongest_excerpts(result.words)]
    assert [each.locator(".ww-word").all_text_contents() for each in tab.locator(".ww-excerpt").all()] == excerpts


def test_markup_stays_text_in_every_view(page, server, tmp_path):
    def check():
        assert page.locator(".ww-text").all_text_contents() == [MARKUP]
        assert page.locator(".ww-text *").count() == words(page).count() == len(result.words)

    result = ask(server, MARKUP)
    explain(page, MARKUP)
    click(page, "Mark", 2)
    click(page, "Strike out", 2)
    press(page, "Copy as Python")
    check()
    assert page.locator("#marked bdi").text_content() == MARKUP
    assert page.locator("#marked b, pre *").count() == 0
    expect(page.locator(".without")).to_contain_text("Without “<”")

    result.save_html(tmp_path / "saved.html")
    (tmp_path / "cell.html").write_text(result._repr_html_(), "utf-8-sig")
    for name in ("saved.html", "cell.html"):
        page.goto((tmp_path / name).as_uri())
        check()


def test_the_policy_allows_nothing_inline_or_foreign_and_no_string_as_markup(browser, server):
    policy = httpx.get(server.url).headers["content-security-policy"]
    with browser.new_page() as unwatched_tab:
        unwatched_tab.goto(server.url)
        refusal = unwatched_tab.evaluate("try { document.body.innerHTML = '<b>' } catch (error) { error.name }")

    assert refusal == "TypeError"
    assert policy.startswith("default-src 'none'")
    assert {source for rule in policy.split(";") for source in rule.split()[1:]} == {"'none'", "'self'", "'script'"}


def test_arabic_runs_right_to_left_around_latin_words(page):
    explain(page, ARABIC)

    lefts = [word.bounding_box()["x"] for word in words(page).all()]
    assert sorted(range(6), key=lefts.__getitem__) == [5, 3, 4, 2, 1, 0]
    words(page).first.press("ArrowLeft")
    expect(words(page).nth(1)).to_be_focused()


@pytest.mark.parametrize("text", ["这部电影很好看但是结尾太慢", "หนังเรื่องนี้ดีมาก", "👨‍👩‍👧‍👦👍🏽🇩🇰好"])
def test_scripts_without_blanks_gain_none_and_emoji_stay_whole(page, text):
    explain(page, text)
    click(page, "Rank", 1)

    boxes = [word.bounding_box() for word in words(page).all()]
    assert words(page).all_text_contents() == [span.text([text]) for span in split_words([text])]
    assert page.locator(".ww-text").text_content() == text
    assert [box["x"] for box in boxes[1:]] == pytest.approx([box["x"] + box["width"] for box in boxes[:-1]], abs=0.1)


def luminance(colour):
    parts = [float(part) / (255 if "rgb(" in colour else 1) for part in re.findall(r"[\d.]+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_words_are_legible_in_either_palette_and_differ_in_more_than_hue(page, scheme):
    if is_chromium(page.context.browser):
        page.emulate_media(color_scheme=scheme)
    else:  # Playwright cannot set Firefox's.
        page.evaluate("scheme => document.body.style.colorScheme = scheme", scheme)
    styles = (
        "keys => keys.map(key => getComputedStyle(key)).map(s => [s.color, s.backgroundColor, s.borderBottomStyle])"
    )

    keys = page.locator(".ww-legend .ww-word").evaluate_all(styles)
    page.locator(".panel").evaluate("card => card.classList.add('own-colours')")
    keys += page.locator(".ww-legend .ww-word").evaluate_all(styles)

    assert [line for _, _, line in keys] == ["solid", "dotted"] * 2
    for ink, tint, _ in keys:
        darker, lighter = sorted(map(luminance, (ink, tint)))
        assert lighter / darker >= 4.5  # WCAG's level AA.
        assert (luminance(ink) > 0.2) == (scheme == "dark")


def test_the_audits_report_loads_nothing_and_keeps_texts_as_text(tab, tmp_path):
    generator, names = np.random.default_rng(0), ["<script>x", "da"]
    rows = [drawn(generator, name, language=code, model="<img src=x>") for code in names for name in range(5)]
    (tmp_path / "audit.html").write_text(report(audit(write(tmp_path / "r.jsonl", rows))), encoding="utf-8")

    tab.goto((tmp_path / "audit.html").as_uri())

    assert tab.locator("script, img").count() == 0
    expect(tab.get_by_role("heading", name="<img src=x> · lrp")).to_be_visible()
    assert tab.locator(".ww-plot .ww-range").count() == 6
    first, second = (tab.locator(".ww-texts > div").nth(index).bounding_box() for index in (0, 1))
    assert (first["y"], first["x"] < second["x"]) == (second["y"], True)


def test_each_view_opens_with_an_answer_and_without_jargon(tab, heads_server):
    tab.goto(heads_server.url)

    for view in VIEWS:
        open_view(tab, view)
        assert not re.search("logit|log-|sigmoid|token|likelihood|standard error|AUC|RBO", tab.inner_text("main"))

    open_view(tab, "explain")
    tab.get_by_text("What the numbers mean").click()
    expect(tab.get_by_text("Each word's share of the log-odds.")).to_be_visible()
