"""`whyword experiment`. It joins training to batch runs, which may not import each other, and so it lives here."""

import argparse
import logging
from pathlib import Path

from whyword_cli import options, terminal

log = logging.getLogger("whyword")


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
    from whyword_training.experiments import contrastive, protocols, recipes
    from whyword_training.experiments.bench import Bench

    recipe = recipes.read(args.recipe)
    options.require_torch()
    bench = Bench(
        args.output or Path(args.recipe.stem), args.data or args.recipe.parent, args.device, args.keep_bundles
    )
    tables = protocols.run(recipe, bench) if isinstance(recipe, recipes.Protocols) else contrastive.run(recipe, bench)
    for title, grid in tables.items():
        terminal.show_grid(grid, title)
    log.info("Wrote %s", bench.tables_file)
