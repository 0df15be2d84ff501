"""The API reference at /docs, whose examples must work on the service that shows them."""

import httpx
import pytest

import whyword
from whyword.schema.verbs import CHOOSE, EXPLAIN, EXPLAIN_BATCH, PREDICT, PROBE, VERBS
from whyword_service.examples import served_example

ALL_PATHS = [verb.path for verb in VERBS]


def try_every_route(browser, server):
    """Press Execute on each route as it comes, and give the reply's status and body by the route's path."""
    replies = {}
    with browser.new_page() as page:
        page.goto(f"{server.url}/docs")
        page.wait_for_selector(".opblock")
        for route in page.locator(".opblock").all():
            route.locator(".opblock-summary-control").click()
            with page.expect_response(lambda response: "/v1/" in response.url) as answered:
                route.locator(".execute").click()
            replies[answered.value.url.removeprefix(server.url)] = (answered.value.status, answered.value.json())
        return replies, page.locator(".info .description").inner_text()


def test_with_classifiers_alone_every_route_that_is_shown_works_and_the_others_are_named(browser, server):
    replies, description = try_every_route(browser, server)

    assert list(replies) == [path for path in ALL_PATHS if path not in (CHOOSE.path, PROBE.path)]
    assert {status for status, _ in replies.values()} == {200}
    assert "No served model answers /v1/choose, /v1/probe" in description
    assert list(httpx.get(f"{server.url}/openapi.json").json()["paths"]) == ALL_PATHS


def test_with_every_kind_of_model_all_routes_are_shown_and_work(browser, heads_server):
    replies, description = try_every_route(browser, heads_server)

    assert {path: status for path, (status, _) in replies.items()} == dict.fromkeys(ALL_PATHS, 200)
    _, batch = replies[EXPLAIN_BATCH.path]
    assert [result["method"] for result in batch["results"]] == ["shapley"]
    assert "No served model" not in description


def test_a_reranker_gets_pairs_and_a_multiple_choice_model_options(checkpoints, heads):
    reranker = whyword.load(checkpoints("bert", labels=("LABEL_0",)), device="cpu")
    chooser = whyword.load(heads("choice"), device="cpu")

    (pair,) = served_example([chooser, reranker], PREDICT).texts
    of_reranker = served_example([chooser, reranker], EXPLAIN)
    of_chooser = served_example([chooser], EXPLAIN)

    assert reranker.explain(of_reranker.text, text_pair=of_reranker.text_pair).prediction.value == pytest.approx(
        reranker.predict([pair])[0].value, abs=1e-4
    )
    assert chooser.explain(of_chooser.text, options=of_chooser.options).label in of_chooser.options
    assert served_example([chooser], PREDICT) is None


@pytest.mark.embedded
def test_the_shipped_models_get_the_examples_right(embedded):
    (prediction,) = embedded().predict(PREDICT.example().texts)
    question = CHOOSE.example()
    choice = embedded("xlmr-commonsense").choose(question.question, question.options)
    probe = embedded("xlmr").probe(PROBE.example().statements)

    assert prediction.probabilities["positive"] > 0.9
    assert choice.probabilities[question.options.index("airport")] > 0.9
    assert [statement.text for statement in probe.statements if statement.rank == 1] == ["You can drink water."]
