"""An explanation in a notebook, in a file, as a table and in shap's plots. `tests/service/web` shows them."""

import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
import shap
from matplotlib import pyplot

import whyword
from loadtests.long_texts import neutral_sentences
from tests.results import corpus, write
from whyword.evaluation.audit import audit
from whyword.views.report import report

matplotlib.use("Agg")

MARKUP = 'good a<b>x and y<!-- bad & "fine"'
TOO_LONG = "a good film " * 30


class Parsed(HTMLParser):
    """The elements of some HTML, as (tag, attributes) with the text inside each under "text"."""

    def __init__(self, source):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs) | {"text": ""}))
        if tag != "meta":
            self._open.append(self.elements[-1][1])

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        for element in self._open:
            element["text"] += data

    def all(self, kind):
        return [element for _, element in self.elements if kind in element.get("class", "").split()]

    def texts(self, kind):
        return [element["text"] for element in self.all(kind)]

    @property
    def tags(self):
        return [tag for tag, _ in self.elements]


def renamed(explanation, name):
    """With `name` for its model, label, method, caption and a warning, all of which a stranger could choose."""
    return whyword.Explanation.model_validate(
        explanation.model_dump()
        | {
            "label": name,
            "method": name,
            "caption": name,
            "prediction": {"label": name, "probabilities": {name: 0.7, f"not {name}": 0.3}},
            "warnings": [{"code": name, "message": f"no token for '{name}' or {name}"}],
            "provenance": explanation.provenance.model_dump() | {"model": name},
        }
    )


@pytest.fixture(params=["notebook", "file"])
def view(request, tmp_path):
    def show(explanation):
        if request.param == "notebook":
            return Parsed(explanation._repr_html_())
        explanation.save_html(tmp_path / "view.html")
        return Parsed((tmp_path / "view.html").read_bytes().decode())

    return show


@pytest.mark.parametrize("text", [MARKUP, "</title></style><i>&lt;", "👨‍👩‍👧 这部电影很好看 ", " good\r\n\tfilm"])
@pytest.mark.parametrize("unit", ["word", "sentence"])
def test_a_view_shows_exactly_the_text_and_gains_no_element(model, view, text, unit):
    result = model.explain(text, method="lrp", unit=unit)
    plain = result.model_copy(
        update={"text": "x" * len(text), "words": [word.model_copy(update={"text": "x"}) for word in result.words]}
    )

    shown = view(result)

    assert shown.texts("ww-text") == [text]
    assert shown.tags == view(plain).tags


def test_names_and_warnings_stay_text(model, view):
    result = model.explain("good film", method="lrp")

    shown = view(renamed(result, MARKUP))

    assert shown.tags == view(renamed(result, "plain")).tags
    assert MARKUP in shown.texts("ww-verdict")[0]
    assert f"no token for '{MARKUP}' or {MARKUP}" in shown.texts("ww-notice")[0]


def test_names_stay_text_in_every_part_of_an_audits_report(tmp_path):
    def page(name):
        paths = []
        for seed in (0, 1):
            sizes = {f"{name}{number}": 12 for number in range(3)}
            rows = corpus(sizes, seed=seed, signal=0, model=f"{name}-seed{seed}", method=name, annotator=name)
            paths.append(write(tmp_path / f"{seed}.jsonl", [*rows, {"error": {"code": name, "message": name}}]))
        audited = audit(paths)
        audited.gate = audit(paths[1], against=paths[0]).gate
        return Parsed(report(audited))

    name = "\"'><i x=&lt;"

    shown = page(name)

    plain = page("x" * len(name))
    assert [(tag, list(element)) for tag, element in shown.elements] == [
        (tag, list(element)) for tag, element in plain.elements
    ]
    assert f"{name}-seed0 · {name}" in shown.texts("ww-keys")[0]


def test_colours_bars_and_marks_follow_the_result(model, view):
    rationale = {"span": [1, 3], "rank": [3, [1, 5]]}
    result = model.explain("The plot is dull and bad, and the cast looks bored", method="lime", rationale=rationale)
    top = sorted(result.words, key=lambda word: word.rank)[:8]

    shown = view(result)

    words = shown.all("ww-word")[: len(result.words)]
    assert ["ww-for" in word["class"] for word in words] == [word.score > 0 for word in result.words]
    assert [word["text"] for word in words if word["style"] == "--strength:1.000"] == [top[0].text]
    assert shown.texts("ww-marked") == ["plot", "dull", "marked"]
    assert {w["text"]: w["data-rank"] for w in words if "data-rank" in w} == {"dull": "1", "plot": "2", "bad": "2"}
    assert shown.texts("ww-name") == [word.text for word in top]
    assert len(shown.all("ww-whisker")) == 8
    assert f"ROC AUC {result.agreement.roc_auc:.2f}" in shown.texts("ww-metric")[0]
    assert f"RBO_EXT {result.agreement.rbo_ext:.2f}" in shown.texts("ww-metric")[1]


