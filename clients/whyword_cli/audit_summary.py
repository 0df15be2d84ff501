"""An audit as the terminal shows it."""

from typing import TYPE_CHECKING

from whyword_cli import terminal

if TYPE_CHECKING:
    from whyword.evaluation.audit import Audit

_WORDS_A_LANGUAGE = 3


def show(found: "Audit") -> None:
    from whyword.views import grids

    verdicts = {test.run: test.verdict for test in found.language_tests}
    for run, groups in grids.by_run(found).items():
        terminal.say(f"{', '.join(run)}: percent with 95% intervals, by {groups[0].importance} scores", "bold")
        terminal.show_grid(grids.figures(groups, ["roc_auc", "rbo_ext", "token_f1", "auprc"], minor_intervals=False))
        terminal.show_grid(grids.annotators(groups))
        terminal.show_grid(grids.faithfulness(groups))
        if run in verdicts:
            terminal.say(verdicts[run] + "\n")
        words = grids.unmarked_words(groups, _WORDS_A_LANGUAGE)
        terminal.show_grid(words, "Words that the model leans on, and people do not mark")
    terminal.show_grid(grids.seeds(found), "Means and deviations over seeds")
    terminal.show_grid(grids.correlations(found.correlations), "Across runs and languages")
    if found.gate:
        terminal.show_grid(grids.changes(found.gate), "Release gate")
        terminal.say(grids.outcome(found.gate), "bold")
    terminal.warn(found.warnings)
