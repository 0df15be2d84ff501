"""`whyword experiment`."""

import argparse
from pathlib import Path

from whyword_cli import options, terminal


def register(commands: options.Commands) -> None:
    experiment = commands.add_parser(
        "experiment",
        help="train, export and measure the models of a recipe",
        epilog="Run the same command again to resume, also with more seeds, models or methods.",
    )
    experiment.add_argument("recipe", type=Path, metavar="RECIPE.toml")
    experiment.add_argument("output", type=Path, nargs="?", metavar="FOLDER", help="(default: the recipe's name)")
    experiment.add_argument("--data", type=Path, metavar="FOLDER", help="for the recipe's paths (default: its folder)")
    experiment.add_argument("--keep-bundles", action="store_true", help="keep each model's bundle, of a gigabyte or so")
    options.add_device(experiment)
    experiment.set_defaults(run=_experiment)


def _experiment(args: argparse.Namespace) -> None:
    from whyword_training.experiments.running import run_experiment

    options.require_torch()
    tables = run_experiment(
        args.recipe, args.output, data=args.data, device=args.device, keep_bundles=args.keep_bundles
    )
    terminal.show_grids(tables)