def test_a_pair_and_the_words_beyond_the_window_are_shown(model, view):
    result = model.explain(TOO_LONG, text_pair="dull music", method="lrp", long_text="cut", rationale={"span": [0]})

    shown = view(result)

    assert shown.texts("ww-text") == [TOO_LONG, "dull music"]
    unread = [word.text for word in result.words if word.score is None]
    assert shown.texts("ww-unread") == [*unread, "not read by the model"]
    assert "truncated" in shown.texts("ww-notice")[0]
    assert "RBO_EXT undefined" in shown.texts("ww-metric")[1]


def test_a_long_text_is_shown_whole_below_its_strongest_passages(model, view):
    text = " ".join(neutral_sentences(300))
    result = model.explain(text)

    shown = view(result)

    strongest = min(result.words, key=lambda word: word.rank)
    excerpts = shown.texts("ww-excerpt")
    assert shown.texts("ww-text") == [text]
    assert len(excerpts) == 3
    assert text.index(excerpts[0], max(0, strongest.start - 80)) <= strongest.start
    assert all(excerpt in text for excerpt in excerpts)
    assert view(model.explain("good film")).texts("ww-excerpt") == []


def test_the_table_has_a_row_a_word_and_the_rationale(model):
    result = model.explain(TOO_LONG, method="lime", samples=50, rationale={"span": [1, 2], "rank": [2, [0, 1]]})

    table = result.to_dataframe()

    assert table["text"].tolist() == [word.text for word in result.words]
    assert table.loc[1, ["score", "rank", "error"]].tolist() == [
        getattr(result.words[1], name) for name in ("score", "rank", "error")
    ]
    assert table["score"].isna().tolist() == [word.score is None for word in result.words]
    assert table.index[table["marked"]].tolist() == [1, 2]
    assert table["ranked"].dropna().to_dict() == {0: 2, 1: 2, 2: 1}
    assert not {"error", "marked", "ranked"} & set(model.explain("good", method="lrp").to_dataframe())


def test_shap_gets_values_that_add_up_and_the_whole_text(model):
    result = model.explain(" 这部电影很好看, a good film", text_pair="Truly great!", method="shap")

    converted = result.to_shap()

    probability = result.prediction.probabilities[result.label]
    assert converted.base_values + converted.values.sum() == pytest.approx(probability, abs=1e-5)
    assert converted[:2].abs.values.tolist() == [abs(word.score) for word in result.words[:2]]
    assert "".join(converted.data) == " 这部电影很好看, a good film Truly great!"


def test_shap_gets_only_the_words_that_were_read_with_their_errors(model):
    result = model.explain(TOO_LONG, method="lime", samples=50, long_text="cut")
    read = [word for word in result.words if word.score is not None]

    converted = result.to_shap()

    assert len(converted.data) == len(read) < len(result.words)
    np.testing.assert_allclose(converted.upper_bounds - converted.values, [word.error for word in read])


@pytest.mark.parametrize(("text", "unit"), [(MARKUP, "word"), (MARKUP, "sentence"), ("x &lt; y. Good", "sentence")])
def test_markup_stays_text_in_shaps_text_plot(model, text, unit):
    result = renamed(model.explain(text, method="shap", unit=unit), "<b>label")

    shown = Parsed(shap.plots.text(result.to_shap(), display=False))

    assert "".join(element["text"] for _, element in shown.elements if element.get("id", "")[:4] == "_tp_") == text
    assert "b" not in shown.tags


@pytest.mark.parametrize("plot", [shap.plots.bar, shap.plots.waterfall])
@pytest.mark.parametrize("method", ["shap", "lime"])
def test_shaps_charts_name_each_word(model, plot, method):
    words = ["good", r"$\nothing$", "film", "good"]
    result = model.explain(" ".join(words), words=words, method=method)

    plot(result.to_shap(), show=False)
    pyplot.gcf().canvas.draw()  # This fails if the dollar signs open a formula.

    labels = {label.get_text().replace(r"\$", "$") for axes in pyplot.gcf().axes for label in axes.get_yticklabels()}
    pyplot.close("all")
    assert labels >= {f"{index} = {word}" for index, word in enumerate(words)}


def test_drawing_a_result_needs_no_heavy_package(model):
    program = (
        "import sys, whyword; whyword.Explanation.model_validate_json(sys.argv[1])._repr_html_();"
        "print({'numpy', 'pandas', 'shap', 'onnxruntime'} & set(sys.modules))"
    )
    result = model.explain("good film", method="lrp").model_dump_json()

    assert subprocess.check_output([sys.executable, "-c", program, result], text=True) == "set()\n"
