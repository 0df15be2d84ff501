"""What the report of `debug` says, as a page, in a notebook, printed and in the terminal."""

import html
import re
from pathlib import Path

import pytest

from tests.views import debug_reports as made
from tests.views.debug_reports import debug_report, finding
from whyword.data.overwriting import AUDIT_FIGURES, AUDIT_PAGE, DEBUG_FIGURES
from whyword.errors import InvalidInput
from whyword.views.debugging import tables
from whyword.views.debugging.flips import shown_flip
from whyword.views.debugging.page import report_page
from whyword_cli import debug_summary

STORED_AUDIT = next((Path(__file__).parents[1] / "formats" / "1").glob("*audit*.json"))
NOTHING = {"relies_on": [], "causes_errors": [], "errors": []}


def words_of(markup):
    without_styles = re.sub(r"<style>.*?</style>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", without_styles)).split())


@pytest.fixture(params=["page", "notebook", "print", "terminal"])
def shown(request, capsys):
    def in_terminal(report):
        debug_summary.show(report)
        return capsys.readouterr().out

    view = {
        "page": lambda report: words_of(report_page(report)),
        "notebook": lambda report: words_of(report._repr_html_()),
        "print": str,
        "terminal": in_terminal,
    }[request.param]
    return lambda **changes: " ".join(view(debug_report(**changes)).split())


def test_findings_come_in_plain_words_after_the_gates_verdict(shown):
    text = shown(gate=made.gate(passed=False))

    sentences = [
        "The gate fails against old.",
        "The model is right on 80.0% of 200 texts. The 95% interval runs from 75.0% to 84.0%.",
        "It is right less often where source is “forum” (65.0% of 100 texts).",
        "“verified” causes errors. It speaks for “up”. Deleting it made 28 wrong predictions right,",
        "“great” and “verified” decide predictions.",
        "No statistic tells a shortcut from a true cue",
        "it is often the table that is wrong",
        "up → down",
    ]
    places = [text.index(sentence) for sentence in sentences]
    assert places == sorted(places)


def test_finding_nothing_is_said_and_is_not_called_proof(shown):
    text = shown(**NOTHING)

    assert "No word was found to decide predictions or to cause errors." in text
    assert "does not prove that there is none" in text
    assert "whyword repair" not in text


def test_an_unfinished_run_says_so_first(shown):
    text = shown(finished=False, rows=5000, tested_words=0, **NOTHING)

    assert text.index("This run is unfinished") < text.index("The model is right")
    assert "200 of 5,000 rows" in text
    assert "No word was found" not in text


def test_without_labels_nothing_is_said_of_errors(shown):
    slices = [made.part("source", value, None) for value in ("shop", None)]
    relies_on = [finding("great", mends=None, breaks=None, examples=[])]

    text = shown(**NOTHING | {"overall": made.figures(None), "slices": slices, "relies_on": relies_on})

    assert "How often the model is right is not known." in text
    assert "it predicts “down” for 50.0% and “up” for 50.0%" in text
    assert not re.search("cause errors|now right|worse|None", text)


def test_a_users_words_stay_text(shown):
    word = "<i>[red]{{x}}"

    text = shown(
        causes_errors=[finding(word, label="\x1b[2J\u2069<b>")], slices=[made.part(word, word, is_worse=True)] * 2
    )

    assert f"“{word}” causes errors. It speaks for “�[2J�<b>”." in text
    assert f"where {word} is “{word}”" in text
    assert not re.search("[\x1b\u2068\u2069]", text)


def marked(flip, word, reach=10):
    texts = shown_flip(flip, word, reach=reach).texts
    return ["".join(f"[{text}]" if is_marked else text for text, is_marked in pieces) for pieces, _ in texts]


