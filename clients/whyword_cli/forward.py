"""`whyword forward`."""

import argparse
import logging
from pathlib import Path

from whyword_cli import options, terminal

log = logging.getLogger("whyword")


def register(commands: options.Commands) -> None:
    forward = commands.add_parser("forward", help="test whether rationales help people to name a text's label")
    steps = forward.add_subparsers(title="steps", metavar="STEP", required=True)

    sheets = steps.add_parser("sheets", help="write a randomised sheet for each reader, and the key")
    sheets.add_argument("results", type=Path, metavar="RESULTS.jsonl", help="the output of `whyword batch`")
    sheets.add_argument("output", type=Path, metavar="FOLDER", help="a new folder")
    sheets.add_argument("--show", choices=["person", "model"], default="person", help="whose words (default: person)")
    sheets.add_argument("--readers", type=int, default=2, metavar="N", help="for each language (default: 2)")
    sheets.add_argument("--texts", type=int, metavar="N", help="on each sheet (default: all)")
    sheets.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    sheets.set_defaults(run=_sheets)

    score = steps.add_parser("score", help="score the sheets that readers have filled in")
    score.add_argument("key", type=Path, metavar="KEY", help="the key.json that was written with the sheets")
    score.add_argument("sheets", type=Path, nargs="+", metavar="SHEET", help="as xlsx, CSV or another table")
    score.add_argument("--json", type=Path, metavar="FILE", help="write the figures, unrounded")
    score.set_defaults(run=_score)


def _sheets(args: argparse.Namespace) -> None:
    from whyword.workflows.forward_study import write_sheets

    count = write_sheets(
        args.results, args.output, show=args.show, readers=args.readers, texts=args.texts, seed=args.seed
    )
    log.info("Wrote %d sheets to %s. Give each to another reader, and keep key.json from them", count, args.output)


def _score(args: argparse.Namespace) -> None:
    from whyword.workflows.forward_study import score_sheets

    score = score_sheets(args.key, args.sheets, json_file=args.json)
    terminal.show_grid(score.table(), "Right answers: percent with 95% intervals")
    if score.blank_rows:
        log.warning("%d rows have no answer, and are left out", score.blank_rows)
