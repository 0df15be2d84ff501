"""From an experiment's recipe to its tables."""

import logging
from pathlib import Path

from whyword.views.grids import Grid
from whyword_training.experiments import contrastive, protocols, recipes
from whyword_training.experiments.folder import ExperimentFolder

log = logging.getLogger("whyword")


def run_experiment(
    recipe_file: Path,
    output: Path | None = None,
    *,
    data: Path | None = None,
    device: str = "auto",
    keep_bundles: bool = False,
) -> dict[str, Grid]:
    """Run or resume it, and return its tables by title.

    `output` is a folder, by default of the recipe's name. The recipe's paths start at `data`, or else at its folder.
    """
    experiment = recipes.read(recipe_file)
    folder = ExperimentFolder(output or Path(recipe_file.stem), data or recipe_file.parent, device, keep_bundles)
    if isinstance(experiment, recipes.ProtocolExperiment):
        tables = protocols.run(experiment, folder)
    else:
        tables = contrastive.run(experiment, folder)
    log.info("Wrote %s", folder.tables_file)
    return tables
