"""The audit's report in a browser, on a phone and on paper."""

import pytest

from tests.results import corpus, write
from whyword.evaluation.audit import audit
from whyword.views.report import report

A4_WITHIN_MARGINS = 718
CUT_OR_HIDDEN = """() => [...document.querySelectorAll('td:not(:empty), .ww-text, .ww-legend, .ww-keys, figure, p, dd')]
    .filter(element => {
        const box = element.getBoundingClientRect(), card = element.closest('.ww-card, header').getBoundingClientRect();
        const spills = element.matches('td') && element.scrollWidth > element.clientWidth + 1;
        return !element.checkVisibility() || spills || box.right > Math.min(card.right, innerWidth) + 1;
    })
    .map(element => element.textContent)"""
HEADING_OF_CELL = """cell => {
    const heading = cell.closest('table').querySelectorAll('th')[cell.cellIndex];
    return heading.checkVisibility() ? heading.textContent : getComputedStyle(cell, '::before').content.slice(1, -1);
}"""


@pytest.fixture(scope="module")
def tab(browser, tmp_path_factory):
    """A report with every table: two seeds of a model with a long name, and a language of one text."""
    folder, sizes = tmp_path_factory.mktemp("report"), {"en": 20, "da": 20, "zh-Hant-TW": 20, "it": 1}
    paths = []
    for seed in (0, 1):
        rows = corpus(sizes, seed=seed, signal=0.2, accuracy=1 - 0.3 * seed, model=f"{'long' * 12}-seed{seed}")
        paths.append(write(folder / f"{seed}.jsonl", rows))
    audited = audit(paths)
    audited.gate = audit(paths[1], against=paths[0]).gate
    (folder / "audit.html").write_text(report(audited), encoding="utf-8")
    tab = browser.new_page()
    tab.goto((folder / "audit.html").as_uri())
    return tab


def view(tab, media, width):
    tab.emulate_media(media=media)
    tab.set_viewport_size({"width": width, "height": 800})


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 320), ("screen", 375), ("screen", 810), ("print", A4_WITHIN_MARGINS)]
)
def test_nothing_is_cut_or_hidden_and_each_figure_has_its_heading(tab, media, width):
    view(tab, media, width)

    assert tab.evaluate(CUT_OR_HIDDEN) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    last_figure = tab.locator("#run0 table").first.locator("td.ww-number:last-child").first
    assert last_figure.evaluate(HEADING_OF_CELL) == "AUPRC"


def test_each_section_of_coloured_texts_is_printed_with_its_key_in_colour(tab):
    view(tab, "print", A4_WITHIN_MARGINS)

    sections = tab.locator(".ww-card > section:has(.ww-text)").all()

    assert len(sections) == 4
    for section in sections:
        keys = section.locator(".ww-legend .ww-word")
        assert keys.all_inner_texts()[:3] == ["for the explained label", "against it", "a person marked it"]
        assert keys.first.evaluate("key => getComputedStyle(key).printColorAdjust") == "exact"


def test_a_chart_names_a_language_in_full(tab):
    view(tab, "screen", 375)

    chart = tab.locator("#run0 figure").first
    label = chart.locator(".ww-label", has_text="zh")

    assert label.text_content() == "zh-Hant-TW"
    assert label.bounding_box()["x"] >= chart.bounding_box()["x"]
