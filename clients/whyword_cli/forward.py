"""`whyword forward`."""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from whyword.data.clashes import require_apart
from whyword.data.files import replacing, require_empty
from whyword.data.overwriting import FORWARD_SCORE
from whyword_cli import options, terminal

if TYPE_CHECKING:
    from whyword.evaluation.forward import Outcome
    from whyword.views.grids import Grid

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
    from whyword.data.tables.writing import write_xlsx
    from whyword.evaluation import forward
    from whyword.evaluation.audit.results import Result, read_results

    require_empty(args.output)
    results = (line for _, line in read_results(args.results) if isinstance(line, Result))
    key, sheets = forward.make(results, source=args.show, readers=args.readers, texts=args.texts, seed=args.seed)
    with replacing(args.output) as folder:
        folder.mkdir()
        (folder / "key.json").write_text(key.model_dump_json(), encoding="utf-8")
        for name, rows in sheets.items():
            write_xlsx(folder / f"{name}.xlsx", forward.COLUMNS, rows)
    log.info(
        "Wrote %d sheets to %s. Give each to another reader, and keep key.json from them", len(sheets), args.output
    )


def _score(args: argparse.Namespace) -> None:
    from whyword.evaluation import forward

    require_apart([args.json], [args.key, *args.sheets])
    outcomes, blank_rows = forward.score(forward.Key.read(args.key), args.sheets)
    if args.json:
        content = {"format": 1, "blank": blank_rows, "languages": [outcome.model_dump() for outcome in outcomes]}
        FORWARD_SCORE.write(args.json, json.dumps(content, indent=2) + "\n")
    terminal.show_grid(_grid(outcomes), "Right answers: percent with 95% intervals")
    if blank_rows:
        log.warning("%d rows have no answer, and are left out", blank_rows)


def _grid(outcomes: Sequence["Outcome"]) -> "Grid":
    from whyword.views.grids import NONE, Grid, interval, percent

    rows = [
        [
            outcome.language or "(none)",
            interval(outcome.shown),
            interval(outcome.hidden),
            percent(outcome.difference, "+"),
            NONE if outcome.p is None else f"{outcome.p:.3f}",
        ]
        for outcome in outcomes
    ]
    return Grid(["language", "with the rationale", "without", "difference", "p"], rows)
