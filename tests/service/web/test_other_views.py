"""The views for a question and for statements."""

from playwright.sync_api import expect

from tests.service.web.using import (
    ARABIC,
    MARKUP,
    choose,
    click,
    downloaded_rows,
    figures,
    press,
    reload,
    send,
    sent_bodies,
    settle,
    texts_of,
)
from whyword_client import Client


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
    assert downloaded_rows(tab)[0]["options"] == options


def test_a_picked_option_heads_its_card_and_stays_picked(tab, heads_server):
    question, options = "Is the plot dull?", ["bad", "warm", "good"]
    choice = Client(heads_server.url).choose(question, options)
    loser = options[choice.index - 1]
    tab.goto(f"{heads_server.url}/#choose")
    send(tab, question=question, options="\n".join(options))

    press(tab, loser)

    for change in (
        lambda: settle(tab),
        lambda: choose(tab, method="lrp"),
        lambda: send(tab, question="Is the  plot dull?"),
        lambda: reload(tab),
    ):
        change()
        assert texts_of(tab, ".ww-verdict b") == [f"{loser} {choice.probabilities[choice.index - 1]:.1%}"]
        assert texts_of(tab, ".options [aria-pressed=true]") == [loser]
    expect(tab.locator(".ww-verdict")).to_contain_text(f"The model's answer is {options[choice.index]}")

    send(tab, question="Is the plot dull!")
    assert texts_of(tab, ".options [aria-pressed=true]") == texts_of(tab, ".options .best button")


def test_lrp_does_not_stand_in_for_a_question_and_comes_with_a_caution(tab, heads_server):
    tab.goto(f"{heads_server.url}/#choose")
    send(tab, question="Is the plot dull?", options="bad\ngood")
    assert {body["method"] for body in sent_bodies(tab, "explain")} == {"auto"}

    choose(tab, method="lrp")

    expect(tab.locator(".notices")).to_contain_text("can give a word the wrong colour")


def test_statements_are_ranked_with_their_words_shares(tab, heads_server, server):
    texts = [MARKUP, "good film", ARABIC]
    statements = Client(heads_server.url).probe(texts, masking="word").statements
    expected = sorted(statements, key=lambda statement: statement.rank)
    tab.goto(f"{heads_server.url}/#probe")

    send(tab, statements="\n".join(texts))

    expect(tab.locator(".ranking .ww-number b")).to_have_text([f"−{-each.log_likelihood:.1f}" for each in expected])
    assert tab.locator(".ranking .ww-word").all_text_contents() == [w.text for each in expected for w in each.words]
    tab.goto(f"{server.url}/#probe")
    expect(tab.locator("#trouble")).to_contain_text("whyword serve --model xlmr")
