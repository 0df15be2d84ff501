"""The report as a few lines of text, which do not grow with the table."""

from whyword.evaluation.debugging.report import DebugReport
from whyword.views.debugging import names
from whyword.views.debugging.findings import findings
from whyword.views.debugging.flips import ShownFlip, shown_flip
from whyword.views.debugging.next_steps import next_steps
from whyword.views.plain import warning_lines
from whyword.views.strings import one_printable_line

_MOST_WORDS = 3
_REACH = 45
_BRACKETS = {"deleted": "[-{}-]", "inserted": "[+{}+]"}
EXAMPLES_TITLE = "Texts that flipped when a word was [-deleted-] or [+inserted+]"


def report_text(report: DebugReport) -> str:
    """What `print` shows: the findings, an example for each of the top words, what to do next, and the warnings."""
    summary = [one_printable_line(report.gate.verdict)] if report.gate else []
    summary += [names.plain(" ".join(finding)).rstrip() for finding in findings(report)]
    examples = example_lines(report)
    steps = []
    for step in next_steps(report):
        steps.append(names.plain(step.advice))
        steps += ["  " + names.plain(line) for line in step.command]
    blocks = [summary, [f"{EXAMPLES_TITLE}:", *examples] if examples else [], steps, warning_lines(report.warnings)]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def example_lines(report: DebugReport) -> list[str]:
    """Two lines for each of the top words of each list: what changed, and the text."""
    moving = [word for word in report.ignored if word.moves_predictions]
    examples: dict[str, ShownFlip] = {}
    for words in (moving, report.causes_errors, report.relies_on):
        for word in words[:_MOST_WORDS]:
            if word.examples and word.text not in examples:
                examples[word.text] = shown_flip(word.examples[0], word.text, reach=_REACH)
    lines = []
    for text, flip in examples.items():
        facts = ", ".join(filter(None, (flip.place, flip.change, flip.outcome)))
        lines += [names.plain(f"  {names.quoted(text)}: {facts}"), f"    {_bracketed(flip)}"]
    return lines


def _bracketed(flip: ShownFlip) -> str:
    texts = []
    for pieces, _ in flip.texts:
        parts = [_BRACKETS[flip.edit].format(piece.text) if piece.is_marked else piece.text for piece in pieces]
        texts.append("".join(parts))
    return one_printable_line(" | ".join(texts))
