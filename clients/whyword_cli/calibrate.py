"""`whyword calibrate`."""

import argparse
import logging
from pathlib import Path

import whyword
from whyword_cli import layout, options, terminal

log = logging.getLogger("whyword")


def register(commands: options.Commands) -> None:
    calibrate = commands.add_parser(
        "calibrate",
        help="learn which words people would mark and rank",
        epilog="Rows that share an id, such as translations, are never split between fitting and testing.",
    )
    calibrate.add_argument("data", type=Path, metavar="DATA", help="rows as for `whyword batch`, each with a rationale")
    calibrate.add_argument("--model", metavar="M", help=options.MODEL_HELP)
    options.add_device(calibrate)
    calibrate.add_argument("--method", help="whose scores Platt scaling gets (default: lrp if it can, else auto)")
    calibrate.add_argument("--samples", type=int, metavar="N", help="that method's budget (default: its own)")
    calibrate.add_argument("--seed", type=int, default=0, metavar="N", help="for the folds and the method (default: 0)")
    calibrate.add_argument(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="for calibrator.json (default: your model's folder, or the data folder)",
    )
    calibrate.add_argument("--dry-run", action="store_true", help="measure, and write nothing")
    layout.add_source_flags(calibrate)
    layout.add_flags(calibrate, ["text", "text_pair", "id", "language", "gold", *layout.RATIONALE_COLUMNS])
    calibrate.set_defaults(run=_calibrate)


def _calibrate(args: argparse.Namespace) -> None:
    calibration = whyword.workflows.calibrate(
        args.data,
        None if args.dry_run else args.output,
        install=not args.dry_run and args.output is None,
        model=args.model,
        device=args.device,
        method=args.method,
        samples=args.samples,
        seed=args.seed,
        **layout.reading_options(args),
    )
    terminal.show_grids(calibration.tables())
    if calibration.path:
        log.info("Wrote %s. It predicts what people mark, and is not the model's reason", calibration.path)
