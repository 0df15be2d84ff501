"""`whyword audit`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from whyword.errors import InvalidInput
from whyword.files import write_text
from whyword_cli import options, terminal

if TYPE_CHECKING:
    from whyword.evaluation.audit import Audit

log = logging.getLogger("whyword")

_WORDS_A_LANGUAGE = 3


def register(commands: options.Commands) -> None:
    audit = commands.add_parser(
        "audit",
        help="is a model equally right for the right reasons in every language?",
        epilog="The exit status is 1 when the gate fails.",
    )
    audit.add_argument("results", type=Path, nargs="+", metavar="RESULTS.jsonl", help="the output of `whyword batch`")
    audit.add_argument("--html", type=Path, metavar="FILE", help="write a report that needs no other file")
    audit.add_argument("--json", type=Path, metavar="FILE", help="write every figure, unrounded")
    audit.add_argument(
        "--against", type=Path, action="append", default=[], metavar="OLD.jsonl", help="gate on the change from these"
    )
    audit.add_argument("--margin", type=float, default=0.01, help="the drop that the gate allows (default: 0.01)")
    audit.add_argument("--alpha", type=float, default=0.05, help="the most chance of a false alarm (default: 0.05)")
    audit.add_argument("--seed", type=int, default=0, metavar="N", help="for the bootstrap (default: 0)")
    audit.set_defaults(run=_audit)


def _audit(args: argparse.Namespace) -> int:
    from whyword.evaluation.audit import audit

    options.require_apart([args.html, args.json], [*args.results, *args.against])
    for path in args.html, args.json:
        if path and path.suffix.lower() == ".jsonl":  # An easy slip, which could replace hours of results.
            raise InvalidInput(f"{path} is named like a result file, and would be written over; name another output")
    found = audit(args.results, against=args.against, margin=args.margin, alpha=args.alpha, seed=args.seed)
    write(found, html=args.html, json=args.json)
    _show(found)
    return 1 if found.gate and not found.gate.passed else 0


def write(found: "Audit", *, html: Path | None, json: Path | None) -> None:
    from whyword.views.report import report

    if json:
        write_text(json, found.model_dump_json(indent=2) + "\n")
    if html:
        write_text(html, report(found))
        log.info("Wrote %s", html)


def _show(found: "Audit") -> None:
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
