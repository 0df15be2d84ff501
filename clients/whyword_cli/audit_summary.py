"""An audit as the terminal shows it."""

from typing import TYPE_CHECKING

from whyword_cli import terminal

if TYPE_CHECKING:
    from whyword.evaluation.audit import Audit

_WORDS_A_LANGUAGE = 3


def show(audit: "Audit") -> None:
    """Each run's figures and findings, then what compares the runs, and the gate."""
    from whyword.views import grids
    from whyword.views.findings import findings

    for run, groups in grids.by_run(audit).items():
        terminal.say(f"{', '.join(run)}. {grids.caption(groups)}".rstrip(), "bold")
        terminal.show_grid(grids.figures(groups, minor_intervals=False))
        terminal.show_grid(grids.annotators(groups))
        terminal.show_grid(grids.faithfulness(groups))
        for finding in findings(audit, groups):
            terminal.say(finding + "\n")
        words = grids.unmarked_words(groups, _WORDS_A_LANGUAGE)
        terminal.show_grid(words, "Words that the model leans on, and people do not mark")
    terminal.show_grid(grids.seeds(audit), "Means and deviations over seeds")
    terminal.show_grid(
        grids.correlations(audit.correlations), "Accuracy against agreement, with a point for each language of each run"
    )
    if audit.gate:
        terminal.show_grid(grids.changes(audit.gate), "Release gate")
        terminal.say(audit.gate.verdict, "bold")
    terminal.warn(audit.warnings)
