"""The report of `debug` in a browser, on a phone, on paper and inside a notebook."""

import pytest

from tests.views import debug_reports as made
from tests.views.debug_reports import debug_report, finding
from tests.views.test_audit_page import A4_WITHIN_MARGINS, view

ARABIC = "موثق"
HEBREW = "מאומת"
MARKUP = "<img src=x onerror=alert(1)>"
LONG = "long" * 30
CUT_OR_HIDDEN = """() => [...document.querySelectorAll('.ww-report *:not(:empty)')]
    .filter(element => !element.closest('thead'))
    .filter(element => {
        const box = element.getBoundingClientRect(), card = element.closest('.ww-card, header').getBoundingClientRect();
        const spills = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
        return !element.checkVisibility() || spills || box.right > Math.min(card.right, innerWidth) + 1;
    })
    .map(element => element.outerHTML.slice(0, 200))"""
LEFT_EDGES = """(element, needles) => needles.map(needle => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(needle));
    const range = new Range(), start = walker.currentNode.data.indexOf(needle);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + needle.length);
    return range.getBoundingClientRect().left;
})"""
STYLES_OF_THE_HOST = """() => [document.body, ...document.querySelectorAll('#host *')].map(element => {
    const style = getComputedStyle(element);
    return [...style].filter(name => !/height|block-size|origin/.test(name)).map(name => style.getPropertyValue(name));
})"""


def crowded_report():
    """Every section, with 50 labels, 100 slices, long names, markup and right-to-left words."""
    labels = [ARABIC, HEBREW, MARKUP, LONG, *(f"label {index}" for index in range(46))]
    values = [*labels[:4], None, *map(str, range(45))]
    slices = [
        made.part(by, value, 0.5 + index / 100, is_worse=index < 4, labels=labels)
        for by in (HEBREW, LONG)
        for index, value in enumerate(values)
    ]
    in_arabic = made.flip(ARABIC, "فيلم", "ممل!", labels=labels)
    words = [finding(ARABIC, labels=labels, examples=[in_arabic])]
    words += [finding(word, labels=labels) for word in (HEBREW, MARKUP, LONG)]
    changes = [made.change(), *(made.change(part.by, part.value, new=0.6, failed=True) for part in slices)]
    return debug_report(
        debugged=LONG,
        overall=made.figures(labels=labels),
        slices=slices,
        causes_errors=words,
        ignored=[made.ignored(MARKUP + LONG, moves=True)],
        errors=[made.error(), made.error([LONG, MARKUP] * 100, id=LONG), made.error(explanation=None)],
        gate=made.gate(passed=False, verdict=f"It fell in {HEBREW}, {ARABIC} (12 texts).", changes=changes),
    )


@pytest.fixture(scope="module")
def requests():
    return []


@pytest.fixture(scope="module")
def tab(browser, requests, tmp_path_factory):
    page = tmp_path_factory.mktemp("report") / "debug.html"
    crowded_report().save_html(page)
    tab = browser.new_page()
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(page.as_uri())
    return tab


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 320), ("screen", 810), ("screen", 1280), ("print", A4_WITHIN_MARGINS)]
)
def test_nothing_is_cut_or_hidden(tab, media, width):
    view(tab, media, width)

    assert tab.evaluate(CUT_OR_HIDDEN) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_it_loads_nothing_and_markup_stays_text(tab, requests):
    assert requests == [tab.url]
    assert tab.locator("script, img, details").count() == 0
    assert MARKUP in tab.locator("del").all_text_contents()


def test_bars_are_as_long_as_their_rates_and_are_printed(tab):
    view(tab, "print", A4_WITHIN_MARGINS)
    track = tab.locator(".ww-effect-row", has_text=ARABIC).first.locator(".ww-track").first
    whole = track.bounding_box()

    def ends(selector):
        box = track.locator(selector).bounding_box()
        return [(edge - whole["x"]) / whole["width"] for edge in (box["x"], box["x"] + box["width"])]

    assert ends(".ww-for") == pytest.approx([0, 0.75], abs=0.01)
    assert ends(".ww-whisker") == pytest.approx([0.70, 0.79], abs=0.01)
    assert ends(".ww-control") == pytest.approx([0, 0.025], abs=0.01)
    assert track.locator(".ww-for").evaluate("bar => getComputedStyle(bar).printColorAdjust") == "exact"


@pytest.mark.parametrize(
    ("selector", "left_to_right"),
    [
        (".ww-notice", [HEBREW, ARABIC, "12"]),
        ("li:has-text('cause errors')", [ARABIC, HEBREW]),
        (f".ww-flips .ww-note:has-text('{HEBREW}')", [HEBREW, "→", ARABIC]),
        (".ww-flips .ww-text:has-text('فيلم')", ["!", "ممل", ARABIC, "فيلم"]),
        (f"tr:has-text('{HEBREW}'):has-text('{ARABIC}')", [HEBREW, ARABIC, "200"]),
    ],
)
def test_right_to_left_words_keep_their_order(tab, selector, left_to_right):
    view(tab, "screen", 1280)

    edges = tab.locator(selector).first.evaluate(LEFT_EDGES, left_to_right)

    assert edges == sorted(edges)


@pytest.mark.parametrize(("media", "width"), [("screen", 375), ("print", A4_WITHIN_MARGINS)])
def test_its_styles_leave_the_rest_of_a_notebook_alone(browser, media, width):
    host = """<div id="host"><h1>a</h1><h2>a</h2><h4>a</h4><p><b>a</b><del>a</del><ins>a</ins><a href="#">a</a></p>
        <table><tr><th>a</th><td>a</td></tr></table><ul><li>a</li></ul><dl><dt>a</dt></dl><figure>a</figure></div>"""
    tab = browser.new_page()
    view(tab, media, width)
    tab.set_content(host)
    alone = tab.evaluate(STYLES_OF_THE_HOST)

    tab.set_content(host + debug_report()._repr_html_())

    assert tab.evaluate(STYLES_OF_THE_HOST) == alone
    assert tab.locator(".ww-effect-row").first.evaluate("row => getComputedStyle(row).display") == "grid"
