"""What to do after reading a report, with the commands that do it."""

from typing import NamedTuple

from whyword.evaluation.debugging.report import DebugReport


class Step(NamedTuple):
    """Both are marked as names.py says. `command` is one line for a shell or for Python, or empty."""

    advice: str
    command: str = ""


def next_steps(report: DebugReport) -> list[Step]:
    """In the order in which to take them."""
    if not report.finished:
        return [Step("Run the same command again. It goes on where this run stopped.")]
    return []
