"""The report of `debug` as the terminal shows it."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from whyword_cli import terminal

if TYPE_CHECKING:
    from whyword.evaluation.debugging.report import DebugReport

_MOST_SLICES = 5


def show(report: "DebugReport") -> None:
    """The gate's verdict and the findings, a flipped text for each of the top words, and what to run next."""
    from whyword.views.debugging import names, plain, tables
    from whyword.views.debugging.findings import findings
    from whyword.views.debugging.next_steps import next_steps

    console = Console()
    if report.gate:
        terminal.say(report.gate.verdict + "\n", "bold")
    for finding in findings(report):
        headline = Text(names.plain(finding.headline), "bold")
        console.print(Text.assemble(headline, " ", names.plain(finding.detail)))
    console.print()

    if report.gate:
        changes = tables.changes(report.gate, _MOST_SLICES)
        without = ", without the ignored words" if report.ignored else ""
        terminal.show_grid(changes.grid, f"Accuracy in percent{without}. {changes.note}".rstrip())
    if examples := plain.example_lines(report):
        terminal.say(plain.EXAMPLES_TITLE, "bold")
        console.print(Text("\n".join(examples) + "\n"), soft_wrap=True)

    for step in next_steps(report):
        terminal.say(names.plain(step.advice))
        for line in step.command:
            # Only the terminal may wrap a command, or a copy of it would hold line breaks.
            console.print(Text("  " + names.plain(line), "bold"), soft_wrap=True)
    terminal.warn(report.warnings)
