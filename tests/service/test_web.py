"""The web page against the running service, and the library's HTML, in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from loadtests.long_texts import neutral_sentences
from tests.results import drawn, write
from tests.serving import serve, wait_until
from whyword import Explanation
from whyword.evaluation.audit import audit
from whyword.text.masking import delete
from whyword.text.words import split_words
from whyword.views.excerpts import strongest_excerpts
from whyword.views.report import report
from whyword_client import Client

TEXT = "The plot is dull and bad, but the music is great"
MARKUP = 'good a<b>x and y<!-- bad & "fine"'
ARABIC = "الفندق جميل لكن Wi Fi سيئ"
COLOURS = "words => words.map(word => getComputedStyle(word).backgroundColor)"

expect.set_options(timeout=30_000)


@pytest.fixture
def tab(browser):
    """A blank tab. Its test fails on a script's error, a breach of the policy or a request to another host."""
    context = browser.new_context(viewport={"width": 1200, "height": 900})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab, faults, local = context.new_page(), [], re.compile(r"(blob:)?http://127\.0\.0\.1:|file:|data:")
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda said: faults.append(said.text) if "Content Security" in said.text else None)
    tab.on("request", lambda request: None if local.match(request.url) else faults.append(request.url))
    yield tab
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def server(driven):
    return driven


@pytest.fixture
def page(tab, server):
    """The page, set to `lrp`, which has no stand-in and so makes one request."""
    tab.goto(server.url)
    settle(tab)
    choose(tab, method="lrp")
    return tab


def settle(page):
    page.wait_for_function(
        "() => document.querySelector('.panel') && !document.querySelector('.busy, [aria-busy=true]')"
    )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def explain(page, text=TEXT):
    page.get_by_label("Text, in any language").fill(text)
    press(page, "Explain")
    settle(page)


def choose(page, **choices):
    for name, value in choices.items():
        page.select_option(f"form:not([hidden]) [name={name}]", value)
        settle(page)


def words(page):
    return page.locator(".ww-text .ww-word")


def click(page, tool, *indices):
    page.get_by_role("radio", name=tool).check()
    for index in indices:
        words(page).nth(index).click()
    settle(page)


def figures(where):
    return where.locator(".ww-metric b").all_text_contents()


def ask(server, text=TEXT, **fields):
    reply = httpx.post(f"{server.url}/v1/explain", json={"text": text, "method": "lrp"} | fields, timeout=60)
    return Explanation.model_validate(reply.json())


def agreement(result):
    return [f"{result.agreement.roc_auc:.2f}", f"{result.agreement.rbo_ext:.2f}"]


def verdict(prediction):
    return f"{prediction.label} {prediction.probabilities[prediction.label]:.1%}"


