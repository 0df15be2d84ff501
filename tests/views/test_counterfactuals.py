"""A counterfactual in print, in HTML, in a data frame and in the terminal."""

import pytest

import whyword
from tests.service.user_code import count_good
from whyword_cli.main import main


@pytest.fixture(scope="module")
def explain():
    model = whyword.wrap(count_good, labels=["blame", "praise"])
    return lambda text: model.explain(text, counterfactual=True)


def test_each_view_names_the_deleted_words_and_the_new_verdict(explain):
    result = explain("a good <b> with good music")

    assert 'Without "good", "good": blame 50.0% (praise 50.0%)' in str(result).splitlines()
    struck = '<del class="ww-deleted">good</del>'
    assert f"a {struck} &lt;b&gt; with {struck} music" in result._repr_html_()
    assert result.to_dataframe().query("deleted").text.tolist() == ["good", "good"]


def test_a_long_text_shows_only_what_borders_the_deletions(explain):
    html = explain("film " * 200 + "good" + " cast" * 200)._repr_html_()

    assert f'>… {"film " * 11}<del class="ww-deleted">good</del>{" cast" * 11} …<' in html


def test_without_one_there_is_only_the_warning(explain):
    result = explain("good")

    for shown in (str(result), result._repr_html_()):
        assert "Without" not in shown
        assert "no_counterfactual" in shown


def test_the_command_marks_the_deletions(capsys):
    model = "python:tests.service.user_code:count_good"

    assert main(["explain", "a good film", "--counterfactual", "--model", model]) == 0

    assert 'Without "good": LABEL_0 50.0%\n  a [-good-] film\n' in capsys.readouterr().out