@pytest.mark.parametrize(
    ("flip", "word", "expected"),
    [
        (made.flip("Verified", "unverified,", "verified"), "verified", "unverified, [Verified] [verified]"),
        (made.flip("top pick", edit="inserted"), "top pick", "a dull [top pick] film"),
        (made.flip("x", "one two three " * 9 + "four", "five six seven " * 9), "x", " … four [x] five six … "),
        (made.flip("x", "x" + " long" * 20, "end"), "x", "[x] long … long [x] end"),
        (made.flip("很好", "这部电影", "认证看"), "认证", "这部电影 很好 [认证]看"),
    ],
)
def test_a_flipped_text_has_the_word_marked_and_is_cut_around_it(flip, word, expected):
    assert marked(flip, word, reach=9 if "…" in expected else 20) == [expected]


def test_of_a_pair_the_text_without_the_word_shows_its_beginning():
    flip = made.flip("x").model_copy(update={"texts": ["one two three four five six seven eight", "an x"]})

    assert marked(flip, "x") == ["one two three four … ", "an [x]"]


def test_a_text_keeps_its_direction_whatever_is_inserted_before_it():
    flip = made.flip("verified", "", "סרט משעמם", edit="inserted")

    assert shown_flip(flip, "verified", reach=50).texts[0].direction == "rtl"


@pytest.mark.parametrize(("led_count", "is_said"), [(2, False), (3, True)])
def test_errors_that_one_word_explains_are_not_only_blamed_on_labels(led_count, is_said):
    errors = [made.error(["a", "film", "Verified"])] * led_count + [made.error(["verified", "a", "film"])] * 2

    assert ("in 3 of the 5 surest, “verified” weighs most" in str(debug_report(errors=errors))) == is_said


def test_words_that_the_plot_has_no_room_for_are_still_named():
    page = words_of(report_page(debug_report(relies_on=[finding(f"word{index}") for index in range(40)])))

    assert "“word38” and “word39”. The JSON has their figures." in page


def test_of_many_slices_the_worse_ones_are_kept_and_the_rest_are_counted():
    slices = [made.part("shop", f"s{index}") for index in range(99)] + [made.part("shop", None, 0.9, is_worse=True)]

    [column] = tables.by_slice(debug_report(slices=slices))

    accuracies = column.tables[0]
    assert accuracies.grid.rows[0] == ["(empty)", "100", "90.0 [85.0, 94.0]", "90.0 [85.0, 94.0]", "WORSE"]
    assert accuracies.note.startswith(f"These are the {len(accuracies.grid.rows)} slices that do worst, of 100.")


def test_a_report_in_a_plain_shell_is_short_however_much_it_holds():
    words = [finding(f"word{index}") for index in range(200)]
    report = debug_report(relies_on=words, causes_errors=words, errors=[made.error(["long"] * 500)] * 20)

    assert len(repr(report)) < 2500
    assert "a dull [-word0-] film" in repr(report)


def test_a_page_replaces_only_a_page_of_its_kind(tmp_path):
    page = tmp_path / "report"
    debug_report(debugged="first").save_html(page)
    debug_report(debugged="second").save_html(str(page))

    assert "<title>whyword debug: second</title>" in page.read_text("utf-8")
    with pytest.raises(InvalidInput, match="it is no audit in HTML"):
        AUDIT_PAGE.require_room(page)
    page.write_text("<!doctype html><title>whyword audit</title>")
    with pytest.raises(InvalidInput, match="it is no debug report in HTML"):
        debug_report().save_html(page)


@pytest.mark.parametrize("indent", [None, 2])
def test_the_json_of_debug_and_of_an_audit_are_told_apart(tmp_path, indent):
    debugged, audited = tmp_path / "debug.json", tmp_path / "audit.json"
    debugged.write_text(debug_report().model_dump_json(indent=indent))
    audited.write_bytes(STORED_AUDIT.read_bytes())

    DEBUG_FIGURES.require_room(debugged)
    AUDIT_FIGURES.require_room(audited)
    with pytest.raises(InvalidInput, match="it is no audit in JSON"):
        AUDIT_FIGURES.require_room(debugged)
    with pytest.raises(InvalidInput, match="it is no debug report in JSON"):
        DEBUG_FIGURES.require_room(audited)


def test_the_page_shows_every_error_of_the_report():
    errors = [made.error(id=f"error-{number}") for number in range(25)]

    assert len(set(re.findall(r"error-\d+", report_page(debug_report(errors=errors))))) == 25