def copied(page, button):
    press(page, button)
    expect(page.get_by_text("Copied.")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def run_curl(command, **environment):
    return Explanation.model_validate_json(subprocess.check_output(["sh", "-c", command], env=os.environ | environment))


def test_the_page_draws_an_explanation_as_a_notebook_does(page, server, tmp_path):
    result = ask(server, method="lime")
    parts = ".ww-verdict > *, .ww-text .ww-word, .ww-legend .ww-word, .ww-name, .ww-row .ww-number"
    lefts = "bars => bars.flatMap(bar => ['--from', '--to'].map(end => +bar.style.getPropertyValue(end)))"

    def drawn():
        marks = page.locator(".ww-bar, .ww-whisker").evaluate_all(lefts)
        return page.locator(parts).all_text_contents(), words(page).evaluate_all(COLOURS), marks

    explain(page)
    choose(page, method="lime")
    texts, colours, ends = drawn()
    result.save_html(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())

    assert texts[0] == verdict(result.prediction)
    assert len(set(colours)) > 5
    assert len(ends) == 8 * 2 * 2
    assert drawn() == (texts, colours, pytest.approx(ends, abs=1e-4))


def test_a_reranker_and_a_regression_show_values_on_the_page_and_on_each_protocol(tab, checkpoints, tmp_path):
    reranker = checkpoints("bert", labels=("LABEL_0",))
    regression = checkpoints(labels=("valence", "arousal"), problem_type="regression")
    parts = ".ww-verdict > *, .ww-text .ww-word, .ww-legend .ww-word, .ww-name.ww-second, .ww-row .ww-number"
    with serve(reranker, regression) as server, Client(server.grpc_url) as client:
        tab.goto(server.url)
        settle(tab)
        choose(tab, method="lrp")
        expect(tab.locator("[name=text_pair]")).to_be_visible()
        query, passage = (tab.input_value(f"[name={name}]") for name in ("text", "text_pair"))
        result = ask(server, query, text_pair=passage)
        assert client.explain(query, text_pair=passage, method="lrp") == result
        drawn_by_the_page = tab.locator(parts).all_text_contents()

        tab.fill("[name=text_pair]", TEXT)
        tab.get_by_role("button", name="Dansk").first.click()
        expect(tab.locator("[name=text]").first).to_have_value(re.compile("^Smukke"))
        expect(tab.locator("[name=text_pair]")).to_have_value(TEXT)
        tab.get_by_role("button", name="Query and passage").click()
        settle(tab)

        choose(tab, model="xlm-roberta", label="arousal")
        click(tab, "Strike out", 0)
        (rest,) = client.predict([[query.partition(" ")[2], passage]], model="xlm-roberta")
        expect(tab.locator(".without b")).to_have_text(f"arousal {rest.values['arousal']:.3f}")
        expect(tab.locator(".ww-legend .ww-word")).to_have_text(["raises arousal", "lowers"])
        assert "%" not in tab.inner_text(".panel")

    result.save_html(tmp_path / "saved.html")
    tab.goto((tmp_path / "saved.html").as_uri())
    assert drawn_by_the_page[0] == f"value {result.prediction.value:.3f}"
    assert tab.locator(parts).all_text_contents() == drawn_by_the_page


def test_the_page_and_the_card_name_the_thresholds_that_decided(tab, checkpoints, tmp_path):
    source = checkpoints("bert", labels=("toxic", "spam", "threat"), problem_type="multi_label_classification")
    folder = shutil.copytree(source, tmp_path / "tagger")
    (folder / "whyword-thresholds.json").write_text('{"toxic": 1, "threat": 0.0007}')
    with serve(folder) as server, Client(server.grpc_url) as client:
        tab.goto(server.url)
        settle(tab)
        result = client.explain(tab.input_value("[name=text]"), method="lrp")
        drawn_by_the_page = tab.locator(".ww-verdict > *").all_text_contents()

    result.save_html(tmp_path / "saved.html")
    tab.goto((tmp_path / "saved.html").as_uri())
    assert drawn_by_the_page[-1] == "thresholds: threat 0.07%, toxic 100%"
    assert tab.locator(".ww-verdict > *").all_text_contents() == drawn_by_the_page


def test_marks_and_ranks_are_scored_without_the_model(page, server):
    explain(page)
    routes = set()
    page.on("request", lambda request: routes.add(request.url.removeprefix(server.url)))

    click(page, "Mark", 0, 11, 0, 3)
    words(page).nth(5).click(modifiers=["Shift"])
    click(page, "Rank", 11, 1, 3, 1, 5)

    assert figures(page) == agreement(ask(server, rationale={"span": [3, 4, 5, 11], "rank": [11, 3, 5]}))
    assert page.locator(".ww-marked").all_text_contents() == ["dull", "and", "bad", "great"]
    expect(page.locator("[data-rank='2']")).to_have_text("dull")
    expect(page.locator("[data-metric=roc_auc]")).to_contain_text("scores 0.50")
    assert routes == {"/v1/agreement"}

    click(page, "Rank", 0, 1, 2)
    expect(page.locator("[data-rank]")).to_have_count(5)
    expect(page.locator("#hint")).to_contain_text("5 words are ranked already")
    press(page, "Clear")
    expect(page.locator(".ww-marked, [data-rank], .ww-metric b")).to_have_count(0)


def test_a_late_answer_does_not_replace_a_newer_one(page, server):
    explain(page)
    held = []
    page.route("**/v1/agreement", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/agreement"):
        words(page).nth(3).click()

    click(page, "Rank", 5)
    held[0].fulfill(status=500, json={"error": {"code": "late", "message": "late"}})
    page.evaluate("fetch('v1/models')")

    assert figures(page) == agreement(ask(server, rationale={"span": [3], "rank": [5]}))


@pytest.mark.parametrize(("compare", "other"), [("method", {"method": "auto"}), ("model", {"model": "bert"})])
def test_two_explanations_of_a_text_share_its_marks(page, server, compare, other):
    explain(page)
    choose(page, compare=compare)

    click(page, "Mark", 1, 5, 11)
    click(page, "Rank", 12 + 11, 12 + 1)

    first, second = page.locator(".panel").all()
    rationale = {"span": [1, 5, 11], "rank": [11, 1]}
    for panel, result in (
        (first, ask(server, rationale=rationale)),
        (second, ask(server, rationale=rationale, **other)),
    ):
        assert figures(panel) == agreement(result)
        expect(panel.locator(".ww-row").first).to_contain_text(f"{max(abs(word.score) for word in result.words):.3f}")
    assert first.bounding_box()["y"] == second.bounding_box()["y"]


def test_translations_have_marks_of_their_own_and_download_for_a_batch(page, server, tmp_path):
    texts = ["👍🏽 A warm, funny film", "En varm, sjov film", "Un film lungo"]
    choose(page, compare="translations")
    page.get_by_label("Translations, one a line").fill("\n\n".join(texts[1:]))
    explain(page, texts[0])
    assert page.locator(".ww-text").all_text_contents() == texts
    click(page, "Mark", 2, 4, 6 + 3)
    click(page, "Rank", 4, 2)
    page.locator("#marked").get_by_label("Language").last.fill("da")
    page.locator("#marked").get_by_label("Right label").last.select_option("positive")

    page.reload()
    with page.expect_download() as download:
        press(page, "Download JSON Lines")
    download.value.save_as(rows := tmp_path / download.value.suggested_filename)
    batch = [sys.executable, "-m", "whyword_cli", "batch", rows, tmp_path / "out.jsonl", "--method", "lrp"]
    subprocess.run([*batch, "--url", server.url], check=True)

    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert (first["text"], first["rationale"]) == (texts[0], {"span": [2, 4], "rank": [[4], [2]]})
    assert (second["text"], second["rationale"]) == (texts[1], {"span": [3], "rank": None})
    assert (second["language"], second["gold"]) == ("da", "positive")


def test_a_struck_word_leaves_the_prediction(page, model):
    explain(page, "😡 dull and bad")

    click(page, "Strike out", 1)
    expect(page.locator(".without b")).to_have_text(verdict(model.predict(["😡 and bad"])[0]))
    click(page, "Strike out", 0, 2, 3)
    expect(page.locator(".without")).to_have_text("No word is left for the model to read.")
    click(page, "Strike out", 0, 1, 2, 3)
    expect(page.locator(".without")).to_be_hidden()


def test_words_are_struck_as_the_explainers_delete_them(page):
    passage = (" 😡 good, (bad)\n end.", "这部电影 很好 看")
    spans = split_words(passage)
    press(page, "Options")
    page.get_by_label("Second text").fill(passage[1])
    explain(page, passage[0])
    assert page.locator(".ww-text").all_text_contents() == list(passage)
    struck = set()

    for index in (2, 4, 7, 0, 10, 3, 5, len(spans) - 1, 6, 2):
        struck ^= {index}
        with page.expect_request("**/v1/predict") as sent:
            words(page).nth(index).press("s")
        assert sent.value.post_data_json["texts"] == [list(delete(passage, [spans[i] for i in sorted(struck)]))]


def test_lrp_stands_in_for_a_slow_method_which_can_be_cancelled(page, server):
    explain(page, f"{TEXT} {TEXT}")
    hung_up = server.metric("whyword_requests_total", status="499")

    with server.holding_calls():  # The stand-in comes from the cache, and lime cannot end.
        page.select_option("[name=method]", "lime")
        expect(page.locator("progress[value]")).to_be_visible()
        expect(page.get_by_text("lrp, standing in for lime")).to_be_visible()
        press(page, "Cancel")
        wait_until(lambda: server.metric("whyword_requests_total", status="499") > hung_up)

    expect(page.get_by_text("Cancelled lime.")).to_be_visible()
    expect(page.get_by_role("button", name="Try again")).to_be_focused()
    wait_until(lambda: server.metric("whyword_queue_requests") == 0)


def test_by_default_a_long_text_is_read_whole_and_its_passages_lead_to_their_words(tab, server):
    text = " ".join(neutral_sentences(300))
    result = ask(server, text, method="auto")
    strongest = [word.rank for word in result.words].index(1)
    tab.goto(server.url)
    settle(tab)

    explain(tab, text)
    tab.locator(".ww-excerpt").first.click()

    expect(tab.locator(".ww-head").first).to_contain_text(f"ig · mean of {result.provenance.windows} windows")
    expect(tab.locator(".ww-text")).to_have_text(text)
    expect(words(tab).nth(strongest)).to_be_focused()
    expect(words(tab).nth(strongest)).to_be_in_viewport()
    excerpts = [[result.words[index].text for index in indices] for indices in strongest_excerpts(result.words)]
    assert [each.locator(".ww-word").all_text_contents() for each in tab.locator(".ww-excerpt").all()] == excerpts


def test_errors_and_warnings_appear_in_place(page):
    explain(page, "   ")
    expect(page.get_by_role("alert")).to_contain_text("the text is blank")

    explain(page, "a good film " * 30)
    assert page.get_by_role("alert").all_text_contents() == []
    press(page, "Options")
    choose(page, long_text="cut")
    expect(page.locator(".ww-notice", has_text="truncated")).to_be_visible()
    expect(words(page).last).to_have_accessible_name("film, not read by the model")


@pytest.mark.parametrize(
    ("status", "kind", "body", "message"),
    [
        (200, "x-ndjson", '{"progress": 0.4}\n{"error": {"code": "deadline_exceeded", "message": "late"}}\n', "late"),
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


def test_the_page_asks_for_the_key_and_never_copies_it(tab, checkpoints):
    with serve(checkpoints(), api_key="open-sesame") as keyed:
        tab.goto(keyed.url)
        field = tab.get_by_label("API key")
        field.fill("wrong 🔑")
        field.press("Enter")
        expect(tab.get_by_text("The service refused that key.")).to_be_visible()
        field.fill("open-sesame")
        field.press("Enter")
        settle(tab)
        tab.reload()
        explain(tab)

        command = copied(tab, "Copy as curl")

        assert "sesame" not in command + copied(tab, "Copy as Python")
        assert run_curl(command, WHYWORD_API_KEY="open-sesame").text == TEXT


def test_copied_code_sends_the_same_request(page):
    text = f"{MARKUP} it's $(echo x) `echo y` \\n '''\n😡 \u202eend"
    press(page, "Options")
    choose(page, model="bert", label="negative", importance="signed")
    explain(page, text)
    click(page, "Mark", 0)

    program, names = copied(page, "Copy as Python"), {}
    exec(program, names)
    names["client"].close()
    result = run_curl(copied(page, "Copy as curl"))

    assert result == names["result"]
    assert (result.text, result.rationale.span, result.provenance.model) == (text, [0], "bert")
    assert (result.label, result.settings.importance) == ("negative", "signed")
    assert "\u202e" not in program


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
    assert "TrustedHTML" in page.evaluate("try { document.body.innerHTML = '<b>' } catch (error) { error.message }")

    result.save_html(tmp_path / "saved.html")
    (tmp_path / "cell.html").write_text(result._repr_html_(), "utf-8-sig")
    for name in ("saved.html", "cell.html"):
        page.goto((tmp_path / name).as_uri())
        check()


def test_the_policy_allows_nothing_inline_or_foreign(server):
    policy = httpx.get(server.url).headers["content-security-policy"]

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


def test_the_keyboard_alone_is_enough(page, server):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)
        settle(page)

    tab_to("[name=text]")
    keys("ControlOrMeta+a")
    page.keyboard.insert_text(TEXT)
    keys("Control+Enter")
    tab_to("[name=tool]")
    keys("ArrowRight")
    tab_to(".ww-word")
    keys("End", "Enter", "m", "Home", "ArrowRight", "Space", "m", "ArrowRight", "r")

    assert figures(page) == agreement(ask(server, rationale={"span": [1, 11], "rank": [11, 1, 2]}))
    expect(words(page).nth(1)).to_have_accessible_name(re.compile(r"plot, .*marked, your number 2"))
    keys("Tab")
    expect(page.get_by_role("button", name="Copy as curl")).to_be_focused()
    tab_to("#download")


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    press(page, "Options")
    choose(page, compare="model")
    explain(page, f"good {'Donaudampfschiff' * 3} 这部电影")
    expect(page.locator(".ww-text").first).to_be_in_viewport()
    click(page, "Mark", 1)
    click(page, "Strike out", 1)
    press(page, "Copy as curl")

    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_words_are_legible_in_light_and_dark_and_differ_in_more_than_hue(page):
    def luminance(colour):
        parts = [float(part) / (255 if "rgb(" in colour else 1) for part in re.findall(r"[\d.]+", colour)[:3]]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    inks = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        keys = page.locator(".ww-legend .ww-word").evaluate_all(
            "keys => keys.map(key => getComputedStyle(key)).map(s => [s.color, s.backgroundColor, s.borderBottomStyle])"
        )
        assert [line for _, _, line in keys] == ["solid", "dotted"]
        for ink, tint, _ in keys:
            darker, lighter = sorted(map(luminance, (ink, tint)))
            assert lighter / darker >= 4.5  # WCAG's level AA.
        inks.append(luminance(keys[0][0]))
    assert inks[0] < 0.2 < inks[1]


def test_the_api_reference_works_without_another_site(page):
    page.get_by_role("link", name="API reference").click()

    page.get_by_text("List the served models").click()
    press(page, "Execute")

    expect(page.locator(".live-responses-table")).to_contain_text("xlm-roberta")


def test_a_question_is_answered_and_any_option_explained_marked_and_struck(tab, heads_server):
    question, options = "Is the <b>plot dull?", ["bad", "a <i>warm film", "good"]
    client = Client(heads_server.url)
    choice = client.choose(question, options)
    other = options[choice.index - 1]
    tab.goto(heads_server.url)
    tab.get_by_role("link", name="Answer a question").click()
    tab.get_by_label("Question", exact=True).fill(question)
    tab.get_by_label("Options, one a line").fill("\n".join(options))

    press(tab, "Choose")

    expect(tab.locator(".options .ww-number")).to_have_text([f"{value:.1%}" for value in choice.probabilities])
    expect(tab.locator(".options .best button")).to_have_text(options[choice.index])
    press(tab, other)
    expect(tab.locator(".ww-legend .ww-for")).to_have_text(f"for {other}")
    click(tab, "Mark", 5)
    marked = client.explain(question, options=options, label=other, rationale={"span": [5]})
    assert figures(tab) == [f"{marked.agreement.roc_auc:.2f}"]
    click(tab, "Strike out", 6)
    expect(tab.locator(".without")).to_contain_text(
        f"{max(client.choose('Is the <b>plot ?', options).probabilities):.1%}"
    )
    with tab.expect_download() as download:
        press(tab, "Download JSON Lines")
    assert json.loads(download.value.path().read_text())["options"] == options


def test_statements_are_ranked_with_their_words_shares(tab, heads_server, server):
    texts = [MARKUP, "good film", ARABIC]
    expected = sorted(Client(heads_server.url).probe(texts).statements, key=lambda statement: statement.rank)
    tab.goto(f"{heads_server.url}/#probe")
    tab.get_by_label("Statements, one a line").fill("\n".join(texts))

    press(tab, "Rank")

    expect(tab.locator(".ranking .ww-number b")).to_have_text([f"−{-each.log_likelihood:.1f}" for each in expected])
    assert tab.locator(".ranking .ww-word").all_text_contents() == [w.text for each in expected for w in each.words]
    tab.goto(f"{server.url}/#probe")
    expect(tab.locator("#trouble")).to_contain_text("whyword serve --model xlmr")


def offered_methods(page):
    return page.locator("#request [name=method] option").evaluate_all("options => options.map(option => option.value)")


def test_wrapped_models_are_explained_marked_and_struck_and_offer_the_methods_that_they_list(tab, wrapped):
    function, pipeline, converted = Client(wrapped.url).models()
    methods_asked = []
    tab.on(
        "request", lambda sent: sent.url.endswith("/explain") and methods_asked.append(sent.post_data_json["method"])
    )
    tab.goto(wrapped.url)
    settle(tab)

    explain(tab, "good film bad good")
    click(tab, "Mark", 0, 2, 3)
    click(tab, "Strike out", 2)
    assert offered_methods(tab) == ["auto", *function.methods]
    assert figures(tab) == ["1.00"]
    expect(tab.locator(".without b")).to_have_text("LABEL_1 88.1%")

    choose(tab, model="pipeline", method="leave-one-out")
    result = ask(wrapped, "good film bad good", model="pipeline", method="leave-one-out")
    assert offered_methods(tab) == ["auto", *pipeline.methods]
    expect(tab.locator(".ww-verdict b").first).to_have_text(verdict(result.prediction))
    expect(tab.locator(".ww-columns")).to_contain_text("The <b>fall</b> in the probability without the word.")
    assert "lrp" not in methods_asked

    choose(tab, model=converted.name)
    assert sorted(offered_methods(tab)) == sorted(["auto", *converted.methods])
    choose(tab, model=function.name)
    explain(tab, "poison")
    expect(tab.get_by_role("alert")).to_contain_text("model_failed")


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
