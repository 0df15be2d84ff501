"""Methods from outside whyword."""

import numpy as np
import pytest

import whyword
from tests.results import scores
from whyword.methods import registry
from whyword.schema import ExplainRequest
from whyword.tasks.explain import ExplainJob

TEXT = "the plot is dull"


@pytest.fixture(autouse=True)
def clean_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    registry._of_packages.cache_clear()
    yield
    registry._of_packages.cache_clear()


def leave_one_out(text, *, samples, seed):
    (whole,) = text([[True] * len(text)])
    return whyword.Attribution(list(whole - text(~np.eye(len(text), dtype=bool))), whole)


def test_a_registered_function_is_a_method(model):
    whyword.register_method("leave-one-out", leave_one_out)
    words = TEXT.split()
    shortened = [" ".join(words[:index] + words[index + 1 :]) for index in range(len(words))]
    whole, *without = (each.probabilities["positive"] for each in model.predict([TEXT, *shortened]))

    result = model.explain(TEXT, method="leave-one-out", label="positive", rationale={"span": ["dull"]})

    np.testing.assert_allclose(scores(result), whole - np.array(without), atol=1e-9)
    assert (result.method, result.caption) == ("leave-one-out", "Each word's effect on the probability.")
    assert result.agreement.roc_auc is not None
    assert "leave-one-out" in model.info().methods
    assert next(model.explain_many([TEXT], method="leave-one-out")).method == "leave-one-out"
    assert model.explain("The plot is dull. " * 30, method="leave-one-out").provenance.windows > 1


def test_a_method_declares_its_caption_options_cost_and_need_of_gradients(model):
    def relevance(text, *, samples, seed, top_k):
        relevances, _ = text.gradients.relevance()
        return whyword.Attribution(relevances, top_k)

    def cost(work):
        return whyword.MethodCost(seconds=1000 * work.words)

    whyword.register_method("mine", whyword.Method(relevance, "In {scale}.", cost, ("top_k",), "relevance"))

    result = model.explain(TEXT, method="mine", top_k=3)

    assert list(scores(result)) == list(scores(model.explain(TEXT, method="lrp")))
    assert (result.caption, result.base_value) == ("In log-odds.", 3)
    assert ExplainJob(model.classifier, ExplainRequest(text=TEXT, method="mine"), None).cost.arithmetic > 4000
    assert "mine" not in whyword.wrap(lambda texts: [[1, 0]] * len(texts)).info().methods


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda text: 1 / 0, "mine raised ZeroDivisionError"),
        (lambda text: text([True] * 4), r"masks must have the shape \(rows, 4\)"),
        (lambda text: np.zeros(4), "gave ndarray; give a whyword.Attribution"),
        (lambda text: whyword.Attribution([1, 2], 0), r"scores the shape \(2,\)"),
        (lambda text: whyword.Attribution([1, 2, np.nan, 4], 0), "NaN or infinity in scores"),
        (lambda text: whyword.Attribution(list("abcd"), 0), "other than numbers"),
        (lambda text: whyword.Attribution(np.ones(4), np.ones(2)), "base_value the shape"),
        (lambda text: whyword.Attribution(np.ones(4), 0, errors=np.ones(3)), "errors the shape"),
    ],
)
def test_a_methods_fault_is_named(model, answer, message):
    whyword.register_method("mine", lambda text, **_: answer(text))

    with pytest.raises(whyword.MethodFailed, match=message):
        model.explain(TEXT, method="mine")


@pytest.mark.parametrize("cost", [lambda work: 1 / 0, lambda work: 5, lambda work: whyword.MethodCost(masks=np.nan)])
def test_a_fault_in_a_methods_cost_is_named(model, cost):
    whyword.register_method("mine", whyword.Method(leave_one_out, cost=cost))

    with pytest.raises(whyword.MethodFailed, match="mine"):
        model.explain(TEXT, method="mine")


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("shap", leave_one_out, "whyword's own"),
        ("auto", leave_one_out, "whyword's own"),
        ("two words", leave_one_out, "letters, digits"),
        ("mine", 3, "must be a function"),
        ("mine", whyword.Method(leave_one_out, options=("depth",)), "no field 'depth'"),
    ],
)
def test_a_wrong_registration_is_refused(name, method, message):
    with pytest.raises(whyword.InvalidInput, match=message):
        whyword.register_method(name, method)


def test_a_broken_package_leaves_the_other_methods_working(model, tmp_path, monkeypatch):
    metadata = tmp_path / "extras-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: extras\nVersion: 1\n")
    entries = ["[whyword.methods]", "broken = nowhere:method", f"loo = {__name__}:leave_one_out", "lime = os:getcwd"]
    (metadata / "entry_points.txt").write_text("\n".join(entries))
    monkeypatch.syspath_prepend(tmp_path)

    assert model.info().methods == ["lime", "shap", "shapley", "ig", "lrp", "loo"]
    assert [model.explain(TEXT, method=name).method for name in ("loo", "lime")] == ["loo", "lime"]
    with pytest.raises(whyword.MethodFailed, match="No module named 'nowhere'"):
        model.explain(TEXT, method="broken")


def test_a_batch_does_not_resume_with_a_method_that_was_edited(model, tmp_path):
    def run():
        return whyword.workflows.batch([TEXT], tmp_path / "results.jsonl", model=model, method="mine")

    whyword.register_method("mine", leave_one_out)
    assert [run().earlier, run().earlier] == [0, 1]

    whyword.register_method("mine", lambda text, **_: whyword.Attribution(np.ones(len(text)), 0))
    with pytest.raises(whyword.InvalidInput, match="mine now gives other scores"):
        run()
