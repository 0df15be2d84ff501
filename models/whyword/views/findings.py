"""What an audit found about one run, in plain words, for the terminal and the HTML report alike."""

from collections.abc import Sequence

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import Audit, Figure, Group
from whyword.views.grids import percent


def findings(audit: Audit, groups: Sequence[Group]) -> list[str]:
    """Paragraphs about the run that `groups` make up. There is always at least one."""
    run = groups[0].run
    paragraphs = [test.verdict for test in audit.language_tests if test.run == run and test.verdict]
    if not paragraphs and any(group.accuracy for group in groups):
        paragraphs.append(_about_accuracy(groups))
    paragraphs += [test.verdict for test in audit.baseline_tests if test.run == run]
    if paragraphs:
        return paragraphs
    if all(group.explains_values for group in groups):
        return ["The results are values, which have no accuracy. `whyword evaluate` compares them with the right ones."]
    if any(group.faithfulness for group in groups):
        return ["No text has a gold label that the model knows, so accuracy was not measured."]
    return [
        "Nothing was measured: no text has a gold label that the model knows, or a rationale that defines a figure."
    ]


def _about_accuracy(groups: Sequence[Group]) -> str:
    sentences = []
    for group in groups:
        if group.accuracy:
            needs_naming = bool(group.language) or len(groups) > 1
            where = f" in {wording.language_name(group.language)}" if needs_naming else ""
            sentences.append(_accuracy_sentence(group.accuracy, where))
    return " ".join(sentences)


def _accuracy_sentence(accuracy: Figure, where: str) -> str:
    texts = wording.counted(accuracy.count, "text")
    if accuracy.has_too_few_texts:
        return f"Too few texts to estimate accuracy{where} ({texts})."
    interval = f"{percent(accuracy.low)} to {percent(accuracy.high)}"
    return f"Accuracy{where} is {percent(accuracy.mean)}% on {texts}, with a 95% interval from {interval}."
