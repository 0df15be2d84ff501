"""What an audit found about one run, in plain words, for the terminal and the HTML report alike."""

from collections.abc import Sequence

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import Audit, Group
from whyword.views import grids


def findings(audit: Audit, groups: Sequence[Group]) -> list[str]:
    """Paragraphs about the run that `groups` make up. There is always at least one."""
    run = groups[0].run
    between_languages = [test.verdict for test in audit.language_tests if test.run == run and test.verdict]
    against_baselines = [test.verdict for test in audit.baseline_tests if test.run == run]
    if paragraphs := (between_languages or _accuracy(groups)) + against_baselines:
        return paragraphs
    if any(group.faithfulness for group in groups):
        return ["No text has a gold label that the model knows, so accuracy was not measured."]
    return [
        "Nothing was measured: no text has a gold label that the model knows, or a rationale that defines a figure."
    ]


def _accuracy(groups: Sequence[Group]) -> list[str]:
    sentences = []
    for group in groups:
        if not (accuracy := group.accuracy):
            continue
        where = f" in {wording.language_name(group.language)}" if group.language or len(groups) > 1 else ""
        texts = wording.counted(accuracy.count, "text")
        if accuracy.has_too_few_texts:
            sentences.append(f"Too few texts to estimate accuracy{where} ({texts}).")
        else:
            interval = f"{grids.percent(accuracy.low)} to {grids.percent(accuracy.high)}"
            sentences.append(
                f"Accuracy{where} is {grids.percent(accuracy.mean)}% on {texts}, with a 95% interval from {interval}."
            )
    return [" ".join(sentences)] if sentences else []
