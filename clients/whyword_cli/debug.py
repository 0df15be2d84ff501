"""`whyword debug`."""

import argparse
from pathlib import Path

import whyword
from whyword_cli import debug_summary, layout, options


def register(commands: options.Commands) -> None:
    debug = commands.add_parser(
        "debug",
        help="find the words that a classifier leans on, and those that cause its errors",
        epilog="Run the same command again to resume. The exit status is 1 when the gate fails.",
    )
    debug.add_argument("table", type=Path, metavar="TABLE", help="texts that the model was not trained on")
    options.add_model(debug)
    options.add_retries(debug)
    debug.add_argument("--by", action="append", metavar="COLUMN", help="also give the figures for each of its values")
    debug.add_argument(
        "--ignore", nargs="+", action="extend", metavar="WORD", help="words or phrases that should not matter"
    )
    debug.add_argument(
        "--against", metavar="OLD_MODEL", help="fail if this model is better, or an ignored word matters"
    )
    debug.add_argument("--html", type=Path, metavar="FILE", help="write a report that needs no other file")
    debug.add_argument("--json", type=Path, metavar="FILE", help="write every figure, unrounded")
    debug.add_argument("--budget", type=float, metavar="SECONDS", help="report what was found in about this time")
    debug.add_argument(
        "--edits", type=int, metavar="N", help="how many edited texts to try (default: by the table's size)"
    )
    debug.add_argument("--margin", type=float, default=0.01, help="the fall that the gate allows (default: 0.01)")
    debug.add_argument("--alpha", type=float, default=0.05, help="the false discovery rate (default: 0.05)")
    debug.add_argument("--seed", type=int, default=0, metavar="N", help="for the sample and the edits (default: 0)")
    options.add_long_text(debug)
    layout.add_source_flags(debug)
    layout.add_flags(debug, layout.TEXT_COLUMNS)
    debug.set_defaults(run=_debug)


def _debug(args: argparse.Namespace) -> int:
    names = ("by", "ignore", "against", "html", "json", "budget", "edits", "margin", "alpha", "seed", "long_text")
    keywords = {name: getattr(args, name) for name in names} | layout.reading_options(args)
    with options.workflow_model(args) as model:
        report = whyword.workflows.debug(args.table, **keywords, **model)
    debug_summary.show(report)
    return 1 if report.gate and not report.gate.passed else 0
